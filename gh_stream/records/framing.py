"""Cut a table of steps into frames, with no Python for each step, and little for each frame."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from itertools import repeat
from operator import or_
from typing import Any

import numpy as np
from msgspec.structs import replace

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_LABELS
from gh_stream.records.advantages import ADVANTAGE_FIELDS
from gh_stream.records.batch import Cells, first_alike
from gh_stream.records.columns import action_names, to_columns, to_flags
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.records.frame import FIRST_WINS, LAST_WINS, Bools, Column, Frame, Ints, pack_columns
from gh_stream.records.frame_batch import NO_EPISODE
from gh_stream.records.gathering import gather, lack_their_player, untranslated_outcomes
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.joining import JoinedMatch
from gh_stream.records.step import VALUE_FIELDS
from gh_stream.records.step_table import KEY_FIELDS, StepTable

_ACTIONS = ("action", "optimal_action")
_RESULT_FIELDS = ("reward", "outcome", "score", "terminated", "truncated")


def to_envelope(
    table: StepTable,
    *,
    by_step: bool = False,
    cuts_at_ends: bool = True,
    is_live: bool = True,
    with_origins: bool = False,
    apart: Cells | None = None,
) -> Envelope:
    """Each episode's steps in the order of the rows, or `by_step` id.

    Rows that differ in `apart` never share a frame.

    Live there is no report to warn in, so a step that lost a field is among the rejections too.
    One whose result can't be read is not kept: mended and sent again, it would be a duplicate.
    """
    table.reject(~table.has("match_id", "episode_id"), "it needs a match_id or an episode_id")
    table.reject(~table.has("step_id") & ~table.stepless & ~table.joined, "it needs a step_id")
    for field in _RESULT_FIELDS if is_live else ():
        for row, why in table.faults.get(field, {}).items():
            table.reasons.setdefault(row, f"can't read {field}: {why}")
            table.kept[row] = False
    envelope = Envelope(match_records=list(table.match_records.values()))
    envelope.omissions.unmapped = table.layout.unmapped
    envelope.omissions.untranslated = untranslated_outcomes(table) if is_live else {}
    if "episode_id" in table.cells:
        table.fill("match_id", table.cells["episode_id"])
    table.fill("run_id", Cells.all("", table.size))
    for name in filter(table.cells.__contains__, ("player", "match_id")):
        table.fill("episode_id", table.cells[name])
    if (table.kept & table.joined).any():
        _add_joined(envelope, table, is_live)
    if (direct := table.kept & ~table.joined).any():
        runs = _Runs(table, direct, by_step, cuts_at_ends, apart, is_live)
        envelope.frames += runs.frames(with_origins)
    reasons = dict(table.reasons)
    for field in sorted(table.faults) if is_live else ():
        for row, why in table.faults[field].items():
            reasons.setdefault(row, f"can't read {field}: {why}. The rest of the step is kept")
    rows = sorted(reasons)
    if table.layout.has_mappings:  # a record is one dead letter, however many rows it made
        rows = sorted({table.layout.records[row]: row for row in reversed(rows)}.values())
    places = zip(rows, table.batch.origins(np.array(rows, np.int64)) if rows else (), strict=True)
    envelope.rejections = [Rejection.of(reasons[r], table.batch.payload(r), at) for r, at in places]
    return envelope


def _add_joined(envelope: Envelope, table: StepTable, is_live: bool) -> None:
    """A record that is a whole match is joined here. Other rows go on, to meet the rest."""
    rows = table.kept & table.joined
    is_lost = rows & lack_their_player(table)
    envelope.omissions.without_agent = int(is_lost.sum())
    rows &= ~is_lost
    has_luck = ~np.isnan(table.arrays.get("luck", np.nan))
    values = _values_by_row(table, rows & (table.has_values() | has_luck) & ~table.stepless)
    envelope.rows = gather(table, np.flatnonzero(rows & ~table.whole), values)
    for match in map(JoinedMatch, gather(table, np.flatnonzero(rows & table.whole), values)):
        envelope.frames += match.frames("truncated" if is_live else None)
        envelope.omissions.add(match.omissions)


def _values_by_row(table: StepTable, rows: Bools) -> dict[int, Frame]:
    """For each of these rows, a frame with its step's values and nothing else."""
    if not rows.any():
        return {}
    one_by_one = Cells.of(list(range(table.size)))
    frames = _Runs(table, rows, False, False, one_by_one, False).frames(False)
    return {
        row: Frame(NO_EPISODE, f.step_ids, f.columns, f.buffers, action_names=f.action_names)
        for row, f in zip(np.flatnonzero(rows).tolist(), frames, strict=True)
    }


