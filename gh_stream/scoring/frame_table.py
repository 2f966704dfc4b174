"""All the frames that SCORE takes in at once, as a table with a row for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import chain, groupby, repeat
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Column, Frame, Ints, Objects
from gh_stream.records.frame_batch import FACTS, FrameBatch
from gh_stream.records.identity import POINTS
from gh_stream.records.spans import bounds_of, objects
from gh_stream.records.step_pool import StepPool
from gh_stream.stats.grouping import rows_by_group

NO_POOL = -1


class Ending(IntEnum):
    NONE = 0
    TERMINATED = 1
    TRUNCATED = 2
    ABANDONED = 3


_ENDINGS = {None: 0} | {each.name.lower(): int(each) for each in Ending if each}


@dataclass(frozen=True)
class FrameTable:
    """The steps stay in `pools`, one for each set of columns, and a row says where its own lie."""

    keys: Objects
    size: Ints
    pool: Ints  # its place in `pools`, or `NO_POOL` for a frame with no steps
    start: Ints  # the row in that pool of its first step
    end: Ints  # an `Ending`
    pools: Sequence[StepPool]

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Ints | Bools | slice) -> "FrameTable":
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def joined(self, later: "FrameTable") -> "FrameTable":
        moved = replace(later, pool=np.where(later.size, later.pool + len(self.pools), NO_POOL))
        columns = {n: np.concatenate([getattr(self, n), getattr(moved, n)]) for n in _COLUMNS}
        return FrameTable(**columns, pools=[*self.pools, *later.pools])

    def first_ids(self) -> tuple[Ints, Bools]:
        """Each frame's first step id, and whether the others count on from it one by one."""
        first_ids, counts_on = np.zeros(len(self), np.int64), np.ones(len(self), np.bool_)
        for rows in rows_by_group(self.pool):
            if (pool := self.pool[rows[0]]) != NO_POOL:
                ids, starts = self.pools[pool].ids, self.start[rows]
                jumps = np.flatnonzero(np.diff(ids) != 1)
                lasts = starts + self.size[rows] - 1
                first_ids[rows] = ids[starts]
                counts_on[rows] = jumps.searchsorted(starts) == jumps.searchsorted(lasts)
        return first_ids, counts_on

    def has_column(self, name: str) -> Bools:
        return np.array([*(name in pool.names for pool in self.pools), False])[self.pool]


_COLUMNS = ("keys", "size", "pool", "start", "end")


class Arrivals:
    """Frames and batches, in the order in which they came."""

    def __init__(self, items: Sequence[Frame | FrameBatch]) -> None:
        self._items = items
        self._stretches: list[list[Any] | FrameBatch] = []  # of frames that came in a row
        for kind, stretch in groupby(items, type):
            alike: list[Any] = list(stretch)
            self._stretches += [alike] if kind is Frame else alike
        counts = np.array([1 if isinstance(each, Frame) else len(each) for each in items], np.int64)
        self._bounds = bounds_of(counts)
        self.table = self._as_table(counts)

    def fact(self, name: str) -> NDArray[Any] | None:
        """Each frame's value, or None if no frame has one.

        Text and labels are objects. Numbers are floats with NaN for none, and an outcome is points.
        """
        blank, values = FACTS[name], self._values(name, name)
        if values.count(blank) == len(values):
            return None
        if name == "outcome":
            return np.fromiter(map(POINTS.__getitem__, values), np.float64, len(values))
        return np.array(values, np.float64) if blank is None else objects(values)

    def frames(self, rows: Ints) -> Iterator[Frame]:
        """These rows, which are in rising order, as frames."""
        owners = self._bounds.searchsorted(rows, "right") - 1
        for owner, own in groupby(zip(owners.tolist(), rows.tolist(), strict=True), lambda x: x[0]):
            if isinstance(item := self._items[owner], Frame):
                yield item
            else:
                yield from item.take([row - self._bounds[owner] for _, row in own]).frames()

    def _values(self, of_frame: str, of_batch: str) -> list[Any]:
        return list(
            chain.from_iterable(
                map(attrgetter(of_frame), each)
                if isinstance(each, list)
                else getattr(each, of_batch) or repeat(FACTS.get(of_frame), len(each))
                for each in self._stretches
            )
        )

    def _as_table(self, counts: Ints) -> FrameTable:
        size = np.array(self._values("size", "sizes"), np.int64)
        by_columns: dict[tuple[Column, ...], tuple[int, list[Frame]]] = {}
        pool_of_item = []
        for item in self._items:
            steps = item if isinstance(item, Frame) else item.steps
            if not steps.step_ids:
                pool_of_item.append(NO_POOL)
                continue
            if (known := by_columns.get(steps.columns)) is None:
                known = by_columns[steps.columns] = len(by_columns), []
            pool_of_item.append(known[0])
            known[1].append(steps)
        pool = np.where(size, np.repeat(np.array(pool_of_item, np.int64), counts), NO_POOL)
        start = np.zeros(len(size), np.int64)
        for rows in rows_by_group(pool):
            start[rows] = bounds_of(size[rows])[:-1]
        return FrameTable(
            keys=objects(self._values("episode", "episodes")),
            size=size,
            pool=pool,
            start=start,
            end=np.fromiter(map(_ENDINGS.__getitem__, self._values("end", "end")), np.int64),
            pools=[StepPool(frames) for _, frames in by_columns.values()],
        )
