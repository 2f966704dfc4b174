"""Install the lowest Gymnasium and PettingZoo that pyproject.toml allows, for their test."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

_PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gh-stream"

PINS = [
    requirement.replace(">=", "==")
    for requirement in _PROJECT["optional-dependencies"]["games"]
    if requirement.startswith(("gymnasium", "pettingzoo"))
]
FOLDER = _CACHE / "-".join(["lowest", *PINS]).replace("==", "-")

if __name__ == "__main__" and not FOLDER.exists():
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*install, "--target", FOLDER, *PINS], check=True)
