"""Unfinished matches, shares, stalls, balance and the room for matches."""

import random

import pytest

from gh_stream.analysis.timeline import Timeline
from gh_stream.config import Config
from gh_stream.outputs.headline import drop_sentence
from gh_stream.records.totals_batch import Status
from gh_stream.results import Reporter
from gh_stream.state import State
from tests.support.logs import MONDAY
from tests.support.matches import (
    GAME,
    aggregator_after,
    compared,
    configured,
    match,
    seat,
    summary_after,
    summary_of,
    totals_of,
)


def crash(agent, **facts):
    return match(seat(agent, status=Status.ABANDONED, **facts))


def unfinished_rates(results):
    report = Reporter(Config()).report(aggregator_after(results, is_live=False).results())
    return {row.agent: row.mean for row in report.rows if row.metric == "unfinished_rate"}


def test_an_agent_that_crashes_in_its_losses_is_worse_unless_the_margin_allows_it():
    results = [
        crash(agent) if agent == "new" and n % 4 == 0 else match(seat(agent, n % 2))
        for n in range(200)
        for agent in ("new", "old")
    ]
    assert unfinished_rates(results) == {"new": 0.25, "old": 0}
    found = compared(results)
    assert (found.verdict, found.decided_by) == ("worse", "unfinished_rate")
    lenient = configured(comparisons=[{"margins": {"unfinished_rate": 1}}])
    assert compared(results, config=lenient).verdict == "undecided"


@pytest.mark.parametrize(("seconds_apart", "rates"), [(0, {}), (600, {"a": 0.2})])
def test_a_stop_of_play_is_no_crash_and_a_row_of_crashes_is_no_stop(seconds_apart, rates):
    results = [match(seat("a", True, ended_at=MONDAY + n)) for n in range(80)]
    results += [crash("a", ended_at=MONDAY + 80 + n * seconds_apart) for n in range(20)]
    assert unfinished_rates(results) == rates


def test_crashes_that_begin_are_one_agents_drop_or_a_shift_of_all():
    def summary(crashing):
        rng = random.Random(0)
        return summary_after(
            crash(agent)
            if agent in crashing and n > 300 and n % 3 == 1
            else match(seat(agent, won))
            for n in range(501)
            for agent, won in zip("ab", rng.choices([0, 1], k=2), strict=True)
        )

    assert [(d.agent, d.metric, d.first) for d in summary("a").drops] == [
        ("a", "unfinished_rate", True)
    ]
    both = summary("ab")
    assert (both.drops, [shift.metric for shift in both.shifts]) == ([], ["unfinished_rate"])


@pytest.mark.parametrize(
    ("shares", "strays"),
    [((0.2, 0.2), False), ((0.19, 0.19), False), ((0.4, 0.4), True), ((0.2, 0), True)],
)
def test_a_share_strays_when_it_is_off_all_along_or_lately(shares, strays):
    rng = random.Random(1)
    agents = ["new" if rng.random() < shares[n >= 850] else "old" for n in range(1000)]
    config = configured(comparisons=[{"agent": "new", "baseline": "old", "expected_share": 0.2}])
    (found,) = summary_after((match(seat(agent, True)) for agent in agents), config).shares
    assert found.strays == strays
    assert found.share == agents[-found.matches :].count("new") / found.matches


@pytest.mark.parametrize(
    ("rule", "opponent", "reasons"),
    [
        ({}, "x", []),
        ({"baseline": "odl"}, "x", ["no_such_agents"]),
        ({"game": "chess"}, "x", ["no_such_agents"]),
        ({"primary": "episode_return"}, "x", ["no_metric"]),
        ({}, "y", ["no_common_ground"]),
    ],
)
def test_a_comparison_that_cannot_make_progress_says_why(rule, opponent, reasons):
    results = [
        match(seat(agent, n % 2, opponent=other))
        for n in range(40)
        for agent, other in (("new", opponent), ("old", "x"))
    ]
    config = configured(comparisons=[{"agent": "new", "baseline": "old"} | rule])
    aggregator = aggregator_after(results, config)
    assert [stall.reason for stall in summary_of(aggregator).stalls] == reasons
    if not reasons:
        aggregator.pass_time(3600)
        assert not summary_of(aggregator).stalls
        aggregator.apply(totals_of([match(seat("old", True, opponent="x"))]))
        assert [stall.reason for stall in summary_of(aggregator).stalls] == ["one_stopped"]


def test_a_hero_is_out_of_balance_only_beyond_the_band_and_within_the_conditions():
    """Experts favour the cleric, who is no stronger."""
    rng, results = random.Random(2), []
    edge = {"archer": 0.22, "bard": -0.22, "cleric": 0, "druid": 0.02}
    for _ in range(3000):
        is_expert = rng.random() < 0.3
        (hero,) = rng.choices(list(edge), [1, 1, 12 if is_expert else 0.3, 1])
        won = rng.random() < 0.4 + 0.35 * is_expert + edge[hero]
        results.append(match(seat("all", won, labels={"hero": hero, "expert": str(is_expert)})))

    def found(**watch):
        summary = summary_after(results, configured(watch=watch))
        return {each.value: each.mean - each.overall for each in summary.imbalances}

    assert found(balance=["hero"], conditions=["expert"]) == pytest.approx(
        {"archer": 0.22, "bard": -0.22}, abs=0.04
    )
    assert "cleric" in found(balance=["hero"])
    assert not found(balance={"hero": 0.25}, conditions=["expert"])


@pytest.mark.parametrize("lot", [100, 800, 1600])
def test_the_timeline_keeps_each_fall_and_one_that_is_cut_short_is_not_over(lot):
    rng = random.Random(3)
    chances = [0.8] * 600 + [0.2] * 200 + [0.8] * 400 + [0.35] * 400
    results = [match(seat("a", rng.random() < chance)) for chance in chances]
    aggregator, timeline, agents = aggregator_after([]), Timeline(State()), {(GAME, "a")}
    for start in range(0, len(results), lot):
        aggregator.apply(totals_of(results[start : start + lot]))
        timeline.add(summary_of(aggregator), [], agents, agents, start + 1)
    aggregator.pass_time(3600)
    timeline.add(summary_of(aggregator), [], agents, set(), 9999)
    first, second = (entry.drop for entry in timeline.entries)
    assert (first.began_at_match, second.began_at_match) == pytest.approx((601, 1201), abs=15)
    assert drop_sentence(first).endswith("That is over.")
    assert drop_sentence(second).endswith("when it stopped playing.")


@pytest.mark.parametrize(("others_played", "is_short"), [(12, False), (90, True)])
def test_a_crowd_leaves_an_agent_the_room_that_it_does_not_need_or_else_says_so(
    others_played, is_short
):
    config = configured(rolling_matches=10, limits={"kept_matches": 100})
    crowd = [match(seat(f"bot {n}", True)) for _ in range(others_played) for n in range(45)]
    aggregator = aggregator_after(crowd + [match(seat("prod", True)) for _ in range(300)], config)
    results = aggregator.results()
    played, kept = results.live_counts().matches[GAME, "prod"]
    assert (played, kept) == (300, 10 + 2000 // 46 if is_short else 100)
    warnings = Reporter(config).report(results).warnings
    assert any("46 agents keep fewer matches" in each for each in warnings) == is_short
