"""Luck and covariates, taken out of verdicts, the gate, drops, ratings and the page of a match."""

import json
import re

import msgspec
import numpy as np
import pyarrow as pa
import pytest
from pyarrow.csv import write_csv

import gh_stream
from gh_stream.analysis import Summarizer, Summary
from gh_stream.analysis.drops import DropDetector
from gh_stream.api import run_gate
from gh_stream.config import Config
from gh_stream.outputs.html import render
from gh_stream.outputs.match.view import MatchView
from gh_stream.outputs.match_links import MatchPlace
from gh_stream.records.spans import objects
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.gate import Gate
from gh_stream.stats.ratings import elo_of
from tests.support.leagues import head_to_head, in_turns, league_of, won
from tests.support.play import Pipeline, episode

SIZE = 1_200


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def lucky_returns(rng, lead=0.0):
    """Luck, and returns of which it is 94% of the variance."""
    luck = rng.normal(size=SIZE)
    return luck, luck + rng.normal(lead * in_turns(SIZE), 0.25)


def row_of(returns, **columns):
    found = head_to_head(league_of(in_turns(len(returns)), returns, "episode_return", **columns))
    return found.rows[found.result]


def duels(rng, size, edge, **columns):
    """The deal nearly always settles who wins. The chance that A does is `edge` above a half."""
    chances = np.where(rng.random(size) < 0.5, 0.95, 0.05)
    wins = rng.random(size) < chances + edge
    outcomes = np.where(np.column_stack([wins, ~wins]), "win", "loss").ravel()
    luck = np.column_stack([chances - 0.5, np.full(size, np.nan)]).ravel()
    return pa.table(
        {"match_id": np.arange(size).repeat(2), "agent": ["A", "B"] * size, "outcome": outcomes}
        | {"luck": pa.array(luck, from_pandas=True), **columns}
    )


def test_good_luck_decides_what_the_plain_mean_cannot_on_any_scale(rng):
    luck, returns = lucky_returns(rng, lead=0.1)
    plain, adjusted = row_of(returns), row_of(returns, luck=luck)
    assert (plain.verdict, plain.plain, adjusted.verdict) == ("undecided", None, "better")
    assert adjusted.ci[0] < 0.1 < adjusted.ci[1]
    assert (adjusted.plain.difference, adjusted.plain.ci) == (plain.difference, plain.ci)
    assert adjusted.plain.times_the_matches == pytest.approx(1.0625 / 0.0625, rel=0.15)
    assert adjusted.decided_after >= 200

    rescaled = row_of(returns, action_luck=luck * np.where(in_turns(SIZE), -1e6, 1e-3))
    assert rescaled.ci == pytest.approx(adjusted.ci)


@pytest.mark.parametrize("kind", ["useless", "zero", "one glitch", "too few"])
def test_luck_that_cannot_help_changes_nothing(rng, kind):
    luck, returns = lucky_returns(rng)
    logged = {
        "useless": rng.normal(size=SIZE),
        "zero": np.zeros(SIZE),
        "one glitch": np.r_[1e12, 1e12, luck[2:]],
        "too few": np.where(np.arange(SIZE) < 398, luck, np.nan),
    }
    assert row_of(returns, luck=logged[kind]) == row_of(returns)


@pytest.mark.parametrize("size", [60, 200, 398, 400, 440, SIZE])
def test_luck_that_is_off_makes_no_verdict_before_or_after_that_is_proven(rng, size):
    luck, returns = lucky_returns(rng)
    assert row_of(returns[:size], luck=(luck + 0.5 * in_turns(SIZE))[:size]).verdict == "undecided"


@pytest.mark.parametrize("kind", ["by role", "of late"])
def test_luck_must_average_0_in_each_role_and_at_each_time(rng, kind):
    luck, returns = lucky_returns(rng)
    roles = np.arange(SIZE) // 2 % 2
    offsets = {"by role": roles - 0.5, "of late": 1.5 * (np.arange(SIZE) >= SIZE - 80)}
    league = league_of(
        in_turns(SIZE), returns, "episode_return", luck=luck + offsets[kind], role=roles
    )
    assert [check.status for check in league.luck.checks] == ["not_zero", "not_zero"]


def test_luck_stays_in_where_shared_seeds_cancel_it_and_only_one_agent_logs_it(rng):
    seeds = np.arange(SIZE) // 2
    luck = rng.normal(size=SIZE)[seeds]
    returns = luck + rng.normal(0, 0.25, SIZE)
    logged = np.where(in_turns(SIZE), luck, np.nan)
    assert row_of(returns, luck=logged, seed=seeds) == row_of(returns, seed=seeds)


