import random

import pytest
from scipy.stats import norm

from tests.support.matches import configured, match, seat, summary_after


def results(count):
    """v2 strays a standard deviation more than v1, and returns a hundred times that more."""
    rng = random.Random(0)
    return [
        match(
            seat(agent, action_deviation=rng.gauss(5 + lead), episode_return=100 * rng.gauss(lead))
        )
        for _ in range(count)
        for agent, lead in (("v1", 0), ("v2", 1))
    ]


def test_horizons_share_a_scale_and_the_weak_one_gets_the_weight():
    feedback = summary_after(results(1000)).feedback[0]
    short, long = feedback.horizons
    assert short.ci[0] < norm.cdf(-(0.5**0.5)) < short.ci[1] < 0.5
    assert 0.5 < long.ci[0] < norm.cdf(0.5**0.5) < long.ci[1]
    assert feedback.composite == pytest.approx((short.standing + long.standing) / 2)
    assert feedback.loss_weights == pytest.approx({"short": 0.76, "long": 0.24}, abs=0.03)


def test_the_users_weights_shape_the_composite_and_the_loss_weights():
    config = configured(watch={"horizon_weights": {"short": 0}})
    feedback = summary_after(results(50), config).feedback[0]
    assert feedback.composite == feedback.horizons[1].standing
    assert feedback.loss_weights == {"short": 0, "long": 1}


def test_a_few_matches_give_no_feedback():
    assert summary_after(results(9)).feedback == []
