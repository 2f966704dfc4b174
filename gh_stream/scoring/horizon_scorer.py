"""Advance many episodes on one horizon at once.

Each step becomes a row of terms: its id, its event mark, and what each metric makes of it. An
episode keeps only the rows that an unfinished window still needs. A window with no set length is
summarized piece by piece, at fixed places, so its state is bounded and batching changes no bit.
"""

from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from gh_stream.metrics.metric import Windows
from gh_stream.metrics.steps import LARGEST, Steps
from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.records.scores import WindowScores
from gh_stream.records.spans import bounds_of, rows_in
from gh_stream.scoring.catalog import Horizon
from gh_stream.scoring.cutting import EventSpans, Spans, cut, find_events, marks
from gh_stream.scoring.sums import add_windows
from gh_stream.scoring.tracks import OUTSIDE, Tracks

_STEP_ID, _MARK, FIRST_TERM = range(3)
_SPARE_ROWS = 16  # for the steps that arrive together with a window's last


class MetricWidths(msgspec.Struct, array_like=True):
    """How many numbers a metric takes in a track's `rows` and in its `summary`."""

    definition: str
    terms: int
    summary: int


class StepBatch(NamedTuple):
    """New steps, and one entry an episode for all else."""

    steps: Steps
    slots: Ints
    episodes: Objects  # their keys
    ended: Bools
    results: Floats  # a row an episode: match score, stated return, stated length, rank, seconds
    whole: Bools

    def of(self, chosen: Bools) -> "StepBatch":
        """The entries of these episodes alone. `steps` stays as it is."""
        names = self._fields[1:]
        return self._replace(**{name: getattr(self, name)[chosen] for name in names})


class _Terms(NamedTuple):
    rows: Floats
    bounds: Ints  # of each episode's rows
    origin: Ints  # the row that each episode's first step would have