def test_the_luck_of_a_few_deals_played_over_and_over_is_not_taken_for_an_offset(rng):
    seeds = np.arange(SIZE) // 2 % 12
    luck = rng.normal(size=12)[seeds]
    league = league_of(in_turns(SIZE), luck, "episode_return", luck=luck, seed=seeds)
    assert [(each.status, each.matches) for each in league.luck.checks] == [("too_few", 12)] * 2


def test_a_drop_shows_through_the_luck(rng):
    luck = rng.normal(size=600)
    returns = luck + rng.normal(np.repeat([0, -0.3], [540, 60]), 0.25)
    plain, adjusted = (
        league_of(True, returns, "episode_return", **c) for c in ({}, {"luck": luck})
    )
    assert not DropDetector(plain).drops_of("A").latest
    (drop,) = DropDetector(adjusted).drops_of("A").latest
    assert drop.after - drop.before == pytest.approx(-0.3, abs=0.1)


@pytest.mark.parametrize("records_both", [True, False])
def test_one_sides_luck_sharpens_both_and_their_ratings_and_leaves_the_record(rng, records_both):
    table = duels(rng, 1_000, 0.04, opponent=["B", "A"] * 1_000)
    table = table if records_both else table.take(np.arange(0, 2_000, 2))
    plain, adjusted = (gh_stream.compare("A", "B", t) for t in (table.drop_columns("luck"), table))
    assert (plain.verdict, adjusted.verdict) == ("undecided", "better")
    row = adjusted.summary.comparisons[0].deciding_row
    assert row.agent_mean + row.baseline_mean == pytest.approx(1)

    (before,), (after,) = plain.summary.self_play, adjusted.summary.self_play
    assert after.matchups == before.matchups
    assert np.ptp(after.ratings[0].ci) < 0.55 * np.ptp(before.ratings[0].ci)
    assert after.ratings[0].ci[0] < 1500 + elo_of(0.54) / 2 < after.ratings[0].ci[1]
    said = " ".join(adjusted.format("markdown").split())
    assert re.search(r"The plain means are A 0\.5\d+, B .* would need \d\.\d times as many", said)


def test_the_order_of_the_rows_changes_no_figure(rng):
    table = duels(rng, 300, 0.0)
    shuffled = table.take(rng.permutation(600))
    first, second = (gh_stream.compare("A", "B", t).summary.comparisons for t in (table, shuffled))
    assert first == second
    assert first[0].deciding_row.plain


def test_the_gate_decides_sooner_and_counts_the_games_as_they_ended(rng, tmp_path):
    table, results = duels(rng, 1_000, 0.04), []
    for given in (table.drop_columns("luck"), table):
        write_csv(given, tmp_path / "games.csv")
        paths = [tmp_path / "games.csv"]
        results.append(run_gate(Gate(), "A", "B", paths, Config(), in_order=True).result)
    plain, adjusted = results
    assert (plain.decision, adjusted.decision) == ("continue", "promote")
    assert (adjusted.wins, adjusted.losses, adjusted.mean) == (plain.wins, plain.losses, plain.mean)
    assert adjusted.decided_after >= 200


def test_a_caution_names_luck_that_is_off_with_or_without_another_agent(rng):
    table = duels(rng, 300, 0.0)
    table = table.set_column(3, "luck", pa.array(table["luck"].to_numpy() + 0.3, from_pandas=True))
    compared = gh_stream.compare("A", "B", table)
    assert compared.summary.comparisons[0].deciding_row.plain is None
    for found in (compared, gh_stream.evaluate(table.take(np.arange(0, 600, 2)))):
        assert "Caution: A's `luck` does not average 0" in " ".join(found.warnings)
        assert "does not average 0" in " ".join(found.format("table").split())


def test_a_live_summary_has_the_figures_of_the_files(rng, tmp_path):
    luck, returns = lucky_returns(rng)
    steps = [
        step
        for at in range(500)
        for step in episode(at, agent="AB"[at % 2], luck=[luck[at]], reward=[returns[at]])
    ]
    pipeline = Pipeline().send(steps).restart()
    summary = Summarizer(Catalog(pipeline.config)).summarize(pipeline.aggregator.results())
    packed = msgspec.msgpack.encode(summary, enc_hook=np.generic.item)
    (live,) = msgspec.msgpack.decode(packed, type=Summary).comparisons

    (tmp_path / "steps.jsonl").write_text("\n".join(map(json.dumps, steps)))
    (filed,) = gh_stream.compare("B", "A", tmp_path / "steps.jsonl").summary.comparisons
    assert live.deciding_row.ci == pytest.approx(filed.deciding_row.ci)
    assert live.deciding_row.plain.times_the_matches > 10


