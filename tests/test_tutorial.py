"""The tutorial and the balance monitor do what their pages say."""

import subprocess
import sys

from tests.support.serve import serving_here
from tests.support.services import ROOT, eventually, require_program
from tests.test_docs import blocks, shell


def run_python(page, folder):
    code = "\n".join(blocks(page, "python"))
    return subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)


def test_the_tutorial_goes_from_training_to_an_alert(tmp_path):
    require_program("curl")
    page = ROOT / "docs/tutorial.md"
    assert "promote" in run_python(page, tmp_path)
    _, reporting, sending = (script.splitlines() for script in blocks(page, "sh"))
    assert shell(reporting[1], tmp_path).startswith("cartpole: learner collapsed near")
    with serving_here(tmp_path / "server") as server:
        shell(sending[0], tmp_path, server.url)

        def is_raised():
            series = shell(f"{sending[1]} || true", tmp_path, server.url).splitlines()
            return all(
                any(part in line and line.endswith(" 1.0") for line in series)
                for part in ('first="true"', "gh_stream_collapsed")
            )

        assert eventually(is_raised)
        assert "learner collapsed near" in server.request("/").text


def test_the_balance_monitor_finds_the_weak_hero_alone(tmp_path):
    printed = run_python(ROOT / "docs/slices.md", tmp_path)
    assert (printed.count("is weak on"), "weak on hero=bard" in printed) == (1, True)
