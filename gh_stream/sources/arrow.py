"""Arrow columns as a batch. Parquet, tables in memory and every source's rows come this way."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_NESTING
from gh_stream.records.batch import Batch, Cells, look_up
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.spelling import TICKS_A_SECOND
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.parquet import open_parquet

BATCH_ROWS = 32_768
_HEAD_ROWS = 256  # of a Parquet file, read with all their columns, for the checks


class ArrowBatch(Batch):
    """`columns` are by path, or by the name that a dotted path starts with."""

    columns: dict[str, pa.Array]

    def values(self, path: str, field: str, cells: pa.Array) -> list[Any]:
        return _python_values(cells)

    def cells(self, path: str, field: str = "") -> Cells | None:
        if (column := self._column(path)) is None:
            root = path.split(".")[0]
            whole = self.cells(root) if root != path else None
            return whole and whole.map(lambda value: look_up({root: value}, path))
        if column.null_count == self.size:
            return None
        try:
            encoded = column.dictionary_encode(null_encoding="encode")
        except pa.ArrowNotImplementedError:
            return Cells.of(self.values(path, field, column))
        codes = _to_numpy(encoded.indices, np.int64)
        return Cells(self.values(path, field, encoded.dictionary), codes)

    def numbers(self, path: str) -> Floats | None:
        column = self._column(path)
        return None if column is None or column.null_count == self.size else floats(column)

    def _column(self, path: str) -> pa.Array | None:
        root, *keys = path.split(".")
        if path not in self.columns and root in self.columns:
            with suppress(pa.ArrowException):  # unless it leads into a list, a map or text
                return _plain(pc.struct_field(self.columns[root], keys))
        return self.columns.get(path)


class _TableBatch(ArrowBatch):
    def __init__(
        self, rows: pa.RecordBatch, places: dict[str, int], file: InputFile, start: int
    ) -> None:
        self._rows, self._file, self._start, self.size = rows, file, start, rows.num_rows
        self.columns = {name: _plain(rows.column(at)) for name, at in places.items()}

    def record(self, row: int) -> dict[str, Any]:
        values = (_python_values(_plain(cells.slice(row, 1)))[0] for cells in self._rows.columns)
        return dict(zip(self._rows.schema.names, values, strict=True))

    def payload(self, row: int) -> bytes:
        with suppress(orjson.JSONEncodeError):
            return orjson.dumps(self.record(row), default=str, option=orjson.OPT_NON_STR_KEYS)
        return b""

    def origins(self, rows: Ints) -> list[str]:
        if "origin" in self.columns:
            return [origin or "" for origin in self.columns["origin"].take(rows).to_pylist()]
        if "line" in self.columns:
            return self._file.lines(self.columns["line"].take(rows).to_pylist())
        return self._file.lines((rows + self._start + 1).tolist(), "row")


def read_arrow(
    file: InputFile, mapper: Mapper | None, table: pa.Table | pa.RecordBatch, *more: str
) -> Iterator[Batch]:
    """`more` are columns to keep beside the mapper's."""
    names, table = table.schema.names, pa.table(table)
    places = mapper.locate(names, file) if mapper and table.num_rows else {}
    places |= {name: names.index(name) for name in more if name in names}
    for start in range(0, table.num_rows, BATCH_ROWS):
        for rows in table.slice(start, BATCH_ROWS).combine_chunks().to_batches():
            yield _TableBatch(rows, places, file, file.rows_read)
            file.rows_read += rows.num_rows


def read_parquet(file: InputFile, mapper: Mapper | None) -> Iterator[Batch]:
    """Without a mapper, every column is read."""
    with open_parquet(file) as table:
        if not table.rows:
            return
        names, places = table.names, mapper.locate(table.names, file) if mapper else None
        for path in filter(table.is_too_wide, mapper.uses if mapper else ()):
            table.warn_of_width(path)

        def batch(rows: pa.RecordBatch) -> Batch:
            present = rows.schema.names
            own = {
                p: present.index(names[at])
                for p, at in (places or {}).items()
                if names[at] in present
            }
            start, file.rows_read = file.rows_read, file.rows_read + rows.num_rows
            return _TableBatch(rows, own, file, start)

        head = next(table.batches(names, _HEAD_ROWS))
        yield batch(head)
        skipped = head.num_rows
        for rows in table.batches(
            names if places is None else [names[at] for at in places.values()]
        ):
            if skipped < rows.num_rows:
                yield batch(rows.slice(skipped))
            skipped = max(0, skipped - rows.num_rows)


def floats(cells: pa.Array, depth: int = 0) -> Floats | None:
    """Numbers, or rows of equally many, with a frame's marks for absent and not finite."""
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        array = _to_numpy(cells, np.float64)
        array[np.isnan(array)] = np.inf
        if cells.null_count:
            array[_to_numpy(cells.is_null(), np.uint8) > 0] = np.inf if depth else np.nan
        return array
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    # A few wide rows among many that are absent would make a huge frame.
    most_absent = 0 if depth else len(cells) * 15 / 16
    if not is_list or pa.types.is_map(kind) or depth > MAX_NESTING:
        return None
    if cells.null_count > most_absent or len(pc.list_value_length(cells).drop_null().unique()) != 1:
        return None
    numbers = floats(cells.flatten(), depth + 1)
    if numbers is None or not numbers.size:
        return None
    numbers = numbers.reshape(len(cells) - cells.null_count, -1)
    if not cells.null_count:
        return numbers
    array = np.full((len(cells), numbers.shape[1]), np.nan)
    array[_to_numpy(cells.is_valid(), np.uint8) > 0] = numbers
    return array


def _to_numpy(cells: pa.Array, dtype: type[np.generic]) -> NDArray[Any]:
    """A copy. Arrow's own conversion imports pandas if it can, which takes half a second."""
    cells = cells.cast(pa.from_numpy_dtype(dtype), safe=False)
    return np.frombuffer(cells.buffers()[1] or b"", dtype)[cells.offset :][: len(cells)].copy()


def _plain(cells: pa.Array) -> pa.Array:
    """The column in types that JSON has too. Times become seconds."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _plain(cells.dictionary_decode())
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, TICKS_A_SECOND[kind.unit])
    if pa.types.is_decimal(kind):
        return cells.cast(pa.string() if kind.scale == 0 else pa.float64())
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
        return cells.storage
    return cells


def _python_values(cells: pa.Array) -> list[Any]:
    try:
        values: list[Any] = cells.to_pylist(maps_as_pydicts="strict")
    except (ValueError, OverflowError, KeyError) as error:
        if len(cells) == 1:
            return [BadRecordError(str(error))]
        values = [_python_values(cells.slice(row, 1))[0] for row in range(len(cells))]
    return values