def test_the_page_of_a_match_gives_its_luck_in_the_units_of_the_result(rng):
    luck = np.r_[400, rng.normal(0, 200, 299)]
    returns = luck / 100 + 1
    table = pa.table({"match_id": np.arange(300), "episode_return": returns, "luck": luck})
    matches = gh_stream.evaluate(table, agent="A").full.matches
    place = MatchPlace("default", "", "0", "A", "0")
    log, rows = matches.read({place.match: []})[place.match], matches.results.of_match(place.match)
    page = render(
        "match_view.html", view=MatchView(log, rows, [place], luck=matches.luck["default"])
    )
    assert 'data-title="luck">+400<' in page
    part, left = re.search(
        r"return of 5, luck accounts for (\S+)\. Without it, (\S+)", page
    ).groups()
    assert (float(part), float(left)) == pytest.approx((4, 1), abs=0.1)


def test_a_covariate_gives_the_difference_and_interval_of_an_analysis_of_covariance(rng):
    """The two are equal, and A's opponents are rated three standard deviations higher."""
    import statsmodels.api as sm
    from scipy.interpolate import CubicSpline

    is_first = in_turns(SIZE)
    ratings = rng.normal(1500 + 300 * is_first, 100).round()
    returns = rng.normal((1500 - ratings) / 100, 1)
    table = pa.table(
        {"agent": np.where(is_first, "A", "B"), "episode_return": returns, "mmr": ratings}
    )
    assert gh_stream.compare("A", "B", table).verdict == "worse"
    (found,) = gh_stream.compare(
        "A", "B", table, {"watch": {"covariates": ["mmr"]}}
    ).summary.comparisons

    knots = np.quantile(ratings, np.linspace(0.025, 0.975, 7), method="nearest")
    basis, inside = CubicSpline(knots, np.eye(7), bc_type="natural"), ratings.clip(*knots[[0, -1]])
    spline = basis(inside) + basis(inside, 1) * (ratings - inside)[:, None]
    expected = sm.OLS(returns, np.column_stack([is_first, spline])).fit(cov_type="HC3")
    assert found.verdict == "undecided"
    assert found.deciding_row.difference == pytest.approx(expected.params[0])
    assert np.ptp(found.deciding_row.ci) == pytest.approx(np.ptp(expected.conf_int()[0]), rel=0.03)


@pytest.mark.parametrize(
    ("theirs", "level", "known"),
    [((1800, 400), 1900, 1), ((1700, 150), 1550, 0.7)],
    ids=["the chance of a win bends", "some ratings are missing"],
)
def test_equals_that_met_different_opponents_stay_equal(rng, theirs, level, known):
    is_first = in_turns(8000)
    ratings = np.where(is_first, rng.normal(*theirs, 8000), rng.normal(1450, 120, 8000)).round()
    labels = objects({"mmr": str(each)} if rng.random() < known else {} for each in ratings)
    league = league_of(is_first, won(rng, level - ratings), covariates=("mmr",), labels=labels)
    found = head_to_head(league)
    row = found.rows[found.result]
    assert row.plain.difference < -0.25
    assert row.verdict in ("undecided", "equivalent") and abs(row.difference) < 0.05


def test_the_rating_of_a_named_opponent_does_not_explain_away_who_won(rng):
    ratings = rng.normal([1400, 1600], 10, (400, 2)).ravel()
    table = duels(rng, 400, 0.3, opponent_mmr=ratings).drop_columns("luck")
    config = {"watch": {"covariates": ["opponent_mmr"]}}
    plain, adjusted = (gh_stream.compare("A", "B", table, c).summary for c in (None, config))
    assert adjusted.comparisons[0].deciding_row.difference == pytest.approx(
        plain.comparisons[0].deciding_row.difference
    )


@pytest.mark.parametrize(
    ("name", "said"), [("rank_name", "no number, such as 'gold'"), ("mmr", "no episode has")]
)
def test_a_covariate_that_is_absent_or_no_number_is_named(name, said):
    table = pa.table({"outcome": ["win", "loss"], "rank_name": ["gold", "3"]})
    assert said in " ".join(gh_stream.evaluate(table, {"watch": {"covariates": [name]}}).warnings)
