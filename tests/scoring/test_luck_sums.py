"""An episode's luck is the same plain sum, however it was spelled, sent or batched."""

import math
import random

import numpy as np
import pyarrow as pa
import pytest

import gh_stream
from gh_stream.config import Config
from gh_stream.runtime.offline import run_stages
from tests.support.play import Pipeline, chunks, envelope, episode, interleave
from tests.support.recording import Sink, read_recording

nan = math.nan
# The chosen action is worth 6, and the mean is 0.25 * 2 + 0.75 * 6.
SPELLINGS = {
    "lists": {"action": 1, "action_prob": [0.25, 0.75], "action_values": [2, 6]},
    "arrays": {
        "action": 1,
        "action_prob": np.array([1, 3], "f4"),
        "action_values": np.array([2.0, 6.0]),
    },
    "logits": {"action": 1, "action_logits": [0, math.log(3)], "action_values": [2, 6]},
    "a masked action": {"action": 2, "action_prob": [1, 0, 3], "action_values": [2, nan, 6]},
    "names": {
        "action": "call",
        "action_prob": {"fold": 0.25, "call": 0.75},
        "action_values": {"raise": 50, "call": 6, "fold": 2},
    },
    "legal actions": {"action": 2, "action_prob": {1: 1, 2: 3}, "action_values": [50, 2, 6]},
    "values by number": {
        "action": 2,
        "action_prob": np.array([0, 0.25, 0.75]),
        "action_values": {2: 6, 1: 2},
    },
    "named logits": {
        "action": "b",
        "action_logits": {"a": 0, "b": math.log(3)},
        "action_values": {"a": 2, "b": 6},
    },
    "an advantage": {"action": [0.3, 0.1], "action_values": 1.0},
}


def luck_of(envelopes):
    rows = run_stages(envelopes, Config()).results.episodes("default")
    return np.column_stack([rows.luck, rows.action_luck])


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_luck_as_frames_and_from_a_file(spelling, tmp_path):
    with Sink() as sink:
        for target in (sink.url, tmp_path / "steps.jsonl"):
            with gh_stream.Recorder(target) as recorder, recorder.episode() as played:
                played.step(luck=-0.5, **SPELLINGS[spelling])
                played.step(reward=1)
                played.step(luck=np.float32(2), **SPELLINGS[spelling])
    for envelopes in (sink.envelopes, [read_recording(tmp_path / "steps.jsonl")]):
        assert luck_of(envelopes) == pytest.approx(np.array([[1.5, 2.0]]))


@pytest.mark.parametrize(
    "fields",
    [
        {"action": [0], "action_prob": [0.5], "action_values": [[1, 2]]},
        {"action": [0], "action_prob": [[1, 1, 1]], "action_values": [[1, 2]]},
        {"action": [5], "action_prob": [[1, 1]], "action_values": [[1, 2]]},
        {"action": ["a"], "action_prob": [{"a": 1, "b": 1}], "action_values": [{"a": 1}]},
        {"action": [0], "luck": [math.inf]},
    ],
)
def test_values_that_do_not_fit_give_no_luck(fields):
    assert np.isnan(luck_of([envelope(episode("m", **fields))])).all()


def test_batching_restarts_and_blocks_change_no_bit_of_the_sums():
    rng = random.Random(0)
    lucks = [[rng.gauss(0, 1) for _ in range(rng.randint(1, 25))] for _ in range(6)]
    steps = interleave(rng, [episode(f"m{at}", luck=own) for at, own in enumerate(lucks)])
    pipeline = Pipeline(block_steps=10)
    for some in chunks(rng, steps, 9):
        pipeline.send(some).send(some).restart()

    rows = pipeline.aggregator.results().episodes("default")
    assert dict(zip(zip(rows.match_id, rows.block, strict=True), rows.luck, strict=True)) == {
        (f"m{at}", start // 10): np.cumsum(own[start : start + 10])[-1]
        for at, own in enumerate(lucks)
        for start in range(0, len(own), 10)
    }


@pytest.mark.parametrize("sample", [1.0, 0.0])
def test_a_batch_gives_each_seat_its_luck_whether_or_not_it_sends_its_steps(sample, tmp_path):
    moves = {"action": [1, 0], "action_prob": [[1, 3]] * 2, "action_values": [[2, 6]] * 2}
    with gh_stream.Recorder(tmp_path / "steps.jsonl") as recorder:
        batch = recorder.batch(2, agents=["a", "b"], sample=sample)
        for turn in range(3):
            luck = np.array([1.0, 10.0]) * 2**turn
            batch.step(seat=turn % 2, luck=luck, reward=[0, 0], terminated=turn == 2, **moves)

    found = luck_of([read_recording(tmp_path / "steps.jsonl")])
    assert found[:, 0].tolist() == [5, 2, 50, 20]
    np.testing.assert_equal(found[:, 1], [2, 1, -6, -3] if sample else np.full(4, nan))


def test_a_table_of_results_states_the_luck_of_each_under_any_name():
    table = pa.table({"outcome": ["win", "loss", "win"], "all_in": [0.5, -1.0, None]})
    results = gh_stream.evaluate(table, {"fields": {"luck": "all_in"}}).full.results
    np.testing.assert_equal(results.episodes("default").luck, [0.5, -1.0, nan])
