"""Two bots that share their matches with people, who have rows of their own."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import gh_stream
from tests.support.logs import MONDAY

SIZE = 1500
RULE = {"agent": "v8", "baseline": "v7"}


def lobbies(kind, strength=lambda bots, late, maps: 0, people="human"):
    """Teams of five, a battle royale of ten, or duels. A fifth of the bots' seats are v8's."""
    rng, seats = np.random.default_rng(0), 2 if kind == "duel" else 10
    shape = SIZE, seats
    matches, seat = np.indices(shape)
    is_bot = seat == 0 if kind == "duel" else rng.random(shape) < 0.4
    bots, maps = np.where(rng.random(shape) < 0.2, "v8", "v7"), matches % 3
    persons = np.char.add("p", (rng.integers(50, size=shape) * 10 + seat).astype(str))
    play = rng.normal(size=shape) + is_bot * strength(bots, matches > 0.6 * SIZE, maps)
    columns = {
        "match_id": matches,
        "timestamp": MONDAY + 60 * matches,
        "agent": np.where(is_bot, bots, persons if people == "names" else people),
        "player": np.where(is_bot, np.char.add("b", seat.astype(str)), persons),
        "map": maps,
    }
    if kind == "royale":
        columns["rank"] = (-play).argsort(axis=1).argsort(axis=1) + 1
    else:
        columns["team"] = seat % 2
        first_wins = (play * (1 - 2 * columns["team"])).sum(axis=1, keepdims=True) > 0
        columns["outcome"] = np.where(first_wins == (columns["team"] == 0), "win", "loss")
    return pa.table({name: column.ravel() for name, column in columns.items()})


def summary_of(table, by=(), **rule):
    return gh_stream.evaluate(table, {"comparisons": [RULE | rule]}, by=by).full.summary


def paged(summary):
    return {drop.agent for drop in summary.drops if drop.first}


@pytest.mark.parametrize(
    ("kind", "people"),
    [("teams", "human"), ("royale", "human"), ("duel", "names"), ("duel", "users")],
)
def test_a_patch_that_weakens_both_bots_is_a_shift(kind, people):
    summary = summary_of(lobbies(kind, lambda bots, late, maps: -1.5 * late, people))
    assert not paged(summary) and len(summary.shifts) == 1


@pytest.mark.parametrize("kind", ["teams", "royale"])
def test_a_canary_that_breaks_has_the_only_drop(kind):
    summary = summary_of(lobbies(kind, lambda bots, late, maps: -3 * (late & (bots == "v8"))))
    assert paged(summary) == {"v8"} and not summary.shifts


def test_a_crash_that_leaves_nobody_a_result_is_held_against_the_bot():
    table = lobbies("duel").drop_columns(["team", "player"])
    matches = table["match_id"].to_numpy()
    is_canarys = np.isin(matches, matches[pc.equal(table["agent"], "v8").to_numpy()])
    outcomes = pa.array(table["outcome"].to_numpy(), mask=is_canarys & (matches % 4 == 0))
    table = table.drop_columns("outcome").append_column("outcome", outcomes)
    table = table.append_column("step_id", pa.array(np.zeros(len(table), int)))
    (found,) = (each for each in summary_of(table).comparisons if each.configured)
    assert (found.verdict, found.decided_by) == ("worse", "unfinished_rate")


def test_the_accounts_that_bots_share_hide_no_weak_map():
    table = lobbies("royale", lambda bots, late, maps: -1.0 * ((bots == "v8") & (maps == 1)))
    summary = summary_of(table, by="map")
    assert [(each.agent, each.labels) for each in summary.weak_slices] == [("v8", {"map": "1"})]
    (found,) = (each for each in summary.comparisons if each.configured)
    assert found.verdict == "worse" and found.deciding_row.sequence_ci[0] > 0


@pytest.mark.parametrize(("expected", "strays"), [(0.2, False), (0.5, True)])
def test_a_share_is_of_the_seats(expected, strays):
    (found,) = summary_of(lobbies("teams"), expected_share=expected).shares
    assert (found.share, found.strays) == (pytest.approx(0.2, abs=0.03), strays)


def test_teams_have_no_draws_and_one_scale_of_elo():
    summary = summary_of(lobbies("teams", lambda bots, late, maps: -1.0 * (bots == "v8")))
    (league,) = summary.self_play
    assert league.matchups and not any(each.draws for each in league.matchups)
    elo = {rating.agent: rating.elo for rating in league.ratings}
    (found,) = (each for each in summary.comparisons if each.configured)
    assert found.elo.difference == pytest.approx(elo["v8"] - elo["v7"])
