import csv
import hashlib
import io
import json
import os
import random

import msgspec
import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from tests.support.fading import reflex_steps
from tests.support.play import episode, report_of
from tests.support.serve import json_lines
from tests.support.services import public_data, run_cli


def report(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def steps():
    rng = random.Random(0)
    agents = [("sprinter", 120), ("steady", None)] * 15
    return [
        s for m, (agent, tires) in enumerate(agents) for s in reflex_steps(rng, agent, m, tires)
    ]


@pytest.fixture(scope="module")
def log(steps, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "reflex.jsonl"
    path.write_bytes(json_lines(steps))
    return path


@pytest.mark.parametrize("output_format", ["table", "markdown", "html", "csv", "json"])
@pytest.mark.slow
def test_an_agent_that_reacts_well_and_then_fades_is_called_that(log, output_format):
    said = report(log, "--format", output_format).output
    assert "sprinter fades from about step 1" in said
    assert "steady fades" not in said


def test_json_is_the_same_twice_and_its_rows_are_the_evaluators(log, steps):
    first, second = (
        run_cli("report", log, "--format", "json", env=os.environ | {"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert first == second
    ours, plain = json.loads(first), json.loads(msgspec.json.encode(report_of(steps)))
    assert all(ours[key] == plain[key] for key in ("rows", "input", "cascade"))
    listing = hashlib.sha256(log.read_bytes()).hexdigest() + "\n"
    assert ours["reproduce"]["input_sha256"] == hashlib.sha256(listing.encode()).hexdigest()


def test_the_config_hash_follows_meaning_and_not_spelling(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(json_lines(episode("m", reward=[1], won=[True])))

    def config_hash(text):
        (tmp_path / "c.yaml").write_text(text)
        done = report(tmp_path / "a.jsonl", "--format", "json", "--config", tmp_path / "c.yaml")
        return json.loads(done.stdout)["reproduce"]["config_sha256"]

    fields = "fields: {outcome: {from: won, values: {true: win}}}"
    assert config_hash(fields) == config_hash(f"seed: 0  # the default\n{fields}")
    assert config_hash(fields) != config_hash(f"seed: 1\n{fields}")
    assert config_hash(fields) != config_hash(fields.replace("win", "loss"))


def test_csv_has_every_digit_of_every_row(log):
    rows = json.loads(report(log, "--format", "json").stdout)["rows"]
    lines = list(csv.DictReader(io.StringIO(report(log, "--format", "csv").stdout)))
    assert [float(line["mean"]) for line in lines] == [row["mean"] for row in rows]
    for line, row in zip(lines, rows, strict=True):
        assert (
            float(line["ci_low"]) == row["ci"][0] if row["ci"] else "no interval" in line["notes"]
        )


def test_the_table_fits_80_columns_in_full_detail(log):
    text = report(log, "--details").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert "windows to replay" in text and "too few" in text
    assert "windows to replay" not in report(log).stdout


def test_decisions_say_rules_only_and_give_their_reasons():
    text = report(
        public_data("aiwolf/nlp2025"), "--source", "aiwolf", "--format", "markdown"
    ).stdout
    assert "rules only" in text
    assert "vote_score: worst decisions" in text and "village-side vote" in text


def test_a_log_of_episodes_has_no_step_ranges():
    done = report(public_data("sb3"), "--source", "sb3", "--format", "json")
    worst = [one for details in json.loads(done.stdout)["details"] for one in details["worst"]]
    assert {one["first_step"] for one in worst} == {None}


@pytest.mark.parametrize("content", ["", "no json\n"])
def test_a_file_with_nothing_to_read_is_an_error(tmp_path, content):
    (tmp_path / "a.jsonl").write_text(content)
    done = report(tmp_path / "a.jsonl", "--format", "json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert "a.jsonl" in done.stderr


def test_steps_that_feed_no_metric_give_no_rows_and_name_the_field(log, steps, tmp_path):
    (tmp_path / "c.yaml").write_text("- {name: h, length: 5, metrics: [decision_latency]}")
    done = report(log, "--config", tmp_path / "c.yaml", "--format", "json")
    found = json.loads(done.stdout)
    assert (done.exit_code, found["rows"], found["input"]["steps"]) == (0, [], len(steps))
    assert "`timestamp`" in found["warnings"][0]
    assert "No metric has a value" in done.stderr


@pytest.mark.parametrize("output_format", ["table", "markdown", "html", "csv", "json"])
def test_an_agent_that_is_never_behind_is_no_error(tmp_path, output_format):
    (tmp_path / "c.yaml").write_text("- {name: h, length: full, metrics: [recovery_ability]}")
    (tmp_path / "a.csv").write_text("episode_id,reward\n1,1\n1,2\n")
    done = report(tmp_path / "a.csv", "--config", tmp_path / "c.yaml", "--format", output_format)
    assert done.exit_code == 0
    assert "recovery_ability has no value" in done.output