class _Runs:
    """The kept rows, in runs that each become a frame. A row with no step is a run of its own."""

    def __init__(
        self,
        table: StepTable,
        kept: Bools,
        by_step: bool,
        cuts_at_ends: bool,
        apart: Cells | None,
        is_live: bool,
    ) -> None:
        self._table = table
        values, codes = table.cells.get("step_id") or Cells.all(0, table.size)
        self._ids = np.array([value or 0 for value in values], "<i8")[codes]

        keys = [table.cells[name].distinct() for name in KEY_FIELDS]
        episodes = first_alike([*keys, apart] if apart else keys, table.size)
        if is_live and "role" in table.cells:
            episodes = _by_role(episodes, table.cells["role"].distinct())
        rows = np.lexsort((self._ids, table.stepless, episodes) if by_step else (episodes,))
        self._rows = rows = rows[kept[rows]]
        closes = table.stepless | table.has("end") if cuts_at_ends else table.stepless
        opens = np.ones(len(rows), bool)
        opens[1:] = np.diff(episodes[rows]).astype(bool) | closes[rows[:-1]]
        if is_live:
            opens |= _begin_again(self._ids[rows], opens)
        self._starts = (opens | table.stepless[rows]).nonzero()[0]
        self._stops = np.append(self._starts[1:], len(rows))
        self._is_by_step = by_step

    def frames(self, with_origins: bool) -> list[Frame]:
        table, firsts = self._table, self._rows[self._starts]
        fields: dict[str, Any] = {
            "episode": map(EpisodeKey, *(table.cells[name].at(firsts) for name in KEY_FIELDS)),
            **self._buffers(),
            **{name: self._facts(name) for name in (*FIRST_WINS, *LAST_WINS, "end", "labels")},
        }
        fields["origin"] = table.batch.origins(firsts) if with_origins else None
        if (is_stepless := table.stepless[firsts]).any():
            fields["episode_length"] = self._facts("episode_length", is_stepless)
            for fact, column in (("ended_at", "timestamp"), ("luck", "luck")):
                if column in table.arrays:
                    numbers = table.arrays[column][firsts]
                    known = is_stepless & np.isfinite(numbers)
                    fields[fact] = np.where(known, numbers.astype(object), np.array(None)).tolist()
        blank = Frame(EpisodeKey("", "", "", "", ""))
        given = (_or_default(fields.get(n), getattr(blank, n)) for n in Frame.__struct_fields__)
        frames = list(map(Frame, *given))
        finished = self._finish(frames)
        order = range(len(firsts)) if self._is_by_step else firsts.argsort().tolist()
        return [frame for run in order for frame in finished.get(run) or (frames[run],)]

    def _facts(self, field: str, wanted: Any = True) -> list[Any] | None:
        """Each run's first value, or its last where the last stands."""
        if (cells := self._table.cells.get(field)) is None:
            return None
        size, present = len(self._rows), cells.present()[self._rows]
        last = np.maximum.reduceat(np.where(present, np.arange(size), -1), self._starts)
        first = np.minimum.reduceat(np.where(present, np.arange(size), size - 1), self._starts)
        codes = cells.codes[self._rows[last if field in LAST_WINS else first]]
        nothing = getattr(Frame(None), field)  # type: ignore[arg-type]
        facts = Cells([*cells.values, nothing], np.where((last >= 0) & wanted, codes, -1))
        found = facts.at(slice(None))
        for run in ((last > first).nonzero()[0]).tolist() if field == "labels" else ():
            codes = cells.codes[self._rows[self._starts[run] : self._stops[run]]]
            said = [cells.values[code] or {} for code in dict.fromkeys(codes.tolist())]
            found[run] = dict(sorted(reduce(or_, reversed(said)).items())[:MAX_LABELS])
        return found

    def _buffers(self) -> dict[str, Any]:
        is_stepless = self._table.stepless[self._rows[self._starts]]
        if is_stepless.all():
            return {}
        stops = np.where(is_stepless, self._starts, self._stops)

        def cut(array: Any) -> list[bytes]:
            data, width = array.tobytes(), array[:1].nbytes
            spans = map(slice, (self._starts * width).tolist(), (stops * width).tolist())
            return list(map(data.__getitem__, spans))

        columns, pieces, filled = [], [], []
        for name, whole in sorted(self._table.arrays.items()):
            array = whole.take(self._rows, axis=0)
            columns.append(Column(name, "<f8", array[:1].size))
            pieces.append(cut(array))
            present = ~np.isnan(array if array.ndim == 1 else array[:, 0])
            filled.append(np.logical_or.reduceat(present, self._starts) & ~is_stepless)
        layouts = [tuple(columns)] * len(stops)
        buffers = list(zip(*pieces, strict=True)) if pieces else [()] * len(stops)
        for run in (~np.all(filled, axis=0)).nonzero()[0].tolist() if filled else ():
            places = [at for at, rows in enumerate(filled) if rows[run]]
            layouts[run] = tuple(columns[at] for at in places)
            buffers[run] = tuple(pieces[at][run] for at in places)
        return {"step_ids": cut(self._ids[self._rows]), "columns": layouts, "buffers": buffers}

    def _finish(self, frames: list[Frame]) -> dict[int, list[Frame]]:
        """Add what is not numbers of one shape: flags, named actions, uneven vectors, mappings."""
        parts = {}
        fields = [name for name in (*VALUE_FIELDS, "event_flag") if name in self._table.cells]
        if fields:
            has_any = (self._table.has(*fields) & ~self._table.stepless)[self._rows]
            for run in np.logical_or.reduceat(has_any, self._starts).nonzero()[0].tolist():
                rows = self._rows[self._starts[run] : self._stops[run]]
                values = {name: self._table.cells[name].at(rows) for name in fields}
                parts[run] = list(self._filled(frames[run], rows, values))
        return parts

    def _filled(
        self, frame: Frame, rows: Ints, values: dict[str, list[Any]], is_checked: bool = False
    ) -> Iterator[Frame]:
        with suppress(BadRecordError):
            yield _with_values(frame, values)
            return
        if not is_checked:
            for field, column in values.items():
                self._drop_unreadable(field, rows, column)
            yield from self._filled(frame, rows, values, True)
        elif middle := len(rows) // 2:  # each fits a frame, but not all together
            head, tail = frame.split(middle)
            for half, span in ((head, slice(middle)), (tail, slice(middle, None))):
                some = {name: column[span] for name, column in values.items()}
                yield from self._filled(half, rows[span], some, True)
        else:
            self._table.faults.setdefault("step", {})[int(rows[0])] = (
                "its values don't fit together"
            )
            yield frame

    def _drop_unreadable(self, field: str, rows: Ints, values: list[Any]) -> None:
        for at, value in enumerate(values):
            try:
                if field == "event_flag":
                    to_flags([value])
                elif value is not None:
                    pack_columns(to_columns({field: [value]}))
            except BadRecordError as error:
                why = str(error).removeprefix(f"can't read {field}: ")
                self._table.faults.setdefault(field, {})[int(rows[at])] = why
                values[at] = None


