"""One player's trajectory, step by step."""

from collections.abc import Callable, Mapping
from time import perf_counter
from types import TracebackType
from typing import Any, Self

from numpy import ndarray

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_VECTOR_WIDTH
from gh_stream.recording.buffer import RECORD_BYTES, Buffer
from gh_stream.recording.packing import ROW_FIELDS, RecordedStep
from gh_stream.recording.tracks import EpisodeTrack, place
from gh_stream.recording.values import (
    NUMBER_OR_NONE,
    SCALAR_OR_NONE,
    SINGLE,
    TooWideError,
    pack_vector,
    to_extras,
    to_flag_names,
    to_number,
    to_whole_number,
)
from gh_stream.records.identity import as_flag, as_name, outcome_among
from gh_stream.records.spelling import VECTOR_FIELDS
from gh_stream.records.step import as_outcome


class _Now:
    def __repr__(self) -> str:
        return "<now>"


_NOW: Any = _Now()
_NUMBER_BYTES = 8


class Episode:
    """Made by `Recorder.episode`. Use each from one thread at a time.

    As a context manager it ends when the block does, or is abandoned if the block raises.
    """

    __slots__ = ("_buffer", "_has_own_clock", "_next_id", "_track")

    def __init__(self, buffer: Buffer, track: EpisodeTrack) -> None:
        self._buffer = buffer
        self._track = track
        self._next_id = 0
        self._has_own_clock = False

    @property
    def match_id(self) -> str:
        return self._track.key.match_id

    @property
    def episode_id(self) -> str:
        return self._track.key.episode_id

    def step(
        self,
        *,
        state: Any = None,
        action: Any = None,
        action_prob: Any = None,
        reward: Any = None,
        event_flag: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        outcome: str | None = None,
        step_id: int | None = None,
        timestamp: float | None = _NOW,
        action_logits: Any = None,
        optimal_action: Any = None,
        potential_reward: Any = None,
        lead: Any = None,
        resources: Any = None,
        extras: Any = None,
        win_chance: Any = None,
        luck: Any = None,
        action_values: Any = None,
        team: object = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
        rank: int | None = None,
    ) -> None:
        """Record one step. docs/recording.md describes the fields.

        It copies its arguments and never waits for the network. A value that can't be read costs
        that field and one warning, and raises nothing.
        """
        # This runs on every step of every game, so the usual cases are spelled out in line.
        track, buffer = self._track, self._buffer
        number = self._next_id
        self._next_id = number + 1
        if track.end:
            buffer.reject("the episode has already ended", place(track.key, number))
            return
        if step_id is not None and (given := self._copy("step_id", step_id)[0]) is not None:
            number, self._next_id = given, given + 1
        if event_flag is not None:
            event_flag = self._copy("event_flag", event_flag)[0]
            outcome = outcome or outcome_among(event_flag or ())
        if timestamp is _NOW:
            # The gap between two clocks would pass for a decision's latency.
            timestamp = None if self._has_own_clock else perf_counter()
        elif timestamp is not None:
            self._has_own_clock = True
            timestamp = self._copy("timestamp", timestamp)[0]
        numbers = 0
        if (
            type(state) is ndarray
            and state.dtype is SINGLE
            and 1 < (size := state.size) <= MAX_VECTOR_WIDTH
        ):
            state, numbers = state.tobytes(), size
        elif state is not None:
            state, numbers = self._copy("state", state)
        if type(action) not in SCALAR_OR_NONE:
            action, size = self._copy("action", action)
            numbers += size
        if (
            type(action_prob) is ndarray
            and action_prob.dtype is SINGLE
            and 1 < (size := action_prob.size) <= MAX_VECTOR_WIDTH
        ):
            action_prob, numbers = action_prob.tobytes(), numbers + size
        elif action_prob is not None:
            action_prob, size = self._copy("action_prob", action_prob)
            numbers += size
        if type(reward) not in NUMBER_OR_NONE:
            reward = self._copy("reward", reward)[0]
        row: RecordedStep = (number, event_flag, timestamp, state, action, action_prob, reward)
        if not (
            action_logits is optimal_action is potential_reward is None
            and lead is win_chance is resources is extras is luck is action_values is None
        ):
            rest = (action_logits, optimal_action, potential_reward, lead, win_chance, resources)
            for field, value in zip(
                _LATER_FIELDS, (*rest, extras, luck, action_values), strict=True
            ):
                value, size = (None, 0) if value is None else self._copy(field, value)
                row += (value,)
                numbers += size
        if labels is not None or not (team is training_step is rank is None):
            self._note_facts(team=team, labels=labels, training_step=training_step, rank=rank)
        buffer.add_step(track, row, RECORD_BYTES + _NUMBER_BYTES * numbers)
        if terminated is not None or truncated is not None or outcome is not None:
            self._note_end(terminated, truncated, outcome)

    def end(
        self,
        outcome: str | None = None,
        *,
        truncated: bool = False,
        rank: int | None = None,
        reward: Any = None,
    ) -> None:
        """End the episode, with "win", "loss", "draw" or no outcome. Later calls do nothing.

        `rank` is the player's final place, 1 being best. `reward` is added to that of the last
        step, as when the game ends on another player's move.
        """
        if reward is not None and not self._track.closed:
            self._add_last_reward(reward)
        if rank is not None and not self._track.closed:
            self._note_facts(rank=rank)
        self._note_outcome(outcome)
        self._track.end = self._track.end or ("truncated" if truncated else "terminated")
        self._buffer.end_episode(self._track)

    def abandon(self) -> None:
        """Give up an unfinished episode: its windows count, and it gets no long metrics."""
        self._track.end = self._track.end or "abandoned"
        self._buffer.end_episode(self._track)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is None:
            self.end()
        else:
            self.abandon()

    def __del__(self) -> None:
        self.abandon()

    def _copy(self, field: str, value: Any) -> tuple[Any, int]:
        try:
            return _COPIERS[field](value)
        except Exception as error:  # a game's own types may raise anything
            if field == "state" and isinstance(error, TooWideError):
                self._buffer.notice("wide", WIDE_STATE)
            else:
                self._buffer.lose_field(self._track, self._next_id - 1, field, error)
            return None, 0

    def _add_last_reward(self, reward: Any) -> None:
        """Where the last step has left already, or there is none, it takes a step of its own."""
        number = self._copy("reward", reward)[0]
        if number is not None and not self._buffer.add_reward(self._track, number):
            row = (self._next_id, None, None, None, None, None, number)
            self._buffer.add_step(self._track, row, RECORD_BYTES)

    def _note_facts(self, **facts: Any) -> None:
        self._buffer.set_facts(self._track, self._next_id - 1, facts)

    def _note_end(self, terminated: Any, truncated: Any, outcome: Any) -> None:
        """End as a plain JSON step would. With no outcome yet, `end` may still add one."""
        track = self._track
        if outcome is not None:
            self._note_outcome(outcome)
        try:
            if terminated:
                track.end = "terminated"
            elif truncated:
                track.end = "truncated"
            elif terminated is None and outcome and track.outcome:
                track.end = "terminated"
        except Exception as error:  # such as an array of several
            reason = f"can't read terminated or truncated: {error}"
            self._buffer.reject(reason, place(track.key, self._next_id - 1))
        if track.end and track.outcome:
            self._buffer.end_episode(track)

    def _note_outcome(self, outcome: Any) -> None:
        track = self._track
        if outcome is None or (track.end and track.outcome):
            return
        try:
            if word := as_name(outcome, "outcome"):
                track.outcome = as_outcome(word)
        except BadRecordError as error:
            self._buffer.reject(f"can't read outcome: {error}", place(track.key, self._next_id - 1))


def _copy_number(value: Any) -> tuple[Any, int]:
    return value if type(value) in NUMBER_OR_NONE else to_number(value), 1


def _copy_flags(value: Any) -> tuple[Any, int]:
    return [as_flag(value)] if type(value) is str else to_flag_names(value), 0


_LATER_FIELDS = ROW_FIELDS[ROW_FIELDS.index("action_logits") :]
# Each gives a copy, and how many numbers it holds.
_COPIERS: dict[str, Callable[[Any], tuple[Any, int]]] = {
    **dict.fromkeys(ROW_FIELDS, _copy_number),
    **dict.fromkeys(VECTOR_FIELDS, pack_vector),
    "step_id": lambda value: (to_whole_number(value, -(2**63), 2**63 - 2), 0),
    "event_flag": _copy_flags,
    "extras": lambda value: (to_extras(value), len(value)),
}
WIDE_STATE = (
    f"States of more than {MAX_VECTOR_WIDTH} numbers, such as images, are left out; the rest of "
    "each step is recorded. Pass a smaller `state` for the metrics that read it"
)
