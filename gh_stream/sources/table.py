"""`--source table`: JSON Lines, CSV and Parquet, one step a row, through `fields`."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec
import numpy as np

from gh_stream.config.fields import FieldsConfig, parse_fields
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.records.frame import Frame
from gh_stream.records.identity import DEFAULT_NAME, EpisodeKey
from gh_stream.records.plain import VERSION_KEY, Framer, PlainReader
from gh_stream.records.step import VALUE_FIELDS, EpisodeEnd, Step
from gh_stream.sources.batches import Batch, IrregularError, Plan, list_names
from gh_stream.sources.columnar import ColumnarSteps
from gh_stream.sources.csv_files import read_csv
from gh_stream.sources.episode_ids import UNCUT, EpisodeCutter
from gh_stream.sources.files import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    InputFile,
    RowCounter,
    plain_name,
)
from gh_stream.sources.json_lines import read_json_lines
from gh_stream.sources.mapping import field_mapper
from gh_stream.sources.probing import SeenPaths, Traits, is_known
from gh_stream.sources.source import Rows

log = logging.getLogger(__name__)

MIN_COLUMNAR_ROWS = 256  # fewer are quicker one by one
_PARTS = 16
_UNMAPPED = Plan({})


def read_tables(
    files: Iterable[InputFile], fields: FieldsConfig, game: str | None, agent: str | None
) -> Iterator[Envelope]:
    """The files' records in the order they were written: not yet sorted, nor all ended."""
    plan = Plan(parse_fields(fields))
    reader = PlainReader(field_mapper(fields), game or DEFAULT_NAME, agent or DEFAULT_NAME)
    counter, seen = RowCounter(), SeenPaths(plan)
    unended: set[EpisodeKey] = set()
    for file in files:
        yield from _FileReader(file, plan, reader, counter, seen).read(
            unended, _batches(file, plan)
        )
    seen.require_mapped_paths()
    # A Recorder writes every end. Live, an episode without one would be abandoned too.
    yield Envelope(frames=[Frame(key, end="abandoned") for key in sorted(unended)])


def read_arrow(
    parts: Iterable[tuple[InputFile, Rows]],
    fields: FieldsConfig,
    game: str | None,
    agent: str | None,
) -> Iterator[Envelope]:
    """A source's rows, in the order given."""
    from gh_stream.sources.parquet import arrow_batch

    plan = Plan(parse_fields(fields))
    reader = PlainReader(field_mapper(fields), game or DEFAULT_NAME, agent or DEFAULT_NAME)
    counter, seen = RowCounter(), SeenPaths(plan)
    for file, rows in parts:
        if isinstance(rows, Rejection | Envelope):
            yield rows if isinstance(rows, Envelope) else Envelope(rejections=[rows])
        elif rows.num_rows:
            names = set(rows.column_names)
            if fields or not names.isdisjoint({"step_id", *VALUE_FIELDS} - {"timestamp"}):
                batch = arrow_batch(file, plan, rows)
                yield from _FileReader(file, plan, reader, counter, seen).read(set(), [batch])
            else:
                yield Envelope([_episode_row(row, reader) for row in rows.to_pylist()])


def _episode_row(row: dict[str, Any], reader: PlainReader) -> Frame:
    end = msgspec.convert({k: v for k, v in row.items() if v is not None}, EpisodeEnd)
    return msgspec.structs.replace(
        end.to_frame(end.episode(reader.game, reader.agent)),
        episode_return=row.get("episode_return"),
        episode_length=row.get("episode_length"),
    )


def format_of(file: InputFile) -> Literal["json", "csv", "parquet"]:
    """By the file's name, and where that doesn't tell, by how it starts."""
    name = plain_name(file.path.name)
    if name.endswith((*JSON_SUFFIXES, *CSV_SUFFIXES)):
        return "json" if name.endswith(JSON_SUFFIXES) else "csv"
    with file.open() as content:
        start = content.read(64)
    if start.startswith(b"PAR1") or name.endswith(PARQUET_SUFFIXES):
        return "parquet" if start else "json"
    return "json" if start.decode("utf-8-sig", "replace").lstrip()[:1] in "{[" else "csv"


def _batches(file: InputFile, plan: Plan) -> Iterator[Batch | Rejection]:
    kind = format_of(file)
    if kind == "parquet":
        from gh_stream.sources.parquet import read_parquet  # slow to import

        return read_parquet(file, plan)
    return read_csv(file, plan) if kind == "csv" else read_json_lines(file, plan)


