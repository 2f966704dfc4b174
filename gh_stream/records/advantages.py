"""The luck of an agent's own sampling: the chosen action's value, less the mean of all values.

The mean is under the distribution that the action was drawn from. So this advantage averages 0,
whatever the values are. An action that had no chance needs no value.
"""

from collections.abc import Mapping, Sequence
from math import exp, isfinite
from typing import Any

import numpy as np

from gh_stream.records.frame import Floats
from gh_stream.records.identity import as_name

# The step fields that an advantage comes from.
ADVANTAGE_FIELDS = ("action_values", "action", "action_prob", "action_logits")


def advantages_by_place(values: Floats, actions: Floats, chances: Floats) -> Floats:
    """From a row of values and of chances for each step. It is NaN where they don't fit.

    >>> values, chances = np.array([[4.0, 0.0, np.nan]]), np.array([[0.25, 0.75, 0.0]])
    >>> advantages_by_place(values, np.array([0.0]), chances)
    array([3.])
    """
    fitted = np.full(chances.shape, np.nan)
    width = min(values.shape[1], chances.shape[1])
    fitted[:, :width] = values[:, :width]

    is_place = (actions >= 0) & (actions < width) & (actions == np.floor(actions))
    places = np.where(is_place, actions, 0).astype(np.int64)
    gaps = np.take_along_axis(fitted, places[:, None], axis=1) - fitted
    advantages = np.where(chances == 0, 0.0, chances * gaps).cumsum(axis=1)[:, -1]
    return np.where(is_place, advantages, np.nan)


def advantages_by_name(fields: Mapping[str, Sequence[Any]]) -> Floats | None:
    """For the steps that name their actions in a mapping, or None if no step with values does.

    >>> step = {"action_values": {"fold": 0, "call": 2}, "action_prob": {"call": 3, "fold": 1}}
    >>> advantages_by_name({name: [value] for name, value in step.items()} | {"action": ["call"]})
    array([0.5])
    """
    absent = [None] * len(fields["action_values"])
    steps = zip(*(fields.get(name, absent) for name in ADVANTAGE_FIELDS), strict=True)
    advantages = np.array([_advantage(*step) for step in steps], np.float64)
    return None if np.isnan(advantages).all() else advantages


def exponentials(logits: Mapping[Any, Any]) -> dict[Any, float]:
    """Weights in proportion to the chances that these logits give."""
    largest = max(map(float, logits.values()), default=0.0)
    return {name: exp(float(logit) - largest) for name, logit in logits.items()}


def _advantage(values: Any, action: Any, chances: Any, logits: Any) -> float | None:
    """It is infinite where the three don't fit together, as any value that can't be read is."""
    distribution = logits if chances is None else chances
    if not _is_vector(values) or not _is_vector(distribution) or action is None:
        return None
    if not isinstance(values, dict) and not isinstance(distribution, dict):
        return None
    try:
        value_of, weights = _by_name(values), _by_name(distribution)
        if chances is None:
            weights = exponentials(weights)
        chosen = float(value_of[as_name(action, "action")])
        gaps = (float(w) * (chosen - float(value_of[name])) for name, w in weights.items() if w)
        advantage = sum(gaps) / sum(map(float, weights.values()))
    except (KeyError, TypeError, ValueError, ArithmeticError):
        return np.inf
    return advantage if isfinite(advantage) else np.inf


def _is_vector(value: Any) -> bool:
    return isinstance(value, dict | list | tuple | np.ndarray)


def _by_name(vector: Any) -> dict[str, Any]:
    """In a list, an action's name is its place."""
    items = vector.items() if isinstance(vector, dict) else enumerate(vector)
    return {str(name): value for name, value in items}
