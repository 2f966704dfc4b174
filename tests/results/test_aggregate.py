import random
from collections import defaultdict

import pytest

from gh_stream import Metric
from gh_stream.config.loading import parse_config
from gh_stream.metrics import BUILT_IN
from gh_stream.results import Aggregator, Reporter
from gh_stream.results.drilldown import worst_windows
from gh_stream.scoring import Scorer
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from tests.support.play import (
    Pipeline,
    chunks,
    envelope,
    episode,
    interleave,
    random_episode,
    report_of,
    row_of,
)

SHORT = {"name": "short", "length": 2, "metrics": ["reward_rate"]}
LONG = {"name": "long", "length": "full", "metrics": ["episode_return"]}


def matches(count, steps=1, **fields):
    rng = random.Random(count)
    played = (
        episode(m, reward=[rng.random() for _ in range(steps)], **fields) for m in range(count)
    )
    return [step for steps in played for step in steps]


def test_totals_in_any_order_and_any_number_of_times_give_the_same_report():
    rng = random.Random(0)
    steps = interleave(rng, [random_episode(rng, f"m{i}", 25) for i in range(35)])
    config = parse_config({})
    scorer = Scorer(config, State())
    totals = [scorer.apply([envelope(some)]).totals for some in chunks(rng, steps, 200)] * 2
    rng.shuffle(totals)
    aggregator = Aggregator(config, State())
    for message in totals:
        aggregator.apply(message)
    assert Reporter(config).report(aggregator.results()) == report_of(steps)


def test_a_rows_mean_weighs_its_windows():
    row = row_of(report_of(episode("m", reward=[1, 1, 4]), horizons=[SHORT]), "reward_rate")
    assert (row.mean, row.windows, row.matches) == (2, 2, 1)
    assert (row.window_lengths.min, row.window_lengths.mean, row.window_lengths.max) == (1, 1.5, 2)


@pytest.mark.parametrize(
    ("count", "steps", "has_interval"), [(10, 6, True), (9, 60, False), (29, 2, False)]
)
def test_an_interval_needs_30_windows_and_10_matches(count, steps, has_interval):
    row = row_of(report_of(matches(count, steps), horizons=[SHORT]), "reward_rate")
    assert (row.ci is not None) == has_interval
    assert any("no interval" in note for note in row.notes) != has_interval


def test_an_agent_that_plays_itself_is_one_match():
    seats = [{**episode("m", reward=[1])[0], "episode_id": seat, "role": seat} for seat in "xy"]
    report = report_of(seats, horizons=[LONG])
    assert [(r.role, r.windows, r.matches) for r in report.rows] == [
        ("", 2, 1),
        ("x", 1, 1),
        ("y", 1, 1),
    ]


def test_live_rows_roll_and_a_match_that_rolled_out_stays_out():
    pipeline = Pipeline(horizons=[LONG], rolling_matches=3)
    slow = episode("slow", reward=[100, 100])
    pipeline.send(slow[:1])
    for match in range(5):
        pipeline.send(episode(match, reward=[match]))
    pipeline.restart().send(slow[1:]).wait(5).restart()
    for totals in pipeline.published:
        pipeline.aggregator.apply(totals)
    row = row_of(pipeline.report(), "episode_return")
    assert (row.mean, row.matches) == (3, 3)


def test_an_endless_episode_is_cut_into_blocks_that_serve_as_matches():
    rng = random.Random(1)
    steps = episode("m", end=False, reward=[rng.random() for _ in range(130)])
    row = row_of(Pipeline(horizons=[SHORT], block_steps=10).send(steps).report(), "reward_rate")
    assert (row.matches, row.windows) == (13, 65)
    assert row.ci[0] < row.mean < row.ci[1]


def test_blocks_do_not_pass_for_matches_where_there_are_enough_real_ones():
    report = report_of(matches(12, steps=30), horizons=[SHORT, LONG], block_steps=10)
    assert row_of(report, "reward_rate").matches == row_of(report, "episode_return").matches == 12


def test_a_changed_horizon_starts_afresh_and_the_others_keep_their_history():
    unfinished = episode("open", reward=[1, 1, 1, 1])
    pipeline = Pipeline(horizons=[SHORT, LONG]).send(matches(3, 4)).send(unfinished[:2])
    pipeline.restart(parse_config([SHORT | {"length": 1}, LONG]))
    report = pipeline.send(unfinished[2:]).send(episode("new", reward=[5, 5])).report()
    assert row_of(report, "episode_return").matches == 5
    assert (row_of(report, "reward_rate").mean, row_of(report, "reward_rate").matches) == (5, 1)
    assert any("`short.reward_rate`" in text and "afresh" in text for text in report.warnings)