class _FileReader:
    """Reads one file. Its first steps tell which ids it has."""

    def __init__(
        self, file: InputFile, plan: Plan, reader: PlainReader, counter: RowCounter, seen: SeenPaths
    ) -> None:
        self._file, self._plan, self._reader = file, plan, reader
        self._counter, self._seen = counter, seen
        self._cutter = EpisodeCutter()
        self._traits = Traits()
        self._first_number = self._rows = 0

    def read(
        self, unended: set[EpisodeKey], batches: Iterable[Batch | Rejection]
    ) -> Iterator[Envelope]:
        """`unended` is kept up to date with the recorded episodes that have no end so far."""
        for batch in batches:
            if isinstance(batch, Rejection):
                yield Envelope(rejections=[batch])
                continue
            if not self._traits.steps:
                self._traits.probe(batch, self._file, self._plan, self._reader, self._seen)
                if self._traits.is_numbered_across_files:
                    self._first_number = self._counter.start_of(self._file)
            for envelope in self._envelopes(batch):
                envelope.frames = [cut for frame in envelope.frames for cut in self._cut(frame)]
                if self._traits.is_recording:
                    unended.update(frame.episode for frame in envelope.frames)
                    unended.difference_update(f.episode for f in envelope.frames if f.end)
                yield envelope
        if self._traits.is_numbered_across_files:
            self._counter.add(self._file, self._rows)
        if not self._rows:
            log.warning("%s has no rows", self._file)
        elif self._cutter.episodes == 1 and not self._cutter.saw_end_mark:
            log.warning(
                "%s has no episode ids and no end marks, so it is one episode. If it has them "
                "under other names, `gh-stream init` proposes `fields` for them",
                self._file,
            )
        elif self._cutter.cuts_every_row:
            log.warning(
                "%s has an outcome on most rows, and no episode ids, so each such row ends an "
                "episode. Map `terminated` or `episode_id`, or give the outcome on last rows only",
                self._file,
            )

    def _envelopes(self, batch: Batch, may_divide: bool = True) -> Iterator[Envelope]:
        envelope = self._by_column(batch)
        size = batch.size // _PARTS
        if envelope is None and may_divide and size >= MIN_COLUMNAR_ROWS:
            for start in range(0, batch.size, size):  # most parts are regular, as a rule
                yield from self._envelopes(batch.part(slice(start, start + size)), False)
            return
        yield envelope or self._by_row(batch, range(batch.size))
        self._rows += batch.size

    def _by_column(self, batch: Batch) -> Envelope | None:
        if batch.size < MIN_COLUMNAR_ROWS:
            return None
        try:
            columns = batch.columns()
            plan = self._plan
            if VERSION_KEY in columns and plan.origins:  # a recording is never mapped
                if columns[VERSION_KEY].null_count or not set(_UNMAPPED.paths) <= set(plan.paths):
                    return None
                plan = _UNMAPPED
            steps = ColumnarSteps(batch, columns, plan, self._reader)
            numbers = np.arange(batch.size) + self._number(0)
            frames = steps.frames(self._episode_of, None if self._traits.has_step_ids else numbers)
        except IrregularError:
            return None
        if self._traits.is_uncut and steps.left_over.any():
            return None  # there, a row's place among the others is all that tells its episode
        self._seen.missing -= {p for p, cells in columns.items() if cells.null_count < batch.size}
        envelope = self._by_row(batch, np.flatnonzero(steps.left_over).tolist())
        envelope.frames[:0] = frames
        return envelope

    def _by_row(self, batch: Batch, rows: Iterable[int]) -> Envelope:
        framer = Framer(self._reader.game, self._reader.agent)
        for row in rows:
            evidence = batch.evidence(row)
            try:
                fields = batch.record(row)
                if not is_known(fields, self._plan):
                    raise BadRecordError(f"no step field among {list_names(list(fields))}")
                self._seen.note(fields, self._file)
                is_numbered = (
                    not self._traits.has_step_ids and fields.get("record", "step") == "step"
                )
                record = self._reader.record(fields, self._number(row) if is_numbered else None)
                if isinstance(record, Step | EpisodeEnd):
                    self._identify(record)
                framer.add(record, *evidence)
            except GhStreamError as error:
                framer.reject(error, *evidence)
        return framer.finish()

    def _number(self, row: int) -> int:
        return self._first_number + self._rows + row + 1

    def _episode_of(self, step: Step) -> EpisodeKey:
        self._identify(step)
        return step.episode(self._reader.game, self._reader.agent)

    def _identify(self, record: Step | EpisodeEnd) -> None:
        if record.match_id not in (None, ""):
            return
        if record.episode_id in (None, ""):
            if not self._traits.is_uncut:
                raise BadRecordError("it has no match_id or episode_id, as the other steps do")
            record.episode_id = UNCUT
        if record.run_id in (None, ""):
            record.run_id = self._file.content_hash

    def _cut(self, frame: Frame) -> Iterable[Frame]:
        if self._traits.is_uncut and frame.episode.episode_id == UNCUT:
            return self._cutter.cut(frame)
        return (frame,)
