"""Turn the values of step fields, as users give them, into a frame's columns."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.errors import BadRecordError
from gh_stream.limits import (
    MAX_EXTRAS,
    MAX_FLAG_NAMES,
    MAX_FRAME_VALUES,
    MAX_NAME_CHARS,
    MAX_NESTING,
    MAX_VECTOR_WIDTH,
)
from gh_stream.records.advantages import advantages_by_name, exponentials
from gh_stream.records.frame import EXTRAS_PREFIX, Floats
from gh_stream.records.identity import as_flag, as_name, stable_hash

VECTOR_NAMES = {"action": "action_vector", "optimal_action": "optimal_action_vector"}
# The columns of these fields where they are one number, which is of the chosen action.
SCALAR_NAMES = {"action_prob": "chosen_prob", "action_values": "advantage"}

_VECTOR_TYPES = (list, tuple, dict, np.ndarray)
_SINGLE = np.dtype(np.float32)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_MOST_PADDING = 16
_NUMBER_FIELDS = (
    *("timestamp", "reward", "potential_reward", "lead", "win_chance", "resources"),
    "luck",
)


@lru_cache(maxsize=2**14)
def action_code(name: str) -> float:
    """A number that stands for a named action. It is too large to be mistaken for an index."""
    return float(2**52 + stable_hash(name) % 2**52)


def action_names(*actions: Iterable[Any]) -> list[str]:
    """The distinct names among these values. One that is too long to show is left out.

    >>> action_names(["up", 3, "up"], [None, "left"])
    ['left', 'up']
    """
    names = {str(value) for values in actions for value in values if isinstance(value, str)}
    return sorted(name for name in names if len(name) <= MAX_NAME_CHARS)


def flatten(value: Any, depth: int = 0) -> list[float]:
    """The numbers in a nested value. Mappings go in the order of their keys.

    >>> flatten({"b": [1, [2]], "a": 0.5})
    [0.5, 1.0, 2.0]
    """
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING}")
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, np.ndarray):
        value = value.ravel().tolist()
    if isinstance(value, list | tuple):
        return [number for item in value for number in flatten(item, depth + 1)]
    return [np.nan if value is None else float(value)]


def to_columns(fields: Mapping[str, Sequence[Any]]) -> dict[str, NDArray[Any]]:
    """Columns from one value a step for each field, where None is an absent value.

    >>> to_columns({"reward": [1, None, float("nan")]})
    {'reward': array([ 1., nan, inf])}
    """
    columns: dict[str, NDArray[Any]] = {}
    for field, values in fields.items():
        if all(value is None for value in values):
            continue
        try:
            columns.update(_field_columns(field, values, fields))
        except (TypeError, ValueError, OverflowError) as error:
            raise BadRecordError(f"can't read {field}: {str(error)[:200]}") from None
    return columns


def to_flags(values: Sequence[Any]) -> dict[str, list[int]]:
    """The rows that raise each flag, from one name, several or None a step.

    >>> to_flags([None, "hit", ["hit", "low"]])
    {'hit': [1, 2], 'low': [2]}
    """
    flags: dict[str, list[int]] = {}
    for row, value in compress(enumerate(values), values):
        for name in value if isinstance(value, list | tuple | set | frozenset) else (value,):
            if name and (flag := as_flag(name)):
                flags.setdefault(flag, []).append(row)
    if len(flags) > MAX_FLAG_NAMES:
        raise BadRecordError(f"{len(flags)} different event flags; the limit is {MAX_FLAG_NAMES}")
    return flags


def stacked(name: str, parts: Sequence[NDArray[Any] | None], sizes: Sequence[int]) -> NDArray[Any]:
    """One column from parts that may lack it or differ in width, padded as a frame's rows are.

    >>> stacked("state", [np.ones((1, 1)), None, np.ones((1, 2))], [1, 1, 1]).tolist()
    [[1.0, 0.0], [nan, nan], [1.0, 1.0]]
    """
    given = [part for part in parts if part is not None]
    shapes = {part.shape[1:] for part in given}
    if len(given) == len(parts) and len(shapes) == 1:
        return np.concatenate(given)
    dtype = np.result_type(*{part.dtype for part in given})
    whole = np.full((sum(sizes), *max(shapes)), np.nan, dtype)
    for part, rows in zip(parts, np.split(whole, np.cumsum(sizes)[:-1]), strict=True):
        if part is not None and part.ndim == 2:
            rows[~np.isnan(part[:, 0])] = -np.inf if name == "action_logits" else 0.0
            rows[:, : part.shape[1]] = part
        elif part is not None:
            rows[:] = part
    return whole


def _field_columns(
    field: str, values: Sequence[Any], fields: Mapping[str, Sequence[Any]]
) -> dict[str, NDArray[Any]]:
    if field in _NUMBER_FIELDS or field.startswith(EXTRAS_PREFIX):
        return {field: to_numbers(values)}
    if field == "state":
        return {field: _vectors(values, pad=0.0)}
    if field == "action_logits":
        columns = {field: _vectors(values, pad=-np.inf)}
        if any(isinstance(value, dict) for value in values):
            weights = [exponentials(v) if isinstance(v, dict) else None for v in values]
            columns["chosen_prob"] = _chosen_by_name(weights, fields.get("action"))
        return columns
    if field == "extras":
        return _extras(values)
    kinds = set(map(type, values))
    if field == "action_prob":
        columns = _by_shape(values, kinds, "chosen_prob", "action_prob")
        if dict in kinds:
            columns["chosen_prob"] = _chosen_by_name(values, fields.get("action"))
        return columns
    if field == "action_values":
        columns = _by_shape(values, kinds, "advantage", "action_values")
        if (by_name := advantages_by_name(fields)) is not None:
            stated = columns.get("advantage", np.nan)
            columns["advantage"] = np.where(np.isnan(by_name), stated, by_name)
        return columns
    if any(issubclass(kind, str | dict | list) for kind in kinds):
        values = list(map(_coded, values))
    return _by_shape(values, set(map(type, values)), field, VECTOR_NAMES[field])


def _coded(action: Any) -> Any:
    """A named action as a number. Orders such as {"ship": "north"} together are one name."""
    if isinstance(action, dict | list) and _holds_words(action):
        action = json.dumps(action, sort_keys=True)
    return action_code(str(action)) if isinstance(action, str) else action


def _holds_words(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list) and depth <= MAX_NESTING:
        items = value.values() if isinstance(value, dict) else value
        return any(type(item) is not float and _holds_words(item, depth + 1) for item in items)
    return isinstance(value, str) and not _NUMBER.fullmatch(value)


def _by_shape(
    values: Sequence[Any], kinds: set[type], scalar_name: str, vector_name: str
) -> dict[str, NDArray[Any]]:
    vector_kinds = {kind for kind in kinds if issubclass(kind, _VECTOR_TYPES)}
    if not vector_kinds:
        return {scalar_name: to_numbers(values)}
    if kinds - vector_kinds <= {type(None)}:
        return {vector_name: _vectors(values, pad=0.0)}
    return {
        scalar_name: to_numbers([None if type(v) in vector_kinds else v for v in values]),
        vector_name: _vectors([v if type(v) in vector_kinds else None for v in values], pad=0.0),
    }


def _chosen_by_name(values: Sequence[Any], actions: Sequence[Any] | None) -> Floats:
    """The chosen action's share, where distributions map action names to probabilities."""
    chosen = []
    for value, action in zip(values, actions or [None] * len(values), strict=True):
        if isinstance(value, dict):
            share = {str(name): p for name, p in value.items()}.get(as_name(action, "action"))
            total = sum(flatten(value))
            chosen.append(share / total if share is not None and total else np.inf)
        else:
            chosen.append(None if isinstance(value, _VECTOR_TYPES) else value)
    return to_numbers(chosen)


