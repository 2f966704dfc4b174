"""Each case goes through the live summary and through the comparison of finished logs."""

import random

import numpy as np
import pytest
from scipy.stats import ttest_1samp, ttest_ind

from gh_stream.config import Config
from gh_stream.errors import ConfigError
from gh_stream.records.totals_batch import Status, read_sums
from gh_stream.results import Reporter
from tests.support.matches import (
    aggregator_after,
    compared,
    configured,
    match,
    meeting,
    seat,
    summary_after,
    summary_of,
)


def from_files(results, config=None):
    return compared(results, config=config)


def live(results, config=None):
    config = config or Config()
    if not config.comparisons:
        config = configured(comparisons=[{"baseline": "old"}], watch=config.watch)
    return next(c for c in summary_after(results, config).comparisons if c.agent == "new")


@pytest.fixture(params=[live, from_files])
def compare(request):
    return request.param


@pytest.fixture
def rng():
    return random.Random(5)


def row(comparison, metric="win_rate"):
    return next(row for row in comparison.rows if row.metric == metric)


def games(rng, agent, rate, count, **labels):
    return [match(seat(agent, rng.random() < rate, **labels)) for _ in range(count)]


def test_the_order_of_arrival_changes_no_verdict_and_no_difference(rng):
    new, old = games(rng, "new", 0.7, 300), games(rng, "old", 0.4, 300)
    in_turns = [result for pair in zip(new, old, strict=True) for result in pair]
    rows = [row(way(games)) for way in (live, from_files) for games in (new + old, in_turns)]
    assert {(one.verdict, round(one.difference, 9), one.paired) for one in rows} == {
        ("better", round(rows[0].agent_mean - rows[0].baseline_mean, 9), False)
    }
    assert rows[:2] == rows[2:]
    decided = rows[1].decided_after
    assert row(from_files(in_turns[: 2 * decided])).verdict == "better"
    assert row(from_files(in_turns[: 2 * decided - 2])).verdict == "undecided"


def test_better_follows_the_direction_and_a_metric_with_none_only_differs(compare, rng):
    metrics = "action_delay", "reward_rate", "decision_entropy"
    found = compare(
        match(seat(agent, steps=20, **{metric: level + rng.random() for metric in metrics}))
        for agent, level in (("new", 2), ("old", 1))
        for _ in range(60)
    )
    assert [row(found, metric).verdict for metric in metrics] == ["worse", "better", "different"]
    assert row(found, "decision_entropy").decided_after is None
    assert (found.verdict, found.decided_by) == ("better", "reward_rate")
    assert "worse on action_delay, but reward_rate decides" in found.notes[0]
    assert sum(one.error_rate for one in found.rows) == pytest.approx(0.05)


def test_a_primary_metric_decides_and_takes_most_of_the_error_rate(compare):
    results = [
        match(seat(agent, action_delay=level, reward_rate=level))
        for agent, level in (("new", 2), ("old", 1))
        for _ in range(40)
    ]
    rule = {"baseline": "old", "primary": "short.reward_rate", "error_rate": 0.04}
    found = compare(results, configured(comparisons=[rule]))
    assert found.verdict == "better"
    assert [one.error_rate for one in found.rows] == pytest.approx([0.01, 0.03])


def test_wins_and_score_are_one_test_until_there_is_a_draw(compare, rng):
    results = games(rng, "new", 0.5, 20) + games(rng, "old", 0.5, 21)
    assert [one.error_rate for one in compare(results).rows] == [0.05, 0.05]
    results.append(match(seat("new", 0.5)))
    assert [one.error_rate for one in compare(results).rows] == pytest.approx([0.005, 0.045])


def test_a_misspelt_metric_is_refused(compare):
    with pytest.raises(ConfigError, match="Did you mean `win_rate`"):
        compare([], configured(comparisons=[{"margins": {"winrate": 0.1}}]))


def test_equal_agents_are_undecided_and_then_equivalent(compare, rng):
    config = configured(comparisons=[{"baseline": "old", "margins": {"win_rate": 0.15}}])
    new, old = games(rng, "new", 0.5, 900), games(rng, "old", 0.5, 900)
    early, late = row(compare(new[:60] + old[:60], config)), row(compare(new + old, config))
    assert (early.verdict, late.verdict, late.margin) == ("undecided", "equivalent", 0.15)
    assert early.matches_needed > 60


