import random
import re
import signal
import subprocess
import sys
from itertools import islice

from click.testing import CliRunner

import gh_stream
from gh_stream.cli import main
from gh_stream.demo import league
from gh_stream.recording import Recorder
from gh_stream.records.envelope import decode_envelope
from tests.support.recording import episodes_of
from tests.support.serve import Evaluator
from tests.support.services import GH_STREAM, eventually


def test_the_demo_serves_live_figures_and_ends_with_their_table():
    command = [*GH_STREAM, "demo", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as demo:
        try:
            addresses = (re.search(r"http://[\d.:]+", line) for line in demo.stderr)
            evaluator = Evaluator(next(filter(None, addresses))[0])
            eventually(lambda: evaluator.get("/v1/report")["input"]["episodes"] >= 12)
            demo.send_signal(signal.SIGINT)
            table, log = demo.communicate(timeout=120)
        finally:
            demo.kill()
    assert demo.returncode == 0, log
    assert re.findall(r"^(short|mid|long)$", table, re.MULTILINE) == ["short", "mid", "long"]
    assert re.findall(r"^win_rate +(\w+)", table, re.MULTILINE) == ["greedy", "random", "strong"]
    assert re.search(r"steps in \d+ episodes\.$", table.strip())  # none abandoned or rejected


def test_the_demo_plays_into_kafka(kafka):
    kafka.create("steps", 2)
    arguments = ["demo", "--kafka", f"{kafka.servers}/{kafka.prefix}", "--seconds", "0"]
    result = CliRunner().invoke(main, arguments)
    assert result.stdout == "Sent 1 match of connect-four.\n"
    episodes = episodes_of(decode_envelope(message.value) for message in kafka.read("steps"))
    assert [episode.end for episode in episodes] == ["terminated"] * 2


def test_the_leagues_learner_rises_above_its_snapshots(tmp_path):
    with Recorder(tmp_path / "league.jsonl") as recorder:
        list(islice(league.play_matches(recorder, None, random.Random(0)), 2000))
    result = gh_stream.evaluate(tmp_path / "league.jsonl")
    (curve,) = result.full.summary.self_play[0].rating_curves
    assert (curve.agent, curve.gain.ci[0] > 0) == ("learner", True)
    assert result.ratings["agent"][0].as_py() != "ckpt-0"


def test_the_league_asks_its_evaluator_and_ends_with_the_ratings():
    result = CliRunner().invoke(main, ["demo", "--game", "league", "--port", "0", "--seconds", "0"])
    assert result.exit_code == 0, result.output
    assert re.search(r"^ +\d +ckpt-0 ", result.stdout, re.MULTILINE)


def test_a_missing_games_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "gh_stream.demo.connect_four", raising=False)
    monkeypatch.setitem(sys.modules, "pettingzoo.classic.connect_four.connect_four", None)
    result = CliRunner().invoke(main, ["demo"])
    assert result.exit_code == 2
    assert "pip install '.[games]'" in result.stderr
