"""Real logs, against figures that their publishers or a separate script gave."""

import pytest
import yaml

from gh_stream.config.loading import parse_config
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths
from gh_stream.sources.proposal import propose_config
from tests.support.services import public_data


def report_with_proposed_config(name, source="table"):
    paths = [public_data(name)]
    config = parse_config(yaml.safe_load(propose_config(paths, source, None, None)))
    report = run_stages(read_paths(paths, source, config), config).report
    assert (report.input.rejected, report.input.duplicates, report.input.late) == (0, 0, 0)
    return report.input, {(row.agent, row.metric): row for row in report.rows}


@pytest.mark.slow
def test_deepracer():
    counts, rows = report_with_proposed_config("deepracer")
    assert (counts.episodes, counts.steps) == (300, 14_287)
    assert rows["default", "win_rate"].mean == pytest.approx(6 / 300)
    assert rows["default", "episode_return"].mean == pytest.approx(28.42481, abs=5e-6)


def test_reagent():
    counts, _ = report_with_proposed_config("reagent")
    assert (counts.episodes, counts.steps) == (41, 162)


def test_rllib():
    counts, rows = report_with_proposed_config("rllib", "rllib")
    assert (counts.episodes, counts.steps) == (21, 4_137)
    assert rows["default", "episode_return"].mean == 197
    assert rows["default", "decision_entropy"].mean == pytest.approx(0.533155, abs=5e-7)


def test_sb3():
    _, rows = report_with_proposed_config("sb3", "sb3")
    returns = {
        a: (round(r.mean, 3), r.matches) for (a, m), r in rows.items() if m == "episode_return"
    }
    assert returns == {
        "a2c": (155.751, 297),
        "dqn": (154.382, 200),
        "ppo": (242.119, 369),
        "qrdqn": (70.236, 522),
        "trpo": (133.166, 230),
    }