def test_a_start_without_variance_decides_nothing(compare):
    found = compare(
        match(seat(agent, True, episode_return=500)) for agent in ("new", "old") for _ in range(50)
    )
    assert {one.verdict for one in found.rows} == {"undecided"}
    assert row(found).ci[0] < 0 < row(found).ci[1]


def test_pairing_by_seed_narrows_the_interval_in_whatever_order_seeds_are_played(compare, rng):
    levels = {seed: rng.gauss(0, 10) for seed in range(200)}
    plays = [
        (agent, seed, levels[seed] + edge + rng.gauss(0, 1))
        for agent, edge in (("old", 0), ("new", 1))
        for seed in rng.sample(range(200), 200)
    ]
    paired = compare(match(seat(a, seed=seed, episode_return=r)) for a, seed, r in plays).rows[0]
    plain = compare(match(seat(a, episode_return=r)) for a, _, r in plays).rows[0]
    assert (paired.paired, paired.verdict) == (True, "better")
    assert (plain.paired, plain.verdict) == (False, "undecided")
    assert paired.difference == pytest.approx(plain.difference)
    assert paired.ci[1] - paired.ci[0] < (plain.ci[1] - plain.ci[0]) / 5


def test_seeds_that_never_meet_are_compared_unpaired(compare, rng):
    found = compare(
        match(seat(agent, rng.random() < rate, seed=rng.random()))
        for agent, rate in (("new", 0.9), ("old", 0.3))
        for _ in range(150)
    )
    assert (row(found).verdict, row(found).paired) == ("better", False)


@pytest.mark.parametrize("label", ["opponent", "role"])
def test_an_easier_setting_is_not_skill(compare, rng, label):
    easy, hard = {label: "easy"}, {label: "hard"}
    apart = games(rng, "new", 0.9, 300, **easy) + games(rng, "old", 0.2, 300, **hard)
    found = compare(apart)
    assert (found.verdict, row(found).difference, row(found).ci) == ("undecided", None, None)
    assert "No common ground" in found.notes[0]

    mixed = compare(apart + games(rng, "new", 0.2, 60, **hard) + games(rng, "old", 0.9, 60, **easy))
    assert mixed.verdict == "undecided"
    assert row(mixed).ci[0] < 0 < row(mixed).ci[1]
    assert compare(apart, configured(watch={"conditions": []})).verdict == "better"


def test_an_unlabelled_opponent_is_read_from_the_other_seats(compare):
    results = [match(seat("new", True), seat("weak", False)) for _ in range(50)]
    results += [match(seat("old", False), seat("strong", True)) for _ in range(50)]
    assert "No common ground" in compare(results).notes[0]


def test_a_meeting_is_one_sample_whether_its_sides_come_together_or_apart(compare, rng):
    together = [meeting("new", "old", rng.random() < 0.75) for _ in range(200)]
    apart = [[result[side]] for side in (0, 1) for result in together]
    found = row(compare(together))
    assert (found.verdict, found.paired, found.matches) == ("better", True, 200)
    assert row(compare(apart)) == found
    share = found.agent_mean
    width = 2 * 1.96 * 2 * (share * (1 - share) / 200) ** 0.5
    assert found.ci[1] - found.ci[0] == pytest.approx(width, rel=0.12)


def test_the_first_move_is_not_skill(compare):
    as_white = [meeting("new", "old", True, ("white", "black")) for _ in range(200)]
    as_black = [meeting("new", "old", False, ("black", "white")) for _ in range(40)]
    assert "No common ground" in compare(as_white).notes[0]
    found = compare(as_white + as_black)
    assert (row(found).difference, row(found).matches, found.verdict) == (0, 240, "equivalent")
    assert "new played white in 200 of their 240" in found.notes[0]


def test_an_agent_that_plays_itself_gives_one_sample(compare):
    results = [
        match(seat(agent, episode_return=r), seat(agent, episode_return=r + 2))
        for agent, r in (("new", 5), ("old", 0))
        for _ in range(12)
    ]
    found = compare(results).rows[0]
    assert (found.matches, found.agent_mean, found.verdict) == (12, 6, "better")


def test_a_verdict_turns_when_the_difference_does(compare, rng):
    new = games(rng, "new", 0.9, 100) + games(rng, "new", 0.05, 500)
    old = games(rng, "old", 0.5, 600)
    found = row(compare(each for pair in zip(old, new, strict=True) for each in pair))
    assert (found.verdict, found.matches) == ("worse", pytest.approx(500, abs=10))
    assert (row(compare(old + new)).verdict, row(compare(old + new)).matches) == ("worse", 600)


