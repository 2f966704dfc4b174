"""A batch: rows of a log, read a column at a time, whatever their format."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress
from typing import Any, NamedTuple

import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.records.frame import Bools, Floats, Ints

_UNREADABLE = (ValueError, TypeError, OverflowError, RecursionError)
_SAMPLE_ROWS = 100


class Cells(NamedTuple):
    """A column as a list of values and each row's place in it, so that each value is read once.

    None is an absent value, and a BadRecordError stands for one that could not be read.

    >>> Cells(["1", None, "x"], np.array([0, 1, 0, 2])).map(int).at(slice(3))
    [1, None, 1]
    """

    values: list[Any]
    codes: Ints

    @classmethod
    def of(cls, values: list[Any]) -> "Cells":
        return cls(values, np.arange(len(values)))

    @classmethod
    def all(cls, value: Any, size: int) -> "Cells":
        return cls([value], np.zeros(size, np.int64))

    @classmethod
    def chained(cls, columns: Sequence["Cells"]) -> "Cells":
        """One column's rows after another's."""
        offsets = accumulate((len(cells.values) for cells in columns), initial=0)
        codes = [cells.codes + offset for cells, offset in zip(columns, offsets, strict=False)]
        return cls(list(chain.from_iterable(c.values for c in columns)), np.concatenate(codes))

    def take(self, rows: Ints) -> "Cells":
        """These rows, with only the values that they have."""
        codes, is_used = self.codes[rows], np.zeros(len(self.values), bool)
        is_used[codes] = True
        if is_used.all():
            return Cells(self.values, codes)
        return Cells(list(compress(self.values, is_used.tolist())), (is_used.cumsum() - 1)[codes])

    def among(self, wanted: Collection[Any]) -> Bools:
        return np.array([value in wanted for value in self.values], bool)[self.codes]

    def map(self, read: Callable[[Any], Any]) -> "Cells":
        def attempt(value: Any) -> Any:
            try:
                return value if value is None or type(value) is BadRecordError else read(value)
            except _UNREADABLE as error:
                return BadRecordError(str(error)[:200])

        if set(map(type, self.values)).isdisjoint((BadRecordError, type(None))):
            with suppress(*_UNREADABLE):
                return Cells(list(map(read, self.values)), self.codes)
        return Cells(list(map(attempt, self.values)), self.codes)

    def at(self, rows: Ints | slice) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes[rows].tolist()))

    def present(self) -> Bools:
        if None not in self.values:
            return np.ones(len(self.codes), bool)
        return np.array([value is not None for value in self.values], bool)[self.codes]

    def unless(self, rows: Bools, other: "Cells") -> "Cells":
        """These cells, but the other's in these rows."""
        if not rows.any():
            return self
        codes = np.where(rows, other.codes + len(self.values), self.codes)
        return other if rows.all() else Cells(self.values + other.values, codes)

    def distinct(self) -> "Cells":
        """The same cells, with equal codes for equal values."""
        if len(set(self.values)) == len(self.values):
            return self
        places: dict[Any, int] = {}
        moved = [places.setdefault(value, len(places)) for value in self.values]
        return Cells(list(places), np.array(moved)[self.codes])


def first_alike(columns: Iterable[Cells], size: int) -> Ints:
    """For each row, the first row that has the same codes in all of these columns."""
    first = np.zeros(size, np.int64)
    for values, codes in columns:
        if len(values) > 1 and size > 1:
            _, rows, kinds = np.unique(first * len(values) + codes, True, True)
            first = rows[kinds]
    return first


def combine(columns: Sequence[Cells], join: Callable[[tuple[Any, ...]], Any]) -> Cells:
    """One column from several. It is absent where all are, and unreadable where any is."""

    def joined(values: tuple[Any, ...]) -> Any:
        if error := next((value for value in values if type(value) is BadRecordError), None):
            raise error
        return None if values.count(None) == len(values) else join(values)

    rows, codes = np.unique(first_alike(columns, len(columns[0].codes)), return_inverse=True)
    return Cells(list(zip(*(cells.at(rows) for cells in columns), strict=True)), codes).map(joined)


