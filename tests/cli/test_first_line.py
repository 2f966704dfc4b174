"""From a file to the first line, on logs whose right answer is known."""

import json
import random
from itertools import islice

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from gh_stream import Metric, Recorder
from gh_stream.cli import main
from gh_stream.demo.connect_four import play_matches
from tests.support.serve import json_lines


@pytest.fixture
def run(tmp_path):
    def run(steps, *arguments, config=None, code=0):
        (tmp_path / "log.jsonl").write_bytes(json_lines(steps))
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config or {}))
        files = [str(tmp_path / "log.jsonl"), "--config", str(tmp_path / "config.yaml")]
        done = CliRunner().invoke(main, [*arguments, *files])
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "json" in arguments else done.output

    return run


COMPARE = "compare", "A", "B", "--format", "json"


def test_forfeits_are_losses_in_rows_verdicts_and_matchups_and_are_named(run):
    rewards = random.Random(0).sample([(None, 1)] * 50 + [(1, -1)] * 40 + [(-1, 1)] * 10, 100)
    steps = [
        {"agent": agent, "match_id": match, "step_id": 0, "reward": reward, "terminated": True}
        for match, pair in enumerate(rewards)
        for agent, reward in zip("AB", pair, strict=True)
    ]
    config = {"fields": {"outcome": {"from": "reward", "values": {1: "win", -1: "loss"}}}}
    found = run(steps, *COMPARE, config=config)
    (row,) = (row for row in found["rows"] if row["metric"] == "match_score")
    assert (row["agent_mean"], row["baseline_mean"]) == (0.4, 0.6)
    assert found["games"][0]["verdict"] == "undecided"
    assert any("A has no result in 50 of 100" in warning for warning in found["warnings"])
    report = run(steps, "report", "--format", "json", config=config)
    assert [row["mean"] for row in report["rows"] if row["metric"] == "win_rate"] == [0.4, 0.6]
    assert report["self_play"][0]["matchups"][0]["losses"] == 60


@pytest.mark.parametrize(("games", "verdict", "units"), [(1, "undecided", 1), (2, "better", 60)])
def test_repeats_are_one_game_only_if_all_games_are_the_same(run, games, verdict, units):
    steps = [
        {
            "match_id": match,
            "agent": agent,
            "step_id": step,
            "action": f"move {match % games + step}",
        }
        | ({"outcome": outcome} if step == 3 else {})
        for match in range(60)
        for agent, outcome in (("A", "win"), ("B", "loss"))
        for step in range(4)
    ]
    (game,) = run(steps, *COMPARE)["games"]
    assert (game["verdict"], game["units"]) == (verdict, [units, units])


@pytest.mark.parametrize(
    ("matches", "ends", "unit", "units"),
    [(12, False, "match", 12), (1, True, "match", 1), (1, False, "block", 20)],
)
def test_blocks_stand_in_for_matches_only_in_an_episode_that_never_ends(
    run, matches, ends, unit, units
):
    rng = random.Random(0)
    steps = [
        {"agent": agent, "match_id": f"{agent}{match}", "step_id": step, "reward": rng.random()}
        | ({"terminated": step == 99} if ends else {})
        for match in range(matches)
        for agent in "AB"
        for step in range(100)
    ]
    config = {
        "block_steps": 5,
        "horizons": [{"name": "h", "length": 5, "metrics": ["reward_rate"]}],
    }
    (game,) = run(steps, *COMPARE, config=config)["games"]
    assert (game["unit"], game["units"]) == (unit, [units, units])
    assert any("Blocks" in note for note in game["notes"]) == (unit == "block")


def test_a_report_leads_with_who_is_ahead_and_a_leaderboard(run):
    steps = [
        {"match_id": match, "agent": agent, "step_id": 0, "rank": place, "team": f"of {agent}"}
        for match in range(40)
        for place, agent in enumerate(["C", "A", "B"], 1)
    ]
    lines = run(steps, "report").splitlines()
    assert lines[0] == "default: C is ahead of A"
    assert [line.split()[:2] for line in lines if line.startswith("    ")][:3] == [
        ["1", "C"],
        ["2", "A"],
        ["3", "B"],
    ]
    assert run(steps, "compare", "A", "B", "--fail-if", "not-better").startswith(
        "default: A is better"
    )


def test_a_game_that_only_one_played_is_named(run):
    played = [("A", "go"), ("B", "go"), ("A", "chess")]
    steps = [
        {"agent": a, "game": game, "match_id": a, "step_id": 0, "reward": 1} for a, game in played
    ]
    assert run(steps, *COMPARE)["warnings"] == ["Skipped, as only A played: 'chess'."]


class Broken(Metric):
    name = "broken"

    def per_step(self, steps):
        raise ZeroDivisionError("no luck")


def test_a_plug_in_that_raises_exits_with_2(run):
    config = {"horizons": [{"name": "h", "length": 1, "metrics": [f"{__name__}:Broken"]}]}
    steps = [{"agent": agent, "match_id": agent, "step_id": 0, "reward": 1} for agent in "AB"]
    assert "no luck" in run(steps, "compare", "A", "B", "--fail-if", "worse", config=config, code=2)


@pytest.mark.slow
def test_the_demos_strong_policy_is_better_than_both_others(tmp_path):
    with Recorder(log := tmp_path / "demo.jsonl") as recorder:
        list(islice(play_matches(recorder, np.random.default_rng(0)), 90))
    for other in "greedy", "random":
        done = CliRunner().invoke(
            main, ["compare", "strong", other, str(log), "--fail-if", "not-better"]
        )
        assert (done.exit_code, f"strong is better than {other}" in done.output) == (0, True)