def test_values_too_large_to_square_still_count(compare):
    results = [match(seat("new", episode_return=1e300))]
    results += [match(seat(a, episode_return=r)) for a, r in [("new", 2), ("old", 1)] * 39]
    (found,) = compare(results).rows
    assert (found.difference, found.verdict) == (pytest.approx(1e300 / 40), "undecided")
    assert found.ci[0] < 0 < found.ci[1] < 1e300


def returns(rng, agent, level, count, run="", **labels):
    return [
        match(seat(agent, episode_return=rng.gauss(level, 1), **labels), run=run)
        for _ in range(count)
    ]


def test_winning_decides_and_only_a_guardrail_vetoes(compare, rng):
    results = [
        match(seat(agent, rng.random() < rate, steps=4, decision_latency=rng.gauss(seconds, 1e-6)))
        for _ in range(150)
        for agent, rate, seconds in (("new", 0.8, 0.00105), ("old", 0.4, 0.001))
    ]
    found = compare(results)
    assert (found.verdict, found.decided_by) == ("better", "match_score")
    rule = {"baseline": "old", "guardrails": ["decision_latency"]}
    found = compare(results, configured(comparisons=[rule]))
    assert (found.verdict, found.decided_by) == ("worse", "decision_latency")
    assert "but decision_latency is a guardrail" in found.notes[0]
    rule["margins"] = {"decision_latency": 0.001}
    assert compare(results, configured(comparisons=[rule])).verdict == "better"


def test_metrics_that_a_stuck_agent_tops_decide_nothing(compare, rng):
    found = compare(
        match(seat(agent, steps=9, action_delay=level + rng.random()))
        for agent, level in [("new", 2), ("old", 1)] * 50
    )
    assert (found.verdict, found.decided_by, found.rows[0].verdict) == ("undecided", None, "worse")


def test_the_return_decides_where_no_one_ever_wins(compare, rng):
    found = compare(returns(rng, "new", 9, 40, won=False) + returns(rng, "old", 1, 40, won=False))
    assert (found.verdict, found.decided_by) == ("better", "episode_return")


@pytest.mark.parametrize("few", [5, 12])
@pytest.mark.parametrize("shared_seeds", [False, True])
def test_a_few_matches_against_many_are_a_verdict(compare, rng, few, shared_seeds):
    found = compare(
        match(seat(agent, episode_return=rng.gauss(level, 1), seed=n if shared_seeds else ""))
        for agent, level, count in (("old", 500, few), ("new", 9, 400))
        for n in range(count)
    )
    assert (found.verdict, found.units) == ("worse", (400, few))


def test_one_large_value_among_a_few_matches_proves_nothing(compare, rng):
    lucky = returns(rng, "new", 0, 8) + returns(rng, "new", 60, 1)
    assert compare(lucky + returns(rng, "old", 0, 400)).verdict == "undecided"


def test_an_extreme_value_withholds_a_verdict_and_is_named(compare, rng):
    glitch = match(seat("new", episode_return=2**31 - 1), match_id="glitch")
    found = compare([glitch, *returns(rng, "new", 5, 200), *returns(rng, "old", 10, 200)])
    assert (found.verdict, found.doubts[0].kind) == ("undecided", "extreme_values")
    assert "new's match glitch (2,147,483,647)" in found.doubts[0].text

    config = configured(comparisons=[{"baseline": "old", "margins": {"episode_return": 1}}])
    level = returns(rng, "new", 5, 200) + returns(rng, "old", 5, 200)
    assert compare(level, config).verdict == "equivalent"
    assert compare([glitch, *level], config).verdict == "undecided"


def test_runs_that_differ_are_the_unit_and_get_welchs_interval(compare, rng):
    levels = {"new": [10, 14, 9, 17, 12], "old": [8, 11, 13, 7]}
    runs = {a: [returns(rng, a, x, 30, f"{a}{x}") for x in own] for a, own in levels.items()}
    results = [each for own in runs.values() for run in own for each in run]
    found = compare(results)
    means = [
        [np.mean([read_sums(m[0].sums["episode_return"])[0, 0] for m in run]) for run in own]
        for own in runs.values()
    ]
    assert (found.verdict, found.unit, found.units) == ("undecided", "run", (5, 4))
    expected = ttest_ind(*means, equal_var=False).confidence_interval()
    assert found.rows[0].ci == pytest.approx(expected, abs=0.05)
    found = compare(results, configured(comparisons=[{"baseline": "old", "unit": "match"}]))
    assert (found.verdict, found.unit, found.units) == ("better", "match", (150, 120))


