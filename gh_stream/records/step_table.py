"""The one validator: a batch in our field names, as checked columns.

A row whose ids can't be read is rejected. Any other value that can't be read costs only itself.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_MAPPINGS, MAX_VECTOR_WIDTH
from gh_stream.records.batch import Batch, Cells, Layout
from gh_stream.records.columns import SCALAR_NAMES, VECTOR_NAMES, to_numbers
from gh_stream.records.decisions import MatchRecord
from gh_stream.records.frame import ENDS, VECTOR_COLUMNS, Bools, Floats, Ints
from gh_stream.records.identity import as_name, outcome_among
from gh_stream.records.spelling import (
    ID_FIELDS,
    READERS,
    VECTOR_FIELDS,
    read_name,
    read_number,
    read_plain_names,
    unix_unit,
)
from gh_stream.records.step import (
    JOIN_FIELDS,
    STEP_FIELDS,
    STEPLESS_RECORDS,
    VALUE_FIELDS,
    VERSION,
    VERSION_KEY,
)
from gh_stream.records.versioned import check_version

KEY_FIELDS = ("game", "run_id", "match_id", "agent", "episode_id")
TOTAL_FIELDS = ("episode_return", "episode_length")
UNTRANSLATED = "untranslated outcome"  # a mapper's column of the values that `values` lacks

_OTHER_FIELDS = [name for name in STEP_FIELDS if name not in (*VALUE_FIELDS, "step_id")]
_NAME_FIELDS = (*ID_FIELDS, "seed", "player", "target")


class StepTable:
    """`game` and `agent` fill gaps. `sequences` stand in for those that decisions lack."""

    def __init__(
        self,
        batch: Batch,
        mapper: Callable[[Batch], Batch] | None,
        game: str,
        agent: str,
        sequences: list[int] | None = None,
        readers: dict[str, Callable[[Any], Any]] = READERS,
    ) -> None:
        self.batch = mapper(batch) if mapper else batch
        self.size = self.batch.size
        self.layout = self.batch.layout or Layout.row_for_row(self.size)
        self._game, self.default_agent = game, agent
        self.joined = np.zeros(self.size, bool)  # the rows that wait for the others of their match
        self.whole = np.zeros(self.size, bool)  # those of them whose record is all of its match
        self.kept = np.ones(self.size, bool)  # the rows that go into frames
        self.stepless = np.zeros(self.size, bool)  # those that tell of an episode, and add no step
        self.reasons: dict[int, str] = {}  # of the rejected rows
        self.faults: dict[str, dict[int, str]] = {}  # by field, then row
        self.match_records: dict[int, MatchRecord] = {}
        self.cells: dict[str, Cells] = {}  # by field; vectors that are not `arrays` too
        self.arrays: dict[str, Floats] = {}  # by a frame's name for the column
        self.ticks_a_second = 1.0  # of the timestamps as they were given

        self._read(VERSION_KEY, _version, is_vital=True)
        self._sort_out_records(sequences)
        for name in _OTHER_FIELDS:
            self._read(name, readers[name], is_vital=name in KEY_FIELDS)
        self._read(UNTRANSLATED, read_name)
        self._read("step_id", READERS["step_id"], is_vital=True)
        for name in (*VALUE_FIELDS, *self.batch.extras):
            self._read_values(name)
        if (times := self.arrays.get("timestamp")) is not None:
            ticks = unix_unit(times)
            self.arrays["timestamp"], self.ticks_a_second = times / ticks, float(ticks.max())
        self.given = {*self.cells, *self.arrays}  # the fields that any row has
        self.has_agent = self.has("agent")
        self.fill("game", Cells.all(game, self.size))
        self.fill("agent", Cells.all(agent, self.size))
        self._find_ends()
        if not self.cells.keys().isdisjoint(TOTAL_FIELDS):
            self.make_stepless(self.has(*TOTAL_FIELDS) & self.bare_rows())

    def has(self, *fields: str) -> Bools:
        """The rows that have any of these fields."""
        rows = np.zeros(self.size, bool)
        for name in fields:
            if name in self.cells:
                rows |= self.cells[name].present()
        return rows

    def where(self, field: str, value: Any) -> Bools:
        values, codes = self.cells.get(field) or Cells.all(None, self.size)
        return np.array([each == value for each in values], bool)[codes]

    def bare_rows(self) -> Bools:
        """The rows that have nothing that only a step has."""
        is_step = self.has("step_id", "event_flag") | self.where("terminated", False)
        return ~is_step & ~self.has_values()

    def has_values(self) -> Bools:
        """The rows that have any of a step's values but its time."""
        rows = self.has(*VALUE_FIELDS)
        for name, array in self.arrays.items():
            if name not in ("timestamp", "luck"):
                rows |= ~np.isnan(array if array.ndim == 1 else array[:, 0])
        return rows

    def step_rows(self) -> Bools:
        return ~self.bare_rows() & ~self.stepless

    def loose_rows(self) -> Bools:
        """The rows with no `step_id` that say so little of their episode that they are joined."""
        is_mapped = any(name in self.layout.named for name in JOIN_FIELDS)
        return ~self.has("step_id") & (is_mapped | self.has(*JOIN_FIELDS))

    def join(self, loose: Bools | bool) -> None:
        """Choose the rows to be joined: these, and those that the config or a document makes so."""
        layout, is_bare = self.layout, self.bare_rows()
        is_by_config = layout.has_mappings or "score" in layout.named or "winner" in layout.named
        rows = (loose | is_by_config | layout.is_in_match) & self.kept
        if not rows.any():
            return
        rows &= ~self.has(VERSION_KEY, "record")
        has_ids = self.has("match_id", "episode_id")
        has_siblings = np.bincount(layout.records)[layout.records] > 1
        is_result = is_bare & (is_by_config | self.has("winner"))
        if "match_id" not in layout.named and "episode_id" not in layout.named:
            self.whole = rows & ~has_ids & (has_siblings | layout.is_in_match | is_result)
        self.joined = (rows & has_ids) | self.whole
        self.make_stepless(self.joined & is_bare, "score", "winner")
        if "event_id" in self.cells and self.whole.any():
            self.fill("match_id", self._event_ids_of_records(), self.whole)

    def _event_ids_of_records(self) -> Cells:
        """For each row, the first event id of its record. In a batch, its place there follows."""
        records, rows = self.layout.records, np.flatnonzero(self.whole & self.has("event_id"))
        firsts = rows[np.unique(records[rows], return_index=True)[1]]
        # A row's place is that of its item times MAX_MAPPINGS, plus the number of its mapping.
        places = (self.layout.places[firsts] // MAX_MAPPINGS).tolist()
        pairs = zip(self.cells["event_id"].at(firsts), places, strict=True)
        ids = [f"{event_id}.{place}" if place else event_id for event_id, place in pairs]
        codes = np.full(records.max() + 1, len(ids))
        codes[records[firsts]] = np.arange(len(ids))
        return Cells([*ids, None], codes[records])

    def name_records(self, field: str, names: Callable[[Ints], list[str]], rows: Bools) -> None:
        """Where these rows lack the field, give them a name of their record.

        `names` gives one for the line or the message of some rows.
        """
        if not len(lacking := np.flatnonzero(rows & ~self.has(field))):
            return
        records, sources = self.layout.records, self.layout.sources
        _, firsts, codes = np.unique(records[lacking], return_index=True, return_inverse=True)
        firsts = lacking[firsts]
        turns = records[firsts] - records[sources.searchsorted(sources[firsts])]
        pairs = zip(names(firsts), turns.tolist(), strict=True)
        all_codes = np.full(self.size, len(firsts))
        all_codes[lacking] = codes
        values = [f"{name}.{turn}" if turn else name for name, turn in pairs]
        self.fill(field, Cells([*values, None], all_codes))

    def blank_rows(self) -> Bools:
        """The rows that have labels at most: a line of settings, say."""
        rows = ~self.has("match_id", "episode_id", "end", "rank", "terminated", "truncated")
        rows &= ~self.joined & ~self.has(UNTRANSLATED)
        if rows.any():
            rows &= self.bare_rows() & np.isnan(self.arrays.get("timestamp", np.nan))
            rows &= np.isnan(self.arrays.get("luck", np.nan))
            rows[[row for faults in self.faults.values() for row in faults]] = False
        return rows

    def fill(self, field: str, cells: Cells, rows: Bools | bool = True) -> None:
        """Give the field to those of these rows that lack it."""
        own = self.cells.get(field) or Cells.all(None, self.size)
        self.cells[field] = own.unless(rows & ~own.present(), cells)

    def make_stepless(self, rows: Bools, *results: str) -> None:
        """These rows add no step. One that has a result, or one of `results`, ends its episode."""
        self.stepless |= rows
        has_result = self.has("outcome", "rank", UNTRANSLATED, *TOTAL_FIELDS, *results)
        self.fill("end", Cells.all("terminated", self.size), rows & has_result)

    def reject(self, rows: Bools, reason: str) -> None:
        self.reasons |= dict.fromkeys((rows & self.kept).nonzero()[0].tolist(), reason)
        self.kept &= ~rows

    def _read(self, field: str, read: Callable[[Any], Any], is_vital: bool = False) -> None:
        if (cells := self.batch.cells(field, field)) is None:
            return
        names = read_plain_names(cells.values) if read is read_name else None
        values, codes = cells = cells.map(read) if names is None else Cells(names, cells.codes)
        kinds = set(map(type, values))
        if BadRecordError in kinds:
            is_bad = np.array([type(value) is BadRecordError for value in values])
            for row in (is_bad[codes] & self.kept).nonzero()[0].tolist():
                if is_vital:
                    self.reasons[row] = f"can't read {field}: {values[codes[row]]}"
                    self.kept[row] = False
                elif self._is_surely_ours(field):
                    self.faults.setdefault(field, {})[row] = str(values[codes[row]])
            cells = Cells([None if type(v) is BadRecordError else v for v in values], codes)
        if kinds - {BadRecordError, type(None)}:
            self.cells[field] = cells

    def _is_surely_ours(self, field: str) -> bool:
        """Events often have a `state` or a `score` that is none of ours, and can't be read."""
        is_in_doubt = self.layout.has_mappings or field in JOIN_FIELDS
        return not is_in_doubt or any(name.startswith(field) for name in self.layout.named)

    def _read_values(self, field: str) -> None:
        array = self.batch.numbers(field) if field != "extras" else None
        if array is not None and array.ndim == 2:
            if field in VECTOR_FIELDS and array.shape[1] <= MAX_VECTOR_WIDTH:
                self.arrays[VECTOR_NAMES.get(field, field)] = array
                return
            array = None
        if array is None:
            self._read(field, READERS.get(field, read_number))
            cells = self.cells.get(field)
            if not cells or field == "extras" or set(map(type, cells.values)) - {float, type(None)}:
                return
            array = to_numbers(self.cells.pop(field).values)[cells.codes]
        name = SCALAR_NAMES.get(field, field)
        self.arrays[name] = array[:, None] if name in VECTOR_COLUMNS else array

    def _find_ends(self) -> None:
        """An outcome ends the episode too, unless the step says that it has not terminated."""
        if flags := self.cells.get("event_flag"):
            self.fill("outcome", flags.map(outcome_among))
        if (said := self.batch.cells("end")) is not None:  # others' logs may mean a time by it
            self.cells["end"] = Cells([v if v in ENDS else None for v in said.values], said.codes)
            unknown = self.stepless & said.present() & ~self.has("end")
            self.reject(unknown, f"end must be one of {', '.join(ENDS)}")
        if self.cells.keys() & {"terminated", "truncated", "outcome"} or self.stepless.any():
            has_result = self.has("outcome") & ~self.has("terminated")
            is_an_end = self.stepless & ~self.where("record", "episode_start")
            is_over = self.where("terminated", True) | is_an_end
            codes = np.where(self.where("truncated", True) & ~is_over, 2, is_over | has_result)
            self.fill("end", Cells([None, "terminated", "truncated"], codes))

    def _sort_out_records(self, sequences: list[int] | None) -> None:
        """Take out the rows that are not of an episode."""
        if (kinds := self.batch.cells("record")) is None:
            return
        self.cells["record"] = kinds
        for row in (kinds.present() & self.kept).nonzero()[0].tolist():
            kind = kinds.values[kinds.codes[row]]
            self.stepless[row] = kind in STEPLESS_RECORDS
            self.kept[row] = kind in ("step", *STEPLESS_RECORDS)
            if type(kind) is BadRecordError:
                self.reasons[row] = str(kind)
            elif not self.kept[row]:
                place = (
                    {} if sequences is None else {"sequence": sequences[self.layout.sources[row]]}
                )
                try:
                    self.match_records[row] = self._match_record(place | self.batch.record(row))
                except (ValueError, msgspec.MsgspecError, OverflowError, RecursionError) as error:
                    self.reasons[row] = str(error)

    def _match_record(self, fields: dict[str, Any]) -> MatchRecord:
        if fields["record"] == "rejected":
            where = fields.get("origin") or "the game"
            raise BadRecordError(f"{fields.get('reason')} (noted by the Recorder, in {where})")
        names: dict[str, Any] = {k: as_name(fields[k], k) for k in _NAME_FIELDS if k in fields}
        names["game"] = as_name(fields.get("game"), "game") or self._game
        if isinstance(fields.get("players"), list):
            names["players"] = list(map(self._player, fields["players"]))
        record: MatchRecord = msgspec.convert(fields | names, MatchRecord, strict=False)
        msgspec.msgpack.encode(record)  # text with a lone surrogate must fail here, not later
        return record

    def _player(self, seat: Any) -> Any:
        if not isinstance(seat, dict):
            return seat
        agent = as_name(seat.get("agent"), "agent") or self.default_agent
        return seat | {"player": as_name(seat.get("player"), "player"), "agent": agent}


def _version(value: Any) -> Any:
    try:
        check_version("this record", msgspec.convert(value, int), VERSION)
    except (GhStreamError, msgspec.ValidationError) as error:
        raise BadRecordError(str(error)) from None
    return value
