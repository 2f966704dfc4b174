"""The wrappers' own tests, on the oldest Gymnasium and PettingZoo that the project allows."""

import os
import subprocess
import sys

from scripts.lowest_versions import FOLDER, PINS
from tests.support.services import ROOT, unavailable

PROGRAM = """
import sys, gymnasium, pettingzoo, pytest
print(f"gymnasium=={gymnasium.__version__} pettingzoo=={pettingzoo.__version__}")
sys.exit(pytest.main(["-q", "--noconftest", "-p", "tests.recording.conftest", *sys.argv[1:]]))
"""


def test_the_wrappers_work_on_the_lowest_versions():
    if not FOLDER.exists():
        unavailable("run scripts/lowest_versions.py first")
    tests = [f"tests/recording/test_{name}.py" for name in ("gymnasium", "pettingzoo")]
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *tests],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(FOLDER), str(ROOT)])},
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"{pin}.0" in done.stdout or f"{pin} " in done.stdout for pin in PINS)
