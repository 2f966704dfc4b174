"""The expected figures are those of rliable 1.2.0 on the same scores."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import trim_mean

import gh_stream
from gh_stream.stats.suite import interquartile_mean

RUN, GAME = np.mgrid[:7, :5]
NEW = ((RUN * 37 + GAME * 11 + RUN * GAME * 5) % 23 + 3) * (GAME + 1.0)
OLD = (RUN * 17 + GAME * 29 + RUN * RUN * 3) % 19 * (GAME + 1.0)
SCALES = {"reference_scores": {f"g{game}": [game, 30 * (game + 1)] for game in range(5)}}


def compared(new, old, config=None):
    """Each run has two episodes, around its score."""
    rows = [
        {"game": f"g{game}", "agent": agent, "run_id": f"{agent}{run}", "match_id": str(luck)}
        | {"step_id": 0, "reward": score + luck, "terminated": True}
        for agent, scores in {"new": new, "old": old}.items()
        for (run, game), score in np.ndenumerate(scores)
        for luck in (-1, 1)
    ]
    return gh_stream.compare("new", "old", pa.Table.from_pylist(rows), config)


def test_the_figures_and_their_intervals_are_rliables():
    found = compared(NEW, OLD, SCALES)
    suite = json.loads(found.format("json"))["suite"]
    assert suite["probability_of_improvement"] == pytest.approx(0.7979591836734693)
    assert suite["iqm"] == pytest.approx({"new": 0.4335117395310104, "old": 0.20124839973189662})
    assert suite["ci"] == pytest.approx([0.688, 0.900], abs=0.015)
    assert suite["iqm_ci"]["new"] == pytest.approx([0.331, 0.541], abs=0.01)
    assert suite["iqm_ci"]["old"] == pytest.approx([0.140, 0.263], abs=0.01)
    assert (suite["normalized"], suite["notes"], suite["verdict"]) == (True, [], "better")
    assert found.format("markdown").startswith("## Across 5 games, new is ahead of old")


def test_raw_scores_and_few_runs_are_pointed_out():
    suite = compared(NEW, OLD[:4]).suite
    assert suite.iqm["new"] == pytest.approx(33.68421052631579)
    assert suite.probability_of_improvement == pytest.approx(0.8107142857142856)
    assert ["too narrow" in suite.notes[0], "raw scores" in suite.notes[1]] == [True, True]


def test_one_run_a_game_has_no_interval_and_one_game_no_suite():
    suite = compared(NEW[:1], OLD[:1]).suite
    assert (suite.ci, suite.iqm_ci["new"], suite.verdict) == (None, None, "undecided")
    assert "suite" not in json.loads(compared(NEW[:, :1], OLD[:, :1]).format("json"))


def test_a_game_with_more_runs_weighs_no_more():
    few, many = np.array([1.0, 5, 2, 9]), np.array([7.0, 3, 8, 4, 0, 6, 10, 11])
    assert interquartile_mean([few, many]) == pytest.approx(trim_mean([*few, *few, *many], 0.25))
