import pytest

from gh_stream.analysis.leads import reversals, telling_rows
from gh_stream.analysis.summary import Leaderboard
from gh_stream.config.loading import parse_config
from gh_stream.records.figures import Row
from gh_stream.scoring.catalog import Catalog

BOARD = Leaderboard(game="g", horizon="long", metric="win_rate", by_rating=False, places=[])


def rows(horizon, metric, a, b, better="higher"):
    labels = {"game": "g", "horizon": horizon, "metric": metric, "unit": "", "better": better}
    rest = {"windows": 99, "matches": 99, "window_lengths": None, "method": None}
    return [
        Row(**labels, **rest, agent=agent, mean=mean, ci=(mean - 0.05, mean + 0.05))
        for agent, mean in (("a", a), ("b", b))
    ]


def rivals(*others, wins=(0.7, 0.3), config=None):
    catalog = Catalog(parse_config(config or {}))
    telling = telling_rows([*others, *rows("long", "win_rate", *wins)], BOARD, catalog)
    return [(found.rival.agent, found.rival.metric) for found in reversals(telling, "a")]


@pytest.mark.parametrize(
    ("rates", "wins", "expected"),
    [
        ((0.1, 0.9), (0.7, 0.3), [("b", "goal_rate")]),
        ((0.9, 0.1), (0.7, 0.3), []),
        ((0.5, 0.55), (0.7, 0.3), []),
        ((0.1, 0.9), (0.52, 0.48), []),
    ],
)
def test_a_reversal_needs_intervals_apart_on_both_horizons(rates, wins, expected):
    assert rivals(*rows("mid", "goal_rate", *rates), wins=wins) == expected


def test_a_metric_on_which_all_are_level_does_not_stand_for_its_horizon():
    level = rows("short", "reward_rate", 0, 0)
    deviation = rows("short", "action_deviation", 0.9, 0.1, "lower")
    assert rivals(*level, *deviation) == [("b", "action_deviation")]


def test_a_diagnostic_metric_stands_for_its_horizon_only_if_the_config_names_it():
    delay = rows("short", "action_delay", 1.9, 0.1, "lower")
    assert rivals(*delay) == []
    assert rivals(*delay, config={"watch": {"metrics": ["action_delay"]}}) == [
        ("b", "action_delay")
    ]
