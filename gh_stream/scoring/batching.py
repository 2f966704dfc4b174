"""Score admitted steps, together wherever their episodes are of one kind and have one pool."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.scores import WindowScores
from gh_stream.records.slots import boxed
from gh_stream.records.spans import bounds_of, objects, rows_in
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.records.step_pool import StepPool
from gh_stream.scoring.chance_models import ChanceModels
from gh_stream.scoring.charting import CHANCE_FIELDS, CourseSoFar, chart
from gh_stream.scoring.episode_slots import EpisodeSlots, Kind
from gh_stream.scoring.frame_table import NO_POOL, Ending, FrameTable
from gh_stream.scoring.horizon_scorer import StepBatch
from gh_stream.scoring.luck import note_luck
from gh_stream.scoring.moves import hash_moves
from gh_stream.scoring.totalling import Standing, standing
from gh_stream.stats.grouping import crossed, group, rows_by_group

_MAX_FIELDS = 128
_BATCH_BYTES = 2**23  # so that a batch's columns stay in the processor's cache
_BYTES_AN_EPISODE = 2_000
_RESULTS = ("points", "stated_return", "stated_length", "rank")


class _Turn(NamedTuple):
    """For each episode, its next steps that have the same columns and lie in one block."""

    slots: Ints
    pool: Ints
    start: Ints  # where its steps begin in the list of all admitted steps
    size: Ints
    end: Ints  # an `Ending`

    def take(self, rows: Ints) -> "_Turn":
        return _Turn._make(column[rows] for column in self)


class StepScorer:
    def __init__(
        self, config: Config, episodes: EpisodeSlots, models: ChanceModels, counts: Counter[str]
    ) -> None:
        self._config, self._episodes, self._models, self._counts = config, episodes, models, counts
        self._layouts = episodes.layouts

    def score(
        self, frames: FrameTable, slots: Ints, windows: list[WindowScores], blocks: list[Standing]
    ) -> None:
        """Add the windows that these frames complete, and the blocks that they close."""
        order = group(slots).argsort(kind="stable")
        frames, slots = frames.take(order), slots[order]
        rows_in_pools = rows_in(frames.start, frames.size)
        pools = [*frames.pools, StepPool([])]  # `NO_POOL` is the last
        for turn, closes_block in self._turns(frames, slots):
            for some in self._batches(turn, pools):
                rows = rows_in_pools[rows_in(some.start, some.size)]
                with np.errstate(all="ignore"):  # NaN stands for "no value" throughout
                    windows += self._score_batch(some, pools[some.pool[0]], rows)
            self._episodes["steps"][turn.slots] += turn.size
            self._episodes["block_steps"][turn.slots] += turn.size
            if closes_block.any():
                blocks.append(self._close_blocks(turn.slots[closes_block]))
        self._counts["steps"] += len(rows_in_pools)

    def _turns(self, frames: FrameTable, slots: Ints) -> Iterator[tuple[_Turn, Bools]]:
        """Of frames that are sorted by episode. With each turn, whether it closes each's block."""
        bounds, has_steps = bounds_of(frames.size), frames.size > 0
        lasts = np.flatnonzero(np.diff(slots, append=-1))
        slots, end, stop = slots[lasts], frames.end[lasts], bounds[lasts + 1]
        start = np.append(0, stop)[:-1]
        # A stretch is a run of steps from one pool, whichever episodes they are of.
        begins_stretch = np.diff(frames.pool[has_steps], prepend=NO_POOL) != 0
        stretch_starts = np.append(bounds[:-1][has_steps][begins_stretch], bounds[-1])
        stretch_stops = np.append(stretch_starts[1:], bounds[-1])
        stretch_pools = np.append(frames.pool[has_steps][begins_stretch], NO_POOL)
        while len(slots):
            stretch = stretch_starts.searchsorted(start, "right") - 1
            room = np.maximum(self._config.block_steps - self._episodes["block_steps"][slots], 0)
            size = np.minimum(np.minimum(stretch_stops[stretch], stop) - start, room)
            goes_on = start + size < stop
            pool = np.where(size, stretch_pools[stretch], NO_POOL)
            yield _Turn(slots, pool, start, size, end * ~goes_on), goes_on & (size == room)
            slots, start, stop, end = (each[goes_on] for each in (slots, start + size, stop, end))

    def _batches(self, turn: _Turn, pools: list[StepPool]) -> Iterator[_Turn]:
        is_first = self._episodes["steps"][turn.slots] == 0
        for alike in rows_by_group(group(self._episodes["kind"][turn.slots], turn.pool, is_first)):
            columns = pools[turn.pool[alike[0]]].columns
            step_bytes = 64 + sum(4 * column.width for column in columns)
            costs = turn.size[alike] * step_bytes + _BYTES_AN_EPISODE
            for rows in rows_by_group(bounds_of(costs)[:-1] // _BATCH_BYTES):
                yield turn.take(alike[rows])

    def _score_batch(self, turn: _Turn, pool: StepPool, rows: Ints) -> list[WindowScores]:
        episodes, slots = self._episodes, turn.slots
        kind, steps_before = episodes["kind"][slots[0]], episodes["steps"][slots]
        if not steps_before[0]:
            kind = replace(kind, model=self._models.of(kind.game))
        charted, has_first_chance = _charted(kind.fields, pool.names, self._layouts.has_returns)
        if has_first_chance and kind.is_charted:
            layouts = self._layouts.with_chances(kind.layouts, slots, bool(steps_before[0]))
            kind = replace(kind, layouts=layouts)

        zscore = self._config.zscore.get(kind.game)
        steps = Steps(pool, rows, bounds_of(turn.size), episodes["last_flags"][slots], zscore)
        self._note_fields(kind, turn, pool, steps)
        if len(steps):
            steps.remember_in(episodes.memory, slots)
            if charted and kind.is_charted:
                chart(steps, self._charts(slots), kind.model, steps_before, charted)
            self._note_steps(slots, pool, steps, steps_before)
            note_luck(episodes, slots, steps)
        seconds = _durations(episodes["began_at"][slots], episodes["ended_at"][slots])
        batch = StepBatch(
            steps,
            slots,
            episodes["key"][slots],
            (turn.end == Ending.TERMINATED) | (turn.end == Ending.TRUNCATED),
            np.column_stack([*(episodes[name][slots] for name in _RESULTS), seconds]),
            episodes["whole"][slots],
        )
        scored = (self._layouts[layout].advance(batch) for layout in kind.layouts)
        return [self._layouts.in_full(windows) for windows in scored if windows]

    def _charts(self, slots: Ints) -> list[CourseSoFar]:
        charts = [each or CourseSoFar() for each in self._episodes["chart"][slots].tolist()]
        self._episodes["chart"][slots] = objects(charts)
        return charts

    def _note_fields(self, kind: Kind, turn: _Turn, pool: StepPool, steps: Steps) -> None:
        """Give each episode the kind that has its fields so far."""
        episodes, slots, is_over = self._episodes, turn.slots, turn.end > 0
        has_flag = np.zeros(len(slots), np.bool_)
        for rows in steps.flag_rows.values():
            has_flag[steps.bounds.searchsorted(rows, "right") - 1] = True
        present = np.array(
            [
                has_flag,
                is_over & ~np.isnan(episodes["points"][slots]),
                ~np.isnan(episodes["stated_return"][slots]),
                is_over & ~np.isnan(episodes["rank"][slots]),
            ]
        )
        for own in rows_by_group(crossed(*present)):
            fields = _fields_after(kind.fields, pool.names, *present[:, own[0]].tolist())
            episodes["kind"][slots[own]] = _shared(replace(kind, fields=fields))

    def _note_steps(self, slots: Ints, pool: StepPool, steps: Steps, steps_before: Ints) -> None:
        episodes, starts = self._episodes, steps.bounds[:-1]
        episodes["last_flags"][slots] = boxed(())
        for name, rows in steps.flag_rows.items():
            for slot in slots[np.isin(steps.bounds[1:] - 1, rows)].tolist():
                episodes["last_flags"][slot] += (name,)
        self._counts["non_finite"] += _count_not_finite(steps, pool.names)
        if "timestamp" in steps:
            times = steps["timestamp"]
            self._counts["clock_reversals"] += int((times < steps.latest("time", times)).sum())
            for name, pick in (("began_at", np.fmin), ("ended_at", np.fmax)):
                episodes[name][slots] = pick(episodes[name][slots], pick.reduceat(times, starts))
        if "action" in steps or "action_vector" in steps:
            episodes["moves"][slots] ^= hash_moves(steps, steps_before)

    def _close_blocks(self, slots: Ints) -> Standing:
        closed = standing(self._episodes, slots, closes_block=True)
        self._episodes["block"][slots] += 1
        self._episodes["block_steps"][slots] = 0
        self._episodes["luck"][slots] = self._episodes["action_luck"][slots] = np.nan
        for kind, own in self._episodes.by_kind(slots):
            for layout in kind.layouts:
                self._layouts[layout].tracks.clear_sums(slots[own])
        return closed


def _count_not_finite(steps: Steps, columns: tuple[str, ...]) -> int:
    """How many steps hold a value that is not finite. A masked action's logit or value is fine."""
    bad = np.zeros(len(steps), np.bool_)
    for name in columns:
        if name == "action_values":
            continue
        values = steps.raw(name)
        wrong = values == np.inf if name == "action_logits" else np.isinf(values)
        if wrong.any():
            bad |= wrong.reshape(len(steps), -1).any(axis=1)
    return int(bad.sum())


@lru_cache(maxsize=1024)
def _shared(kind: Kind) -> Kind:
    """One copy for all episodes, since the same object compares soonest."""
    return kind


@lru_cache(maxsize=256)
def _charted(
    before: tuple[str, ...], columns: tuple[str, ...], has_returns: bool
) -> tuple[tuple[str, ...], bool]:
    """The fields to chart, and whether these columns give the episode its first chance."""
    fields = {*before, *columns}
    chances = tuple(name for name in CHANCE_FIELDS if name in fields)
    rewards = ("reward",) * (has_returns and "reward" in fields)
    return chances + rewards, bool(chances) and set(chances).isdisjoint(before)


@lru_cache(maxsize=256)
def _fields_after(
    before: tuple[str, ...], columns: tuple[str, ...], *present: bool
) -> tuple[str, ...]:
    fields = {*before, *columns, *compress(("event_flag", "outcome", "reward", "rank"), present)}
    fields |= {name.removesuffix("_vector") for name in columns}
    return tuple(sorted(fields, key=lambda name: ("." in name, name))[:_MAX_FIELDS])


def _durations(began_at: Floats, ended_at: Floats) -> Floats:
    """NaN where only the end has a date: a time that was never set is 0, and so in 1970."""
    is_undated = (began_at < UNIX_SECONDS[0] / 10) & (ended_at >= UNIX_SECONDS[0])
    return np.where(is_undated, np.nan, ended_at - began_at)
