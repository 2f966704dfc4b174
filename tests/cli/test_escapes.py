"""Names and file names reach the terminal as text, in log lines and errors too."""

import pytest

from tests.support.services import run_cli

GOOD = '{"match_id": 1, "step_id": 0, "reward": 1}\n'


@pytest.mark.parametrize("text", [GOOD + "nonsense\n", "nonsense\n"], ids=["log line", "error"])
def test_a_file_name_steers_no_terminal(tmp_path, text):
    (tmp_path / "a\x1b]0;title\x07\x9b.jsonl").write_text(text)
    done = run_cli("report", tmp_path, check=False)
    assert "a\\x1b]0;title\\x07\\x9b.jsonl" in done.stderr
    assert not set(done.stdout + done.stderr) & set("\x1b\x07\x9b")
