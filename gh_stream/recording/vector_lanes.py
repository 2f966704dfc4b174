"""The episodes of a vector environment, recorded as one batch. Gymnasium and SB3 share it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space

from gh_stream.errors import BadRecordError
from gh_stream.recording.batch_values import StepValues, add_field
from gh_stream.recording.match_batch import MatchBatch
from gh_stream.recording.packing import ROW_FIELDS, fill_frame, readable
from gh_stream.recording.recorder import Recorder
from gh_stream.recording.tracks import FACT_FIELDS, EpisodeTrack
from gh_stream.recording.transitions import (
    UNREADABLE,
    Fields,
    StepWriter,
    Transition,
    action_index,
    other_return,
    relabelled,
    snapshot,
)
from gh_stream.recording.values import to_array, to_extras, to_flag_names
from gh_stream.recording.vector_states import are_numbers, states_of
from gh_stream.records.advantages import ADVANTAGE_FIELDS
from gh_stream.records.frame import Bools, Frame
from gh_stream.records.frame_batch import NO_EPISODE, FrameBatch
from gh_stream.records.identity import EpisodeKey, outcome_among
from gh_stream.records.step import as_outcome

_BATCH_NAMES = {"agent": "agents", "role": "roles", "team": "teams"}


class VectorLanes:
    """Each step field is an array of numbers, or else a list with a value for each environment.

    Python runs for each environment only where it has to: for `describe`, at the end of an
    episode, and for values that make no array.
    """

    def __init__(
        self,
        recorder: Recorder,
        writer: StepWriter,
        labels: Fields,
        size: int,
        spaces: tuple[Space[Any], Space[Any]],
        on_batch: Callable[[FrameBatch], None] | None = None,
    ) -> None:
        """`spaces` are those of one environment's observations and actions."""
        self._recorder, self._writer, self._labels = recorder, writer, labels
        self._size, self._spaces, self._on_batch = size, spaces, on_batch
        self._batch: MatchBatch | None = None
        self._is_relabelled = True
        self._is_playing, self._is_over = np.zeros((2, size), np.bool_)
        self._returns, self._lengths = np.zeros(size), np.zeros(size, np.int64)
        self._seeds: list[Any] = [None] * size
        self._tracks: dict[int, EpisodeTrack] = {}  # of the episodes that have learnt a fact
        self._states: Any = None
        self._notes: Fields = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy made for looking ahead records nothing until it is reset."""
        return type(self), (self._recorder, self._writer, self._labels, self._size, self._spaces)

    def relabel(self, changes: Fields) -> None:
        self._labels, self._is_relabelled = relabelled(self._labels, changes), True

    def annotate(self, fields: Fields) -> None:
        """Keep copies of these fields for the next step. None leaves a field out."""
        for name, values in fields.items():
            self._notes[name] = None if values is None else _copied(name, values)

    def reset(self, observations: Any, chosen: Bools, seeds: Sequence[Any] = ()) -> None:
        """Begin new episodes in the chosen environments, and abandon any that run there."""
        if self._batch:
            self._batch.reset(chosen)
        for index in np.flatnonzero(chosen).tolist() if seeds else ():
            self._seeds[index] = seeds[index]
        self._is_relabelled |= bool(seeds)
        self._start(chosen)
        self._notes = {} if chosen.all() else self._notes
        self._states = states_of(self._spaces[0], observations, self._writer)

    def begin(self, actions: Any) -> Fields:
        """What is known before the environments step, which may change the actions in place."""
        notes, self._notes = self._notes, {}
        begun = {"timestamp": np.full(self._size, perf_counter()), "state": self._states}
        begun |= {"action": _copied("action", actions)} | notes
        return {name: values for name, values in begun.items() if values is not None}

    def finish(
        self,
        begun: Fields,
        rewards: Any,
        terminated: Bools,
        truncated: Bools,
        result_of: Callable[[int], Transition],
    ) -> None:
        """Record the step of each environment that is in an episode."""
        is_playing, has_ended = self._is_playing.copy(), terminated | truncated
        if is_playing.any():
            fields = begun | {"reward": self._rewards(rewards)}
            described = is_playing if self._writer.describes else is_playing & has_ended
            for index in np.flatnonzero(described).tolist():
                self._describe(fields, index, result_of(index))
            self._record(fields, is_playing, terminated, truncated)
        was_reset = self._is_over & ~has_ended  # they spent this step on resetting themselves
        self._is_over |= is_playing & has_ended
        self._is_playing &= ~has_ended
        self._start(was_reset)

    def observe(self, observations: Any, were_reset: Bools | None = None) -> None:
        """Take the observations for the next step. `were_reset` began anew within the last one."""
        if were_reset is not None:
            self._start(were_reset)
        self._states = states_of(self._spaces[0], observations, self._writer)

    def close(self) -> None:
        if self._batch:
            self._batch.close()
        self._batch, self._is_relabelled = None, True
        self._is_playing[:] = self._is_over[:] = False

    def _start(self, chosen: Bools) -> None:
        self._is_playing |= chosen
        self._is_over &= ~chosen
        self._returns[chosen] = self._lengths[chosen] = 0
        for index in self._tracks.keys() & set(np.flatnonzero(chosen).tolist()):
            del self._tracks[index]

    def _rewards(self, given: Any) -> Any:
        rewards = _copied("reward", given)
        if isinstance(rewards, list) or rewards.size != self._size:
            rewards = list(map(self._writer.reward, rewards))
        with np.errstate(invalid="ignore"):
            self._returns += np.array(rewards, np.float64).ravel()
        return rewards

    def _describe(self, fields: Fields, index: int, result: Transition) -> None:
        """Put in what `describe` and `info` say of one environment's step."""
        known = {name: values[index] for name, values in fields.items()}
        known = {name: value for name, value in known.items() if value is not None}
        has_ended = result.terminated or result.truncated
        stated = other_return(result.info, self._returns[index]) if has_ended else None
        for name, value in snapshot(self._writer.additions(known, result, stated)).items():
            if not isinstance(values := fields.get(name), list):
                fields[name] = [None] * self._size if values is None else list(values)
            fields[name][index] = value

    def _record(self, fields: Fields, active: Bools, terminated: Bools, truncated: Bools) -> None:
        batch = self._labelled_batch()
        told = self._note_facts(fields, active)
        values, listed = StepValues({}, {}, set()), {}
        for name in fields.keys() & ROW_FIELDS:
            each = self._indexed(fields[name]) if name.endswith("action") else fields[name]
            if name == "reward" and not isinstance(each, list):
                each = each.ravel()
            if isinstance(each, list) or not _add_array(values, name, each):
                listed[name] = list(each)
        if listed:
            if listed.keys() & {"action_prob", "action_logits"}:  # those by name need the action
                listed.setdefault("action", list(self._indexed(fields["action"])))
            if "action_values" in fields and not listed.keys().isdisjoint(ADVANTAGE_FIELDS):
                listed.setdefault("action", list(self._indexed(fields["action"])))
                for name in fields.keys() & ADVANTAGE_FIELDS:
                    listed.setdefault(name, list(fields[name]))
            self._add_lists(values, listed, active)

        outcomes, ranks = np.full(self._size, None), np.full(self._size, np.nan)
        for index, track in self._tracks.items():
            outcomes[index], ranks[index] = track.outcome, track.rank or np.nan
        results = {"terminated": terminated, "truncated": truncated}
        if self._tracks:
            results |= {"outcome": outcomes, "rank": ranks}
        batch.step_values(values, active, {index: self._tracks[index] for index in told}, **results)
        self._lengths += active
        if any(seed is not None for seed in self._seeds):  # a seed is of one episode only
            pairs = zip(self._seeds, active, strict=True)
            self._seeds = [None if has_begun else seed for seed, has_begun in pairs]
            self._is_relabelled = True

    def _labelled_batch(self) -> MatchBatch:
        if self._batch is None:
            self._batch = self._recorder.batch(self._size)
            self._batch._track.on_batch = self._on_batch
        if self._is_relabelled:
            labels = {_BATCH_NAMES.get(name, name): each for name, each in self._labels.items()}
            labels["agents"] = labels.get("agents") or self._recorder._agent
            self._batch.label_episodes(**labels, seed=np.array(self._seeds, object))
            self._is_relabelled = False
        return self._batch

    def _note_facts(self, fields: Fields, active: Bools) -> set[int]:
        """Keep what a step says of its episode. It returns the environments that said anything."""
        told = set()
        for name in fields.keys() & {*FACT_FIELDS, "outcome"}:
            for index in np.flatnonzero(active).tolist():
                if (value := fields[name][index]) is None:
                    continue
                told.add(index)
                try:
                    if name == "outcome":
                        self._track(index).outcome = as_outcome(value)
                    else:
                        self._track(index).set_fact(name, value)
                except Exception as error:  # a game's own types may raise anything
                    self._lose(index, name, error)
        return told

    def _add_lists(self, values: StepValues, listed: Fields, active: Bools) -> None:
        """Add the fields that have a Python value for each environment."""
        rows = []
        for index in range(self._size):
            row = {name: self._read(index, name, listed[name]) for name in listed if active[index]}
            rows.append((index, *map(row.get, ROW_FIELDS[1:])))
        try:
            frame = fill_frame(Frame(NO_EPISODE), rows)
        except BadRecordError:
            kept = [readable(row, self._lose) for row in rows]
            frame = fill_frame(Frame(NO_EPISODE), kept)
        values.columns.update(frame.arrays())
        values.action_names.update(frame.action_names)
        for flag, raised in frame.flags.items():
            values.flags[flag] = np.isin(np.arange(self._size), raised)
            for index in raised if (outcome := outcome_among([flag])) else ():
                self._track(index).outcome = self._track(index).outcome or outcome

    def _read(self, index: int, name: str, values: list[Any]) -> Any:
        try:
            if name == "event_flag":
                return to_flag_names(values[index])
            return to_extras(values[index]) if name == "extras" else values[index]
        except UNREADABLE as error:
            self._lose(index, name, error)
            return None

    def _indexed(self, actions: Any) -> Any:
        if not isinstance(space := self._spaces[1], Discrete):
            return actions
        if isinstance(actions, list):
            return [action_index(action, space) for action in actions]
        return actions.ravel().astype(np.int64) - space.start

    def _track(self, index: int) -> EpisodeTrack:
        if index not in self._tracks:
            agent = self._labels.get("agent") or self._recorder._agent
            key = EpisodeKey("", "", "", str(agent), f"in environment {index}")
            self._tracks[index] = EpisodeTrack(key, "", "", "")
        return self._tracks[index]

    def _lose(self, index: int, field: str, why: object) -> None:
        buffer = self._recorder._open_buffer()
        buffer.lose_field(self._track(index), int(self._lengths[index]), field, why)


def _copied(name: str, values: Any) -> Any:
    """An array if the values are numbers of one shape, and else a list."""
    if name not in (*FACT_FIELDS, "outcome", "event_flag"):
        with suppress(*UNREADABLE):
            if not isinstance(values, Mapping) and are_numbers(array := to_array(values)):
                return array.copy()
    return [snapshot({name: value})[name] for value in values]


def _add_array(values: StepValues, name: str, array: Any) -> bool:
    """Whether the array has a shape that its field can have."""
    try:
        add_field(values, name, array, (len(array),))
    except ValueError:
        return False
    return True
