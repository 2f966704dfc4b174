"""The docs' snippets run, their configs load, their commands are real and their links resolve."""

import json
import re
import shlex
import subprocess
import sys

import click
import pytest
import yaml

from gh_stream.cli import main
from gh_stream.config.loading import parse_config
from gh_stream.records.plain import PlainReader
from gh_stream.scoring import Scorer
from gh_stream.state import State
from tests.support.serve import serving
from tests.support.services import GH_STREAM, ROOT, eventually, require_program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"(<!-- not run -->\n)?```(\w+)\n(.*?)```", page.read_text(), re.S)
    return [code for skipped, language, code in found if language in languages and not skipped]


def pages_with(*languages):
    pages = [page for page in PAGES if blocks(page, *languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def shell(script, folder, url=""):
    """Run a block as typed, but on this interpreter's gh-stream and this test's server."""
    script = script.replace("http://127.0.0.1:8700", url)
    script = f'gh-stream() {{ {shlex.join(GH_STREAM)} "$@"; }}\n{script}'
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pages_with("python")
def test_python_runs(page, tmp_path):
    code = "\n".join(blocks(page, "python"))
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


@pages_with("yaml")
def test_configs_load(page):
    for text in blocks(page, "yaml"):
        assert Scorer(parse_config(yaml.safe_load(text)), State()).finish().totals.progress


@pages_with("sh", "bash")
def test_commands_have_the_flags_and_targets_shown(page):
    script = "\n".join(blocks(page, "sh", "bash")).replace("\\\n", " ")
    for target in re.findall(r"^make ([\w-]+)", script, re.M):
        assert f"\n{target}:" in (ROOT / "Makefile").read_text()
    for line in re.findall(r"^gh-stream ([^>|#\n]*)", script, re.M):
        name, *arguments = shlex.split(line)
        command = main.get_command(None, name)
        assert command.make_parser(click.Context(command)).parse_args(arguments)


@each_page
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


def test_the_readme_goes_from_a_game_to_a_report_and_a_live_score(tmp_path):
    (code,) = blocks(PAGES[0], "python")
    (commands,) = (block for block in blocks(PAGES[0], "sh") if "gh-stream report" in block)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with serving(tmp_path / "server") as server:
        script = "\n".join(line for line in commands.splitlines() if "gh-stream serve" not in line)
        assert "episode_return" in shell(script, tmp_path, server.url)
        rows = eventually(lambda: server.get("/v1/report")["rows"])
    assert {"short", "mid", "long"} == {row["horizon"] for row in rows}


def test_the_plain_json_examples_are_accepted(tmp_path):
    require_program("curl")
    (script,) = blocks(ROOT / "docs/recording.md", "sh")
    with serving(tmp_path) as server:
        assert json.loads(shell(script, tmp_path, server.url))["accepted"] == 2
    (records,) = blocks(ROOT / "docs/decisions.md", "json")
    read = PlainReader().read(records.encode())
    assert (len(read.match_records), read.rejections) == (4, [])
