"""From any source's batches to frames, with the ids that a log leaves out filled in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Batch, Cells
from gh_stream.records.decisions import Roles
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.records.frame import Bools, Frame
from gh_stream.records.framing import to_envelope
from gh_stream.records.gathering import untranslated_outcomes
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.match_rows import Omissions
from gh_stream.records.spelling import FILE_READERS
from gh_stream.records.step import VERSION_KEY
from gh_stream.records.step_table import UNTRANSLATED, StepTable
from gh_stream.sources.arrow import read_arrow
from gh_stream.sources.checks import LogChecks
from gh_stream.sources.episode_ids import UNCUT, EpisodeCutter
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.one_side import one_side_alone
from gh_stream.sources.source import Rows

_TELLING_STEPS = 50


@dataclass
class _Layout:
    """What a file's first steps have."""

    has_match_ids: bool
    has_episode_ids: bool
    has_step_ids: bool
    has_results_alone: bool

    @classmethod
    def of(cls, table: StepTable, is_blank: Bools) -> "_Layout | None":
        is_mark = table.stepless & table.has("record")
        steps = (table.kept & ~is_blank & ~is_mark).nonzero()[0]
        if not len(steps):
            return None
        ids = ("match_id", "episode_id", "step_id")
        match, episode, step = (bool(table.has(n)[steps[:_TELLING_STEPS]].any()) for n in ids)
        results = (table.has("outcome", "rank", UNTRANSLATED) | table.stepless)[steps].mean() > 0.5
        return cls(match, episode, step, bool(results and table.bare_rows()[steps].all()))


@dataclass
class _FileState:
    layout: _Layout | None = None
    cutter: EpisodeCutter = field(default_factory=EpisodeCutter)
    rows: int = 0
    is_recording: bool = False
    records: int = 0
    is_joined: bool | None = None  # whether its rows are, once it has shown some
    has_event_ids: bool = True
    event_ids: set[int] = field(default_factory=set)  # hashes, of rows that have no other ids


