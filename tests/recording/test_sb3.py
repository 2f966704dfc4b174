"""The callback, on real Stable-Baselines3 and torch, against the trainer's own monitors."""

import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import gh_stream
from tests.support.prometheus import scraping
from tests.support.recording import episodes_of, read_recording
from tests.support.serve import serving_here
from tests.support.services import ROOT, eventually, unavailable

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PYTHON = CACHE / "gh-stream/torch/bin/python"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not PYTHON.exists():
        unavailable("run scripts/torch.sh first")
    folder = tmp_path_factory.mktemp("sb3")
    command = [PYTHON, "-m", "tests.support.sb3_runs", folder]
    settings = {"cwd": ROOT, "env": os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}}
    done = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
    assert done.returncode == 0, done.stderr
    return folder


def recorded(folder, name):
    envelope = read_recording(folder / f"{name}.jsonl")
    assert envelope.rejections == []
    return episodes_of([envelope])


def trainers(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def ended(episodes):
    return [(len(e.steps), round(sum(e["reward"]), 1)) for e in episodes if e.end != "abandoned"]


def monitored(folder, name):
    return [(n, round(r, 1)) for env in trainers(folder, name)["episodes"] for n, r in env]


@pytest.mark.parametrize("name", ["ppo", "a2c", "sac", "stacked", "grid"])
def test_episodes_are_the_monitors(folder, name):
    found = ended(recorded(folder, name))
    assert found
    assert sorted(found) == sorted(monitored(folder, name))


def test_an_episode_has_the_training_step_at_which_it_began(folder):
    lengths = [[n for n, _ in env] for env in trainers(folder, "ppo")["episodes"]]
    expected = [4 * sum(env[:at]) for env in lengths for at in range(len(env))]
    episodes = [each for each in recorded(folder, "ppo") if each.end != "abandoned"]
    assert sorted(each.facts["training_step"] for each in episodes) == sorted(expected)
    assert {each.end for each in episodes if len(each.steps) < 100} == {"terminated"}
    assert "truncated" in {each.end for each in episodes}


def test_probabilities_are_the_policys_even_beside_an_evaluation(folder):
    asked = trainers(folder, "a2c")["asked"]
    whole = chosen_only = 0
    for episode in recorded(folder, "a2c"):
        steps = list(enumerate(episode.steps, episode.facts["training_step"] // 2))
        at, step = next((at, step) for at, step in steps if "action_prob" in step)
        if step["action_prob"] == pytest.approx(asked[at], abs=1e-7):  # the first environment's
            for at, step in steps:
                if "action_prob" in step:
                    whole += step["action_prob"] == pytest.approx(asked[at])
                else:
                    chosen_only += step["chosen_prob"] == pytest.approx(
                        asked[at][int(step["action"])]
                    )
    assert (whole, chosen_only) == (196, 4)


def test_dqn_explores_then_resumes_with_no_part_of_an_episode_taken_for_a_whole(folder):
    episodes = recorded(folder, "dqn")
    assert episodes[0]["action_prob"][0] == [0.5, 0.5]
    assert sorted(episodes[-1]["action_prob"][0]) == pytest.approx([0.1, 0.9])
    assert {each.key.agent for each in episodes} == {"dqn", "later", "last"}
    assert episodes[0].facts["labels"] == {"gravity": "9.8"}
    found, real = Counter(ended(episodes)), Counter(monitored(folder, "dqn"))
    # Only those that were under way when a new callback took over are missing.
    assert (found - real, (real - found).total()) == (Counter(), 2)


def test_the_last_observation_is_from_before_stacking_too(folder):
    assert trainers(folder, "stacked")["radii"] == pytest.approx([1] * 60, abs=1e-5)


def test_an_error_in_recording_costs_its_episode_and_never_the_run(folder):
    real = monitored(folder, "failing")
    assert ended(recorded(folder, "failing")) == [real[0], real[2], real[3]]
    assert trainers(folder, "failing")["steps"] == 20


@pytest.mark.parametrize("name", ["sac", "stacked"])
def test_states_are_from_before_normalizing(folder, name):
    states = np.array([state for each in recorded(folder, name) for state in each["state"]])
    assert np.hypot(states[:, 0], states[:, 1]) == pytest.approx(1, abs=1e-5)  # a cosine and a sine


def test_tensorboard_has_the_rows_beside_the_trainers_own(folder):
    scalars = trainers(folder, "ppo")["tensorboard"]
    ours, theirs = scalars["gh_stream/long/episode_return"], scalars["rollout/ep_rew_mean"]
    low, high = (scalars[f"gh_stream_interval/long/episode_return/{s}"] for s in ("low", "high"))
    assert ours.keys() == theirs.keys()
    assert ours == pytest.approx(theirs, rel=0.15)  # ours are the last 100 that began, not ended
    assert len(low) > len(ours) / 2  # the first few episodes have no interval
    assert all(low[step] <= ours[step] <= high[step] for step in low)
    assert scalars["gh_stream/short/decision_entropy"]["512"] == pytest.approx(np.log(2), abs=0.01)


def test_a_real_bfloat16_tensor_is_read(folder):
    (episode,) = recorded(folder, "bfloat16")
    assert (episode["action_prob"], episode["reward"]) == ([[0.25, 0.75]], [0.25])


RUINED_AT = 11_200


def test_the_report_shows_the_rise_the_best_point_and_the_collapse(folder):
    evaluation = gh_stream.evaluate(folder / "ppo.jsonl")
    (curve,) = (curve for curve in evaluation.full.summary.curves if curve.main)
    assert (curve.events[0].kind, curve.events[-1].kind) == ("improved", "collapsed")
    assert curve.events[-1].training_step == pytest.approx(RUINED_AT, abs=1000)
    assert curve.points[0].mean < 40 < 80 < curve.best_mean
    assert curve.best < RUINED_AT
    assert "ppo collapsed" in evaluation.format("markdown").splitlines()[0]


def test_the_page_shows_the_collapse_and_the_alert_fires_only_then(folder, tmp_path):
    lines = (folder / "ppo.jsonl").read_bytes().splitlines(keepends=True)
    at = next(n for n, line in enumerate(lines) if json.loads(line)["training_step"] > 10_000)
    firing = 'ALERTS{alertname="AgentDropped", alertstate="firing", agent="ppo"}'
    rules = [ROOT / "deploy/prometheus/alerts.yml"]
    with (
        serving_here(tmp_path) as server,
        scraping(tmp_path, server.url, rule_files=rules) as alerts,
    ):
        server.request("/v1/steps", b"".join(lines[:at]))
        eventually(lambda: alerts.values('gh_stream_score{metric="episode_return"}'))
        assert alerts.values('gh_stream_drop{first="true"} == 1') == []
        server.request("/v1/steps", b"".join(lines[at:]))
        eventually(lambda: alerts.values(firing))
        eventually(lambda: "ppo collapsed" in server.request("/").text)


TENSORS = """
import sys, torch, gh_stream
with gh_stream.Recorder(sys.argv[1]) as recorder:
    logits = torch.tensor([[0.0, 1.0], [2.0, 0.0]], dtype=torch.bfloat16, requires_grad=True)
    reward = torch.tensor([0.5, -1.0])
    recorder.batch(2).step(
        action=logits.argmax(1), action_logits=logits, reward=reward, terminated=reward != 0
    )
    reward.zero_()
"""


def test_a_batch_takes_torch_tensors(folder):
    command = [PYTHON, "-c", TENSORS, folder / "tensors.jsonl"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": str(ROOT)})
    found = [(e["action"], e["action_logits"], e["reward"]) for e in recorded(folder, "tensors")]
    assert found == [([1], [[0, 1]], [0.5]), ([0], [[2, 0]], [-1])]
