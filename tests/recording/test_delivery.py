"""An evaluator that is down, slow or unwilling, and a disk that is full."""

import logging
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.errors import ConfigError, NewerFormatError
from gh_stream.recording import Recorder
from gh_stream.runtime.http import Endpoint
from scripts.kafka import free_port
from tests.support.recording import Sink, episodes_of, read_recording
from tests.support.serve import means, serving_here
from tests.support.services import eventually


def play(recorder, steps=3, **labels):
    with recorder.episode(**labels) as episode:
        for _ in range(steps):
            episode.step(reward=1)
        episode.end("win")


def reported(sink):
    totals = {}
    for envelope in sink.envelopes:
        totals |= envelope.dropped
    return sum(totals.values())


def errors(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.ERROR]


def test_steps_leave_without_a_flush(sink, monkeypatch):
    monkeypatch.setenv("GH_STREAM_TOKEN", "secret")
    with Recorder(f"{sink.url}/behind/proxy/") as recorder, recorder.episode() as episode:
        episode.step()
        eventually(lambda: sink.steps == 1)
    _, path, headers = sink.requests[0]
    assert path == "/behind/proxy/v1/steps"
    assert headers["Authorization"] == "Bearer secret"
    assert headers["Content-Type"] == "application/msgpack"


@pytest.mark.slow
def test_delivery_resumes_in_order_after_an_outage():
    port = free_port()
    with Recorder(f"http://127.0.0.1:{port}") as recorder, recorder.episode() as episode:
        for _ in range(5):
            episode.step()
            assert not recorder.flush(0.01)
        with Sink(port) as sink:
            sink.replies.append((503, {}))
            eventually(lambda: sink.steps == 5)
            recorder.close()
    assert sink.episodes[0]["step_id"] == [0, 1, 2, 3, 4]
    assert recorder.dropped == 0


@pytest.mark.parametrize("wait", [lambda: "1", lambda: formatdate(time.time() + 3, usegmt=True)])
@pytest.mark.slow
def test_retry_after_is_honoured_even_by_a_flush(recorder, sink, wait):
    sink.replies.append((429, {"Retry-After": wait()}))
    started = time.monotonic()
    play(recorder)
    assert recorder.flush(30)
    assert sink.requests[1][0] - started >= 1
    assert sink.steps == 3


def test_a_full_buffer_drops_counts_and_claims_nothing_false(sink, caplog):
    sink.answering.clear()
    with Recorder(sink.url, buffer_bytes=50_000) as recorder:
        whole, damaged = (
            recorder.episode(episode_id="whole"),
            recorder.episode(episode_id="damaged"),
        )
        whole.step(reward=1)
        for _ in range(2000):
            damaged.step(reward=1, state=np.ones(16))
        play(recorder, episode_id="lost")
        whole.end("win")
        recorder.flush(0)
        assert recorder.dropped > 1000
        sink.answering.set()
        assert recorder.flush(30)
        damaged.step(reward=1)
        damaged.end("win")
    assert sink.steps + recorder.dropped == 1 + 2000 + 3 + 1
    assert reported(sink) == recorder.dropped
    assert "Dropped" in caplog.text
    whole, before, after = sink.episodes
    assert (whole.end, whole.outcome) == ("terminated", "win")
    assert before["step_id"] == list(range(len(before.steps)))
    assert len(before.steps) * 16 * 8 < 50_000 * 1.25
    assert after["step_id"] == [2000]
    assert after.key.match == before.key.match
    assert {(part.end, part.outcome) for part in (before, after)} == {("abandoned", None)}


