"""Read a Parquet file in batches of bounded size, however wide its rows are."""

import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile

import pyarrow as pa

from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_VECTOR_WIDTH
from gh_stream.sources.files import InputFile

_BATCH_ROWS = 32_768
_BATCH_BYTES = 16 * 2**20
_BYTES_A_VALUE = 8  # once it is a number of ours


class ParquetTable:
    """The file's footer tells how large each column is, before any of it is read."""

    def __init__(self, file: InputFile, content: object) -> None:
        import pyarrow.parquet as pq  # slow to import

        self._file = file
        self._parquet = pq.ParquetFile(content, buffer_size=2**20, pre_buffer=False)
        self.names: list[str] = self._parquet.schema_arrow.names
        self.rows: int = self._parquet.metadata.num_rows
        self._row_bytes: Counter[str] = Counter()  # by column, in the row group where it is most
        self._row_values: Counter[str] = Counter()
        # Parquet stores each field of a nested column apart, under a dotted path.
        self._paths = [
            self._parquet.schema.column(at).path for at in range(len(self._parquet.schema))
        ]
        self._measure()

    def is_too_wide(self, path: str) -> bool:
        """Whether this column, or this field of one, holds more numbers than a vector may."""
        return any(
            values > MAX_VECTOR_WIDTH and _is_within(stored, path)
            for stored, values in self._row_values.items()
        )

    def batches(
        self, names: Sequence[str], most_rows: int = _BATCH_ROWS
    ) -> Iterator[pa.RecordBatch]:
        """These columns, without the fields that are too wide, such as images."""
        paths = [path for path in self._paths if any(_is_within(path, name) for name in names)]
        paths = [path for path in paths if self._row_values[path] <= MAX_VECTOR_WIDTH]
        size = _BATCH_BYTES // max(1, sum(self._row_bytes[path] for path in paths))
        size, done = max(1, min(size, most_rows)), 0
        for rows in self._parquet.iter_batches(size, columns=paths, use_threads=False):
            yield rows
            done += rows.num_rows
            self._file.on_read(self._file.path.stat().st_size * done // self.rows)

    def warn_of_width(self, path: str) -> None:
        self._file.warn(
            f"Column {path!r} has over {MAX_VECTOR_WIDTH:,} numbers a row, the limit of a vector. "
            "The steps go without it."
        )

    def _measure(self) -> None:
        metadata = self._parquet.metadata
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for at, path in enumerate(self._paths if group.num_rows else ()):
                chunk = group.column(at)
                values = chunk.num_values // group.num_rows
                size = max(values * _BYTES_A_VALUE, chunk.total_uncompressed_size // group.num_rows)
                self._row_values[path] = max(self._row_values[path], values)
                self._row_bytes[path] = max(self._row_bytes[path], size)


@contextmanager
def open_parquet(file: InputFile) -> Iterator[ParquetTable]:
    with file.open() as content, TemporaryFile() as unzipped:
        if file.is_gzipped:  # Parquet is read from its end
            shutil.copyfileobj(content, unzipped)
        try:
            yield ParquetTable(file, unzipped if file.is_gzipped else content)
        except (pa.ArrowException, OSError) as error:
            raise GhStreamError(f"{file} can't be read as Parquet: {error}") from None


def _is_within(path: str, column: str) -> bool:
    return path == column or path.startswith(f"{column}.")