def test_many_recorders_of_one_checkpoint_lose_no_verdict(compare, rng):
    sides = ("new", 0.5), ("old", 0)
    results = [m for n in range(64) for a, x in sides for m in returns(rng, a, x, 3, f"{a}{n}")]
    assert compare(results).verdict == "better"


def test_a_verdict_by_run_needs_several(compare, rng):
    config = configured(comparisons=[{"baseline": "old", "unit": "run"}])
    found = compare(returns(rng, "new", 9, 50, "x") + returns(rng, "old", 0, 50, "y"), config)
    assert (found.verdict, found.rows[0].ci) == ("undecided", None)
    assert "one run" in found.notes[0]


def test_copies_of_a_game_keep_their_weight_and_add_no_evidence(compare):
    same_win = [meeting("new", "old", True, steps=9, moves=7, seed=7) for _ in range(190)]
    losses = [meeting("new", "old", False, steps=9, moves=n, seed=n) for n in range(10, 40)]
    found = compare(random.Random(0).sample(same_win + losses, 220))
    assert (found.verdict, found.unit, found.units) == ("undecided", "distinct game", (31, 31))
    assert row(found).agent_mean == pytest.approx(190 / 220)


def test_a_match_recorded_from_one_side_counts_and_other_ids_are_other_matches(compare, rng):
    wins = [rng.random() < 0.75 for _ in range(200)]
    ours = [match(seat("new", won, opponent="old")) for won in wins]
    theirs = [match(seat("old", not won, opponent="new")) for won in wins]
    assert row(compare(ours)) == row(compare(meeting("new", "old", won) for won in wins))
    assert compare(ours + theirs).units == (400, 400)


def test_an_opening_from_both_seats_is_one_sample(compare, rng):
    """White wins half of the openings whoever has it, so pairs tell far more than games do."""
    seats = ("white", "black"), ("black", "white")
    scores = [
        rng.choice([(1, 0), (0, 1), (1, 0), (0, 1), (1, 0.5), (0.5, 0.5)]) for _ in range(150)
    ]
    found = compare(
        meeting("new", "old", score, roles, seed=opening)
        for opening, pair in enumerate(scores)
        for score, roles in zip(pair, seats, strict=True)
    )
    expected = ttest_1samp(np.sum(scores, axis=1) - 1, 0).confidence_interval()
    assert row(found, "match_score").ci == pytest.approx(expected, abs=0.01)
    assert found.elo.difference == pytest.approx(400 * np.log10(1 / (1 / np.mean(scores) - 1)))


@pytest.mark.parametrize("running", ["other", "new"])
def test_one_open_match_holds_up_nothing(rng, running):
    hung = match(seat(running, status=Status.OPEN))
    found = live([hung, *(meeting("new", "old", rng.random() < 0.1) for _ in range(100))])
    assert (found.verdict, found.units, found.waiting) == ("worse", (100, 100), 0)


def test_short_games_wait_for_long_ones_that_began_before_them_but_not_for_ever():
    """Losses are quick, and every other match is still on its way to a win."""
    running = match(seat("new", status=Status.OPEN), seat("old", status=Status.OPEN))
    results = [m for _ in range(60) for m in (match(*running), meeting("new", "old", False))]
    aggregator = aggregator_after(results, configured(comparisons=[{"baseline": "old"}]))
    (found,) = summary_of(aggregator).comparisons
    assert (found.verdict, found.waiting) == ("undecided", 60)
    assert any("60 of new's matches wait" in note for note in found.notes)
    aggregator.pass_time(60)
    assert summary_of(aggregator).comparisons[0].units == (60, 60)


def test_a_row_and_a_difference_get_their_interval_at_the_same_size(compare, rng):
    for count, has_interval in (12, False), (30, True):
        results = returns(rng, "new", 0, count) + returns(rng, "old", 0, count)
        rows = Reporter(Config()).report(aggregator_after(results).results()).rows
        assert {bool(one.ci) for one in [*rows, *compare(results).rows]} == {has_interval}
