import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from tests.support.fading import details_of, frame, full_report


def fades(full):
    return [finding.agent for finding in full.findings if finding.kind == "fade"]


def test_a_step_down_is_found_with_its_size_and_place():
    rng = np.random.default_rng(1)
    level = np.where(np.arange(400) < 180, 1.0, 0.4)
    rewards = rng.normal(level, 0.5, (30, 400))
    full = full_report(map(frame, range(30), rewards))
    # The last 40 steps are left out, and so is the window across step 180.
    early, late = (
        np.mean([rewards[:, at : at + 20].mean(axis=1) for at in range(first, first + 161, 10)], 0)
        for first in (0, 180)
    )
    fade = details_of(full).fade
    assert fades(full) == ["a"]
    assert (fade.early, fade.late) == pytest.approx((early.mean(), late.mean()))
    assert fade.ci == pytest.approx(stats.ttest_rel(late, early).confidence_interval(), abs=0.005)
    assert fade.from_step == pytest.approx(180, abs=10)
    assert fade.matches == 30


def test_an_agent_that_warms_up_does_not_fade():
    rng = np.random.default_rng(2)
    full = full_report(
        frame(m, np.linspace(0, 1, 200) + rng.normal(0, 0.1, 200)) for m in range(30)
    )
    assert details_of(full).fade.ci[0] > 0
    assert not fades(full)


def test_survivors_bend_the_curve_and_are_no_fade():
    rng = np.random.default_rng(3)
    plays = [(1.0, 100), (0.0, 400)] * 20  # each episode is steady, and the poor ones last
    full = full_report(frame(m, rng.normal(mean, 0.2, n)) for m, (mean, n) in enumerate(plays))
    curve = details_of(full).curve
    assert (curve[0].mean, curve[-1].mean) == pytest.approx((0.5, 0.0), abs=0.05)
    assert (curve[0].matches, curve[-1].matches) == (40, 20)
    assert details_of(full).fade.matches == 40
    assert not fades(full)


def test_the_penalty_that_ends_a_game_is_no_fade():
    rng = np.random.default_rng(4)
    full = full_report(frame(m, [*[1.0] * rng.integers(60, 300), -100.0]) for m in range(40))
    assert details_of(full).fade.late == 1.0
    assert not fades(full)


def test_many_steady_agents_share_one_error_rate():
    rng = np.random.default_rng(5)
    frames = [
        frame(f"{agent}-{m}", rng.normal(rng.normal(), 1, 60), agent=str(agent))
        for agent in range(120)
        for m in range(10)
    ]
    horizon = {"name": "short", "length": 12, "metrics": ["reward_rate"]}
    full = full_report(frames, [horizon])
    assert sum(details.fade.ci[1] < 0 for details in full.explained) >= 1  # as chance would have it
    assert not fades(full)


def test_too_few_matches_are_said_to_be_untested():
    full = full_report(frame(m, np.linspace(1, 0, 200)) for m in range(9))
    assert details_of(full).fade is None
    assert "not tested" in full.fade_sentence()


def test_a_slow_slide_that_ends_a_game_is_no_fade():
    rng = np.random.default_rng(6)

    def until_it_falls():
        form = lfilter([np.sqrt(1 - 0.99**2)], [1, -0.99], rng.normal(size=3000))[1000:]
        return form[: np.argmax(np.append(form, -9) < -1.5) + 1]

    full = full_report(frame(m, until_it_falls()) for m in range(400))
    assert details_of(full).fade.ci[1] < 0  # seen back from its end, every episode goes downhill
    assert not fades(full)


def test_a_fade_is_found_where_survivors_lift_the_curve():
    rng = np.random.default_rng(7)
    plays = [(0.0, 100), (3.0, 500)] * 20
    frames = (
        frame(m, rng.normal(mean - np.arange(n) / 400, 0.2)) for m, (mean, n) in enumerate(plays)
    )
    full = full_report(frames)
    assert details_of(full).curve[-1].mean > details_of(full).curve[0].mean
    assert fades(full) == ["a"]
