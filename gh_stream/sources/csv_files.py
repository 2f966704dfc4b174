"""CSV and TSV, as programs and spreadsheets save them."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import compress, islice, repeat
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, Cells
from gh_stream.records.envelope import Rejection
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.spelling import ID_FIELDS, LABEL_FIELDS
from gh_stream.sources.arrow import BATCH_ROWS, ArrowBatch, floats
from gh_stream.sources.column_names import plain_column
from gh_stream.sources.csv_cells import (
    has_decimal_commas,
    may_be_thousands,
    read_id,
    read_numbers,
    read_value,
)
from gh_stream.sources.files import InputFile
from gh_stream.sources.guessing import KNOWN_NAMES
from gh_stream.sources.mapping import Mapper

_DELIMITERS = ",;\t|"
_HEADER_LINES = 50  # the header is among the first of this many lines
_MAX_LINES_A_ROW = 200
_MOVE_FIELDS = ("action", "optimal_action")

_Line = tuple[int, str]


class CsvRow(NamedTuple):
    line: int
    text: str
    delimiter: str

    @property
    def cells(self) -> list[str]:
        return _split(self.text, self.delimiter)


class CsvFile:
    """Finds the header and the delimiter: those that show the most `expected` names."""

    def __init__(self, file: InputFile, expected: Iterable[str]) -> None:
        self.file = file
        self._last_line_is_open = False
        self._blocks = self._numbered_blocks()
        self._ahead: deque[_Line] = deque()
        head = self._look_ahead(_HEADER_LINES)
        at, self.delimiter = _find_header([text for _, text in head], expected)
        self.preamble = [text for _, text in head[:at]]
        self._header_text = head[at][1] if head else ""
        self.header = _split(self._header_text, self.delimiter) if head else []
        self._take(at + 1)

    def rows(self) -> Iterator[CsvRow | Rejection]:
        """The rows below the header. Empty rows and repeats of the header are passed over."""
        for run in self.runs():
            if isinstance(run, Rejection):
                yield run
            else:
                yield from (CsvRow(*line, self.delimiter) for line in run)

    def runs(self) -> Iterator[list[_Line] | Rejection]:
        """As `rows`, many at a time. Where all are plain, there is no Python for each."""
        padding = f' \t"{self.delimiter}'
        while self._look_ahead(1):
            run = list(islice(self._ahead, BATCH_ROWS))
            texts = list(map(itemgetter(1), run))
            if (
                set(map(str.count, texts, repeat(self.delimiter))) == {len(self.header) - 1}
                and all(map(str.strip, texts, repeat(padding)))
                and max(map(len, texts)) <= MAX_RECORD_BYTES
                and self._header_text not in texts
                and '"' not in "".join(texts)
            ):
                self._take(len(run))
                yield run
                continue
            last, run = run[-1][0], []
            while self._ahead and self._ahead[0][0] <= last:
                number, text = self._ahead.popleft()
                text = self._with_quoted_lines(text) if text.count('"') % 2 else text
                if text.strip(padding) and text != self._header_text:
                    if fault := self._fault(number, text):
                        yield self.file.rejection(f"the row {fault}", number, text.encode())
                    else:
                        run.append((number, text))
            yield from [run] * bool(run)

    def _fault(self, number: int, text: str) -> str:
        if len(text) > MAX_RECORD_BYTES:
            return f"is over {MAX_RECORD_BYTES} bytes long"
        cells, width = _split(text, self.delimiter), len(self.header)
        if not "".join(self.header[len(cells) :] + cells[width:]).strip():
            return ""
        if len(cells) < width and not self._look_ahead(1) and self._last_line_is_open:
            self.file.warn_of_cut_line(number)
        return f"has {len(cells)} cells, and the header has {width}"

    def _numbered_blocks(self) -> Iterator[Iterator[_Line]]:
        number = 1
        for block in self.file.texts():
            self._last_line_is_open = not block.endswith("\n")
            lines = block.removesuffix("\n").split("\n")
            yield compress(enumerate(lines, number), map(str.strip, lines))
            number += len(lines)

    def _look_ahead(self, count: int) -> list[_Line]:
        while len(self._ahead) < count and (block := next(self._blocks, None)):
            self._ahead.extend(block)
        return list(islice(self._ahead, count))

    def _take(self, count: int) -> None:
        for _ in range(count):
            self._ahead.popleft()

    def _with_quoted_lines(self, text: str) -> str:
        """A row with a line break in a quoted cell. A stray quote takes no other line along."""
        lines = [text]
        for _, more in self._look_ahead(_MAX_LINES_A_ROW):
            lines.append(more)
            if more.count('"') % 2:
                with suppress(csv.Error, ValueError):
                    (cells,) = csv.reader(lines, delimiter=self.delimiter, strict=True)
                    if len(cells) == len(self.header):
                        self._take(len(lines) - 1)
                        return "\n".join(lines)
                break
        return text


def _find_header(lines: list[str], expected: Iterable[str]) -> tuple[int, str]:
    """The place of the line that is most like a header, and its delimiter.

    A value may be spelled as a name is, as an agent `bot` or `A` is. So a name counts only if it
    is not found again in its column, and one letter counts for less than a line with no number.
    """
    names = set(map(plain_column, expected))
    choices = {
        (at, delimiter): tuple(plain_column(cell) for cell in _split(text, delimiter))
        for at, text in enumerate(lines)
        for delimiter in _DELIMITERS
        if delimiter in text or delimiter == ","
    }
    distinct = set(choices.values())
    seen = Counter((len(cells), *each) for cells in distinct for each in enumerate(cells))

    def likeness(choice: tuple[int, str]) -> tuple[int, bool, int, int]:
        cells = choices[choice]
        found = names & {c for place, c in enumerate(cells) if seen[len(cells), place, c] == 1}
        words = sum(cell[:1].isalpha() for cell in cells)
        is_all_words = len(cells) > 1 and not any(cell[:1].isdigit() for cell in cells)
        return sum(len(name) > 1 for name in found), is_all_words, len(found), words

    return max(choices, key=likeness, default=(-1, ","))


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [text]


def read_csv(file: InputFile, mapper: Mapper | None) -> Iterator[Batch | Rejection]:
    table = CsvFile(file, mapper.uses if mapper else KNOWN_NAMES)
    places = mapper.locate(table.header, file) if mapper and table.header else {}
    commas: dict[int, bool] = {}  # by column, whether it has shown decimal commas
    for run in table.runs():
        yield run if isinstance(run, Rejection) else _CsvBatch(table, places, run, commas)


class _CsvBatch(ArrowBatch):
    """Every column is text. Its field, and its own cells alone, decide what the text means."""

    def __init__(
        self, table: CsvFile, places: dict[str, int], rows: list[_Line], commas: dict[int, bool]
    ) -> None:
        self._table, self._places, self._rows, self._commas = table, places, rows, commas
        self.size = len(rows)
        texts = list(map(itemgetter(1), rows))
        if '"' in "".join(texts):
            cells = pa.array([_split(t, table.delimiter) for t in texts], pa.list_(pa.string()))
        else:
            cells = pc.split_pattern(pa.array(texts, pa.string()), table.delimiter)
        self.columns = {path: pc.list_element(cells, at) for path, at in places.items()}

    def numbers(self, path: str) -> Floats | None:
        if path not in self.columns or self._commas.get(self._places[path]):
            return None
        cells = self.columns[path]
        if self._table.delimiter == ";" and may_be_thousands(cells[:1000].to_pylist()):
            return None
        return floats(read_numbers(cells))

    def values(self, path: str, field: str, cells: pa.Array) -> list[Any]:
        texts, at, delimiter = cells.to_pylist(), self._places[path], self._table.delimiter
        if field in (*ID_FIELDS, "seed"):
            read: Callable[[str], Any] = read_id
        elif field in LABEL_FIELDS or field.startswith("labels."):
            read = lambda text: text.strip() or None  # noqa: E731
        else:
            # Between commas, a quoted "3,4" is likelier a move on a board than a number.
            if field not in _MOVE_FIELDS or delimiter != ",":
                self._commas[at] = self._commas.get(at) or has_decimal_commas(texts, delimiter)
            read = partial(read_value, decimal_commas=self._commas.get(at, False))
            if delimiter == ";" and not self._commas.get(at) and may_be_thousands(texts):
                self._table.file.warn(
                    f"In column {path!r}, a number such as 1.234 is read with a decimal point. If "
                    "that is a thousands separator, save the file without them."
                )
        return Cells.of(texts).map(read).values

    def record(self, row: int) -> dict[str, Any]:
        delimiter = self._table.delimiter
        cells = _split(self._rows[row][1], delimiter)
        values = Cells.of(cells).map(lambda t: read_value(t, has_decimal_commas([t], delimiter)))
        pairs = zip(self._table.header, values.values, strict=False)
        return {n.strip(): v for n, v in pairs if n.strip() and type(v) is not BadRecordError}

    def payload(self, row: int) -> bytes:
        return self._rows[row][1].encode()

    def origins(self, rows: Ints) -> list[str]:
        return self._table.file.lines([self._rows[row][0] for row in rows.tolist()])