def test_a_metric_that_the_data_cannot_feed_names_the_field():
    horizons = [SHORT | {"metrics": ["decision_entropy", "action_delay"]}]
    entropy, delay = report_of(
        episode("m", action=[1], action_prob=[0.5]), horizons=horizons
    ).warnings
    assert "`action_prob` (the whole distribution) or `action_logits`" in entropy
    assert "no `event_flag`" in delay
    assert report_of(episode("m", action=[1])).warnings == []


def test_quiet_agents_retire_past_the_limit():
    pipeline = Pipeline(horizons=[LONG], limits={"agents": 2})
    for match, agent in enumerate("abac"):
        pipeline.send(episode(match, agent=agent, reward=[1]))
    assert {row.agent for row in pipeline.report().rows} == {"a", "c"}
    assert "limits.agents" in pipeline.report().warnings[0]


def test_state_stays_flat_once_the_rolling_window_is_full():
    limits = {"finished_episodes": 100, "kept_matches": 200}
    pipeline = Pipeline(horizons=[LONG], rolling_matches=50, limits=limits)
    sizes = []
    for start in range(0, 6144, 512):
        pipeline.send([episode(m, reward=[m % 7])[0] for m in range(start, start + 512)]).wait(5)
        sizes.append(sum(len(v) for s in pipeline.states for v in s.everything().values()))
    assert sizes[-1] < 1.2 * sizes[3]


def test_a_row_leads_to_its_worst_windows():
    pipeline = Pipeline(horizons=[SHORT])
    pipeline.send(episode("x", first=10, reward=[5, 5, 1, 1, 1, 1])).send(episode("y", reward=[0]))
    episodes = pipeline.aggregator.results().episodes("default")
    worst = worst_windows(
        episodes, "default", *episodes.measures(Catalog(pipeline.config), "default")
    )
    found = [(w.episode.match_id, w.first_step, w.last_step, w.value) for w in worst]
    assert found == [("y", 0, 0, 0), ("x", 12, 13, 1)]


@pytest.mark.parametrize(("metric", "top"), [("action_deviation", 1), ("action_delay", 10)])
def test_a_perfect_record_still_has_an_interval_with_width(metric, top):
    perfect = {"action": [0, 1, 1], "optimal_action": [0, 1, 1], "event_flag": [None, "hit", None]}
    row = row_of(report_of([step for m in range(30) for step in episode(m, **perfect)]), metric)
    assert row.ci == pytest.approx((0, 0.1135 * top), rel=1e-3)  # Wilson's, for 0 of 30


def test_many_matches_at_once_do_not_favour_the_short_ones():
    """Every other match is a win. A loss takes 2 turns and a win 9, and 20 begin on each turn."""
    pipeline = Pipeline(horizons=[LONG | {"metrics": ["win_rate"]}], rolling_matches=100)
    due = defaultdict(list)
    for turn in range(30):
        for number in range(20):
            outcome, turns = [("loss", 2), ("win", 9)][number % 2]
            first, last = episode(f"{turn}-{number}", outcome=outcome, reward=[0, 0])
            due[turn].append(first)
            due[turn + turns].append(last)
    for turn in range(39):
        pipeline.send(due[turn]).wait(3)
        if turn in (20, 29, 38):
            row = row_of(pipeline.restart().report(), "win_rate")
            assert (row.mean, row.matches) == (0.5, 100)


def test_the_blocks_of_a_few_ended_matches_give_no_interval():
    row = row_of(report_of(matches(3, steps=40), horizons=[SHORT], block_steps=10), "reward_rate")
    assert (row.matches, row.ci) == (3, None)


def test_one_match_id_for_everything_is_bounded_and_warned_of():
    steps = [{**episode("m", reward=[1])[0], "episode_id": number} for number in range(1030)]
    report = report_of(steps, horizons=[LONG])
    assert row_of(report, "episode_return").windows == 1024
    assert "match_id" in report.warnings[0]


class HitRate(Metric):
    name = "hit_rate"
    needs = ("event_flag",)

    def per_step(self, steps):
        return steps.flagged(["hit"])


def test_a_plug_in_sees_the_steps_before_its_field_first_comes(monkeypatch):
    monkeypatch.setitem(BUILT_IN, "hit_rate", HitRate)
    pipeline = Pipeline(horizons=[LONG | {"metrics": ["hit_rate"]}])
    for step in episode("m", event_flag=[None] * 9 + ["hit"]) + episode("m", agent="b", action=[1]):
        pipeline.send([step])
    assert [(row.agent, row.mean) for row in pipeline.report().rows] == [("a", 0.1)]


@pytest.mark.parametrize(("undecided", "warned"), [(1, False), (2, True)])
def test_a_win_rate_that_leaves_out_many_episodes_says_so(undecided, warned):
    games = [
        episode(n, outcome=None if n < undecided else "win", reward=[1] * 5) for n in range(10)
    ]
    report = report_of([step for game in games for step in game], block_steps=2)
    assert any("have no outcome" in warning for warning in report.warnings) is warned
