"""The records from which `init` guesses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Batch, Cells
from gh_stream.records.plain import LISTED
from gh_stream.records.spelling import value_key
from gh_stream.sources.files import InputFile
from gh_stream.sources.guessing import Columns, flattened, to_columns_by_path
from gh_stream.sources.mapping import OUR_KEYS, RECORD_LISTS, Mapper
from gh_stream.sources.table import TableSource

Record = dict[str, Any]

_FILES = 20
_ROWS_A_FILE = 5_000
_CELLS_A_FILE = 200_000
_RECORDS_A_KIND = 2_000


class Sample:
    """The first records of files from all along the list, and ways to look through all of them."""

    def __init__(self, paths: list[Path], encoding: str | None) -> None:
        self._paths, self._encoding = paths, encoding
        records = list(self._first_records(None))
        if not records and len(paths) <= _FILES:
            where = paths[0] if len(paths) == 1 else f"any of the {len(paths)} files"
            raise GhStreamError(f"there are no rows that can be read in {where}")
        records = _unwrapped(records)
        self.records = [record for record in records if record.keys().isdisjoint(OUR_KEYS)]
        self.size = len(self.records)

    @cached_property
    def rows(self) -> list[Record]:
        """Each record's values by path. Where a list always has two items, they have paths too."""
        rows = [dict(flattened(record)) for record in self.records]
        lengths = {(p, len(v)) for row in rows for p, v in row.items() if isinstance(v, list)}
        for path in {p for p, _ in lengths} - {p for p, length in lengths if length != 2}:
            for row in rows:
                if isinstance(items := row.get(path), list):
                    row.update(flattened({f"{path}.{at}": item for at, item in enumerate(items)}))
        return rows

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.rows)

    def scalar_columns(self) -> Columns:
        return columns_of(map(scalars, self.rows))

    def rows_with(self, *paths: str) -> list[tuple[Any, ...]]:
        """The values at these paths, of the records that have them all."""
        rows = (tuple(map(row.get, paths)) for row in self.rows)
        return [row for row in rows if None not in row]

    def step_columns(self) -> Columns:
        """Of the rows that need no mapping, such as the steps inside a document."""
        return to_columns_by_path(self._first_records(Mapper({})))

    def all_values(self, path: str) -> list[str]:
        """Each `value_key` at this path in any file. A sorted table's start shows only one."""
        values = (value for _, cells in self._whole_column(path) for value in cells.values)
        return list(dict.fromkeys(value_key(value) for value in values if value is not None))

    def by_kind(self, path: str) -> Iterator[tuple[str, int, list[Record]]]:
        """Each text at this path in any file, with the count and the first of its records."""
        counts: Counter[str] = Counter()
        records = defaultdict(list)
        for batch, cells in self._whole_column(path):
            for row, kind in enumerate(cells.at(slice(None))):
                if isinstance(kind, str):
                    counts[kind] += 1
                    if counts[kind] <= _RECORDS_A_KIND:
                        records[kind].append(batch.record(row))
        return ((kind, count, records[kind]) for kind, count in counts.most_common())

    def _whole_column(self, path: str) -> Iterator[tuple[Batch, Cells]]:
        mapper = Mapper({}, mappings=[{"fields": {"agent": {"from": path, "default": ""}}}])
        for file in self._paths:
            for batch in map(mapper, self._batches(file, mapper)):
                if cells := batch.cells("agent", "agent"):
                    yield batch, cells.map(lambda value: None if value == "" else value)

    def _first_records(self, mapper: Mapper | None) -> Iterator[Record]:
        for path in self._paths[:: -(-len(self._paths) // _FILES)]:
            batches = self._batches(path, None)
            rows = map(mapper, batches) if mapper else batches
            cells = 0
            for record in islice((b.record(r) for b in rows for r in range(b.size)), _ROWS_A_FILE):
                yield record
                if (cells := cells + len(record)) > _CELLS_A_FILE:
                    break

    def _batches(self, path: Path, mapper: Mapper | None) -> Iterator[Batch]:
        source = TableSource()
        source.mapper = mapper
        parts = source.read(InputFile(path, encoding=self._encoding))
        return (part for part in parts if isinstance(part, Batch))


def scalars(row: Record) -> Record:
    return {path: value for path, value in row.items() if not isinstance(value, list | dict)}


def columns_of(rows: Iterable[Record]) -> Columns:
    columns: Columns = {}
    for row in rows:
        for path, value in row.items():
            columns.setdefault(path, []).append(value)
    return columns


def _unwrapped(records: list[Any]) -> list[Record]:
    """The records in messages that are lists, and in objects that all hold one, as `events`."""
    records = [each for r in records if isinstance(r, dict) for each in r.get(LISTED, [r])]
    for key in RECORD_LISTS:
        if records and all(isinstance(record.get(key), list) for record in records):
            items = (
                scalars(record) | item
                for record in records
                for item in record[key]
                if isinstance(item, dict)
            )
            return list(islice(items, _FILES * _ROWS_A_FILE)) or records
    return records
