"""A drop is the agent's own. Each kind of change that is not has a twin here that is."""

import random

import numpy as np
import pytest

from gh_stream.analysis.drops import DropDetector
from gh_stream.analysis.shifts import shifts_of
from tests.support.leagues import league_of
from tests.support.logs import MONDAY
from tests.support.matches import (
    aggregator_after,
    configured,
    match,
    meeting,
    seat,
    summary_after,
    summary_of,
    totals_of,
)


def timed(share, chance, size, seed=0):
    """A match every 40 seconds. `chance(is_a, match, is_night)` is that of a win."""
    rng, matches = np.random.default_rng(seed), np.arange(size)
    is_a, is_night = rng.random(size) < share, (matches * 40 / 3600 + 2) % 24 < 8
    wins = rng.random(size) < chance(is_a, matches, is_night)
    return league_of(is_a, wins * 1.0, began_at=MONDAY + 40.0 * matches)


def dropped(league):
    detector = DropDetector(league)
    return {d.agent for name in league.agents for d in detector.drops_of(name).latest if d.active}


def paged(summary):
    return {drop.agent for drop in summary.drops if drop.first}


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
@pytest.mark.parametrize("size", [4700, 6700, 9200])
def test_a_night_is_no_drop_beside_a_peer_or_beside_earlier_nights(share, size):
    assert not dropped(timed(share, lambda a, n, night: 0.6 - 0.25 * night, size))


@pytest.mark.parametrize("share", [0.1, 1])
def test_nights_hide_no_fall(share):
    league = timed(share, lambda a, n, night: 0.6 - 0.25 * night - 0.2 * (a & (n > 9000)), 12_000)
    assert dropped(league) == {"A"}


@pytest.mark.parametrize("since", [30, 80, 200, 1500])
def test_a_shared_patch_is_no_drop_before_the_canary_has_shown_it_either(since):
    league = timed(0.1, lambda a, n, night: np.where(n < 2000, 0.8, 0.2), 2000 + since)
    assert not dropped(league)
    if since > 200:
        ((shift, _),) = shifts_of(DropDetector(league).field(league.measures[0]))
        assert (shift.before, shift.after) == pytest.approx((0.8, 0.2), abs=0.03)


def test_a_canary_that_recovers_is_no_fall_of_the_other():
    league = timed(0.3, lambda a, n, night: 0.6 - 0.4 * (a & (n > 2000) & (n < 4000)), 7000)
    assert not dropped(league)


def patched(chance, agents=("canary", "prod", "prod", "prod")):
    rng = random.Random(1)
    results = [
        match(seat(agent, rng.random() < chance(agent, n >= 300), labels={"patch": str(n >= 300)}))
        for n in range(450)
        for agent in agents
    ]
    return summary_after(results, configured(watch={"conditions": ["patch"]}))


def test_a_new_value_of_a_condition_hides_neither_a_drop_nor_a_shift():
    one = patched(lambda agent, is_new: 0.2 if is_new and agent == "canary" else 0.6)
    assert (paged(one), one.shifts) == ({"canary"}, [])
    for agents in (["canary", "prod"], ["prod"]):
        everyone = patched(lambda agent, is_new: 0.2 if is_new else 0.6, agents)
        assert (paged(everyone), [shift.active for shift in everyone.shifts]) == (set(), [True])


def test_people_who_are_recorded_are_no_peers_of_the_bots_that_they_meet():
    rng = random.Random(2)
    results = [
        meeting(bot, "human", rng.random() < (0.7 if n < 300 else 0.3))
        for n in range(500)
        for bot in ("left", "right")
    ]
    assert not summary_after(results).drops


def test_a_shared_patch_does_not_become_a_drop_as_the_busy_agents_matches_are_let_go():
    config = configured(rolling_matches=50, limits={"kept_matches": 1000})
    rng, aggregator = random.Random(3), aggregator_after([], config)
    for lot in range(12):
        agents = rng.choices(["canary", "prod"], [1, 6], k=400)
        results = [match(seat(agent, rng.random() < (0.3 if lot > 1 else 0.8))) for agent in agents]
        aggregator.apply(totals_of(results))
        assert not summary_of(aggregator).drops
    assert aggregator.results().live_counts().matches["game", "prod"].kept < 2000


@pytest.mark.parametrize(
    ("name", "own_step", "has_steps", "drops"),
    [
        ("ckpt-1", None, False, False),
        ("v1", None, True, False),
        ("wall", 0, True, False),
        ("v1", None, False, True),
    ],
)
def test_a_frozen_agent_does_not_drop_because_a_learner_passes_it(name, own_step, has_steps, drops):
    results = [
        match(
            seat(name, n < 200, opponent="other", training_step=own_step),
            seat("other", n >= 200, opponent=name, training_step=n if has_steps else None),
        )
        for n in range(300)
    ]
    assert bool(summary_after(results).drops) == drops
