"""JSON records, one a line or one a message. DuckDB turns many of them into columns at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_NESTING, MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, ParsedBatch, look_up
from gh_stream.records.frame import Ints
from gh_stream.records.plain import parse_json, parse_object
from gh_stream.sources.arrow import BATCH_ROWS, ArrowBatch
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapping import EVENT_IDS, Mapper

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

MIN_COLUMNAR_ROWS = 256  # fewer are quicker one by one
_PARTS = 16
_SAMPLE_ROWS = 16


@dataclass
class JsonTexts:
    """Records as spans of one buffer, with a line break between each two."""

    data: bytes
    starts: Ints
    ends: Ints
    numbers: Ints  # what `describe` takes, to say where each was found
    describe: Callable[[list[int]], list[str]]

    @classmethod
    def of(cls, texts: list[bytes], describe: Callable[[list[int]], list[str]]) -> "JsonTexts":
        sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        ends = (sizes + 1).cumsum() - 1
        return cls(b"\n".join(texts), ends - sizes, ends, np.arange(len(texts)), describe)

    def __len__(self) -> int:
        return len(self.starts)

    def text(self, row: int) -> bytes:
        return self.data[self.starts[row] : self.ends[row]]

    def origins(self, rows: Ints) -> list[str]:
        return self.describe(self.numbers[rows].tolist())

    def parts(self, size: int) -> Iterator["JsonTexts"]:
        for rows in (slice(start, start + size) for start in range(0, len(self), size)):
            spans = self.starts[rows], self.ends[rows], self.numbers[rows]
            yield JsonTexts(self.data, *spans, self.describe)


def read_json_lines(file: InputFile, mapper: Mapper | None) -> Iterator[Batch]:
    with TemporaryFile() as scratch:
        for texts in _lines(file):
            yield from json_batches(texts, mapper, scratch)


def _lines(file: InputFile) -> Iterator[JsonTexts]:
    done = 0
    for block in file.blocks():
        characters = np.frombuffer(block, np.uint8)
        ends = np.append(np.flatnonzero(characters[:-1] == ord("\n")), len(block))
        starts = np.append(0, ends[:-1] + 1)
        ends[-1] -= block.endswith(b"\n")
        filled = characters[starts] == ord("{")
        for line in np.flatnonzero(~filled).tolist():
            filled[line] = bool(block[starts[line] : ends[line]].strip())
        numbers, done = np.flatnonzero(filled) + done + 1, done + len(ends)
        texts = JsonTexts(block, starts[filled], ends[filled], numbers, file.lines)
        is_open = done > 1 and filled[-1] and not block.endswith(b"\n")
        if is_open and isinstance(parse_object(texts.text(-1)), BadRecordError):
            file.warn_of_cut_line(done)
        yield from texts.parts(BATCH_ROWS)


def json_batches(
    texts: JsonTexts, mapper: Mapper | None, scratch: IO[bytes], may_divide: bool = True
) -> Iterator[Batch]:
    """What DuckDB refuses is parsed record by record, to the same meaning.

    `scratch` is a temporary file. Writing over one costs an eighth of what filling a new one does.
    """
    if mapper and len(texts) >= MIN_COLUMNAR_ROWS and (columns := _columns(texts, mapper, scratch)):
        yield _JsonBatch(texts, columns)
    elif may_divide and (size := len(texts) // _PARTS) >= MIN_COLUMNAR_ROWS:
        for part in texts.parts(size):  # most parts are regular, as a rule
            yield from json_batches(part, mapper, scratch, may_divide=False)
    elif len(texts):
        records = [parse_object(texts.text(row)) for row in range(len(texts))]
        yield ParsedBatch(records, texts.text, texts.origins)


class _JsonBatch(ArrowBatch):
    """A column is numbers, or else each value's JSON."""

    has_no_header = True

    def __init__(self, texts: JsonTexts, columns: dict[str, pa.Array]) -> None:
        self._texts, self.columns, self.size = texts, columns, len(texts)

    def values(self, path: str, field: str, cells: pa.Array) -> list[Any]:
        if not pa.types.is_string(cells.type):
            return super().values(path, field, cells)
        texts = [text or b"null" for text in cells.cast(pa.binary()).to_pylist()]
        values = parse_json(b"[%b]" % b",".join(texts))
        return values if isinstance(values, list) else list(map(parse_json, texts))

    def record(self, row: int) -> dict[str, Any]:
        record = parse_object(self._texts.text(row))
        return record if isinstance(record, dict) else {"record": record}

    def payload(self, row: int) -> bytes:
        return self._texts.text(row)

    def origins(self, rows: Ints) -> list[str]:
        return self._texts.origins(rows)


