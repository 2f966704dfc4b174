"""Advance many episodes on one horizon at once.

Each step becomes a row of terms: its id, its event mark, and what each metric makes of it. An
episode keeps only the rows that an unfinished window still needs. A window with no set length is
summarized piece by piece, at fixed places, so its state is bounded and batching changes no bit.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from gh_stream.metrics.metric import Windows
from gh_stream.metrics.steps import LARGEST, Memory, Steps
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.scores import WindowScores
from gh_stream.scoring.catalog import Horizon
from gh_stream.scoring.cutting import EventSpans, Spans, cut, find_events, marks, ranks
from gh_stream.scoring.sums import add_windows

OUTSIDE = -1
_STEP_ID, _MARK, FIRST_TERM = range(3)


class Track(msgspec.Struct, array_like=True, gc=False):
    """One episode on one horizon. Positions count its steps from 0."""

    event_start: int = 0  # or OUTSIDE, between events
    next_window: int = 0
    seen: int = 0
    done: int = 0  # later steps wait for a metric that looks ahead
    first_step: int = 0  # the id of the step at `event_start`
    rows: bytes = b""  # terms of the last steps seen, column by column
    summary: bytes = b""  # of the running event's finished pieces
    memory: Memory = {}
    sums: bytes = b""


class MetricWidths(msgspec.Struct, array_like=True):
    """How many numbers a metric takes in a track's `rows` and in its `summary`."""

    definition: str
    terms: int
    summary: int


class StepBatch(NamedTuple):
    """New steps, and one entry an episode for all else."""

    steps: Steps
    episodes: list[EpisodeKey]
    ended: Bools
    results: Floats  # a row an episode: match score, stated return, stated length, rank
    whole: Bools


