"""What is wrong with a log reaches the user, whatever they asked for."""

import pytest
from click.testing import CliRunner

from gh_stream.cli import main
from tests.support.files import write_lines


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code in (0, 1, 3), result.output
    return " ".join(result.output.split())


@pytest.fixture
def damaged(tmp_path):
    steps = [
        {"match_id": n, "agent": "AB"[n % 2], "step_id": 0, "reward": n, "lead": "far"}
        for n in range(8)
    ]
    return write_lines(tmp_path / "a.jsonl", [*steps, "oops", "oops"])


@pytest.mark.parametrize("output_format", ["table", "markdown", "html", "csv", "json"])
@pytest.mark.parametrize("command", [["report"], ["compare", "A", "B"]], ids=lambda c: c[0])
def test_a_warning_is_in_every_format_and_a_large_loss_comes_first(damaged, command, output_format):
    text = run(*command, damaged, "--format", output_format)
    assert "be read in 8 rows" in text
    assert "Caution: 2 of 10 records were rejected" in text
    if output_format in ("table", "markdown", "html"):
        assert text.index("Caution:") < text.index("episode_return", text.find("<main") + 1)


def test_the_reason_that_a_recorder_noted_is_shown(tmp_path):
    note = {"record": "rejected", "reason": "can't read state: bfloat16", "origin": "step 3"}
    steps = [{"match_id": 1, "step_id": n, "reward": 1} for n in range(30)]
    path = write_lines(tmp_path / "a.jsonl", [{"gh_stream": 1} | each for each in [*steps, note]])
    text = run("report", path, "--format", "markdown")
    assert ("bfloat16" in text.partition("Warnings")[2], "Caution" in text) == (True, False)
