"""Number the groups in columns of labels, for numpy's `bincount` to add up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Floats, Ints

_FEW = 300  # a dict numbers so many values sooner than a sort does


def group(*columns: NDArray[Any]) -> Ints:
    """Rows that agree on every column get one number. Numbers rise from 0 as they first appear.

    >>> group(np.array(["b", "a", "b"], object), np.array([1, 1, 1]))
    array([0, 1, 0])
    """
    groups = _numbered(columns[0])
    for column in columns[1:]:
        if not len(groups) or groups[-1] == len(groups) - 1:
            break  # each row is a group already
        if (numbers := _numbered(column)).any():
            groups = _numbered(groups * (numbers.max() + 1) + numbers) if groups.any() else numbers
    return groups


def _numbered(column: NDArray[Any]) -> Ints:
    if column.dtype != object and len(column) > _FEW:
        return _numbered_by_sorting(column)
    keys = column.tolist()
    if not keys or (keys[0] is keys[-1] and keys.count(keys[0]) == len(keys)):
        return np.zeros(len(keys), np.int64)
    if len(distinct := dict.fromkeys(keys)) == len(keys):
        return np.arange(len(keys))
    known = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(known.__getitem__, keys), np.int64, len(keys))


def _numbered_by_sorting(column: NDArray[Any]) -> Ints:
    ordered = np.sort(column)
    rises = np.count_nonzero(ordered[1:] > ordered[:-1])
    if rises == len(column) - 1:
        return np.arange(len(column))
    if ordered[0] == ordered[-1]:
        return np.zeros(len(column), np.int64)
    numbers = np.unique(column, return_inverse=True)[1]
    return np.argsort(np.argsort(first_rows(numbers)))[numbers]


def compact(numbers: Ints) -> Ints:
    """The same order and the same ties, in numbers that rise from 0 without gaps.

    >>> compact(np.array([40, -1, 40, 7]))
    array([2, 0, 2, 1])
    """
    if not len(numbers):
        return numbers
    least, most = int(numbers.min()), int(numbers.max())
    if most - least > 8 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    offsets, is_present = numbers - least, np.zeros(most - least + 1, np.bool_)
    is_present[offsets] = True
    return offsets if is_present.all() else (is_present.cumsum() - 1)[offsets]


def crossed(*columns: Ints | Bools) -> Ints:
    """One number for each combination of these whole numbers, in their sorted order.

    >>> crossed(np.array([1, 0, 1, 1]), np.array([5, 9, 2, 5]))
    array([2, 0, 1, 2])
    """
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        own = compact(column.astype(np.int64, copy=False))
        numbers = compact(numbers * (own.max(initial=0) + 1) + own)
    return numbers


def count_distinct(groups: Ints, values: Ints) -> Ints:
    """For each row, how many different values its group has.

    >>> count_distinct(np.array([0, 0, 0, 1]), np.array([5, 6, 5, 6]))
    array([2, 2, 2, 1])
    """
    groups = compact(groups)
    return np.bincount(groups[first_rows(crossed(groups, values))])[groups]


def add_up(groups: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """Each group's sum, by its number."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


def has_both(groups: Ints, is_first: Bools) -> Bools:
    """Whether each group has rows of the first side and of the other, by its number.

    >>> has_both(np.array([0, 0, 1]), np.array([True, False, True])).tolist()
    [True, False]
    """
    return (add_up(groups, is_first) > 0) & (add_up(groups, ~is_first) > 0)


def first_rows(groups: Ints) -> Ints:
    """The first row of each group, by its number."""
    firsts = np.full(groups.max(initial=-1) + 1, len(groups))
    np.minimum.at(firsts, groups, np.arange(len(groups)))
    return firsts[firsts < len(groups)]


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
