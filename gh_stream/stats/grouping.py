"""Number the groups in columns of labels, for numpy's `bincount` to add up."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.stats.hashing import mix

T = TypeVar("T")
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


def by_kind_of_group(
    groups: Ints, columns: Sequence[NDArray[Any]], work: Callable[[list[Any]], Sequence[T]]
) -> tuple[list[T], Ints]:
    """Call `work` once for each kind of group: those whose rows, in order, are equal.

    It gets a tuple of the columns for each row, and gives a result for each. This returns all
    results, and for each row the place of its own.

    >>> by_kind_of_group(np.array([1, 1, 2, 2]), [np.array([5, 6, 5, 6])], lambda rows: rows[::-1])
    ([(6,), (5,)], array([0, 1, 0, 1]))
    """
    if not len(groups):
        return [], groups
    groups, turns = group(groups), turn_in_group(groups)
    known = (np.nan_to_num(c, nan=-np.inf) if c.dtype.kind == "f" else c for c in columns)
    hashes = np.zeros(groups.max() + 1, np.uint64)
    np.add.at(hashes, groups, mix((group(turns, *known) + 1).view(np.uint64)))
    kinds = group(hashes)
    examples = np.flatnonzero(np.isin(groups, first_rows(kinds)))
    rows = list(zip(*(column[examples].tolist() for column in columns), strict=True))
    results: list[T] = []
    starts = []
    for own in rows_by_group(groups[examples]):
        starts.append(len(results))
        results += work([rows[at] for at in own.tolist()])
    return results, np.array(starts)[kinds[groups]] + turns


def add_up(groups: Ints, values: Floats | Bools, size: int = 0) -> Floats:
    """Each group's sum, by its number."""
    return np.bincount(groups, values, size).astype(np.float64, copy=False)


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
