"""An earlier release's own code, from the repository's history, to upgrade from."""

import subprocess

from tests.support.services import ROOT, require_program, unavailable

RELEASES = {1: "27446a2", 2: "3c6e3c6"}  # by the format version that each writes


def release_environment(version, folder):
    """The variables under which `python -m gh_stream`, outside the repository, is that release."""
    command = [require_program("git"), "archive", RELEASES[version], "gh_stream"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        unavailable(f"this clone's history lacks {RELEASES[version]}")
    folder.mkdir(parents=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder)}
