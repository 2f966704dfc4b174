import csv
import io
import json
import random

import pytest
from click.testing import CliRunner

import gh_stream
from gh_stream.cli import main
from tests.support.play import episode
from tests.support.serve import json_lines
from tests.support.services import public_data

RATES = {"strong": 0.85, "weak": 0.3, "=<b>odd|": 0.3}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("logs"), random.Random(0)
    for number, (agent, rate) in enumerate(RATES.items()):
        steps = [
            {"agent": agent, "episode_id": n, "step_id": 0, "opponent": "bot", "reward": 1}
            | {"outcome": "win" if rng.random() < rate else "loss"}
            for n in range(80)
        ]
        (folder / f"{number}.jsonl").write_text("\n".join(map(json.dumps, steps)))
    return folder


def compare(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)])


def wins(path):
    return path.read_text().count('"win"') / 80


def test_json_has_the_promised_fields(logs):
    found = json.loads(compare("strong", "weak", logs, "--format", "json").stdout)
    row = next(row for row in found["rows"] if row["metric"] == "win_rate")
    assert row["difference"] == pytest.approx(wins(logs / "0.jsonl") - wins(logs / "1.jsonl"))
    assert row["ci"][0] < row["difference"] < row["ci"][1]
    assert (row["game"], row["horizon"], row["verdict"]) == ("default", "long", "better")
    assert row["paired"] is row["intervals_overlap"] is False
    assert 5 <= row["decided_after"] <= 80
    (game,) = found["games"]
    assert (game["verdict"], game["decided_by"], game["doubts"]) == ("better", "match_score", [])
    assert (game["unit"], game["units"], len(found["warnings"])) == ("match", [80, 80], 1)
    assert found["self_play"][0]["ratings"][0]["agent"] == "strong"


@pytest.mark.parametrize(
    ("a", "b", "gate", "code"),
    [
        ("weak", "strong", ["--fail-if", "worse"], 1),
        ("weak", "strong", [], 0),
        ("strong", "weak", ["--fail-if", "not-better"], 0),
        ("weak", "=<b>odd|", ["--fail-if", "worse"], 0),
        ("weak", "=<b>odd|", ["--fail-if", "not-better"], 1),
        ("weak", "strong", ["--fail-if", "worse", "--primary", "episode_return"], 0),
        ("weak", "strong", ["--fail-if", "worse", "--primary", "goal_rate"], 2),
    ],
)
def test_the_gate(logs, a, b, gate, code):
    result = compare(a, b, logs, *gate)
    assert result.exit_code == code, result.output
    assert "win_rate" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["strnog", "weak"], "no agent 'strnog'. Agents: '=<b>odd|', 'strong', 'weak'"),
        (["weak", "weak"], "two different agents"),
        (["strong", "weak", "--primary", "winrate"], "Did you mean `win_rate`"),
    ],
)
def test_mistakes_exit_with_2_and_say_what_is_right(logs, arguments, message):
    result = compare(*arguments, logs)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_names_stay_text_in_every_format(logs):
    def written(output_format):
        return compare("=<b>odd|", "strong", logs, "--format", output_format).stdout

    assert "=<b>odd| is worse than strong" in written("table")
    assert "=&lt;b&gt;odd| is worse than strong" in written("html")
    assert "odd\\|" in written("markdown")
    rows = list(csv.DictReader(io.StringIO(written("csv"))))
    assert {row["agent"] for row in rows} == {"'=<b>odd|"}
    assert next(row for row in rows if row["metric"] == "win_rate")["verdict"] == "worse"


@pytest.mark.parametrize(
    ("a", "b", "difference", "verdict"),
    [("ppo", "a2c", 242.119 - 155.751, "better"), ("a2c", "dqn", 155.751 - 154.382, "undecided")],
)
def test_published_lunar_lander_returns(a, b, difference, verdict):
    result = compare(a, b, public_data("sb3"), "--source", "sb3", "--format", "json")
    found = json.loads(result.stdout)
    row = next(row for row in found["rows"] if row["metric"] == "episode_return")
    assert row["difference"] == pytest.approx(difference, abs=0.001)
    assert row["verdict"] == found["games"][0]["verdict"] == verdict


def test_the_page_has_charts_matches_and_the_files_name_and_marks_the_row_that_decides(tmp_path):
    rng = random.Random(0)
    steps = [
        step
        for match in range(60)
        for agent, late in (("a", 0.0), ("b", 1.0), ("other", 0.5))
        for step in episode(
            f"{agent}-{match}",
            agent=agent,
            reward=[rng.gauss(1 if at < 20 else late, 0.3) for at in range(40)],
        )
    ]
    (tmp_path / "evening.jsonl").write_bytes(json_lines(steps))
    page = gh_stream.compare("a", "b", tmp_path / "evening.jsonl").format("html")
    assert "<h1>a is worse than b</h1>" in page
    assert "120 matches of 2 agents, from evening.jsonl." in page
    assert "long episode_return (decides)" in page
    assert 'aria-label="The gap along the game"' in page
    assert 'class="match-view"' in page