def look_up(record: Any, path: str) -> Any:
    """The value of a column, or at a dotted path. None where there is none.

    >>> look_up({"a.b": 1}, "a.b"), look_up({"a": [{"b": 2}]}, "a.0.b"), look_up({"a": 3}, "a.b")
    (1, 2, None)
    """
    if (value := record.get(path)) is not None or "." not in path:
        return value
    for key in path.split("."):
        if isinstance(record, dict):
            record = record.get(key)
        elif isinstance(record, list) and key.isdecimal() and int(key) < len(record):
            record = record[int(key)]
        else:
            return None
    return record


class Layout(NamedTuple):
    """How mappings made a batch's rows of records. Each array has an entry for each row."""

    sources: Ints  # the line or the message
    records: Ints  # a number for the record, of which a message may hold a list
    places: Ints  # tells apart the rows that are made of one event
    is_in_match: Bools  # it comes from a match's own list of players or steps
    names_player: Bools  # its mapping does
    unmapped: int = 0  # records that made no row
    named: Collection[str] = ()  # the fields that the config names
    has_mappings: bool = False

    @classmethod
    def row_for_row(cls, size: int) -> "Layout":
        rows, never = np.arange(size), np.zeros(size, bool)
        return cls(rows, rows, np.zeros(size, np.int64), never, never)


class Batch:
    """Consecutive rows. Each format says how to get a column, and a row."""

    size: int
    has_no_header = False
    layout: Layout | None = None
    extras: Sequence[str] = ()  # the `extras.NAME` that are columns of their own

    def cells(self, path: str, field: str = "") -> Cells | None:
        """None where no row has the path. `field` is what it is read for: text may be a number."""
        raise NotImplementedError

    def numbers(self, path: str) -> Floats | None:
        """The quick way, for numbers or vectors of one width, with a frame's marks in the gaps."""
        return None

    def record(self, row: int) -> dict[str, Any]:
        raise NotImplementedError

    def first_records(self) -> list[dict[str, Any]]:
        """A few rows, for checks that can't afford to look at all of them."""
        return [self.record(row) for row in range(min(self.size, _SAMPLE_ROWS))]

    def payload(self, row: int) -> bytes:
        """The row as it was written, for its dead letter."""
        raise NotImplementedError

    def origins(self, rows: Ints) -> list[str]:
        """Where each of these rows was found."""
        raise NotImplementedError


class ParsedBatch(Batch):
    """Rows that are Python mappings. One that could not be parsed is its error."""

    has_no_header = True

    def __init__(
        self,
        records: Sequence[dict[str, Any] | BadRecordError],
        payload: Callable[[int], bytes] | None = None,
        origins: Callable[[Ints], list[str]] = lambda rows: [""] * len(rows),
    ) -> None:
        self._records = [each if isinstance(each, dict) else {"record": each} for each in records]
        self._names = set().union(*self._records)
        self.size, self._payload, self._origins = len(records), payload, origins

    def cells(self, path: str, field: str = "") -> Cells | None:
        if "." in path and not self._names.isdisjoint((path, path.split(".")[0])):
            return Cells.of(self._at_dotted(path))
        if path not in self._names:
            return None
        values = [record.get(path) for record in self._records]
        if type(values[0]) is str and values.count(values[0]) == self.size:
            return Cells.all(values[0], self.size)
        return Cells.of(values)

    def _at_dotted(self, path: str) -> list[Any]:
        if path not in self._names:
            with suppress(AttributeError):  # unless it leads into a list or to a plain value
                values: list[Any] = self._records
                for key in path.split("."):
                    values = [None if each is None else each.get(key) for each in values]
                return values
        return [look_up(record, path) for record in self._records]

    def record(self, row: int) -> dict[str, Any]:
        return self._records[row]

    def payload(self, row: int) -> bytes:
        if self._payload:
            return self._payload(row)
        with suppress(RecursionError):
            return json.dumps(self._records[row], default=str).encode()
        return b""

    def origins(self, rows: Ints) -> list[str]:
        return self._origins(rows)