class ScoredWindows(NamedTuple):
    windows: WindowScores
    owners: list[int]  # the episodes that have any
    sums: list[bytes]  # of each owner, with these windows added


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

    def new_track(self) -> Track:
        return Track(event_start=OUTSIDE if self.horizon.config.events else 0)

    def advance(self, tracks: Sequence[Track], batch: StepBatch) -> WindowScores | None:
        """Take in the batch's steps, and score the windows that they complete."""
        places = [(t.event_start, t.next_window, t.seen, t.done, t.first_step) for t in tracks]
        event_start, next_window, seen, done, first_step = np.array(places, np.int64).T
        seen = seen + np.diff(batch.steps.bounds)
        table = self._join(tracks, self._new_rows(tracks, batch), batch.steps.bounds, seen)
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
            spans, summaries = self._whole_events(tracks, events, over, spans, summaries)
            starts_at = first_steps[spans.event]

        running = ~over
        owner = events.episode[running]
        event_start = np.full(len(tracks), OUTSIDE)
        event_start[owner] = events.start[running] - table.origin[owner]
        next_window = ready - table.origin
        next_window[owner] = next_windows[running] - table.origin[owner]
        first_step[owner] = first_steps[running]
        positions = [event_start, next_window, seen, ready - table.origin, first_step]
        self._store(tracks, table, np.minimum(next_window + table.origin, ready), positions)

        if not len(spans.event):
            return None
        episode, length = events.episode[spans.event], spans.stop - spans.start
        step_range = np.where(length > 0, [starts_at, step_ids[spans.stop - 1]], 0)
        where = np.column_stack([episode, spans.start - table.origin[episode], length, *step_range])
        before = [track.sums for track in tracks]
        found = self._score(batch.episodes, batch.results, batch.whole, before, where, summaries)
        for at, sums in zip(found.owners, found.sums, strict=True) if found else ():
            tracks[at].sums = sums
        return found.windows if found else None

    def score_stepless(self, episodes: list[EpisodeKey], results: Floats) -> ScoredWindows | None:
        """Whole episodes that have no steps. `results` are as in `StepBatch`."""
        size = len(episodes)
        places = np.zeros((size, 5), np.int64)
        places[:, 0] = np.arange(size)
        summaries = [np.full((size, each.summary), np.nan) for each in self.widths]
        return self._score(episodes, results, np.ones(size, bool), [b""] * size, places, summaries)

    def _new_rows(self, tracks: Sequence[Track], batch: StepBatch) -> Floats:
        steps = batch.steps
        rows = np.empty((len(steps), self._width), order="F")
        if not len(steps):
            return rows
        rows[:, _STEP_ID].view(np.int64)[:] = steps.step_ids
        steps.remember_in([track.memory for track in tracks])
        steps.owner = "events"
        rows[:, _MARK] = marks(self.horizon.config, steps)
        for metric, terms in zip(self._metrics, self._terms, strict=True):
            if metric.terms:
                steps.owner = metric.name
                rows[:, terms] = np.reshape(metric.per_step(steps), (-1, metric.terms))
        return rows

    def _join(self, tracks: Sequence[Track], new: Floats, new_bounds: Ints, seen: Ints) -> _Terms:
        """Each episode's kept rows, followed by its new ones."""
        parts, kept = [], [0]
        for track, (start, stop) in zip(tracks, pairwise(new_bounds.tolist()), strict=True):
            kept.append(len(track.rows) // (8 * self._width))
            if track.rows:
                parts.append(np.ndarray((self._width, kept[-1]), "<f8", track.rows))
            parts.append(new.T[:, start:stop])
        bounds = np.cumsum(kept) + new_bounds
        rows = np.concatenate(parts, axis=1).T if any(kept) else new
        return _Terms(rows, bounds, bounds[1:] - seen)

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
        tracks: Sequence[Track],
        events: EventSpans,
        over: Bools,
        cuts: Spans,
        new: list[Floats],
    ) -> tuple[Spans, list[Floats]]:
        """Merge the new pieces into their events, and return the events that are now windows."""
        merged = np.full((len(over), self._summaries[-1].stop), np.nan)
        begun = events.next_window > events.start
        if begun.any() and merged.size:
            kept = b"".join([tracks[episode].summary for episode in events.episode[begun].tolist()])
            merged[begun] = np.frombuffer(kept).reshape(-1, merged.shape[1])
        if new:
            pieces = np.hstack(new)
            rank = ranks(np.bincount(cuts.event)) + begun[cuts.event]
            merged[cuts.event[rank == 0]] = pieces[rank == 0]
            for turn in range(1, rank.max() + 1):
                event, later = cuts.event[rank == turn], pieces[rank == turn]
                for metric, part in zip(self._metrics, self._summaries, strict=True):
                    merged[event, part] = metric.merge(merged[event, part], later[:, part])
            for event in np.unique(cuts.event[~over[cuts.event]]).tolist():
                tracks[events.episode[event]].summary = merged[event].tobytes()

        config = self.horizon.config
        # A start whose end never came is a tail.
        scored = events.complete if config.events and config.tail == "drop" else over
        chosen = np.flatnonzero(scored & ((events.stop > events.start) | config.is_whole_episode))
        spans = Spans(chosen, events.start[chosen], events.stop[chosen])
        return spans, [merged[chosen, part] for part in self._summaries]

    def _store(
        self, tracks: Sequence[Track], table: _Terms, needed_from: Ints, positions: list[Ints]
    ) -> None:
        # One row more, since an event that is found to be over needs the id of its last step.
        starts = np.maximum(needed_from - 1, table.bounds[:-1])
        columns = np.array([starts, table.bounds[1:], *positions]).T.tolist()
        for track, (start, stop, *place) in zip(tracks, columns, strict=True):
            track.event_start, track.next_window, track.seen, track.done, track.first_step = place
            track.rows = table.rows[start:stop].tobytes("F")

    def _score(
        self,
        episodes: list[EpisodeKey],
        results: Floats,
        whole: Bools,
        sums: list[bytes],
        places: Ints,
        summaries: list[Floats],
    ) -> ScoredWindows | None:
        results = results[places[:, 0]]
        if not self.horizon.config.is_whole_episode:
            results = np.full_like(results, np.nan)
        windows = Windows(places[:, 2], *results.T)
        values, weights = np.empty((2, len(places), len(self._metrics)))
        for column, (metric, summary) in enumerate(zip(self._metrics, summaries, strict=True)):
            values[:, column], weights[:, column] = metric.value(summary, windows)
        unknown = ~((np.abs(values) < LARGEST) & (weights > 0) & (weights < LARGEST))
        if self.horizon.config.is_whole_episode:
            unknown[~whole[places[:, 0]]] = True
        values[unknown], weights[unknown] = np.nan, 0.0
        scored = ~unknown.all(axis=1)
        if not scored.all():
            places, values, weights = places[scored], values[scored], weights[scored]
        if not len(places):
            return None

        is_first = np.diff(places[:, 0], prepend=-1) > 0
        owners, places[:, 0] = places[is_first, 0].tolist(), is_first.cumsum() - 1
        sums = add_windows([sums[at] for at in owners], self._metrics, places, values, weights)
        scores = WindowScores(
            self.horizon.name,
            self.horizon.layout,
            tuple(metric.name for metric in self._metrics),
            [episodes[at] for at in owners],
            places.tobytes(),
            values.tobytes(),
            weights.tobytes(),
        )
        return ScoredWindows(scores, owners, sums)
