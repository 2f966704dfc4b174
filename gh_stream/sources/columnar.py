"""Turn a batch's columns into frames, with no Python for each step.

Numbers go from Arrow to NumPy. All else takes few different values, and each of those is read once
as a small record, by the code that reads whole records, so that both ways mean the same.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gh_stream.config.fields import VECTOR_FIELDS, Origin
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_FLAG_NAMES, MAX_NESTING, MAX_VECTOR_WIDTH
from gh_stream.records.columns import flatten, to_columns, to_flags
from gh_stream.records.frame import (
    EXTRAS_PREFIX,
    Bools,
    Floats,
    Frame,
    Ints,
    episode_facts,
    pack_columns,
)
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.plain import VERSION_KEY, PlainReader
from gh_stream.records.spelling import END_FIELDS, LABEL_FIELDS
from gh_stream.records.step import FACT_FIELDS, VALUE_FIELDS, Step
from gh_stream.sources.batches import NO_STEP_ID, Batch, IrregularError, Plan
from gh_stream.sources.episode_ids import UNCUT

_MARK_FIELDS = (*LABEL_FIELDS, *END_FIELDS, *FACT_FIELDS, "event_flag")
_SCALAR_NAMES = {"action_prob": "chosen_prob"}
_VECTOR_NAMES = {"action": "action_vector", "optimal_action": "optimal_action_vector"}

_Arrays = dict[str, NDArray[Any]]


class ColumnarSteps:
    """The regular steps of a batch. The rows in `left_over` must be read one by one."""

    def __init__(
        self, batch: Batch, columns: dict[str, pa.Array], plan: Plan, reader: PlainReader
    ) -> None:
        self._batch, self._columns, self._plan, self._reader = batch, columns, plan, reader
        self.left_over: Bools = np.ones(batch.size, bool)
        for path in columns.keys() & plan.step_paths:
            self.left_over &= _is_null(columns[path])
        if "record" in columns:
            self.left_over |= ~_is_null(columns["record"])

    def frames(
        self, episode_of: Callable[[Step], EpisodeKey], row_numbers: Ints | None
    ) -> list[Frame]:
        """Each episode's steps in the order of the file. `row_numbers` stand in for step ids."""
        steps, kinds = self._distinct(self._plan.paths_of(_MARK_FIELDS))
        marks = [_as_marks(step, episode_of) if step else None for step in steps]
        self._leave_over(marks, kinds)
        ids = self._step_ids(row_numbers)
        arrays = {name: array for f in VALUE_FIELDS for name, array in self._field(f).items()}
        with_gaps = {name for name, array in arrays.items() if np.isnan(array).any()}
        if len({name for mark in marks if mark for name in mark.flags}) > MAX_FLAG_NAMES:
            raise IrregularError
        flagged = np.array([bool(mark and mark.flags) for mark in marks])
        frames = []
        for rows in self._runs(marks, kinds):
            taken = {name: array.take(rows, axis=0) for name, array in arrays.items()}
            for name in with_gaps:
                if np.isnan(taken[name]).all():
                    del taken[name]
            frames.append(_frame(marks, flagged, kinds[rows], ids[rows], taken))
        return frames

    def _runs(self, marks: list[Frame | None], kinds: Ints) -> Iterator[Ints]:
        numbers: dict[EpisodeKey | None, int] = {}
        episodes = [numbers.setdefault(m.episode if m else None, len(numbers)) for m in marks]
        cuts = [bool(mark and mark.end and mark.episode.episode_id == UNCUT) for mark in marks]
        rows = np.flatnonzero(~self.left_over)
        rows = rows[np.array(episodes)[kinds[rows]].argsort(kind="stable")]
        last = np.diff(np.array(episodes)[kinds[rows]]) != 0
        last |= np.array(cuts)[kinds[rows[:-1]]]
        if len(rows):
            yield from sorted(np.split(rows, np.flatnonzero(last) + 1), key=lambda run: run[0])

    def _step_ids(self, row_numbers: Ints | None) -> Ints:
        paths = self._present(["step_id"])
        ids = None
        if len(paths) == 1 and self._origin("step_id").values is None:
            ids = _integers(self._columns[paths[0]])
        if ids is None:
            steps, kinds = self._distinct(paths)
            ids = np.array([step.step_id if step else NO_STEP_ID for step in steps])[kinds]
            self._leave_over(steps, kinds)
        if row_numbers is not None:
            return np.where(ids == NO_STEP_ID, row_numbers, ids)
        self.left_over |= ids == NO_STEP_ID
        return ids

    def _field(self, field: str) -> _Arrays:
        names = [field]
        if field == "extras":
            names += [name for name in self._plan.origins if name.startswith(EXTRAS_PREFIX)]
        paths = self._present(names)
        if not paths:
            return {}
        parts = [self._numeric(name) for name in names if self._present([name])]
        if None not in parts:
            return {name: array for part in parts if part for name, array in part.items()}
        steps, kinds = self._distinct(paths)
        self._leave_over(steps, kinds)
        values = [step and getattr(step, field) for step in steps]
        try:
            if field in VECTOR_FIELDS:
                _require_even(field, values)
            arrays = to_columns({field: values})
        except (BadRecordError, TypeError, ValueError, OverflowError):
            raise IrregularError from None
        return {name: array[kinds] for name, array in arrays.items()}

    def _numeric(self, name: str) -> _Arrays | None:
        """The field as an array, if it comes from numbers alone."""
        origin = self._origin(name)
        theirs = [self._columns.get(path) for path in origin.paths]
        own = self._columns.get(name) if (name,) != origin.paths else None
        if all(cells is None for cells in theirs):
            origin, theirs, own = Origin((name,)), [own], None
        arrays = [array for cells in theirs if (array := _floats(cells)) is not None]
        if len(arrays) < len(theirs) or origin.values is not None or name == "extras":
            return None
        array = arrays[0]
        if origin.is_list:
            if any(part.ndim > 1 and np.isnan(part).any() for part in arrays):
                return None
            array = np.column_stack(arrays)
            absent = np.isnan(array)
            array[absent & ~absent.all(axis=1, keepdims=True)] = np.inf
        if own is not None and np.isnan(array).any():
            return None
        if array.ndim == 2:
            fits = name in VECTOR_FIELDS and array.shape[1] <= MAX_VECTOR_WIDTH
            return {_VECTOR_NAMES.get(name, name): array} if fits else None
        if name == "action_logits":
            return None
        return {_SCALAR_NAMES.get(name, name): array[:, None] if name == "state" else array}

    def _distinct(self, paths: Sequence[str]) -> tuple[list[Step | None], Ints]:
        """The step that each different combination of these cells gives, and each row's one."""
        columns = {p: self._columns[p] for p in (*paths, VERSION_KEY) if p in self._columns}
        kinds = np.zeros(self._batch.size, np.int64)
        for codes in map(_codes, columns.values()):
            if kinds.max() > 2**31:  # renumbered, so that the product can't overflow
                kinds = np.unique(kinds, return_inverse=True)[1]
            kinds = kinds * (codes.max() + 1) + codes
        kinds = _codes(pa.array(kinds))
        examples = np.empty(kinds.max() + 1, np.int64)
        examples[kinds] = np.arange(len(kinds))
        values = {p: self._batch.values(p, cells.take(examples)) for p, cells in columns.items()}
        records = (
            {path: column[at] for path, column in values.items() if column[at] is not None}
            for at in range(len(examples))
        )
        return list(map(self._step, records)), kinds

    def _step(self, record: dict[str, Any]) -> Step | None:
        try:
            step = self._reader.record(record, NO_STEP_ID)
        except GhStreamError:
            return None
        return step if isinstance(step, Step) else None

    def _leave_over(self, read: Sequence[object], kinds: Ints) -> None:
        self.left_over |= np.array([item is None for item in read])[kinds]

    def _origin(self, name: str) -> Origin:
        return self._plan.origins.get(name, Origin((name,)))

    def _present(self, names: list[str]) -> list[str]:
        return [path for path in self._plan.paths_of(names) if path in self._columns]


