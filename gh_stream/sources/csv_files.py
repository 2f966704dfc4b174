"""CSV and TSV, as programs and spreadsheets save them."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.envelope import Rejection
from gh_stream.records.spelling import ID_FIELDS, LABEL_FIELDS
from gh_stream.sources.batches import Batch, IrregularError, Plan, plain_column
from gh_stream.sources.csv_cells import has_decimal_commas, read_id, read_numbers, read_value
from gh_stream.sources.files import InputFile, warn_of_cut_line

_DELIMITERS = ",;\t|"
_HEADER_LINES = 50  # the header is among the first of this many lines
_MAX_LINES_A_ROW = 200
_BATCH_CHARS = 4 * 2**20
_BATCH_ROWS = 32_768
_SAMPLE_CELLS = 10_000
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
        lines = self._numbered_lines()
        head = list(islice(lines, _HEADER_LINES))
        names = set(map(plain_column, expected))

        def likeness(choice: tuple[int, str]) -> tuple[int, int]:
            cells = [plain_column(cell) for cell in _split(head[choice[0]][1], choice[1])]
            return len(names.intersection(cells)), sum(cell[:1].isalpha() for cell in cells)

        choices = [
            (at, delimiter)
            for at, (_, text) in enumerate(head)
            for delimiter in _DELIMITERS
            if delimiter in text or delimiter == ","
        ]
        at, self.delimiter = max(choices, key=likeness, default=(-1, ","))
        self.preamble = [text for _, text in head[:at]]
        self._header_text = head[at][1] if head else ""
        self.header = _split(self._header_text, self.delimiter) if head else []
        self._lines = chain(head[at + 1 :], lines)

    def rows(self) -> Iterator[CsvRow | Rejection]:
        """The rows below the header. Empty rows and repeats of the header are passed over."""
        width = len(self.header)
        named = max((at + 1 for at, name in enumerate(self.header) if name.strip()), default=0)
        padding = f' \t"{self.delimiter}'
        ahead: deque[_Line] = deque()
        while line := (ahead.popleft() if ahead else next(self._lines, None)):
            number, text = line
            if text.count('"') % 2:
                text = self._with_quoted_lines(text, ahead)
            if not text.strip(padding) or text == self._header_text:
                continue
            row = CsvRow(number, text, self.delimiter)
            if len(text) > MAX_RECORD_BYTES:
                yield self._rejection(number, text, f"is over {MAX_RECORD_BYTES} bytes long")
            elif ('"' not in text and text.count(self.delimiter) == width - 1) or (
                len(cells := row.cells) >= named and not "".join(cells[width:]).strip()
            ):
                yield row
            else:
                reason = f"has {len(cells)} cells, and the header has {width}"
                if following := next(self._lines, None):
                    ahead.append(following)
                elif self._last_line_is_open and len(cells) < width and not ahead:
                    warn_of_cut_line(self.file, number)
                yield self._rejection(number, text, reason)

    def decimal_commas(self, rows: list[CsvRow], places: Sequence[int]) -> bool:
        cells = (cell for row in rows for cell in map(row.cells.__getitem__, places))
        return has_decimal_commas(islice(cells, _SAMPLE_CELLS), self.delimiter)

    def evidence(self, line: int, text: str) -> tuple[bytes, str]:
        return text.encode(errors="surrogateescape"), f"{self.file} line {line}"

    def _rejection(self, line: int, text: str, reason: str) -> Rejection:
        return Rejection.of(f"the row {reason}", *self.evidence(line, text))

    def _numbered_lines(self) -> Iterator[_Line]:
        number = 1
        for block in self.file.blocks():
            self._last_line_is_open = not block.endswith(b"\n")
            lines = block.decode(errors="surrogateescape").removesuffix("\n").split("\n")
            yield from (line for line in enumerate(lines, number) if line[1].strip())
            number += len(lines)

    def _with_quoted_lines(self, text: str, ahead: deque[_Line]) -> str:
        """A row with a line break in a quoted cell. A stray quote takes no other line along."""
        ahead.extend(islice(self._lines, max(0, _MAX_LINES_A_ROW - len(ahead))))
        for count, (_, more) in enumerate(ahead, 1):
            if more.count('"') % 2:
                lines = [text, *(line for _, line in islice(ahead, count))]
                try:
                    (cells,) = csv.reader(lines, delimiter=self.delimiter, strict=True)
                except (csv.Error, ValueError):
                    break
                if len(cells) != len(self.header):
                    break
                for _ in range(count):
                    ahead.popleft()
                return "\n".join(lines)
        return text


def _split(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split(delimiter)
    try:
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [text]


def read_csv(file: InputFile, plan: Plan) -> Iterator[Batch | Rejection]:
    table = CsvFile(file, plan.paths)
    if not table.header:
        return
    places = plan.locate(table.header, file)
    # Between commas, a quoted "3,4" in these is likelier a move on a board than a number.
    texts = {*LABEL_FIELDS, *(_MOVE_FIELDS if table.delimiter == "," else ())}
    measures = [at for name, at in places.items() if not plan.uses(name) & texts]
    decimal_commas = False
    for rows in in_runs(table.rows()):
        if isinstance(rows, Rejection):
            yield rows
        else:
            decimal_commas = decimal_commas or table.decimal_commas(rows, measures)
            yield _CsvBatch(table, plan, places, rows, decimal_commas)


def in_runs(rows: Iterable[CsvRow | Rejection]) -> Iterator[list[CsvRow] | Rejection]:
    run: list[CsvRow] = []
    size = 0
    for row in rows:
        if isinstance(row, Rejection):
            yield row
            continue
        run.append(row)
        size += len(row.text)
        if size >= _BATCH_CHARS or len(run) == _BATCH_ROWS:
            yield run
            run, size = [], 0
    if run:
        yield run


class _CsvBatch(Batch):
    def __init__(
        self, table: CsvFile, plan: Plan, places: dict[str, int], rows: list[CsvRow], commas: bool
    ) -> None:
        self._table, self._plan, self._places, self._rows = table, plan, places, rows
        self._decimal_commas = commas
        self._ids = set(plan.paths_of((*ID_FIELDS, "seed")))
        self._labels = set(plan.paths_of(LABEL_FIELDS))
        may_be_text = plan.paths_of((*_MOVE_FIELDS, "timestamp"))
        self._numbers = set(filter(plan.is_measure, places)).difference(may_be_text)
        self.size = len(rows)

    def record(self, row: int) -> dict[str, Any]:
        cells = self._rows[row].cells
        return {name: self._value(name, cells[at]) for name, at in self._places.items()}

    def part(self, rows: slice) -> Batch:
        some = self._rows[rows]
        return _CsvBatch(self._table, self._plan, self._places, some, self._decimal_commas)

    def evidence(self, row: int) -> tuple[bytes, str]:
        return self._table.evidence(self._rows[row].line, self._rows[row].text)

    def values(self, path: str, cells: pa.Array) -> list[Any]:
        values: list[Any] = cells.to_pylist()
        if not pa.types.is_string(cells.type):
            return values
        try:
            return [self._value(path, text) for text in values]
        except BadRecordError:
            raise IrregularError from None

    def columns(self) -> dict[str, pa.Array]:
        unplaced = set(self._plan.paths) - set(self._places)
        if any(path.split(".")[0] in self._places for path in unplaced):
            raise IrregularError  # a path into JSON in a cell
        rows, columns = self._split_rows(), {}
        for path, at in self._places.items():
            cells = pc.list_element(rows, at)
            if self._plan.is_measure(path):
                cells = read_numbers(cells, self._decimal_commas, pa.float64())
            elif self._plan.uses(path) == {"step_id"}:
                cells = read_numbers(cells, self._decimal_commas, pa.int64())
            columns[path] = cells
        return columns

    def _split_rows(self) -> pa.Array:
        try:
            if any('"' in row.text for row in self._rows):
                return pa.array([row.cells for row in self._rows], pa.list_(pa.string()))
            texts = pa.array([row.text for row in self._rows], pa.string())
        except UnicodeError:
            raise IrregularError from None
        return pc.split_pattern(texts, self._table.delimiter)

    def _value(self, name: str, text: str) -> Any:
        if not text.isascii() and text != text.encode(errors="replace").decode():
            raise BadRecordError(f"{name} is not UTF-8 text: save the file as UTF-8")
        if name in self._ids:
            return read_id(text)
        if name in self._labels:
            return text.strip() or None
        value = read_value(text, self._decimal_commas)
        if isinstance(value, str) and name in self._numbers:
            raise BadRecordError(f"{name} must be a number, not {value[:40]!r}")
        return value