def _columns(texts: JsonTexts, mapper: Mapper, scratch: IO[bytes]) -> dict[str, pa.Array] | None:
    import duckdb

    # If each record gives DuckDB a row at least, and it finds as many, its rows are ours.
    opens = np.frombuffer(texts.data, np.uint8)[texts.starts] == ord("{")
    if (texts.ends - texts.starts).max() > MAX_RECORD_BYTES or not opens.all():
        return None
    types = _types(texts, mapper)
    query, parameters = _query(types)
    # A block goes through a file of ours, so no path of the user's is ever taken for a glob.
    scratch.seek(0)
    scratch.write(memoryview(texts.data)[texts.starts[0] : texts.ends[-1]])
    scratch.truncate()
    scratch.seek(0)
    try:
        rows = _database().cursor().sql(query, params=[*parameters, f"/dev/fd/{scratch.fileno()}"])
        table = rows.to_arrow_table(len(texts))
    except duckdb.Error:
        return None
    if table.num_rows != len(texts):
        return None
    wholes = (c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns)
    return dict(zip(types, wholes, strict=True))


def _types(texts: JsonTexts, mapper: Mapper) -> dict[str, str]:
    """A wrong guess costs only time: DuckDB refuses the block."""
    parsed = map(
        parse_object, map(texts.text, range(0, len(texts), len(texts) // _SAMPLE_ROWS + 1))
    )
    sample = [record for record in parsed if isinstance(record, dict)]
    event_ids = [name for name in EVENT_IDS if sample and name in sample[0]]
    types = dict.fromkeys([*mapper.paths, *event_ids], "JSON")
    for path in filter(mapper.is_measure, types):
        values = (look_up(record, path) for record in sample)
        if len(seen := {_type_of(value) for value in values if value is not None}) == 1:
            types[path] = seen.pop()
    return types


def _type_of(value: Any) -> str:
    depth = 0
    while isinstance(value, list) and value and depth < MAX_NESTING:
        value, depth = value[0], depth + 1
    return "DOUBLE" + "[]" * depth if type(value) in (int, float) else "JSON"


def _query(types: dict[str, str]) -> tuple[str, list[Any]]:
    """SQL that selects each path, and its parameters but the last: the file's name."""
    keys = types | {path.split(".")[0]: "JSON" for path in types if "." in path}
    alias = {key: f"c{number}" for number, key in enumerate(keys)}
    selected, pointers = [], []
    for path, kind in types.items():
        column = f"CAST({alias[path]} AS {kind})"
        if "." in path:
            root, *rest = path.split(".")
            pointers.append("".join("/" + k.replace("~", "~0").replace("/", "~1") for k in rest))
            nested = f"nullif(json_extract({alias[root]}, ${len(pointers)}), 'null')::{kind}"
            column = f"coalesce({column}, {nested})"
        selected.append(column)
    query = (
        f"SELECT {', '.join(selected)} FROM read_json(${len(pointers) + 2}, "
        f"columns = ${len(pointers) + 1}, format = 'newline_delimited', records = true, "
        f"hive_partitioning = false) AS block({', '.join(alias.values())})"
    )
    return query, [*pointers, keys]


@cache
def _database() -> "DuckDBPyConnection":
    """It holds one block at a time, so it never needs to spill."""
    import duckdb

    return duckdb.connect(
        config={
            "threads": 1,
            "memory_limit": "512MB",
            "temp_directory": "",
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
    )