def test_what_is_undelivered_at_closing_is_kept_and_the_log_says_how_to_send_it(
    tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    endpoint = Endpoint(port=free_port())
    recorder = Recorder(f"http://127.0.0.1:{endpoint.port}")
    with serving_here(tmp_path, endpoint=endpoint):
        play(recorder)
        halved = recorder.episode()
        halved.step(reward=2, action="left")
        assert recorder.flush(30)
    halved.step(reward=4, action="right")
    halved.end("loss")
    recorder.batch(2).step(reward=[9, 6], terminated=[1, 1], outcome=["win", "win"])
    recorder.close(timeout=0.1)
    assert "3 steps or decisions not delivered" in errors(caplog)[0]
    assert recorder.dropped == 3

    command = shlex.split(errors(caplog)[0].partition("Send it with: gh-stream ")[2])
    assert Path(command[1]).parent == tmp_path
    with serving_here(tmp_path, endpoint=endpoint) as server:
        assert CliRunner().invoke(main, command).exit_code == 0
        report = server.report(steps=7, episodes=4, open=0)
    assert means(report, "episode_return") == {"default": (3 + 6 + 9 + 6) / 4}
    assert means(report, "win_rate") == {"default": 3 / 4}


def test_the_log_says_when_no_file_can_take_what_is_undelivered(
    sink, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    monkeypatch.setattr(tempfile, "tempdir", os.devnull)
    sink.answering.clear()
    recorder = Recorder(sink.url)
    play(recorder)
    recorder.close(timeout=0.1)
    assert recorder.dropped == 3
    assert "they are lost" in errors(caplog)[0]


def test_a_wrong_token_is_loud_and_loses_nothing_if_put_right(sink, caplog, monkeypatch):
    monkeypatch.setenv("GH_STREAM_TOKEN", "hunter2")
    sink.status = 401
    with Recorder(sink.url) as recorder:
        play(recorder)
        eventually(lambda: len(sink.requests) > 2)
        sink.status = 200
    (error,) = errors(caplog)
    assert "401" in error
    assert "GH_STREAM_TOKEN" in error
    assert "hunter2" not in caplog.text
    assert sink.steps == 3


def test_a_refused_message_is_loud_and_abandons_its_episodes(recorder, sink, caplog):
    sink.replies.append((413, {}))
    with recorder.episode() as episode:
        episode.step(reward=1)
        recorder.flush(30)
        episode.step(reward=1, outcome="win")
    play(recorder)
    recorder.close()
    assert "413" in errors(caplog)[0]
    assert [(got.end, got.outcome) for got in sink.episodes] == [
        ("abandoned", None),
        ("terminated", "win"),
    ]
    assert reported(sink) == recorder.dropped == 1


def test_threads_lose_and_reorder_nothing(sink):
    def work():
        for _ in range(5):
            play(recorder, steps=500)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with Recorder(sink.url) as recorder:
            threads = [threading.Thread(target=work) for _ in range(4)]
            for thread in threads:
                thread.start()
            while any(thread.is_alive() for thread in threads):
                recorder.flush(0)
                time.sleep(0.001)
            assert recorder.flush(60)
    finally:
        sys.setswitchinterval(interval)
    assert [(got["step_id"], got.outcome) for got in sink.episodes] == [
        (list(range(500)), "win")
    ] * 20


def test_a_file_is_appended_to_even_after_a_cut_off_line(tmp_path):
    path = tmp_path / "new" / "steps.jsonl"
    with Recorder(path) as recorder:
        play(recorder)
    assert all(line.startswith('{"gh_stream":1,') for line in path.read_text().splitlines())
    with path.open("a") as file:
        file.write('{"gh_stream":1,"ga')
    with Recorder(str(path)) as recorder:
        play(recorder)
        recorder.episode().step(reward="bad")
    envelope = read_recording(path)
    assert [got["reward"] for got in episodes_of([envelope])] == [[1, 1, 1], [1, 1, 1], [None]]
    assert len(envelope.rejections) == 2


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.slow
def test_a_full_disk_is_reported_and_does_not_stop_the_game(caplog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recorder = Recorder("/dev/full")
    play(recorder)
    eventually(lambda: "No space left" in caplog.text)
    recorder.close(timeout=0.1)
    (kept,) = tmp_path.iterdir()
    assert episodes_of([read_recording(kept)])[0]["reward"] == [1, 1, 1]


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        ("localhost:8700", "starts with http://"),
        ("ftp://localhost", "starts with http://"),
        ("http://me:hunter2@localhost", "GH_STREAM_TOKEN"),
        ("http://localhost:port", "Port"),
        ("http://", "no host"),
        ("kafka://localhost", "HOST:PORT"),
        ("kafka://me:hunter2@localhost:9092", "GH_STREAM_KAFKA_PASSWORD"),
        ("kafka://localhost:9092/a b", "prefix"),
        ("steps.csv", "JSON Lines"),
        (".", "Is a directory"),
    ],
)
def test_a_wrong_destination_is_refused_at_once(destination, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        Recorder(destination)
    assert "hunter2" not in str(refusal.value)


def test_a_spool_outlasts_a_killed_game_and_is_sent_in_order(sink, tmp_path):
    script = f"""
import os, signal
from gh_stream.recording import Recorder
recorder = Recorder("http://127.0.0.1:{free_port()}", spool={str(tmp_path)!r})
with recorder.episode() as episode:
    for _ in range(12):
        episode.step(reward=1)
        recorder.flush(0)
recorder.flush(0)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    Recorder(sink.url, spool=tmp_path).close(30)
    (got,) = sink.episodes
    assert (got["step_id"], got.end) == (list(range(12)), "terminated")
    assert list(tmp_path.iterdir()) == []


def test_recorders_share_a_spool_without_taking_from_one_another(sink, tmp_path):
    waiting = Recorder(f"http://127.0.0.1:{free_port()}", spool=tmp_path)
    play(waiting)
    waiting.flush(0)
    Recorder(sink.url, spool=tmp_path).close(30)
    assert sink.steps == 0
    waiting.close(timeout=0)
    Recorder(sink.url, spool=tmp_path).close(30)
    assert (sink.steps, waiting.dropped) == (3, 0)


def test_a_spool_that_cannot_be_written_counts_its_loss(sink, tmp_path):
    with Recorder(sink.url, spool=tmp_path) as recorder:
        (folder,) = tmp_path.iterdir()
        (folder / "draft").mkdir()
        play(recorder)
        recorder.flush(30)
        (folder / "draft").rmdir()
        play(recorder, steps=2)
    assert (sink.steps, recorder.dropped, reported(sink)) == (2, 3, 3)


def test_a_spool_of_a_later_release_is_left_alone(sink, tmp_path):
    (tmp_path / "v2-0123456789abcdef").mkdir()
    with pytest.raises(NewerFormatError):
        Recorder(sink.url, spool=tmp_path)
