"""A change to the config, or a new built-in metric, discards only the figures that it redefines."""

import random

import pytest

from gh_stream import Metric
from gh_stream.config.loading import parse_config
from gh_stream.metrics import BUILT_IN
from gh_stream.records.totals import TOTALS
from gh_stream.scoring import catalog
from tests.stored.test_versions import sample
from tests.support.matches import summary_of
from tests.support.play import Pipeline, episode, interleave, random_episode, report_of, row_of

LONG = {"name": "long", "length": "full"}


@pytest.fixture
def steps():
    rng = random.Random(0)
    short = [random_episode(rng, f"short {n}", 20) for n in range(5)]
    return interleave(rng, short) + interleave(rng, [random_episode(rng, n, 700) for n in range(4)])


def carried_on(steps, before, after):
    half = len(steps) // 2
    pipeline = Pipeline(**before).send(steps[:half]).restart(parse_config(after))
    return pipeline.restart().send(steps[half:]).report()


def test_another_games_zscore_discards_nothing(steps):
    report = carried_on(steps, {}, {"zscore": {"pong": {"mean": [0], "sd": [1]}}})
    assert report == report_of(steps)


def test_a_games_own_zscore_discards_only_what_reads_the_state(steps):
    report = carried_on(steps, {}, {"zscore": {"default": {"mean": [0, 0], "sd": [1, 2]}}})
    assert report.rows == [row for row in report_of(steps).rows if row.metric != "idle_ratio"]
    assert [warning.split()[0] for warning in report.warnings if "afresh" in warning] == [
        "`mid.idle_ratio`"
    ]


@pytest.mark.parametrize("length", [30, "full"])
def test_metrics_may_come_go_and_change_places_while_episodes_are_open(steps, length):
    def config(*metrics):
        return {"horizons": [{"name": "h", "length": length, "metrics": list(metrics)}]}

    before = config("reward_rate", "action_delay", "sequence_coherence", "goal_rate")
    after = config("goal_rate", "decision_entropy", "reward_rate", "sequence_coherence")
    expected = report_of(steps, **config("goal_rate", "reward_rate", "sequence_coherence"))
    assert carried_on(steps, before, after).rows == expected.rows


def test_one_more_metric_leaves_the_others_their_verdicts():
    pipeline = Pipeline(horizons=[LONG | {"metrics": ["episode_return"]}])
    for match in range(40):
        for agent, reward in ("v1", 1), ("v2", 5):
            pipeline.send(episode(f"{agent} {match}", agent=agent, reward=[reward + match % 2]))
    pipeline.restart(parse_config([LONG | {"metrics": ["episode_length", "episode_return"]}]))
    (comparison,) = summary_of(pipeline.aggregator).comparisons
    assert (comparison.verdict, comparison.units) == ("better", (40, 40))
    assert row_of(pipeline.report(), "episode_return", "v2").mean == 5.5


class Stillness(Metric):
    name = "stillness"

    def per_step(self, steps):
        return steps["reward"] == 0


def test_a_new_built_in_metric_leaves_stored_rows_whole(monkeypatch):
    def rows():
        pipeline = Pipeline()
        pipeline.aggregator.apply(TOTALS.decode(sample("v1", "totals.msgpack")))
        return pipeline.restart().report().rows

    before = rows()
    monkeypatch.setitem(BUILT_IN, "stillness", Stillness)
    for horizon in catalog.DEFAULT_HORIZONS:
        monkeypatch.setattr(horizon, "metrics", ["stillness", *horizon.metrics])
    assert rows() == before
    assert {row.horizon for row in before} == {"short", "mid", "long", "decision"}


def test_version_1_figures_wait_for_the_config_that_made_them():
    pipeline = Pipeline(horizons=[LONG | {"metrics": ["win_rate"]}])
    pipeline.aggregator.apply(TOTALS.decode(sample("v1", "totals.msgpack")))
    assert any("afresh" in warning for warning in pipeline.report().warnings)
    assert row_of(pipeline.restart(parse_config({})).report(), "episode_return", "new").mean == 6
