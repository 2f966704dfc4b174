"""Number the groups in columns of labels, for numpy's `bincount` to add up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Floats, Ints


def group(*columns: NDArray[Any]) -> Ints:
    """Rows that agree on every column get one number. Numbers rise from 0 as they first appear.

    >>> group(np.array(["b", "a", "b"], object), np.array([1, 1, 1]))
    array([0, 1, 0])
    """
    values = [column.tolist() for column in columns]
    keys = values[0] if len(values) == 1 else list(zip(*values, strict=True))
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(numbers.__getitem__, keys), np.int64, len(keys))


def add_up(groups: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """Each group's sum, by its number."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def first_rows(groups: Ints) -> Ints:
    """The first row of each group, by its number."""
    return np.unique(groups, return_index=True)[1]


def rows_by_group(groups: Ints) -> list[Ints]:
    """The rows of each group that has any, in order."""
    order = np.argsort(groups, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []


def turn_in_group(groups: Ints) -> Ints:
    """For each row, how many earlier rows are of its group.

    >>> turn_in_group(np.array([7, 2, 7, 7]))
    array([0, 0, 1, 2])
    """
    order = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), np.int64)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns
