import itertools
import random

import pytest
from scipy.stats import binomtest

from tests.support.matches import compared, configured, match, meeting, seat, summary_after


def league(results, checkpoints=None):
    return summary_after(results, configured(watch={"checkpoints": checkpoints})).self_play[0]


def series(pairs, rate, count):
    rng = random.Random(0)
    return [meeting(a, b, rng.random() < rate) for _ in range(count) for a, b in pairs]


def test_rock_paper_and_scissors_are_a_cycle_once_there_is_evidence():
    ring = [("paper", "rock"), ("rock", "scissors"), ("scissors", "paper"), ("rock", "pebble")]
    assert league(series(ring, 1, 5)).cycles == []
    assert league(series(ring, 0.8, 100)).cycles == [("paper", "rock", "scissors")]


@pytest.mark.parametrize("rate", [0.5, 0.75])
def test_a_ladder_and_a_level_field_raise_no_flag(rate):
    found = league(series(list(itertools.combinations(["v4", "v3", "v2", "v1"], 2)), rate, 150))
    assert found.cycles == found.forgetting == []
    if rate > 0.5:
        assert [rating.agent for rating in found.ratings] == ["v4", "v3", "v2", "v1"]


def test_losing_to_an_older_checkpoint_is_forgetting_and_losing_to_a_stranger_is_not():
    found = league(series([("v9", "v10"), ("minimax", "v10"), ("v9", "v8")], 0.9, 60))
    assert [(one.agent, one.loses_to) for one in found.forgetting] == [("v10", "v9")]


def test_checkpoints_without_numbers_are_ordered_by_arrival():
    results = [match(seat("run-b", False, opponent="run-c")) for _ in range(30)]
    assert league(results).forgetting == []
    assert league(results, "run-*").forgetting[0].loses_to == "run-c"


def test_a_match_counts_once_from_one_side_or_both():
    results = [match(seat("a", n % 4 > 0, opponent="b"), match_id=n) for n in range(20)]
    results += [match(seat("b", n % 4 == 0, opponent="a"), match_id=n) for n in range(10, 20)]
    results += [match(seat("a", True, opponent="a"), seat("a", False, opponent="a"))]
    found = league(results)
    ours, theirs = found.matchups
    assert (ours.wins, ours.losses, theirs.wins, theirs.score) == (15, 5, 5, 0.25)
    assert ours.ci == pytest.approx(binomtest(15, 20).proportion_ci(method="wilson"))
    assert [(rating.agent, rating.matches) for rating in found.ratings] == [("a", 20), ("b", 20)]


def test_an_unbeaten_agent_has_a_finite_rating_and_strangers_have_their_own_group():
    ratings = league(series([("a", "b"), ("c", "d")], 1, 99)).ratings
    assert [(one.agent, one.group) for one in ratings] == [("a", 0), ("b", 0), ("c", 1), ("d", 1)]
    assert ratings[0].elo == pytest.approx(1500 + 400)  # half of 400 log10(100 / 1)
    assert 1500 < ratings[0].ci[0] < 1800 < 2000 < ratings[0].ci[1] < 2500


def test_team_mates_have_no_matchup():
    found = league([match(seat("a", True), seat("b", True), seat("c", False))])
    assert [(m.agent, m.opponent) for m in found.matchups if m.wins] == [("a", "c"), ("b", "c")]
    assert len(found.matchups) == 4


def shuffled(items):
    return random.Random(0).sample(items, len(items))


def test_numbered_names_are_not_checkpoints_for_that_alone():
    assert league(series([("h0", "h1")], 0.9, 60)).forgetting == []


def test_the_seat_has_a_term_of_its_own():
    games = [
        (w, b, k < 0.7 * n) for w, b, n in (("v1", "v2", 800), ("v2", "v1", 200)) for k in range(n)
    ]
    found = league(meeting(*game, ("white", "black")) for game in shuffled(games))
    assert [rating.elo for rating in found.ratings] == pytest.approx([1500, 1500], abs=0.5)
    (seat,) = found.seats
    assert (seat.role, seat.over, seat.elo) == ("white", "black", pytest.approx(147.2, abs=0.5))
    assert found.forgetting == []  # though v2 lost most of their games


def test_a_seat_that_never_changes_hands_is_not_rated():
    found = league(meeting("a", "b", n % 4 > 0, ("white", "black")) for n in range(200))
    assert found.seats == []
    assert found.ratings[0].elo - found.ratings[1].elo == pytest.approx(190.8, abs=3)


def test_draws_narrow_the_intervals():
    found = league(meeting("a", "b", s) for s in shuffled([1] * 70 + [0] * 30 + [0.5] * 900))
    assert found.matchups[0].ci == pytest.approx((0.510, 0.530), abs=0.001)
    # The score's error is 0.0050, and each point of it is 695 Elo, shared between the two.
    assert found.ratings[0].ci[1] - found.ratings[0].elo == pytest.approx(3.4, abs=0.15)


@pytest.mark.parametrize("label", ["role", "team"])
def test_teams(label):
    sides = {"a": "red", "c": "red", "b": "blue", "d": "blue"}
    results = [
        match(
            *(seat(n, s if side == "red" else 1 - s, **{label: side}) for n, side in sides.items())
        )
        for s in shuffled([1] * 30 + [0.5] * 60 + [0] * 10)
    ]
    found = league(results)
    assert {rating.matches for rating in found.ratings} == {100}
    assert {m.opponent for m in found.matchups if m.agent == "a"} == {"b", "d"}
    assert compared(results, "a", "b").verdict == "better"
    mates = compared(results, "a", "c")
    assert mates.verdict == "undecided"
    assert any("team-mates" in note for note in mates.notes)


def test_second_beats_fourth_in_a_free_for_all():
    orders = shuffled(["cadb", "dacb"] * 100)
    results = [match(*(seat(n, at == 1, rank=at) for at, n in enumerate(o, 1))) for o in orders]
    ratings = {rating.agent: rating for rating in league(results).ratings}
    assert ratings["a"].ci[0] > ratings["b"].ci[1]
    assert {rating.matches for rating in ratings.values()} == {200}
    found = compared(results, "a", "b")
    assert (found.verdict, found.decided_by, found.elo.ci[0] > 0) == ("better", "rank", True)


def test_a_rating_counts_every_match_and_a_verdict_settles_the_first_two():
    rng = random.Random(0)
    agents = {f"bot {name}": 0.3 for name in "abcdefghi"} | {"rival": 0.55}
    results = [
        match(seat(agent, rng.random() < rate, opponent="wall"))
        for n in range(400)
        for agent, rate in (agents | {"bot i": 0.45, "prod": 0.9 if n < 300 else 0.1}).items()
    ]
    summary = summary_after(results)
    places = summary.leaderboards[0].places
    assert [place.agent for place in places[:3]] == ["rival", "prod", "bot i"]
    assert places[1].matches == places[1].rating.matches == 400
    assert {drop.agent for drop in summary.drops if drop.first} == {"prod"}