def _extras(values: Sequence[Any]) -> dict[str, NDArray[Any]]:
    if not all(value is None or isinstance(value, Mapping) for value in values):
        raise TypeError("it must map names to numbers")
    names = {name for value in values if value for name in value}
    if len(names) > MAX_EXTRAS:
        raise ValueError(f"it has {len(names)} names; the limit is {MAX_EXTRAS}")
    return {
        as_name(f"{EXTRAS_PREFIX}{name}", "a name"): to_numbers(
            [value.get(name) if value else None for value in values]
        )
        for name in names
    }


def to_numbers(values: Sequence[Any]) -> Floats:
    numbers = np.array(values, dtype=np.float64)
    if numbers.size != len(values):
        raise ValueError("it must be one number a step")
    numbers = numbers.ravel()
    for row in np.isnan(numbers).nonzero()[0].tolist():
        if values[row] is not None:
            numbers[row] = np.inf
    return numbers


def _vectors(values: Sequence[Any], pad: float) -> NDArray[Any]:
    if any(value is None for value in values):
        return _uneven_vectors(values, pad)
    is_single = all(getattr(value, "dtype", None) is _SINGLE for value in values)
    try:
        matrix = np.array(values, _SINGLE if is_single else np.float64)
    except (TypeError, ValueError):  # mappings, or rows of unequal width
        return _uneven_vectors(values, pad)
    if not matrix.size or matrix.ndim > MAX_NESTING:
        return _uneven_vectors(values, pad)
    matrix[np.isnan(matrix)] = np.inf
    return matrix.reshape(len(values), -1)


def _uneven_vectors(values: Sequence[Any], pad: float) -> Floats:
    rows = [[] if value is None else flatten(value) for value in values]
    width = max(1, *map(len, rows))
    if width > MAX_VECTOR_WIDTH:
        raise ValueError(f"it has {width} numbers; the limit is {MAX_VECTOR_WIDTH}")
    # Callers then halve the run, so a few wide rows can't make a small input a huge frame.
    if width * len(rows) > min(_MOST_PADDING * sum(map(len, rows)) + 2**12, MAX_FRAME_VALUES):
        raise ValueError(f"{len(rows)} steps of up to {width} numbers don't fit one frame")
    matrix = np.full((len(rows), width), pad)
    for target, row in zip(matrix, rows, strict=True):
        target[: len(row)] = row
    matrix[np.isnan(matrix)] = np.inf
    matrix[[not row for row in rows]] = np.nan
    return matrix
