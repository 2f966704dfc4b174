"""Many environments that step together, recorded as arrays."""

from types import TracebackType
from typing import Any, Literal, Self

import numpy as np

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.recording.batch_labels import relabelled
from gh_stream.recording.batch_state import Environments, Results
from gh_stream.recording.batch_track import (
    Labelling,
    Matches,
)
from gh_stream.recording.batch_values import STEP_FIELDS, StepValues, add_field, points_of, shaped
from gh_stream.recording.buffer import Buffer
from gh_stream.recording.episode import WIDE_STATE
from gh_stream.recording.tracks import EpisodeTrack
from gh_stream.recording.values import TooWideError
from gh_stream.records.frame import ENDS, Bools, Floats
from gh_stream.records.identity import OUTCOMES, POINTS, MatchKey

Autoreset = Literal["same_step", "next_step", "disabled"]
_AUTORESETS = ("same_step", "next_step", "disabled")
_BYTES_AN_EPISODE = 200
_NOT_RESET = (
    "An environment ended again on the step after its end, with no reward. If it was not reset, "
    'that step is recorded as a match of its own: pass autoreset="disabled" to `recorder.batch`'
)


class MatchBatch:
    """Made by `Recorder.batch`. Use it from one thread at a time.

    Matches that still run are abandoned when it is closed or discarded, or its `with` block ends.
    """

    _is_open = False

    def __init__(
        self,
        buffer: Buffer,
        first_match: MatchKey,
        shape: tuple[int, int],
        labels: dict[str, Any],
        highest_return_wins: bool,
        sample: float,
        autoreset: Autoreset,
    ) -> None:
        if min(shape) < 1:
            raise ValueError("a batch needs at least one environment, and one agent")
        if not 0 <= sample <= 1:
            raise ValueError(f"sample is a share from 0 to 1, not {sample}")
        if autoreset not in _AUTORESETS:
            raise ValueError(f"autoreset is one of {', '.join(_AUTORESETS)}, not {autoreset!r}")
        if highest_return_wins and shape[1] < 2:
            raise ValueError("highest_return_wins needs `agents` for two seats or more")
        self.size, self.seats = shape
        self._highest_return_wins = highest_return_wins
        self._autoreset = autoreset
        self._labelling = relabelled(Labelling({}), labels, *shape)
        self._widths: dict[str, tuple[int, ...]] = {}
        self._is_over = np.zeros(self.size, np.bool_)  # it has ended, and is not yet reset
        self._environments = Environments(first_match, *shape, sample)
        self._buffer, self._track = buffer, self._environments.track
        buffer.open_batch(self._track, self._environments.abandon, self.size * self.seats)
        self._is_open = True

    def label_episodes(self, **changes: Any) -> None:
        """Change `agents`, `training_step` or another label, for matches that have no step yet."""
        self._labelling = relabelled(self._labelling, changes, self.size, self.seats)

    def step(
        self,
        *,
        seat: Any = None,
        active: Any = None,
        reward: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        outcome: Any = None,
        rank: Any = None,
        training_step: Any = None,
        labels: Any = None,
        **fields: Any,
    ) -> None:
        """Record one step of each environment. docs/recording.md describes the arrays.

        It copies them, and never waits for the network. An array of the wrong shape raises a
        `ValueError`, and then nothing of this step is recorded.
        """
        if not self._is_open:
            raise GhStreamError("this batch is closed")
        takes_turns = seat is not None and self.seats > 1
        one_each = (self.size,) if takes_turns or self.seats == 1 else (self.size, self.seats)
        try:
            values = self._read(fields, one_each)
            is_active, moved = self._movers(seat, active)
            rewards = None if reward is None else self._rewards(reward, moved, takes_turns)
            results = self._results(is_active, terminated, truncated, outcome, rank)
            given = {"training_step": training_step, "labels": labels}
            if changes := {name: value for name, value in given.items() if value is not None}:
                self.label_episodes(**changes)
        except BadRecordError as error:
            raise ValueError(str(error)) from None
        self._record(values, is_active, moved, rewards, results, takes_turns)

    def step_values(
        self, values: StepValues, active: Bools, told: dict[int, EpisodeTrack], **results: Any
    ) -> None:
        """`step` for the wrappers of one-player games, which have made the columns themselves.

        `told` has, by environment, what has been learnt of a running episode.
        """
        with self._track.lock:
            self._environments.begin(active, self._labelling)
            for environment, track in told.items():
                self._environments.add_facts(environment, track)
        self._record(values, active, active[:, None], None, self._results(active, **results), False)

    def _record(
        self,
        values: StepValues,
        is_active: Bools,
        moved: Bools,
        rewards: Floats | None,
        results: Results,
        takes_turns: bool,
    ) -> None:
        ending = results.environments
        for name in values.flags.keys() & OUTCOMES:
            is_flagged = values.flags[name].reshape(self.size, -1) & moved
            results.points[is_flagged[ending] & np.isnan(results.points)] = POINTS[name]

        with self._track.lock:
            self._environments.begin(is_active, self._labelling)
            size_bytes = self._environments.add_moves(values, moved, rewards, takes_turns)
            if rewards is not None:
                self._environments.add_rewards(rewards, moved, is_active, ending)
            if len(ending):
                self._check_resets(self._environments.end(results, self._highest_return_wins))
        if self._autoreset == "next_step":  # those that were over spent this step on that
            self._is_over[:] = False
        self._is_over[ending] = self._autoreset != "same_step"
        self._buffer.add_to_batch(self._track, size_bytes + results.points.size * _BYTES_AN_EPISODE)

    def reset(self, environments: Any = None) -> None:
        """Have these environments, given as a mask, or else all, begin a new match.

        A match that is still running there is abandoned.
        """
        chosen = self._mask("environments", environments, True)
        self._environments.abandon(chosen)
        self._is_over &= ~chosen
        self._buffer.add_to_batch(self._track, 0)

    def close(self) -> None:
        """Abandon the matches that are still running. Closing the recorder does this too."""
        if self._is_open:
            self._is_open = False
            self._buffer.close_batch(self._track)

    def __del__(self) -> None:
        self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _mask(self, field: str, value: Any, default: bool = False) -> Bools:
        return shaped(field, default if value is None else value, (self.size,)).astype(np.bool_)

    def _read(self, fields: dict[str, Any], shape: tuple[int, ...]) -> StepValues:
        values = StepValues({}, {}, set())
        for field, value in fields.items():
            if field not in STEP_FIELDS:
                raise TypeError(f"a batch's steps have no {field!r}; use {', '.join(STEP_FIELDS)}")
            try:
                if value is not None:
                    add_field(values, field, value, shape)
            except TooWideError as error:
                if field != "state":
                    raise ValueError(f"can't read {field}: {error}") from None
                self._buffer.notice("wide", WIDE_STATE)
        for name, column in values.columns.items():
            if self._widths.setdefault(name, column.shape[1:]) != column.shape[1:]:
                raise ValueError(f"{name} had {self._widths[name][0]} numbers a step until now")
        return values

    def _movers(self, seat: Any, active: Any) -> tuple[Bools, Bools]:
        """The environments that take this step, and by environment and seat, who moves in it."""
        by_seat = self.size, self.seats
        may_move = shaped("active", True if active is None else active, by_seat[:1], by_seat)
        moved = may_move.astype(np.bool_).reshape(self.size, -1) & ~self._is_over[:, None]
        is_active: Bools = np.logical_or.reduce(list(moved.T))
        if seat is None:
            return is_active, np.broadcast_to(moved, by_seat)
        seats = shaped("seat", seat, by_seat[:1])
        is_seat = np.column_stack([seats == each for each in range(self.seats)])
        if np.count_nonzero(is_seat & is_active[:, None]) < np.count_nonzero(is_active):
            raise ValueError(
                f"seat must be from 0 to {self.seats - 1}, as `agents` has {self.seats}"
            )
        return is_active, moved & is_seat

    def _rewards(self, reward: Any, moved: Bools, takes_turns: bool) -> Floats:
        """By environment and seat. One reward for an environment is that of the seat that moved."""
        by_seat = self.size, self.seats
        shapes = (by_seat[:1], by_seat) if takes_turns or self.seats == 1 else (by_seat,)
        rewards = shaped("reward", reward, *shapes).astype(np.float64)
        rewards[np.isnan(rewards)] = np.inf
        return rewards if rewards.ndim == 2 else np.where(moved, rewards[:, None], 0.0)

    def _results(
        self,
        is_active: Bools,
        terminated: Any,
        truncated: Any,
        outcome: Any = None,
        rank: Any = None,
    ) -> Results:
        is_terminated = self._mask("terminated", terminated)
        ending = np.flatnonzero(is_active & (is_terminated | self._mask("truncated", truncated)))
        ends = np.where(is_terminated[ending], ENDS.index("terminated"), ENDS.index("truncated"))
        points, ranks = np.full((2, len(ending), self.seats), np.nan)
        by_seat = self.size, self.seats
        shapes = (by_seat, by_seat[:1]) if self.seats == 1 else (by_seat,)
        if outcome is not None:
            points[:] = points_of(shaped("outcome", outcome, *shapes).reshape(by_seat)[ending])
        if rank is not None:
            ranks[:] = shaped("rank", rank, *shapes).reshape(by_seat)[ending]
            ranks[~((ranks >= 1) & (ranks <= 2**31))] = np.nan
        return Results(ending, ends, points, ranks)

    def _check_resets(self, ended: Matches) -> None:
        if self.seats > 1 and self._autoreset == "same_step":
            is_empty = (ended.lengths.min(axis=1) == 0) & (ended.returns == 0).all(axis=1)
            if is_empty.any():
                self._buffer.notice("not reset", _NOT_RESET)
