"""Laws that every metric obeys. A new metric is tested here as soon as it is listed."""

import json
import random
from functools import cache

import pytest

from examples.action_switch_rate import ActionSwitchRate
from gh_stream.config.loading import parse_config
from gh_stream.metrics import BUILT_IN
from tests.support.play import (
    chunks,
    envelope,
    interleave,
    random_episode,
    score_batches,
    with_chances,
)

METRICS = BUILT_IN | {"examples.action_switch_rate:ActionSwitchRate": ActionSwitchRate}
STEP_FIELDS = {"chosen_prob": "action_prob"}

pytestmark = pytest.mark.parametrize("name", METRICS)


@cache
def steps():
    rng = random.Random(5)
    lengths = [300, *(rng.randint(1, 40) for _ in range(12))]
    episodes = [random_episode(rng, f"m{i}", n) for i, n in enumerate(lengths)]
    return interleave(rng, [with_chances(rng, steps) for steps in episodes])


@cache
def in_pieces():
    return [envelope(some) for some in chunks(random.Random(1), steps(), 60)]


def config_of(name):
    horizons = [{"name": "whole", "length": "full", "metrics": [name]}]
    if not METRICS[name].whole_episode_only:
        horizons.append({"name": "short", "length": 12, "stride": 6, "metrics": [name]})
    return parse_config(horizons)


def scores(name, steps):
    windows, _ = score_batches(config_of(name), [[envelope(steps)]])
    return [pair for window in windows.values() for pair in window.scores.values()]


@pytest.mark.slow
def test_batching_and_restarts_change_nothing(name):
    config = config_of(name)
    at_once = score_batches(config, [[envelope(steps())]])
    assert at_once[0]
    assert score_batches(config, [[piece] for piece in in_pieces()], restart=True) == at_once


@pytest.mark.slow
def test_values_stay_in_range(name):
    low, high = METRICS[name].bounds
    found = scores(name, steps())
    assert found
    assert all(low <= value <= high and weight > 0 for value, weight in found)


@pytest.mark.slow
def test_a_missing_field_gives_no_value(name):
    for need in METRICS[name].needs:
        gone = {STEP_FIELDS.get(field, field) for field in need.split("|")}
        without = [{k: v for k, v in step.items() if k not in gone} for step in steps()]
        assert scores(name, without) == []
    assert METRICS[name].needs or name == "episode_length"


@pytest.mark.slow
def test_huge_numbers_give_no_infinite_value(name):
    huge = {"reward": 1e308, "resources": -1e308, "timestamp": 1e308, "action_prob": [1e308] * 3}
    found = scores(name, [step | huge if i % 3 else step for i, step in enumerate(steps())])
    assert json.loads(json.dumps(found, allow_nan=False)) == [list(pair) for pair in found]