class LogReader:
    """Gives the records in the order they were written: not yet sorted, nor all ended."""

    def __init__(self, mapper: Mapper, game: str, agent: str, checks: LogChecks) -> None:
        self._mapper, self._defaults, self._checks = mapper, (game, agent), checks
        self._files: dict[InputFile, _FileState] = {}
        self._unended: set[EpisodeKey] = set()  # of recordings
        self._first_numbers: dict[str, int] = {}  # by a file's content
        self._first_files: dict[str, InputFile] = {}  # the same, of those with rows to join
        self._numbered = 0
        self._passing_outcomes: set[str] = set()

    @property
    def has_only_recordings(self) -> bool:
        return all(state.is_recording for state in self._files.values())

    def read(self, parts: Iterable[tuple[InputFile, Rows]]) -> Iterator[Envelope]:
        for file, rows in parts:
            state = self._files.setdefault(file, _FileState())
            if isinstance(rows, Rejection | Envelope):
                yield rows if isinstance(rows, Envelope) else Envelope(rejections=[rows])
            elif isinstance(rows, Batch):
                yield self._envelope(file, state, rows)
            elif hasattr(rows, "schema"):
                state.layout = None  # a source's tables may differ from one another
                for batch in read_arrow(file, self._mapper, rows, "line", "origin"):
                    yield self._envelope(file, state, batch)
            else:
                raise GhStreamError(f"a source yields Arrow tables, not {type(rows).__name__}")
        for file, state in self._files.items():
            self._checks.check_cuts(file, state.cutter)
        # A Recorder writes every end. Live, an episode without one would be abandoned too.
        yield Envelope([Frame(key, end="abandoned") for key in sorted(self._unended)])

    def _envelope(self, file: InputFile, state: _FileState, batch: Batch) -> Envelope:
        mapped = self._mapper(batch)
        self._checks.check_columns(file, mapped, is_first=not state.rows)
        table = StepTable(mapped, None, *self._defaults, readers=FILE_READERS)
        is_first = not state.rows
        self._join(file, state, table)
        copies = _drop_copies(state, table)
        is_blank = table.blank_rows()
        layout = state.layout or _Layout.of(table, is_blank | table.joined)
        if layout and layout.has_results_alone:
            table.make_stepless(table.bare_rows())
            is_blank &= ~table.has("opponent")  # a match with no result
        table.reject(is_blank, "it has no step field")
        self._checks.check_rows(table, is_first or not (state.layout or table.joined.any()))
        if is_first and (caution := one_side_alone(table, self._mapper)):
            file.warn(caution)
        state.layout = layout
        untranslated = untranslated_outcomes(table, self._passing_outcomes)
        is_uncut = self._fill_ids(file, state, table)
        envelope = to_envelope(table, cuts_at_ends=is_uncut, is_live=False, with_origins=True)
        self._checks.count_faults(table)
        if envelope.rows and self._first_files.setdefault(file.content_hash, file) != file:
            copies += sum(len(match.rows) for match in envelope.rows)
            envelope.rows = []
        envelope.omissions.add(Omissions(duplicates=copies, untranslated=untranslated))
        state.rows += table.size
        if is_uncut:
            envelope.frames = [
                part for frame in envelope.frames for part in state.cutter.cut(frame)
            ]
        if VERSION_KEY in table.cells:
            state.is_recording = True
            self._unended.update(frame.episode for frame in envelope.frames)
            self._unended.difference_update(frame.episode for frame in envelope.frames if frame.end)
        roles = {row: r.match for row, r in table.match_records.items() if isinstance(r, Roles)}
        origins = mapped.origins(np.array(list(roles), np.int64))
        envelope.origins = list(zip(roles.values(), origins, strict=True))
        return envelope

    def _join(self, file: InputFile, state: _FileState, table: StepTable) -> None:
        """A file's first rows tell whether all of its rows are joined."""
        if state.is_joined is None and table.size:
            state.has_event_ids = not _event_ids_are_kinds(table)
        if not state.has_event_ids:
            table.cells.pop("event_id", None)
        if state.is_joined is None and table.size:
            state.is_joined = bool(table.loose_rows().any()) and not table.has("step_id").any()
        table.join(bool(state.is_joined))
        first, sources = state.records + 1, table.layout.sources
        table.fill(
            "run_id", Cells.all(file.run_name, table.size), table.whole & ~table.has("match_id")
        )
        table.name_records(
            "match_id", lambda rows: list(map(str, sources[rows] + first)), table.whole
        )
        state.records += int(sources.max(initial=-1)) + 1

    def _fill_ids(self, file: InputFile, state: _FileState, table: StepTable) -> bool:
        """Whether the episodes are still to be found."""
        layout, size = state.layout or _Layout(True, True, True, False), table.size
        is_uncut = not layout.has_match_ids and not layout.has_episode_ids
        if not layout.has_step_ids:
            first = state.rows + 1
            if layout.has_match_ids and not table.stepless.all():
                # A match may span files. A copy of a file gets the same numbers: duplicates.
                first += self._first_numbers.setdefault(file.content_hash, self._numbered)
                self._numbered = max(self._numbered, first + size - 1)
            numbers = Cells.of(list(range(first, first + size)))
            table.fill("step_id", numbers, ~table.stepless & ~table.joined)
            if is_uncut and layout.has_results_alone:
                table.fill("episode_id", numbers.map(str), ~table.has("match_id"))
                is_uncut = False
        if (is_local := ~table.has("match_id") & table.kept).any():
            if is_uncut:
                table.fill("episode_id", Cells.all(UNCUT, size), is_local)
            table.fill("run_id", Cells.all(file.run_name, size), is_local)
        return is_uncut


def _drop_copies(state: _FileState, table: StepTable) -> int:
    """Of an agent's rows that share an `event_id`, and have no other id, keep the first."""
    rows = np.flatnonzero(
        table.has("event_id") & ~table.has("step_id") & table.kept & ~table.joined
    )
    if not len(rows):
        return 0
    keys = zip(*(table.cells[name].at(rows) for name in ("event_id", "agent")), strict=True)
    for row, event_id in zip(rows.tolist(), map(hash, keys), strict=True):
        table.kept[row] = event_id not in state.event_ids
        state.event_ids.add(event_id)
    return int(np.count_nonzero(~table.kept[rows]))


def _event_ids_are_kinds(table: StepTable) -> bool:
    """Whether an `event_id` that no config names is mostly shared by records that differ."""
    if "event_id" not in table.cells or "event_id" in table.layout.named:
        return False
    rows = np.flatnonzero(table.has("event_id"))[:_TELLING_STEPS]
    records = set(map(table.batch.payload, rows.tolist()))
    return len(set(table.cells["event_id"].at(rows))) < len(records) / 2
