"""Through a real `gh-stream serve`."""

import json
import subprocess
import sys

import pytest

from gh_stream import GhStreamError, fetch_feedback
from scripts.kafka import free_port
from tests.support.serve import json_lines, serving
from tests.support.services import ROOT, eventually, run_cli


def episodes(agent, wins):
    return [
        {"game": "g", "agent": agent, "episode_id": f"{agent} {n}", "step_id": 0}
        | {"reward": n % 3, "outcome": "win" if won else "loss"}
        for n, won in enumerate(wins)
    ]


def test_live_verdicts_survive_a_kill_and_equal_those_from_files(tmp_path):
    steps = episodes("v1", [n % 5 for n in range(150)]) + episodes("v2", [0, 0, 1] * 50)
    (tmp_path / "steps.jsonl").write_bytes(json_lines(steps))
    done = run_cli(
        "compare", "v2", "v1", tmp_path / "steps.jsonl", "--in-order", "--format", "json"
    )
    expected = json.loads(done.stdout)
    assert expected["games"][0]["verdict"] == "worse"

    def live(evaluator):
        comparisons = evaluator.get("/v1/comparisons")["comparisons"]
        return comparisons[0]["rows"] if comparisons else []

    with serving(tmp_path) as evaluator:
        evaluator.post(steps[:170])
        eventually(lambda: any(row["matches"] == 20 for row in live(evaluator)))
    with serving(tmp_path) as evaluator:
        evaluator.post(steps[170:])
        eventually(lambda: live(evaluator) == expected["rows"])
        feedback = fetch_feedback(evaluator.url, "v2")
        assert feedback.composite == expected["feedback"][0]["composite"]
        assert feedback.loss_weights["long"] > feedback.loss_weights["short"]
        assert fetch_feedback(evaluator.url, "v2", game="another") is None


def test_the_example_learner_reads_feedback_with_a_token(tmp_path, monkeypatch):
    with serving(tmp_path, env={"GH_STREAM_TOKEN": "secret"}) as evaluator:
        monkeypatch.setenv("GH_STREAM_TOKEN", "wrong")
        with pytest.raises(GhStreamError, match=r"401\. Set GH_STREAM_TOKEN"):
            fetch_feedback(evaluator.url, "learner")
        monkeypatch.setenv("GH_STREAM_TOKEN", "secret")
        script = ROOT / "examples" / "learn_from_feedback.py"
        command = [sys.executable, "-u", script, "--url", evaluator.url]
        command += ["--rounds", "200", "--pause", "0.5"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as learner:
            moved = any(not line.endswith("short 0.50\n") for line in learner.stdout)
            learner.kill()
        assert moved


@pytest.mark.parametrize(
    ("url", "message"),
    [("http://127.0.0.1:{}", "can't read feedback"), ("kafka://127.0.0.1:{}", "such as http://")],
)
def test_a_wrong_address_is_a_clear_error(url, message):
    with pytest.raises(GhStreamError, match=message):
        fetch_feedback(url.format(free_port()), "v2")
