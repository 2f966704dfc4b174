"""The first values of every column of some files."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gh_stream.errors import BadRecordError
from gh_stream.records.plain import VERSION_KEY, parse_object
from gh_stream.sources.csv_cells import read_value
from gh_stream.sources.csv_files import CsvFile, CsvRow
from gh_stream.sources.files import InputFile
from gh_stream.sources.parquet import open_parquet, plain_cells, python_values, record_batches
from gh_stream.sources.proposal.guessing import KNOWN_NAMES, Columns
from gh_stream.sources.table import format_of

_FILES = 20
_ROWS_A_FILE = 5_000
_CELLS_A_FILE = 200_000
_MAX_COLUMNS = 20_000
_MAX_DEPTH = 3


def sample_columns(paths: list[Path]) -> Columns:
    """The values that are not null, by column or dotted path, from files all along the list."""
    columns: Columns = {}
    for path in paths[:: -(-len(paths) // _FILES)]:
        cells = (
            cell for row in islice(_rows(InputFile(path)), _ROWS_A_FILE) for cell in _cells(row)
        )
        for name, value in islice(cells, _CELLS_A_FILE):
            if name in columns or len(columns) < _MAX_COLUMNS:
                columns.setdefault(name, []).append(value)
    return columns


def _cells(record: dict[str, Any], parent: str = "", depth: int = 1) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if value is not None and value == value:  # NaN tells nothing of a column's kind
            yield f"{parent}{key}", value
        # A mapping with numbers for keys is a vector, not a group of fields.
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            named = {k: v for k, v in value.items() if isinstance(k, str) and not k.isdecimal()}
            yield from _cells(named, f"{parent}{key}.", depth + 1)


def _rows(file: InputFile) -> Iterator[dict[str, Any]]:
    return {"json": _json_rows, "csv": _csv_rows, "parquet": _parquet_rows}[format_of(file)](file)


def _json_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    for line in (line for block in file.blocks() for line in block.splitlines()):
        with suppress(BadRecordError):
            record = parse_object(line)
            if VERSION_KEY not in record and "record" not in record:  # those are never mapped
                yield record


def _csv_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    table = CsvFile(file, KNOWN_NAMES)
    limit = min(_ROWS_A_FILE, 1 + _CELLS_A_FILE // max(1, len(table.header)))
    rows = [row for row in islice(table.rows(), limit) if isinstance(row, CsvRow)]
    names = {at: name.strip() for at, name in enumerate(table.header) if name.strip()}
    commas = table.decimal_commas(rows, list(names))
    for row in rows:
        record, cells = {}, row.cells
        for at, name in names.items():
            with suppress(BadRecordError):
                record[name] = read_value(cells[at], commas)
        yield record


def _parquet_rows(file: InputFile) -> Iterator[dict[str, Any]]:
    with open_parquet(file) as table:
        for rows in islice(record_batches(table, table.schema_arrow.names), 1):
            columns = {}
            for name, cells in zip(rows.schema.names, rows[:_ROWS_A_FILE].columns, strict=True):
                with suppress(ValueError, OverflowError, KeyError):
                    columns[name] = python_values(plain_cells(cells))
            for values in zip(*columns.values(), strict=True):
                yield dict(zip(columns, values, strict=True))