def _begin_again(ids: Ints, opens: Bools) -> Bools:
    """The rows at which a run of step ids goes back to its start, as when a game is restarted."""
    first_ids = ids[np.flatnonzero(opens)[opens.cumsum() - 1]]
    goes_back = (ids < np.roll(ids, 1)) | (ids == 0)
    return goes_back & ((ids == first_ids) | ((ids <= 1) & (first_ids > 1)))


def _by_role(episodes: Ints, roles: Cells) -> Ints:
    """Divide each episode by role, for SCORE to tell apart. A row with none goes with the first."""
    named = np.flatnonzero(roles.present())[::-1]
    first_role = roles.codes.copy()
    first_role[episodes[named]] = roles.codes[named]  # of several values NumPy keeps the last
    codes = np.where(roles.present(), roles.codes, first_role[episodes])
    both = Cells(episodes.tolist(), episodes), Cells(roles.values, codes)
    return first_alike(both, len(episodes))


def _or_default(values: Any, default: Any) -> Any:
    if values is None and isinstance(default, list | dict):
        return iter(default.copy, None)
    return repeat(default) if values is None else values


def _with_values(frame: Frame, values: dict[str, list[Any]]) -> Frame:
    fields = dict(values)
    frame = replace(frame, flags=to_flags(fields.pop("event_flag", ())))
    if not fields:
        return frame
    arrays = frame.arrays()
    if "action" in arrays:  # probabilities by name need the action
        fields["action"] = arrays["action"].tolist()
    if "action_values" in fields or "action_values" in arrays:  # by name, they need each other
        for name in arrays.keys() & ADVANTAGE_FIELDS - fields.keys():
            fields[name] = [None if np.isnan(row[0]) else row for row in arrays[name]]
    columns, buffers = pack_columns(to_columns(fields) | arrays)
    names = action_names(*(values.get(name, ()) for name in _ACTIONS))
    return replace(frame, columns=columns, buffers=buffers, action_names=names)
