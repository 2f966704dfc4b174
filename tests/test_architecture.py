"""Imports point one way, from the edges to the core, and the core knows no transport."""

import ast
import subprocess
import sys

import pytest

from tests.support.services import ROOT

LAYERS = [
    {"errors", "limits", "backoff", "escapes"},
    {"records"},
    {"config", "state", "sqlite_files"},
    {"metrics", "stats"},
    {"decisions"},
    {"scoring"},
    {"results"},
    {"analysis"},
    {"sources", "recording", "judging"},
    {"outputs", "gymnasium", "pettingzoo", "sb3"},
    {"runtime"},
    {"api"},
    {"client"},
    {"demo"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer}
EDGES = {"aiohttp", "aiokafka", "click", "duckdb", "faust", "http", "openai", "sqlite3"}


def imports():
    for path in sorted((ROOT / "gh_stream").rglob("*.py")):
        part = path.relative_to(ROOT / "gh_stream").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = node.module.split(".")
                yield from ((path, part, [*module, alias.name]) for alias in node.names)


def test_imports_point_one_way():
    upward = {
        f"{path} imports {module[1]}"
        for path, part, module in imports()
        if module[0] == "gh_stream" and module[1] != part and LEVEL[module[1]] >= LEVEL[part]
    }
    assert upward == set()


def test_the_core_imports_no_transport_and_nothing_pickles():
    for path, part, module in imports():
        assert module[0] != "pickle", path
        assert (
            module[0] not in EDGES or LEVEL[part] > LEVEL["analysis"] or part == "sqlite_files"
        ), path


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from gh_stream import Recorder", {"faust", "scipy", "openai", "duckdb", "aiokafka"}),
        (
            "from gh_stream.cli import COMMANDS, main\n"
            "for name in COMMANDS: main([name, '--help'], standalone_mode=False)",
            {"faust", "scipy", "openai", "duckdb", "aiokafka", "aiohttp", "numpy"},
        ),
    ],
    ids=["recorder", "help"],
)
def test_what_must_start_quickly_imports_nothing_heavy(code, unwanted):
    program = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert unwanted & set(done.stderr.split()) == set()
