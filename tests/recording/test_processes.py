"""Forks, spawned children and the interpreter's exit, each in a process of its own."""

import signal
import subprocess
import sys
from multiprocessing.reduction import ForkingPickler

import pytest

from gh_stream.records.envelope import decode_envelope
from tests.support.recording import episodes_of, read_recording

CHILDREN = """
import multiprocessing, sys
from gh_stream.recording import Recorder

def play(recorder, inherited):
    if inherited:
        inherited.step(reward=100)
        inherited.end("loss")
    for ids in ({}, {"episode_id": 0}):
        with recorder.episode(**ids) as episode:
            episode.step(reward=2)

if __name__ == "__main__":
    recorder = Recorder(sys.argv[1])
    episode = recorder.episode()
    episode.step(reward=1)
    context = multiprocessing.get_context(sys.argv[2])
    arguments = recorder, episode if sys.argv[2] == "fork" else None
    children = [context.Process(target=play, args=arguments) for _ in range(2)]
    for child in children:
        child.start()
    for child in children:
        child.join()
    episode.step(reward=1, outcome="win")
"""


def run_children(tmp_path, destination, method):
    script = tmp_path / "game.py"
    script.write_text(CHILDREN)
    done = subprocess.run(
        [sys.executable, script, destination, method], capture_output=True, text=True, check=True
    )
    assert "Traceback" not in done.stderr


def check(episodes):
    assert sorted((got["reward"], got.end, got.outcome) for got in episodes) == [
        ([1, 1], "terminated", "win"),
        *[([2], "terminated", None)] * 4,
    ]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_send_their_own_steps_once_with_no_close(sink, tmp_path, method):
    run_children(tmp_path, sink.url, method)
    check(sink.episodes)


def test_a_recorder_sent_with_every_task_is_one_recorder(recorder):
    copies = [ForkingPickler.loads(ForkingPickler.dumps(recorder)) for _ in range(3)]
    assert copies[0] is copies[2]
    assert copies[0].run_id != recorder.run_id


def test_children_share_a_file(tmp_path):
    run_children(tmp_path, tmp_path / "steps.jsonl", "fork")
    check(episodes_of([read_recording(tmp_path / "steps.jsonl")]))


def test_kafka_is_reached_by_name_while_the_interpreter_exits(kafka, tmp_path):
    kafka.create("steps", 2)
    run_children(tmp_path, kafka.url.replace("127.0.0.1", "localhost"), "fork")
    check(episodes_of(decode_envelope(message.value) for message in kafka.read("steps")))


PLAY = """
import asyncio, hashlib, multiprocessing, os, signal, sys, threading, time
from gh_stream.recording import Recorder

def play(recorder, episodes=1):
    for _ in range(episodes):
        with recorder.episode() as episode:
            episode.step(reward=1, outcome="win")

def terminate(after=0.0):
    threading.Timer(after, os.kill, [os.getpid(), signal.SIGTERM]).start()

if __name__ == "__main__":
    recorder = Recorder(sys.argv[1])
"""


def run_game(tmp_path, destination, lines):
    script = tmp_path / "game.py"
    script.write_text(PLAY + "".join(f"    {line}\n" for line in lines))
    command = [sys.executable, script, destination]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert "Traceback" not in done.stderr
    return done


def wins(episodes):
    return sum(each.outcome == "win" for each in episodes)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_that_is_left_loses_no_episode(sink, tmp_path, method):
    lines = [
        f"with multiprocessing.get_context({method!r}).Pool(2) as pool:",
        "    pool.map(play, [recorder] * 100)",
    ]
    assert run_game(tmp_path, sink.url, lines).returncode == 0
    assert wins(sink.episodes) == 100


@pytest.mark.parametrize(
    ("lines", "code"),
    [
        (["terminate()", "time.sleep(100)"], -signal.SIGTERM),
        (["terminate(0.3)", "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"], 143),
        (
            [
                "before = signal.getsignal(signal.SIGTERM)",
                "signal.signal(signal.SIGTERM, lambda *given: before(*given) or sys.exit(7))",
                "terminate()",
                "time.sleep(100)",
            ],
            7,
        ),
        (
            [
                "for _ in range(20):",
                "    child = multiprocessing.get_context('fork').Process(target=signal.pause)",
                "    child.start(), child.terminate(), child.join()",
            ],
            0,
        ),
    ],
    ids=["waiting", "deep in a library", "a handler of its own", "only its children"],
)
def test_sigterm_just_after_play_loses_nothing_and_still_ends_the_process(tmp_path, lines, code):
    path = tmp_path / "steps.jsonl"
    assert run_game(tmp_path, path, ["play(recorder, 100)", *lines]).returncode == code
    assert wins(episodes_of([read_recording(path)])) == 100


def test_sigterm_amid_play_loses_no_episode_that_has_ended(sink, tmp_path):
    lines = ["play(recorder)", "terminate(0.5)", "while True: os.write(1, b'.'); play(recorder)"]
    done = run_game(tmp_path, sink.url, lines)
    assert done.returncode == -signal.SIGTERM
    assert wins(sink.episodes) - len(done.stdout) in (0, 1)
