import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from click.testing import CliRunner

from gh_stream.cli import main
from gh_stream.sources.proposal import sampling
from tests.support.files import write_lines


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.stdout


def propose_and_report(path, *options):
    config = path.with_name("proposed.yaml")
    assert run("init", path, "--output", config, *options) == ""
    report = json.loads(run("report", path, "--config", config, "--format", "json", *options))
    assert report["input"]["rejected"] == report["input"]["duplicates"] == 0
    text = config.read_text()
    return text, yaml.safe_load(text), {row["metric"]: row["mean"] for row in report["rows"]}


def test_a_racing_trace(tmp_path):
    positions = np.random.default_rng(0).normal([1e4, -2], [3, 0.5], (4, 50, 2))
    lines = ["episode,steps,X,Y,yaw,action,reward,done,tstamp,episode_status,progress"]
    for lap, status in enumerate(["lap_complete", "off_track", "off_track", "crashed"]):
        for step, (x, y) in enumerate(positions[lap]):
            end = f"{step == 49},{step / 4},{status if step == 49 else 'in_progress'}"
            lines.append(f"{lap},{step + 1.0},{x},{y},90,{step % 3},{lap},{end},1")
    text, config, means = propose_and_report(write_lines(tmp_path / "trace.csv", lines))
    assert (means["win_rate"], means["episode_return"], means["decision_latency"]) == (
        0.25,
        75,
        0.25,
    )
    assert [horizon["length"] for horizon in config["horizons"]] == [10, 20, "full"]
    assert set(means) == {m for h in config["horizons"] for m in h["metrics"]} - {
        "recovery_ability"
    }
    zscore = config["zscore"]["default"]
    assert zscore["mean"] == pytest.approx([*positions.mean(axis=(0, 1)), 90], rel=1e-5)
    assert zscore["sd"] == pytest.approx([*positions.std(axis=(0, 1)), 1], rel=1e-5)
    assert "episode_id: episode  # guessed" in text
    assert "no outcome for in_progress" in text
    assert "not used: 'progress'" in text


def test_transitions_out_of_order_with_named_features(tmp_path):
    records = [
        {
            "mdp_id": mdp,
            "sequence_number": number,
            "next_state_features": {"0": 9.0},
            "state_features": {"0": number, "1": 0.5},
            "action": {"4": 1.0, "5": 0.0},
            "action_probability": 0.5,
            "reward": 1.0,
        }
        for mdp, number in [("a", 7), ("b", 3), ("a", 2)]
    ]
    text, config, means = propose_and_report(write_lines(tmp_path / "a.json", records))
    assert (means["episode_length"], means["action_confidence"]) == (1.5, 0.5)
    assert config["zscore"]["default"]["mean"] == [4, 0.5]
    assert "Step ids skip numbers" in text


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
@pytest.mark.parametrize(
    ("record", "fields"),
    [
        ({"step_id": 0, "reward": 1}, None),
        ({"t": 3, "r": 1}, {"step_id": "t", "reward": "r"}),
        ({"t": 0.5, "r": 1}, {"timestamp": "t", "reward": "r"}),
        ({"stepId": 0}, {"step_id": "stepId"}),
        ({"info": {"reward": 1}, "next": {"obs": [1]}}, {"reward": "info.reward"}),
        ({"obs_10": 1, "obs_2": 1, "next_obs_2": 1}, {"state": ["obs_2", "obs_10"]}),
        ({"game": 3, "reward": 1}, {"match_id": "game", "game": None}),
        ({"state": "menu", "reward": 1}, {"state": None}),
        ({"won": True, "reward": 1}, None),  # on every row, and nothing tells where episodes end
    ],
    ids=str,
)
def test_guesses(tmp_path, name, record, fields):
    path = write_lines(tmp_path / name, [record])
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist([record]), path)
    assert propose_and_report(path)[1].get("fields") == fields


@pytest.mark.parametrize("words", [("Lost", "Won"), ("L", "W"), ("crashed", "lap_complete")])
def test_wins_that_come_only_after_the_sample_count(tmp_path, monkeypatch, words):
    monkeypatch.setattr(sampling, "_ROWS_A_FILE", 3)
    lines = ["episode,reward,outcome", *(f"{n},1,{words[n >= 3]}" for n in range(10))]
    assert propose_and_report(write_lines(tmp_path / "a.csv", lines))[2]["win_rate"] == 0.7


@pytest.mark.parametrize(("ids", "before_the_end"), [(True, ""), (True, "False"), (False, "")])
def test_a_column_of_wins_has_its_losses_too(tmp_path, ids, before_the_end):
    lines = [f"{'episode' if ids else 'other'},step,reward,won"]
    for n in range(8):
        lines += [f"{n},{step},1,{n < 2 if step == 2 else before_the_end}" for step in range(3)]
    means = propose_and_report(write_lines(tmp_path / "a.csv", lines))[2]
    assert (means["win_rate"], means["episode_return"]) == (0.25, 3)


def test_names_stay_text_in_the_yaml(tmp_path):
    odd = "x\nseed: 9 # \x1b[2J\u2028'"
    record = {"game": odd, "event_flag": odd, odd: 1, "status": "won", "state": [1], "no": {"r": 1}}
    path = write_lines(tmp_path / "a.jsonl", [record | {"status": odd}, record])
    text, config, _ = propose_and_report(path)
    assert (set(config), list(config["zscore"])) == ({"fields", "horizons", "zscore"}, [odd])
    assert text.replace("\n", "").isprintable()


def test_episode_rows_get_only_the_long_horizon(tmp_path):
    path = write_lines(tmp_path / "monitor.csv", ["#{}", "r,l,t", "2,10,1"])
    _, config, means = propose_and_report(path, "--source", "sb3")
    assert [horizon["name"] for horizon in config["horizons"]] == ["long"]
    assert means == {"episode_return": 2, "episode_length": 10}


def test_stdout_is_the_default_and_a_config_is_never_overwritten(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"reward": 1}])
    assert "horizons" in yaml.safe_load(run("init", path))
    (mine := tmp_path / "mine.yaml").write_text("seed: 3")
    result = CliRunner().invoke(main, ["init", str(path), "--output", str(mine)])
    assert (result.exit_code, mine.read_text()) == (2, "seed: 3")
