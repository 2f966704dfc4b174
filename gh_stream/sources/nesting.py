"""Rows that lie inside records: the items of lists, each with the objects around it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from gh_stream.records.batch import Batch, Cells, ParsedBatch
from gh_stream.records.frame import Bools, Ints

Record = dict[str, Any]


class Level(NamedTuple):
    """The objects at one depth, and which of them each row lies in."""

    cells: Callable[[str, str], Cells | None]  # as `Batch.cells`
    record: Callable[[int], Record]
    rows: Ints  # they never fall

    @classmethod
    def of(cls, batch: Batch, rows: Ints) -> "Level":
        return cls(cache(batch.cells), batch.record, rows)


@dataclass(frozen=True)
class Nest:
    """Rows in which a path is tried in the innermost object first, and then further out."""

    levels: tuple[Level, ...]  # from the outside in
    sources: Ints  # each row's row in the batch that was read
    records: Ints  # a number for each row's record, of which a message may hold a list
    is_in_match: Bools  # whether the row is one of a match's own, such as a player's

    @classmethod
    def of(cls, batch: Batch) -> "Nest":
        rows = np.arange(batch.size)
        return cls((Level.of(batch, rows),), rows, rows, np.zeros(batch.size, bool))

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: Ints | Bools) -> "Nest":
        levels = tuple(level._replace(rows=level.rows[rows]) for level in self.levels)
        return Nest(levels, self.sources[rows], self.records[rows], self.is_in_match[rows])

    def cells(self, path: str, field: str = "") -> Cells | None:
        found = None
        for level in reversed(self.levels):
            if cells := level.cells(path, field):
                cells = cells.take(level.rows)
                found = found.unless(~found.present(), cells) if found else cells
        return found

    def record(self, row: int) -> Record:
        merged: Record = {}
        for level in self.levels:
            merged |= level.record(level.rows[row])
        return merged

    def items(self, path: str) -> "Nest":
        """A row for each item of the list at this path."""
        lists = (self.cells(path, "each") or Cells.all(None, len(self))).map(as_objects)
        return self._entered([own if type(own) is list else [] for own in lists.at(slice(None))])

    def opened(self, around: list[Record], lists: list[list[Record]], in_match: Bools) -> "Nest":
        """A row for each item of each row's list. `around` is what those items inherit.

        An item is a record of its own, unless its row is `in_match`.
        """
        outer = Level.of(ParsedBatch(around), np.arange(len(self)))
        inner = replace(self, levels=(outer,), is_in_match=self.is_in_match | in_match)
        inner = inner._entered(lists)
        begins_record = ~inner.is_in_match | (np.diff(inner.records, prepend=-1) != 0)
        return replace(inner, records=begins_record.cumsum() - 1)

    def places_within(self, path: str | None) -> Ints:
        """Each row's place among those that lie in the same object with this path, or record.

        So records that inherit the id of the batch around them are still told apart.
        """

        def places(objects: Ints) -> Ints:
            return np.arange(len(self)) - objects.searchsorted(objects)

        for level in self.levels[:0:-1]:
            if path and level.cells(path, ""):
                return places(level.rows)
        if not path or not self.levels[0].cells(path, ""):
            return places(self.records)
        return np.where(self.is_in_match, places(self.records), places(self.levels[0].rows))

    @cached_property
    def nothing(self) -> Cells:
        return Cells.all(None, len(self))

    def _entered(self, lists: list[list[Record]]) -> "Nest":
        outer = self.take(np.repeat(np.arange(len(self)), list(map(len, lists))))
        items = ParsedBatch(list(chain.from_iterable(lists)))
        return replace(outer, levels=(*outer.levels, Level.of(items, np.arange(len(outer)))))


def as_objects(items: Any) -> list[Record] | None:
    """An item that is no object has the path `item`. An entry of a mapping also has `key`.

    >>> as_objects(["ann", {"a": 1}]), as_objects({"ann": {"a": 1}, "bob": 2})
    ([{'item': 'ann'}, {'a': 1}], [{'key': 'ann', 'a': 1}, {'key': 'bob', 'item': 2}])
    """
    if isinstance(items, dict):
        return [{"key": key} | _as_object(item) for key, item in items.items()]
    return list(map(_as_object, items)) if isinstance(items, list) else None


def _as_object(item: Any) -> Record:
    return item if isinstance(item, dict) else {"item": item}
