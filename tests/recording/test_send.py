"""`gh-stream send` and the Recorder, into the real embedded evaluator."""

import json
from errno import ECONNREFUSED

import numpy as np
import pytest

from gh_stream.errors import GhStreamError
from gh_stream.recording import Recorder, send, sending
from gh_stream.records.envelope import decode_envelope
from gh_stream.records.plain import PlainReader
from scripts.kafka import free_port
from tests.support.recording import episodes_of
from tests.support.serve import serving
from tests.support.services import run_cli


def envelopes(count):
    line = '{"match_id": 1, "step_id": %d}'
    return [PlainReader().read((line % number).encode()) for number in range(count)]


def play(recorder):
    rng = np.random.default_rng(0)
    for number in range(12):
        with recorder.episode(episode_id=number) as episode:
            for step in range(45):
                episode.step(
                    timestamp=step / 30,
                    state=rng.random(4, "f4"),
                    action=int(rng.integers(2)),
                    action_logits=np.array([0, rng.random(), -np.inf], "f4"),
                    reward=np.nan if step == 7 else np.float32(rng.random()),
                    event_flag="hit" if step == 20 else None,
                )
            episode.step(reward="bad")  # it costs the reward, and the step is kept
            episode.end("win" if number % 3 else "loss")


def test_live_sent_and_reported_figures_are_the_same(tmp_path):
    path = tmp_path / "steps.jsonl"
    with Recorder(path, game="g", run_id="r") as recorder:
        play(recorder)
    reported = json.loads(run_cli("report", path, "--format", "json").stdout)
    with serving(tmp_path / "live") as evaluator:
        with Recorder(evaluator.url, game="g", run_id="r") as recorder:
            play(recorder)
        live = evaluator.report(steps=552, episodes=12, rejected=12)
        done = run_cli("send", path, "--to", evaluator.url)
        again = evaluator.report(steps=552, duplicates=552)
    assert done.stdout == (
        "Sent 552 steps, 12 episodes and 0 decisions; 12 records were rejected.\n"
    )
    means = {row["metric"]: row["mean"] for row in live["rows"]}
    assert (means["win_rate"], means["decision_latency"]) == pytest.approx((8 / 12, 1 / 30))
    assert live["rows"] == again["rows"] == reported["rows"]


def test_send_waits_through_overload_and_outages(sink):
    sink.replies.extend([(200, {}), (429, {"Retry-After": "0"}), (500, {})])
    assert send(envelopes(3), sink.url).steps == 3
    assert sink.episodes[0]["step_id"] == [0, 1, 2]


def test_send_reads_no_further_than_the_evaluator_has_taken(sink):
    def watched():
        for number, envelope in enumerate(envelopes(3)):
            assert sink.steps == number
            yield envelope

    assert send(watched(), sink.url).steps == 3


@pytest.mark.parametrize(("status", "advice"), [(401, "GH_STREAM_TOKEN"), (413, "Only a part")])
def test_send_stops_at_a_refusal(sink, status, advice):
    sink.replies.extend([(200, {}), (status, {})])
    with pytest.raises(GhStreamError, match=advice):
        send(envelopes(3), sink.url)
    assert sink.steps == 1


@pytest.mark.parametrize("scheme", ["http", "kafka"])
def test_send_says_so_when_nothing_listens(scheme, monkeypatch, caplog):
    monkeypatch.setattr(sending, "_FIRST_CONTACT_SECONDS", 0.1)
    with pytest.raises(GhStreamError, match=f"can't reach .*{ECONNREFUSED}.*evaluator running"):
        send(envelopes(1), f"{scheme}://127.0.0.1:{free_port()}")
    assert not [record for record in caplog.records if record.name.startswith("aiokafka")]


def test_send_to_kafka(kafka):
    kafka.create("steps", 3)
    send(envelopes(3), kafka.url)
    (got,) = episodes_of(decode_envelope(message.value) for message in kafka.read("steps"))
    assert got["step_id"] == [0, 1, 2]
