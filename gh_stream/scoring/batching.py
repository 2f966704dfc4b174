"""Score runs of steps together, wherever their episodes have the same game and columns."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress
from math import isnan
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np

from gh_stream.config import Config
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Column, Frame
from gh_stream.records.identity import POINTS
from gh_stream.records.scores import WindowScores
from gh_stream.records.totals import Status
from gh_stream.scoring.charting import CHANCE_FIELDS, chart
from gh_stream.scoring.episode_state import EpisodeState
from gh_stream.scoring.horizon_scorer import StepBatch
from gh_stream.scoring.layouts import Layouts
from gh_stream.scoring.moves import hash_moves

_MAX_FIELDS = 128
# A batch's columns should stay in the processor's cache.
_BATCH_BYTES = 2**23
_BATCH_EPISODES = 256
_flags_of = attrgetter("flags")


class FrameGroup(msgspec.Struct, gc=False):
    """Frames of one episode that have the same columns, and lie in one block."""

    episode: EpisodeState
    columns: tuple[Column, ...] | None = None  # until it has a step
    frames: list[Frame] = []
    steps: int = 0
    closes_block: bool = False
    end: Status | None = None


def score_runs(
    runs: Iterable[FrameGroup], layouts: Layouts, config: Config, counts: Counter[str]
) -> Iterator[WindowScores]:
    """At most one run of each episode."""
    alike: dict[tuple[Any, ...], list[FrameGroup]] = {}
    for run in runs:
        episode = run.episode
        charted, has_first_chance = _charted(episode.fields, run.columns, layouts.has_returns)
        if has_first_chance and episode.chart:
            episode.tracks = layouts.with_chances(episode.tracks)
        kind = episode.key.game, run.columns, episode.chart and (episode.chart.model,)
        alike.setdefault((charted, kind, *episode.tracks), []).append(run)
    for (charted, *_), group in alike.items():
        for some in _batches(group):
            with np.errstate(all="ignore"):  # NaN stands for "no value" throughout
                batch = _batch(some, charted, config, counts)
                scored = [
                    layouts[layout].advance([run.episode.tracks[layout] for run in some], batch)
                    for layout in some[0].episode.tracks
                ]
            yield from map(layouts.in_full, filter(None, scored))


def _batches(runs: list[FrameGroup]) -> Iterator[list[FrameGroup]]:
    step_bytes = 64 + sum(4 * column.width for column in runs[0].columns or ())
    start = size = 0
    for stop, run in enumerate(runs, 1):
        size += run.steps * step_bytes
        if size >= _BATCH_BYTES or stop - start == _BATCH_EPISODES or stop == len(runs):
            yield runs[start:stop]
            start, size = stop, 0


def _batch(
    runs: list[FrameGroup], charted: tuple[str, ...], config: Config, counts: Counter[str]
) -> StepBatch:
    episodes = [run.episode for run in runs]
    steps = Steps(
        [run.frames for run in runs],
        [episode.last_flags for episode in episodes],
        config.zscore.get(episodes[0].key.game),
    )
    columns = tuple(column.name for column in runs[0].columns or ())
    for run in runs:
        _note_fields(run, columns)
    steps.remember_in([episode.memory for episode in episodes])
    steps_before = np.array([episode.steps for episode in episodes])
    if (
        charted
        and len(steps)
        and (charts := [episode.chart for episode in episodes if episode.chart])
    ):
        chart(steps, charts, steps_before, charted)

    counts["non_finite"] += _count_not_finite(steps, columns)
    if "timestamp" in steps:
        times = steps["timestamp"]
        counts["clock_reversals"] += int((times < steps.latest("time", times)).sum())

        _note_times(episodes, steps)
    if "action" in steps or "action_vector" in steps:
        hashes = hash_moves(steps, steps_before)
        for episode, moves in zip(episodes, hashes.tolist(), strict=True):
            episode.moves ^= moves
    results = [(POINTS[e.outcome], e.stated_return, e.stated_length, e.rank) for e in episodes]
    return StepBatch(
        steps,
        [episode.key for episode in episodes],
        np.array([run.end is Status.ENDED for run in runs]),
        np.array(results, np.float64),
        np.array([episode.whole for episode in episodes]),
    )


def _note_times(episodes: list[EpisodeState], steps: Steps) -> None:
    times, starts = steps["timestamp"], steps.bounds[:-1]
    firsts, lasts = (pick.reduceat(times, starts).tolist() for pick in (np.fmin, np.fmax))
    for episode, first, last in zip(episodes, firsts, lasts, strict=True):
        if not isnan(first):
            episode.began_at = first if episode.began_at is None else min(first, episode.began_at)
            episode.ended_at = last if episode.ended_at is None else max(last, episode.ended_at)


def _count_not_finite(steps: Steps, columns: tuple[str, ...]) -> int:
    """How many steps hold a value that is not finite. A masked action's logit is fine."""
    bad = np.zeros(len(steps), np.bool_)
    for name in columns:
        values = steps.raw(name)
        wrong = values == np.inf if name == "action_logits" else np.isinf(values)
        if wrong.any():
            bad |= wrong.reshape(len(steps), -1).any(axis=1)
    return int(bad.sum())


def _note_fields(run: FrameGroup, columns: tuple[str, ...]) -> None:
    episode, flagged = run.episode, any(map(_flags_of, run.frames))
    if run.frames and (flagged or episode.last_flags):
        flags, last_row = run.frames[-1].flags, run.frames[-1].size - 1
        episode.last_flags = tuple(name for name, rows in flags.items() if last_row in rows)
    has_outcome, has_return = bool(run.end and episode.outcome), episode.stated_return is not None
    has_rank = bool(run.end and episode.rank)
    episode.fields = fields_after(
        episode.fields, columns, flagged, has_outcome, has_return, has_rank
    )


@lru_cache(maxsize=256)
def _charted(
    before: tuple[str, ...], columns: tuple[Column, ...] | None, has_returns: bool
) -> tuple[tuple[str, ...], bool]:
    """The fields to chart, and whether these columns give the episode its first chance."""
    fields = {*before, *(column.name for column in columns or ())}
    chances = tuple(name for name in CHANCE_FIELDS if name in fields)
    rewards = ("reward",) * (has_returns and "reward" in fields)
    return chances + rewards, bool(chances) and set(chances).isdisjoint(before)


@lru_cache(maxsize=256)
def fields_after(
    before: tuple[str, ...], columns: tuple[str, ...], *present: bool
) -> tuple[str, ...]:
    fields = {*before, *columns, *compress(("event_flag", "outcome", "reward", "rank"), present)}
    fields |= {name.removesuffix("_vector") for name in columns}
    return tuple(sorted(fields, key=lambda name: ("." in name, name))[:_MAX_FIELDS])
