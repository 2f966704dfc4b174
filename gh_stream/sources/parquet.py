"""Parquet, through Arrow."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.sources.batches import Batch, IrregularError, Plan
from gh_stream.sources.files import InputFile

_BATCH_ROWS = 32_768
_BATCH_BYTES = 16 * 2**20
_TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNREADABLE_VALUE = (ValueError, OverflowError, KeyError)


@contextmanager
def open_parquet(file: InputFile) -> Iterator[pq.ParquetFile]:
    with file.open() as content, TemporaryFile() as unzipped:
        if file.is_gzipped:  # Parquet is read from its end
            shutil.copyfileobj(content, unzipped)
        try:
            source = unzipped if file.is_gzipped else content
            yield pq.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
        except (pa.ArrowException, OSError) as error:
            raise GhStreamError(f"{file} can't be read as Parquet: {error}") from None


def read_parquet(file: InputFile, plan: Plan) -> Iterator[Batch]:
    with open_parquet(file) as table:
        header, total = table.schema_arrow.names, table.metadata.num_rows
        places = plan.locate(header, file)
        stored, done = file.path.stat().st_size, 0
        for rows in record_batches(table, sorted({header[at] for at in places.values()})):
            columns = {name: plain_cells(rows[header[at]]) for name, at in places.items()}
            yield _ParquetBatch(file, plan, columns, done)
            done += rows.num_rows
            file.on_read(stored * done // total)


def arrow_batch(file: InputFile, plan: Plan, rows: pa.Table | pa.RecordBatch) -> Batch:
    table = pa.table(rows)
    places = plan.locate(table.column_names, file)
    columns = {name: plain_cells(table[at].combine_chunks()) for name, at in places.items()}
    return _ParquetBatch(file, plan, columns, 0)


def record_batches(table: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
    """Batches of a size that suits the width of the rows."""
    first = next(table.iter_batches(16, columns=names, use_threads=False), None)
    if first:
        rows = min(_BATCH_ROWS, 1 + _BATCH_BYTES * first.num_rows // max(1, first.nbytes))
        yield from table.iter_batches(rows, columns=names, use_threads=False)


def plain_cells(cells: pa.Array) -> pa.Array:
    """The column in types that JSON has too. Times become seconds."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return plain_cells(cells.dictionary_decode())
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_A_SECOND[kind.unit])
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string() if kind.scale == 0 else pa.float64())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
        return cells.storage
    return cells


def python_values(cells: pa.Array) -> list[Any]:
    values: list[Any] = cells.to_pylist(maps_as_pydicts="strict")
    return values


class _ParquetBatch(Batch):
    def __init__(self, file: InputFile, plan: Plan, cells: dict[str, pa.Array], start: int) -> None:
        self._file, self._plan, self._cells, self._start = file, plan, cells, start
        self.size = len(next(iter(cells.values())))

    def record(self, row: int) -> dict[str, Any]:
        try:
            return {
                name: python_values(cells.slice(row, 1))[0] for name, cells in self._cells.items()
            }
        except _UNREADABLE_VALUE as error:
            raise BadRecordError(f"can't read a value: {error}") from None

    def part(self, rows: slice) -> Batch:
        cells = {name: column[rows] for name, column in self._cells.items()}
        return _ParquetBatch(self._file, self._plan, cells, self._start + rows.start)

    def evidence(self, row: int) -> tuple[bytes, str]:
        try:
            payload = orjson.dumps(self.record(row), default=str, option=orjson.OPT_NON_STR_KEYS)
        except (BadRecordError, orjson.JSONEncodeError):
            payload = b""
        return payload, f"{self._file} row {self._start + row + 1}"

    def values(self, path: str, cells: pa.Array) -> list[Any]:
        try:
            return python_values(cells)
        except _UNREADABLE_VALUE:
            raise IrregularError from None

    def columns(self) -> dict[str, pa.Array]:
        columns = {}
        for path in self._plan.paths:
            root, *keys = [path] if path in self._cells else path.split(".")
            if root in self._cells:
                try:
                    cells = self._cells[root]
                    columns[path] = plain_cells(pc.struct_field(cells, keys)) if keys else cells
                except pa.ArrowException:  # a path into a list or a map
                    raise IrregularError from None
        return columns