class HorizonScorer:
    def __init__(self, horizon: Horizon) -> None:
        self.horizon = horizon
        self._metrics = horizon.metrics
        edges = list(accumulate((metric.terms for metric in self._metrics), initial=FIRST_TERM))
        self._terms = [slice(*pair) for pair in pairwise(edges)]
        self._width = edges[-1]
        piece = max(metric.piece_steps for metric in self._metrics)
        self._length, self._stride = horizon.length or piece, horizon.stride or piece
        one_row = np.full((1, self._width), np.nan)
        widths = [s.shape[1] for s in self._summarize(one_row, np.array([0]), np.array([1]))]
        terms = (metric.terms for metric in self._metrics)
        self.widths = list(map(MetricWidths, horizon.definitions, terms, widths))
        self._summaries = [slice(*pair) for pair in pairwise(accumulate(widths, initial=0))]
        self.tracks = Tracks(
            event_start=OUTSIDE if horizon.config.events else 0,
            terms=self._width,
            summaries=0 if horizon.length else sum(widths),
            metrics=len(self._metrics),
            usual_rows=self._length + _SPARE_ROWS,
        )

    def advance(self, batch: StepBatch) -> WindowScores | None:
        """Take in the batch's steps, and score the windows that they complete."""
        tracks, slots, counts = self.tracks, batch.slots, np.diff(batch.steps.bounds)
        if not (len(batch.steps) or self.horizon.config.is_whole_episode):
            kept = tracks.rows.sizes(slots)
            if not kept.any():
                return None
        tracks.reserve(slots)
        new = self._new_rows(batch)
        seen = tracks["seen"][slots] = tracks["seen"][slots] + counts
        marked = np.flatnonzero(new[:, _MARK])
        owners = batch.steps.bounds.searchsorted(marked, "right") - 1
        tracks["marked"][slots[owners]] = (
            seen[owners] - (batch.steps.bounds[owners + 1] - marked) + 1
        )

        # Most turns of a long episode complete no window, and then its rows are only kept.
        is_due = (
            batch.ended
            | (tracks["marked"][slots] > tracks["done"][slots])
            | (seen - tracks["next_window"][slots] >= self._length)
            | (tracks.rows.sizes(slots) + counts > self._length)
        )
        if not is_due.all():
            is_due_row = np.repeat(is_due, counts)
            tracks.rows.append(slots[~is_due], new.T.compress(~is_due_row, 1), counts[~is_due])
            batch, new, counts = batch.of(is_due), new.T.compress(is_due_row, 1).T, counts[is_due]
        return self._cut(batch, self._join(batch.slots, new, counts)) if is_due.any() else None

    def _cut(self, batch: StepBatch, table: _Terms) -> WindowScores | None:
        """Cut and score all the windows that these rows complete."""
        slots, names = batch.slots, ("event_start", "next_window", "done", "first_step")
        event_start, next_window, done, first_step = (self.tracks[name][slots] for name in names)
        ready = self._settle(table, batch)

        inside = np.flatnonzero(event_start != OUTSIDE)
        events = find_events(
            table.rows[:, _MARK],
            table.bounds,
            done + table.origin,
            ready,
            inside,
            (event_start + table.origin)[inside],
            (next_window + table.origin)[inside],
        )
        over = events.complete | batch.ended[events.episode]
        with_tail = over & (self.horizon.config.tail == "keep" or not self.horizon.length)
        spans, next_windows = cut(events, self._length, self._stride, with_tail)

        step_ids = np.append(table.rows[:, _STEP_ID], 0.0).view(np.int64)
        in_table = events.start >= table.bounds[events.episode]
        first_steps = np.where(
            in_table, step_ids[np.maximum(events.start, 0)], first_step[events.episode]
        )
        summaries = self._summarize(table.rows, spans.start, spans.stop)
        if self.horizon.length:
            starts_at = step_ids[spans.start]
        else:
            spans, summaries = self._whole_events(slots, events, over, spans, summaries)
            starts_at = first_steps[spans.event]

        running = ~over
        owner = events.episode[running]
        event_start = np.full(len(slots), OUTSIDE)
        event_start[owner] = events.start[running] - table.origin[owner]
        next_window = ready - table.origin
        next_window[owner] = next_windows[running] - table.origin[owner]
        first_step[owner] = first_steps[running]
        positions = event_start, next_window, ready - table.origin, first_step
        for name, values in zip(names, positions, strict=True):
            self.tracks[name][slots] = values
        self._keep_rows(batch, table, np.minimum(next_window + table.origin, ready))

        if not len(spans.event):
            return None
        episode, length = events.episode[spans.event], spans.stop - spans.start
        step_range = np.where(length > 0, [starts_at, step_ids[spans.stop - 1]], 0)
        where = np.column_stack([episode, spans.start - table.origin[episode], length, *step_range])
        return self._score(batch, where, summaries)

    def _new_rows(self, batch: StepBatch) -> Floats:
        steps = batch.steps
        rows = np.empty((len(steps), self._width), order="F")
        if not len(steps):
            return rows
        rows[:, _STEP_ID].view(np.int64)[:] = steps.step_ids
        steps.remember_in(self.tracks.memory, batch.slots)
        steps.owner = "events"
        rows[:, _MARK] = marks(self.horizon.config, steps)
        for metric, terms in zip(self._metrics, self._terms, strict=True):
            if metric.terms:
                steps.owner = metric.name
                rows[:, terms] = np.reshape(metric.per_step(steps), (-1, metric.terms))
        return rows

    def _join(self, slots: Ints, new: Floats, counts: Ints) -> _Terms:
        """Each episode's kept rows, followed by its new ones."""
        kept = self.tracks.rows.sizes(slots)
        bounds, rows = bounds_of(kept + counts), new
        if kept.any():
            is_new = np.repeat(np.tile([False, True], len(slots)), np.c_[kept, counts].ravel())
            is_old, rows = ~is_new, np.empty((bounds[-1], self._width), order="F")
            for column, old, later in zip(rows.T, self.tracks.rows.read(slots), new.T, strict=True):
                column[is_old], column[is_new] = old, later
        return _Terms(rows, bounds, bounds[1:] - self.tracks["seen"][slots])

    def _settle(self, table: _Terms, batch: StepBatch) -> Ints:
        """For each episode, the row up to which all terms are final."""
        ready = table.bounds[1:].copy()
        over = batch.ended & (ready > table.bounds[:-1])
        last_rows, match_score = ready[over] - 1, batch.results[over, 0]
        for metric, terms in zip(self._metrics, self._terms, strict=True):
            metric.conclude(table.rows[:, terms], last_rows, match_score)
            waiting = metric.settle(table.rows[:, terms], table.bounds, batch.ended)
            if len(waiting):
                np.minimum.at(ready, np.searchsorted(table.bounds, waiting, "right") - 1, waiting)
        return ready

    def _summarize(self, rows: Floats, starts: Ints, stops: Ints) -> list[Floats]:
        if not len(starts):
            return []
        pairs = zip(self._metrics, self._terms, strict=True)
        return [metric.summarize(rows[:, terms], starts, stops) for metric, terms in pairs]

    def _whole_events(
        self,
        slots: Ints,
        events: EventSpans,
        over: Bools,
        cuts: Spans,
        new: list[Floats],
    ) -> tuple[Spans, list[Floats]]:
        """Merge the new pieces into their events, and return the events that are now windows."""
        merged = np.full((len(over), self._summaries[-1].stop), np.nan)
        begun = events.next_window > events.start
        merged[begun] = self.tracks["summary"][slots[events.episode[begun]]]
        if new:
            pieces = np.hstack(new)
            rank = rows_in(0, np.bincount(cuts.event)) + begun[cuts.event]
            merged[cuts.event[rank == 0]] = pieces[rank == 0]
            for turn in range(1, rank.max() + 1):
                event, later = cuts.event[rank == turn], pieces[rank == turn]
                for metric, part in zip(self._metrics, self._summaries, strict=True):
                    merged[event, part] = metric.merge(merged[event, part], later[:, part])
            running = cuts.event[~over[cuts.event]]
            self.tracks["summary"][slots[events.episode[running]]] = merged[running]

        config = self.horizon.config
        # A start whose end never came is a tail.
        scored = events.complete if config.events and config.tail == "drop" else over
        chosen = np.flatnonzero(scored & ((events.stop > events.start) | config.is_whole_episode))
        spans = Spans(chosen, events.start[chosen], events.stop[chosen])
        return spans, [merged[chosen, part] for part in self._summaries]

    def _keep_rows(self, batch: StepBatch, table: _Terms, needed_from: Ints) -> None:
        # One row more, since an event that is found to be over needs the id of its last step.
        starts = np.maximum(needed_from - 1, table.bounds[:-1])
        counts = (table.bounds[1:] - starts) * ~batch.ended
        self.tracks.rows.clear(batch.slots)
        self.tracks.rows.append(batch.slots, table.rows.T.take(rows_in(starts, counts), 1), counts)

    def _score(
        self, batch: StepBatch, places: Ints, summaries: list[Floats]
    ) -> WindowScores | None:
        results = batch.results[places[:, 0]]
        if not self.horizon.config.is_whole_episode:
            results = np.full_like(results, np.nan)
        windows = Windows(places[:, 2], *results.T)
        values, weights = np.empty((2, len(places), len(self._metrics)))
        for column, (metric, summary) in enumerate(zip(self._metrics, summaries, strict=True)):
            values[:, column], weights[:, column] = metric.value(summary, windows)
        unknown = ~((np.abs(values) < LARGEST) & (weights > 0) & (weights < LARGEST))
        if self.horizon.config.is_whole_episode:
            unknown[~batch.whole[places[:, 0]]] = True
        values[unknown], weights[unknown] = np.nan, 0.0
        scored = ~unknown.all(axis=1)
        if not scored.all():
            places, values, weights = places[scored], values[scored], weights[scored]
        if not len(places):
            return None

        is_first = np.diff(places[:, 0], prepend=-1) > 0
        owners, places[:, 0] = places[is_first, 0], is_first.cumsum() - 1
        sums, slots = self.tracks["sums"], batch.slots[owners]
        sums[slots] = add_windows(sums[slots], self._metrics, places, values, weights)
        return WindowScores(
            self.horizon.name,
            self.horizon.layout,
            tuple(metric.name for metric in self._metrics),
            batch.episodes[owners].tolist(),
            places.tobytes(),
            values.tobytes(),
            weights.tobytes(),
        )
