"""What tests need from the machine: programs, ports, processes and public data."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GH_STREAM = [sys.executable, "-m", "gh_stream"]


def unavailable(reason):
    """Skip for a missing service on a developer's machine, and fail for it in CI."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(*names):
    for name in names:
        if path := shutil.which(name):
            return path
    return unavailable(f"{names[0]} is not installed")


def public_data(name):
    """A folder of real game logs. They are not part of the project, so most machines skip."""
    given, beside = os.environ.get("GH_STREAM_TEST_DATA"), ROOT.parent / "shared"
    folder = Path(given or beside / "data") / name
    if not folder.exists():
        reason = f"no {name} logs: set GH_STREAM_TEST_DATA to a folder that has them"
        (unavailable if given or beside.exists() else pytest.skip)(reason)
    return folder


def eventually(check, seconds=60, every=0.1):
    """The first truthy result of `check`. A failed assert, lookup or connection is "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := check():
                return result
            failure = AssertionError(f"still {result!r} after {seconds} s")
        except (AssertionError, LookupError, OSError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise failure
        time.sleep(every)


def run_cli(*arguments, check=True, **settings):
    command = [*GH_STREAM, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


@contextmanager
def running(command, log, **settings):
    """A process that writes to the file `log`, and is gone when the block ends."""
    with Path(log).open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=subprocess.STDOUT, **settings
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()