def _as_marks(step: Step, episode_of: Callable[[Step], EpisodeKey]) -> Frame | None:
    """A frame with this step's labels, flags, outcome and end, and nothing else."""
    try:
        facts, flags = step.facts(episode_of(step)), to_flags([step.event_flag])
        return msgspec.structs.replace(facts, flags=flags, end=step.end())
    except BadRecordError:
        return None


def _frame(
    marks: list[Frame | None], flagged: Bools, kinds: Ints, ids: Ints, arrays: _Arrays
) -> Frame:
    order = kinds.tolist()
    present = [mark for kind in dict.fromkeys(order) if (mark := marks[kind])]
    flags: dict[str, list[int]] = {}
    for row in np.flatnonzero(flagged[kinds]).tolist():
        for name in mark.flags if (mark := marks[order[row]]) else ():
            flags.setdefault(name, []).append(row)
    by_last = [mark for kind in dict.fromkeys(reversed(order)) if (mark := marks[kind])][::-1]

    return Frame(
        present[0].episode,
        ids.astype("<i8").tobytes(),
        *pack_columns(arrays),
        flags,
        end=next((mark.end for mark in present if mark.end), None),
        **episode_facts(present + by_last),
    )


def _require_even(field: str, values: list[Any]) -> None:
    """Padding depends on a step's neighbours, and named probabilities on its action."""
    vectors = [value for value in values if isinstance(value, list | dict)]
    widths = {len(flatten(vector)) for vector in vectors}
    if len(widths) > 1 or max(widths, default=0) > MAX_VECTOR_WIDTH:
        raise IrregularError
    if field == "action_prob" and any(isinstance(vector, dict) for vector in vectors):
        raise IrregularError


def _is_null(cells: pa.Array) -> Bools:
    return np.asarray(cells.is_null())


def _codes(cells: pa.Array) -> Ints:
    """Equal cells get equal numbers, counted from 0. Nested ones all differ."""
    try:
        return np.asarray(cells.dictionary_encode(null_encoding="encode").indices, np.int64)
    except pa.ArrowNotImplementedError:
        return np.arange(len(cells))


def _integers(cells: pa.Array) -> Ints | None:
    try:
        if not pa.types.is_boolean(cells.type):
            return np.asarray(cells.cast(pa.int64()).fill_null(NO_STEP_ID))
    except pa.ArrowException:
        pass
    return None


def _floats(cells: pa.Array | None, depth: int = 0) -> Floats | None:
    """Numbers, or rows of equally many, with a frame's marks for absent and not finite."""
    if cells is None or depth > MAX_NESTING:
        return None
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        array = np.array(cells.cast(pa.float64(), safe=False))
        array[np.isnan(array)] = np.inf
        if cells.null_count and not depth:
            array[_is_null(cells)] = np.nan
        return array
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return None
    widths = pc.unique(pc.list_value_length(cells).drop_null())
    if pa.types.is_map(kind) or len(widths) != 1 or (depth and cells.null_count):
        return None
    numbers = _floats(cells.flatten(), depth + 1)
    if numbers is None or not numbers.size:
        return None
    numbers = numbers.reshape(len(cells) - cells.null_count, -1)
    if not cells.null_count:
        return numbers
    array = np.full((len(cells), numbers.shape[1]), np.nan)
    array[~_is_null(cells)] = numbers
    return array
