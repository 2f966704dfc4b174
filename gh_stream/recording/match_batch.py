"""Many environments that step together, recorded as arrays."""

from types import TracebackType
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from gh_stream.errors import BadRecordError
from gh_stream.recording.batch_labels import placed_by_return, relabelled
from gh_stream.recording.batch_track import (
    RUNNING,
    BatchTrack,
    Labelling,
    Matches,
    Moves,
    Rewards,
)
from gh_stream.recording.batch_values import STEP_FIELDS, StepValues, add_field, points_of, shaped
from gh_stream.recording.buffer import Buffer
from gh_stream.recording.episode import WIDE_STATE
from gh_stream.recording.values import TooWideError
from gh_stream.records.frame import ENDS, Bools, Floats, Ints
from gh_stream.records.identity import OUTCOMES, POINTS, MatchKey
from gh_stream.stats.grouping import group, rows_by_group

Autoreset = Literal["same_step", "next_step", "disabled"]
_AUTORESETS = ("same_step", "next_step", "disabled")
_TERMINATED, _TRUNCATED, _ABANDONED = map(ENDS.index, ("terminated", "truncated", "abandoned"))
_BYTES_A_STEP, _BYTES_AN_EPISODE = 16, 200  # beside their columns
_NOT_RESET = (
    "An environment ended again on the step after its end, with no reward. If it was not reset, "
    'that step is recorded as a match of its own: pass autoreset="disabled" to `recorder.batch`'
)


