"""The rows that mappings have chosen, read as a batch with our own field names."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gh_stream.config.fields import (
    LABELS_PREFIX,
    LEFT_OUT,
    Origin,
    RowMapping,
)
from gh_stream.limits import MAX_MAPPINGS
from gh_stream.records.batch import Batch, Cells, Layout, ParsedBatch, combine
from gh_stream.records.frame import EXTRAS_PREFIX, Bools, Floats, Ints
from gh_stream.records.identity import OUTCOMES
from gh_stream.records.spelling import (
    END_FIELDS,
    ID_FIELDS,
    TRUTH,
    read_name,
    read_number,
    value_key,
)
from gh_stream.records.step_table import UNTRANSLATED
from gh_stream.sources.nesting import Nest

AS_IT_IS = RowMapping({})  # for rows that are in our terms already
# In these, a value that `values` doesn't list says that nothing happened. Elsewhere it stands.
_MARK_FIELDS = (*END_FIELDS, "outcome", "event_flag")


class Part(NamedTuple):
    """The rows that one mapping makes."""

    mapping: RowMapping
    number: int
    nest: Nest
    claimed: Collection[str] = ()  # the paths that the config gives a meaning, in any mapping

    def cells(self, path: str, field: str) -> Cells | None:
        origins = self.mapping.origins
        if path == UNTRANSLATED:
            return self._untranslated()
        own = self._read(path) if path in origins else self.nest.cells(path, field)
        if path == "labels" and (named := [n for n in origins if n.startswith(LABELS_PREFIX)]):
            names = [name.removeprefix(LABELS_PREFIX) for name in named]
            columns = [each or self.nest.nothing for each in (own, *map(self._read, named))]
            return combine(columns, partial(_labels, names))
        return own

    def _read(self, name: str) -> Cells | None:
        """Where a row lacks their column, it gets the default, or else what has our own name."""
        origin, nest = self.mapping.origins[name], self.nest
        default = None if origin.default is None else Cells.all(origin.default, len(nest))
        if not origin.paths:
            return default
        columns = [nest.cells(path, name) or nest.nothing for path in origin.paths]
        cells = combine(columns, partial(_join, name, origin)) if origin.is_list else columns[0]
        if default:  # Protobuf and many databases write empty text for a missing value
            cells = cells.map(lambda value: None if value == "" else value)
        is_lacking = ~cells.present()
        if origin.values is not None:
            cells = cells.map(partial(_translated, name, origin))
        if ticks := origin.ticks_a_second:
            cells = cells.map(lambda value: read_number(value) / ticks)
        if not is_lacking.any():
            return cells
        by_our_name = None if default or name in self.claimed else nest.cells(name, name)
        return cells.unless(is_lacking, default or by_our_name or nest.nothing)

    def _untranslated(self) -> Cells | None:
        origin = self.mapping.origins.get("outcome", LEFT_OUT)
        if origin.values is None or origin.default is not None:
            return None
        known = {*origin.values, *OUTCOMES}
        cells = self.nest.cells(origin.paths[0], "outcome")
        return cells and cells.map(lambda v: None if value_key(v) in known else str(v)[:60])

    def places(self) -> Ints:
        """Tells apart the rows that are made of one event."""
        paths = self.mapping.origins.get("event_id", Origin(("event_id",))).paths
        return self.nest.places_within(paths[0] if paths else None) * MAX_MAPPINGS + self.number


class MappedBatch(Batch):
    """The rows that mappings make of a batch, in the order of its records."""

    layout: Layout

    def __init__(
        self, batch: Batch, nest: Nest, parts: list[Part], named: set[str], has_mappings: bool
    ) -> None:
        """`named` are the fields that the config maps."""
        self._batch, self._nest, self._parts = batch, nest, parts
        self._sizes = [len(part.nest) for part in parts]
        self._order = _ints(part.nest.records for part in parts).argsort(kind="stable")
        self.size, self.has_no_header = len(self._order), batch.has_no_header
        self.extras = sorted(name for name in named if name.startswith(EXTRAS_PREFIX))
        self.fitted = [part.number for part in parts if part.mapping is not AS_IT_IS]
        self._sources = self._each(part.nest.sources for part in parts)
        is_one_to_one = len(parts) == 1 and len(parts[0].nest.levels) == 1
        self._is_unchanged = is_one_to_one and self.size == batch.size
        self.layout = self._layout(named, has_mappings)

    def _layout(self, named: set[str], has_mappings: bool) -> Layout:
        parts, records = self._parts, self._each(part.nest.records for part in self._parts)
        names_player = [p.mapping.origins.get("player", LEFT_OUT) != LEFT_OUT for p in parts]
        return Layout(
            sources=self._sources,
            records=records,
            places=self._each(part.places() for part in parts),
            is_in_match=self._each(part.nest.is_in_match for part in parts) > 0,
            names_player=np.repeat(np.array(names_player, bool), self._sizes)[self._order],
            unmapped=_count_distinct(self._nest.records) - _count_distinct(records),
            named=named,
            has_mappings=has_mappings,
        )

    def found(self, paths: Iterable[str]) -> set[str]:
        """Those of these paths at which any of its rows has a value."""

        def has(path: str) -> bool:
            if self._batch.numbers(path) is not None:
                return True
            columns = filter(None, (part.nest.cells(path) for part in self._parts))
            return any(cells.present().any() for cells in columns)

        return set(filter(has, paths))

    def cells(self, path: str, field: str = "") -> Cells | None:
        columns = [part.cells(path, field) for part in self._parts]
        if len(columns) == 1 or not any(columns):
            return next(iter(columns), None)
        filled = [own or part.nest.nothing for own, part in zip(columns, self._parts, strict=True)]
        values, codes = Cells.chained(filled)
        return Cells(values, codes[self._order])

    def numbers(self, path: str) -> Floats | None:
        """The quick way serves where all rows take the field alike, from their record."""
        origins = [part.mapping.origins.get(path) for part in self._parts]
        if not origins or len(self._nest.levels) > 1 or origins.count(origins[0]) < len(origins):
            return None
        paths = (path, *origins[0].paths) if origins[0] else (path,)
        items = (level for part in self._parts for level in part.nest.levels[1:])
        if any(level.cells(each, "") for level in items for each in paths):
            return None
        array = self._numbers_of_records(path, origins[0])
        return array if array is None or self._is_unchanged else array[self._sources]

    def _numbers_of_records(self, path: str, origin: Origin | None) -> Floats | None:
        if origin is None:
            return self._batch.numbers(path)
        arrays = [a for each in origin.paths if (a := self._batch.numbers(each)) is not None]
        is_plain = origin.values is None and origin.default is None
        if not arrays or not is_plain or len(arrays) != len(origin.paths):
            return None
        if origin.is_list and any(a.ndim > 1 and np.isnan(a).any() for a in arrays):
            return None
        array = np.column_stack(arrays) if origin.is_list else arrays[0]
        if (absent := np.isnan(array)).any():
            if origin.paths != (path,) and self._batch.cells(path, path):
                return None
            if origin.is_list:
                array[absent & ~absent.all(axis=1, keepdims=True)] = np.inf
        return array / origin.ticks_a_second if origin.ticks_a_second else array

    def record(self, row: int) -> dict[str, Any]:
        place, bounds = self._order[row], np.cumsum([0, *self._sizes])
        part = int(bounds.searchsorted(place, "right")) - 1
        return self._parts[part].nest.record(place - bounds[part])

    def payload(self, row: int) -> bytes:
        """Of a message that holds a list, only the row's own record."""
        if len(self._nest.levels) == 1:
            return self._batch.payload(self._sources[row])
        record = self._nest.record(int(self._nest.records.searchsorted(self.layout.records[row])))
        own = self.record(row) if self.layout.is_in_match[row] else record
        return ParsedBatch([own]).payload(0)

    def origins(self, rows: Ints) -> list[str]:
        return self._batch.origins(self._sources[rows])

    def _each(self, of_parts: Iterable[Ints | Bools]) -> Ints:
        return _ints(of_parts)[self._order]


def _ints(arrays: Iterable[Ints | Bools]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *arrays])


def _count_distinct(rising: Ints) -> int:
    return int(np.count_nonzero(np.diff(rising, prepend=-1)))


def _translated(name: str, origin: Origin, value: Any) -> Any:
    key = value_key(value)
    if origin.values and key in origin.values:
        return origin.values[key]
    if origin.default is not None:
        return origin.default
    return value if name not in _MARK_FIELDS or (name == "outcome" and key in OUTCOMES) else None


def _labels(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    own, *mapped = values
    given = {name: value for name, value in zip(names, mapped, strict=True) if value is not None}
    return own | given if isinstance(own, dict) else given


def _join(name: str, origin: Origin, values: tuple[Any, ...]) -> Any:
    if name == "event_id" and all(value in (None, "") for value in values):
        return None
    if name in (*ID_FIELDS, "event_id"):
        return "/".join("" if value is None else read_name(value) or "" for value in values)
    if name != "event_flag":
        return list(values)
    # A column of true and false raises the flag that has the column's name.
    raised = [TRUTH.get(value_key(value)) for value in values]
    flags = zip(origin.paths, values, raised, strict=True)
    return [value if is_raised is None else is_raised and path for path, value, is_raised in flags]
