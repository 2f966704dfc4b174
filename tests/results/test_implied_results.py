"""A player with no result has that of its team."""

import random

import pytest

from tests.support.play import report_of

RESULTS = [("win", "loss")] * 2 + [("draw", "draw")] + [("loss", "win")] * 2


def seat(match, agent, team, outcome, **fields):
    where = {"match_id": match, "agent": agent, "team": team, "timestamp": match}
    return where | {"step_id": 0, "reward": 0, "outcome": outcome} | fields


def means_of(agent, steps):
    return {row.metric: row.mean for row in report_of(steps).rows if row.agent == agent}


def with_others(own_seats):
    """A hundred matches, of which the red team wins 40, draws 20 and loses 40."""
    steps = []
    for match in range(100):
        ours, theirs = RESULTS[match % 5]
        seats = [seat(match, "mate", "red", ours), seat(match, "rival", "blue", theirs)]
        seats += own_seats(match, ours)
        random.Random(match).shuffle(seats)
        steps += seats
    return steps


def test_a_leaver_has_its_teams_wins_as_well_as_its_losses_and_is_still_unfinished():
    steps = with_others(lambda m, ours: [seat(m, "leaver", "red", ours if m % 2 else None)])
    means = means_of("leaver", steps)
    found = means["win_rate"], means["match_score"], means["unfinished_rate"]
    assert found == pytest.approx((0.4, 0.5, 0.5))


@pytest.mark.parametrize("last_has_result", [True, False])
def test_a_player_with_several_lives_has_one_result(last_has_result):
    def lives(match, ours):
        outcomes = [None] * 3 * (ours == "loss") + [ours if last_has_result else None]
        return [
            seat(match, "bot", "red", outcome, episode_id=f"life {life}", terminated=True)
            for life, outcome in enumerate(outcomes)
        ]

    assert means_of("bot", with_others(lives))["win_rate"] == pytest.approx(0.4)


def test_a_player_with_a_place_of_its_own_takes_no_win_from_its_team():
    steps = with_others(lambda m, _: [seat(m, "last", "red", None, rank=3, terminated=True)])
    assert not means_of("last", steps).get("win_rate")