class MatchBatch:
    """Made by `Recorder.batch`. Use it from one thread at a time.

    As a context manager it abandons, when the block ends, the matches that are still running.
    """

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
        self._sample, self._autoreset = sample, autoreset
        self._labelling = relabelled(Labelling({}), labels, *shape)
        self._rng = np.random.default_rng()
        self._widths: dict[str, tuple[int, ...]] = {}

        # By environment: its present match, or its last.
        self._is_playing, self._is_over, self._is_sampled = np.zeros((3, self.size), np.bool_)
        self._number = np.zeros(self.size, np.int64)
        self._labelling_of = np.full(self.size, None, object)
        self._lengths = np.zeros(shape, np.int64)
        self._returns = np.zeros(shape)
        self._has_reward = np.zeros(self.size, np.bool_)

        self._buffer = buffer
        self._track = BatchTrack(first_match, self.seats, self._running)
        buffer.open_batch(self._track, self.reset, self.size * self.seats)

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
        by_environment, by_seat = (self.size,), (self.size, self.seats)
        one_each = (by_seat, by_environment) if self.seats == 1 else (by_seat,)
        takes_turns = seat is not None and self.seats > 1
        try:
            values = self._read(fields, by_environment if takes_turns else one_each[-1])
            is_active, moved = self._movers(seat, active)
            rewards = None if reward is None else self._rewards(reward, moved, takes_turns)
            is_terminated = self._mask("terminated", terminated) & is_active
            ending = np.flatnonzero(
                is_terminated | (self._mask("truncated", truncated) & is_active)
            )
            points, ranks = np.full((2, len(ending), self.seats), np.nan)
            if outcome is not None:
                points[:] = points_of(
                    shaped("outcome", outcome, *one_each).reshape(by_seat)[ending]
                )
            if rank is not None:
                ranks[:] = shaped("rank", rank, *one_each).reshape(by_seat)[ending]
                ranks[~((ranks >= 1) & (ranks <= 2**31))] = np.nan
            given = {"training_step": training_step, "labels": labels}
            if changes := {name: value for name, value in given.items() if value is not None}:
                self.label_episodes(**changes)
        except BadRecordError as error:
            raise ValueError(str(error)) from None

        with self._track.lock:
            self._begin(np.flatnonzero(is_active & ~self._is_playing))
            size_bytes = self._add_moves(values, moved, rewards, takes_turns)
            if rewards is not None:
                self._add_rewards(rewards, moved, is_active, ending)
            for name in values.flags.keys() & OUTCOMES:
                is_flagged = values.flags[name].reshape(self.size, -1) & moved
                points[is_flagged[ending] & np.isnan(points)] = POINTS[name]
            ends = np.where(is_terminated[ending], _TERMINATED, _TRUNCATED)
            self._end(ending, ends, points, ranks)
            if self._autoreset == "next_step":  # those that were over spent this step on that
                self._is_over[:] = False
            self._is_over[ending] = self._autoreset != "same_step"
        self._buffer.add_to_batch(self._track, size_bytes + points.size * _BYTES_AN_EPISODE)

    def reset(self, environments: Any = None) -> None:
        """Have these environments, given as a mask, or else all, begin a new match.

        A match that is still running there is abandoned.
        """
        chosen = self._mask("environments", environments, True)
        with self._track.lock:
            running = np.flatnonzero(chosen & self._is_playing)
            points, ranks = np.full((2, len(running), self.seats), np.nan)
            self._end(running, np.full(len(running), _ABANDONED), points, ranks)
            self._is_over &= ~chosen
        if len(running):
            self._buffer.add_to_batch(self._track, 0)

    def close(self) -> None:
        """Abandon the matches that are still running. Closing the recorder does this too."""
        self.reset()
        self._buffer.close_batch(self._track)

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

    def _begin(self, environments: Ints) -> None:
        track, count = self._track, len(environments)
        self._number[environments] = track.next_match + np.arange(count)
        track.next_match += count
        self._is_playing[environments], self._has_reward[environments] = True, False
        self._is_sampled[environments] = self._rng.random(count) < self._sample
        self._labelling_of[environments] = self._labelling
        self._lengths[environments] = self._returns[environments] = 0

    def _add_moves(
        self, values: StepValues, moved: Bools, rewards: Floats | None, takes_turns: bool
    ) -> int:
        """It returns how many bytes they take."""
        cells = np.flatnonzero(moved & self._is_sampled[:, None] if self._sample < 1 else moved)
        environments, seats = np.divmod(cells, self.seats)
        rows = environments if takes_turns else cells

        def of_movers(column: NDArray[Any]) -> NDArray[Any]:
            return column if len(rows) == len(column) else column.take(rows, axis=0)

        columns = {name: of_movers(column) for name, column in values.columns.items()}
        if rewards is not None:
            columns["reward"] = rewards.ravel()[cells]
        flags = {name: of_movers(mask) for name, mask in values.flags.items()}
        episodes = self._number[environments] * self.seats + seats
        self._track.moves.append(Moves(episodes, self._lengths.ravel()[cells], columns, flags))
        self._track.action_names |= values.action_names
        self._lengths += moved
        return len(cells) * _BYTES_A_STEP + sum(column.nbytes for column in columns.values())

    def _add_rewards(self, rewards: Floats, moved: Bools, is_active: Bools, ending: Ints) -> None:
        """Add to the returns, and note the rewards of the players who did not move."""
        if not is_active.all():
            rewards[~is_active] = 0.0
        with np.errstate(invalid="ignore"):
            self._returns += rewards
        self._has_reward |= is_active
        is_told = rewards != 0
        is_told[ending] = True  # a last reward of 0 says that the return is known
        environments, seats = np.divmod(np.flatnonzero(is_told & ~moved), self.seats)
        is_sampled = self._is_sampled[environments]
        if len(environments := environments[is_sampled]):
            seats = seats[is_sampled]
            episodes = self._number[environments] * self.seats + seats
            latest_steps = np.maximum(self._lengths[environments, seats] - 1, 0)
            self._track.rewards.append(
                Rewards(episodes, latest_steps, rewards[environments, seats])
            )

    def _end(self, environments: Ints, ends: Ints, points: Floats, ranks: Floats) -> None:
        if not len(environments):
            return
        matches = self._matches(environments, ends, points, ranks)
        if self._highest_return_wins and ends[0] != _ABANDONED:
            for own in rows_by_group(group(matches.labelling)):
                teams = matches.labelling[own[0]].facts.get("team")
                own = own[np.isnan(points[own]).all(axis=1)]
                teams = None if teams is None else teams[environments[own]]
                points[own], by_return = placed_by_return(matches.returns[own], teams)
                ranks[own] = np.where(np.isnan(ranks[own]), by_return, ranks[own])
        if self.seats > 1 and self._autoreset == "same_step" and ends[0] != _ABANDONED:
            is_empty = (matches.lengths.min(axis=1) == 0) & (matches.returns == 0).all(axis=1)
            if is_empty.any():
                self._buffer.notice("not reset", _NOT_RESET)
        self._track.ended.append(matches)
        self._is_playing[environments] = False

    def _running(self) -> Matches:
        running = np.flatnonzero(self._is_playing)
        unknown = np.full((len(running), self.seats), np.nan)
        return self._matches(running, np.full(len(running), RUNNING), unknown, unknown)

    def _matches(self, environments: Ints, ends: Ints, points: Floats, ranks: Floats) -> Matches:
        has_reward = self._has_reward[environments, None]
        return Matches(
            number=self._number[environments],
            environment=environments,
            labelling=self._labelling_of[environments],
            is_sampled=self._is_sampled[environments],
            end=ends,
            lengths=self._lengths[environments],
            returns=np.where(has_reward, self._returns[environments], np.nan),
            points=points,
            rank=ranks,
        )
