"""Real poker, whose exact value OpenSpiel works out from the game's tree."""

import json
import runpy

import pytest

import gh_stream
from tests.support.services import ROOT, unavailable


@pytest.fixture(scope="module")
def leduc(tmp_path_factory):
    """The steps of 3,000 hands between two policies with a third's values, and their exact gap."""
    try:
        import pyspiel
    except ImportError:
        unavailable("OpenSpiel is not installed")
    example = runpy.run_path(ROOT / "examples/leduc_luck.py")
    old, new, third = example["train"](20, 40, 30)
    path = tmp_path_factory.mktemp("leduc") / "hands.jsonl"
    example["play"](path, {"new": new, "old": old}, example["Values"](third), hands=3_000)

    start = example["GAME"].new_initial_state()
    as_first = pyspiel.expected_returns(start, [new, old], -1, True)[0]
    as_second = pyspiel.expected_returns(start, [old, new], -1, True)[1]
    return list(map(json.loads, path.read_text().splitlines())), as_first + as_second


@pytest.mark.parametrize(("left_out", "least_saving"), [("action_values", 4), (None, 12)])
def test_luck_saves_hands_and_the_difference_is_the_exact_one(
    leduc, left_out, least_saving, tmp_path
):
    steps, exact = leduc
    lines = (json.dumps({k: v for k, v in step.items() if k != left_out}) for step in steps)
    (tmp_path / "hands.jsonl").write_text("\n".join(lines))
    (found,) = gh_stream.compare("new", "old", tmp_path / "hands.jsonl").summary.comparisons

    row = found.deciding_row
    assert row.ci[0] < exact < row.ci[1]
    assert row.plain.times_the_matches >= least_saving
    assert left_out or (found.verdict == "better" and row.plain.ci[0] < 0)
