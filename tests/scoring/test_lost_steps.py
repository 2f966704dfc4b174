"""Steps out of order are put in order for a while. Past that, their episode is not whole."""

import random

import pytest

from gh_stream import Metric
from gh_stream.records.envelope import Envelope
from gh_stream.scoring import Scorer
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State
from tests.support.play import (
    Pipeline,
    chunks,
    envelope,
    episode,
    random_episode,
    report_of,
    row_of,
)

STEPS = episode("m", outcome="win", reward=[1] * 50)
END = {"record": "episode_end", "match_id": "m", "agent": "a", "outcome": "win"}
UNENDED = episode("m", end=False, reward=[1] * 50)
BODIES = {
    "last body first": [STEPS[40:], STEPS[:40]],
    "two producers by halves": [STEPS[25:], STEPS[:25]],
    "two producers by turns": [STEPS[::2], STEPS[1::2]],
    "a middle body late": [STEPS[:10], STEPS[20:], STEPS[10:20]],
    "an end of its own": [[*UNENDED[40:], END], UNENDED[:40]],
    "one shuffled body": [random.Random(0).sample(STEPS, 50)],
}


def has_no_whole_values(report, cause):
    assert not [row for row in report.rows if row.horizon == "long" and row.agent == "a"]
    assert [warning for warning in report.warnings if "no whole-episode" in warning] == [
        warning for warning in report.warnings if cause in warning
    ]
    return any(cause in warning for warning in report.warnings)


@pytest.mark.parametrize("case", BODIES)
def test_steps_that_come_soon_are_put_in_order(case):
    pipeline = Pipeline(REORDER_SECONDS)
    for body in BODIES[case]:
        pipeline.send(body).wait(1).restart()
    assert pipeline.report() == report_of(STEPS)


@pytest.mark.parametrize("block_steps", [7, 10_000])
@pytest.mark.parametrize("case", [*list(BODIES)[:-1], "the end overtakes", "the end is first"])
def test_steps_that_come_too_late_leave_no_whole_value(case, block_steps):
    more = {"the end overtakes": [[*UNENDED[:40], END], UNENDED[40:]]}
    more["the end is first"] = [[END], UNENDED]
    pipeline = Pipeline(REORDER_SECONDS, block_steps=block_steps)
    for body in (BODIES | more)[case]:
        pipeline.send(body).wait(5).restart()
    for totals in pipeline.published:  # a replay brings nothing back
        pipeline.aggregator.apply(totals)
    assert pipeline.report().input.late
    assert has_no_whole_values(pipeline.report(), "too late")


@pytest.mark.parametrize("ids", [range(1, 51), range(0, 200, 4), range(1000, 1050), range(-50, 0)])
def test_ids_may_have_holes_and_start_anywhere(ids):
    steps = [step | {"step_id": number} for step, number in zip(STEPS, ids, strict=True)]
    pipeline = Pipeline(REORDER_SECONDS).send(steps[:30]).send(steps[30:])
    assert pipeline.report().input.steps == (50 if ids[-1] in (50, -1) else 0)
    report = pipeline.wait(REORDER_SECONDS).send(steps).report()
    assert (row_of(report, "episode_return").mean, report.input.duplicates) == (50, 50)
    assert not report.warnings


def test_a_step_after_the_one_that_ended_the_episode_costs_it_nothing():
    report = Pipeline().send(STEPS).send([UNENDED[0] | {"step_id": 50}]).report()
    assert (row_of(report, "episode_return").mean, report.input.late) == (50, 1)


def test_an_episode_that_lost_steps_has_not_forfeited():
    lost = episode("m", outcome="loss", reward=[1] * 5)
    winner = episode("m", outcome="win", agent="b", reward=[1] * 5)
    report = Pipeline().send(lost[3:] + winner).send(lost[:3]).report()
    assert has_no_whole_values(report, "too late")
    assert row_of(report, "win_rate", "b").mean == 1


def test_a_backlog_is_not_held_without_limit():
    steps = episode("m", first=9, state=[[0.5] * 2000] * 300, reward=[1] * 300)
    assert row_of(Pipeline(REORDER_SECONDS).send(steps).report(), "episode_return").mean == 300


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_bodies_gives_the_rows_of_the_right_one(seed):
    rng = random.Random(seed)
    steps = [step | {"step_id": step["step_id"] + 2} for step in random_episode(rng, "m", 120)]
    bodies = list(chunks(rng, steps, 20))
    pipeline = Pipeline(REORDER_SECONDS)
    for body in rng.sample(bodies * 2, 2 * len(bodies)):
        pipeline.send(body)
    assert pipeline.wait(REORDER_SECONDS).report().rows == report_of(steps).rows


class Fussy(Metric):
    name = "fussy"

    def per_step(self, steps):
        if (steps["reward"] == 13).any():
            raise ValueError("unlucky")
        return steps["reward"]


def test_a_plug_in_raises_when_its_step_comes_and_not_when_the_wait_is_over():
    horizons = [{"name": "h", "length": "full", "metrics": [f"{__name__}:Fussy"]}]
    pipeline = Pipeline(REORDER_SECONDS, horizons=horizons).send(STEPS[:9]).send(STEPS[20:])
    assert row_of(pipeline.send(STEPS[9:20]).report(), "fussy").window_lengths.max == 50
    with pytest.raises(ValueError, match="unlucky"):
        pipeline.send(episode("other", first=5, reward=[1, 13]))


def through_partitions(parts, order, **config):
    pipeline, published = Pipeline(**config), []
    for number, steps in enumerate(parts):
        scorer = Scorer(pipeline.config, State(), str(number), REORDER_SECONDS)
        published += scorer.apply([envelope(steps)]), scorer.pass_time(5), scorer.pass_time(400)
    for scored in published[::order] * 2:
        pipeline.aggregator.apply(scored.totals)
    return pipeline.restart().report()


@pytest.mark.parametrize("block_steps", [7, 10_000])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "parts",
    [[STEPS[at::4] for at in range(4)], [STEPS[:10], STEPS[10:]], [UNENDED, [END]]],
    ids=["unkeyed", "partitions added", "the end apart"],
)
def test_an_episode_in_several_partitions_is_one_and_not_whole(parts, order, block_steps):
    report = through_partitions(parts, order, block_steps=block_steps)
    assert report.input.episodes == 1
    assert has_no_whole_values(report, "several partitions")


def test_an_episode_sent_whole_to_two_partitions_is_whole():
    assert row_of(through_partitions([STEPS, STEPS], 1), "episode_return").mean == 50


def test_no_count_of_dropped_steps_overflows():
    senders = {str(number): 2**48 for number in range(2**16 + 1)}
    report = Pipeline().deliver(Envelope(dropped=senders)).restart().report()
    assert report.input.dropped == 2**48
