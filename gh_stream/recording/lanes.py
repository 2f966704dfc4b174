"""The episodes of one single-player environment, for the Gymnasium wrapper."""

from math import nan
from typing import Any

from gymnasium import Space

from gh_stream.recording.episode import Episode
from gh_stream.recording.recorder import Recorder
from gh_stream.recording.transitions import Fields, StepWriter, Transition, other_return, relabelled
from gh_stream.recording.values import NUMBERS, to_number


class Lane:
    """The episodes that one environment plays, one after another."""

    def __init__(self, recorder: Recorder, writer: StepWriter, labels: Fields) -> None:
        self._return = 0.0
        self._recorder, self._writer, self._labels = recorder, writer, labels
        self._episode: Episode | None = None  # opened by its first step, so a reset is never one
        self._state: Any = None
        self._seed: int | None = None
        self._playing = False
        self._over = False
        self.notes: Fields = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy made for looking ahead records nothing until it is reset."""
        return type(self), (self._recorder, self._writer, self._labels)

    def relabel(self, changes: Fields) -> None:
        self._labels = relabelled(self._labels, changes)

    def reset(self, observation: Any, seed: int | None = None) -> None:
        self.close()
        self._state, self._seed, self._playing = self._writer.state(observation), seed, True

    def begin(self, action: Any) -> Fields:
        notes, self.notes = self.notes, {}
        return self._writer.begin(self._state, action, notes)

    def finish(self, begun: Fields, space: Space[Any], result: Transition) -> None:
        ends = result.terminated or result.truncated
        if not self._playing:
            if self._over and not ends:  # the environment spent this step on resetting itself
                self.reset(result.observation)
            return
        if self._episode is None:
            self._episode = self._recorder.episode(seed=self._seed, **self._labels)
            self._return = 0.0
        try:
            is_plain = type(result.reward) in NUMBERS
            self._return += float(result.reward) if is_plain else to_number(result.reward) or 0.0
        except (TypeError, ValueError, RuntimeError):  # the writer says so
            self._return = nan
        stated = other_return(result.info, self._return) if ends else None
        self._writer.write(self._episode, begun, space, result, stated)
        if ends:
            self._episode.end(truncated=not result.terminated)
            self._episode, self._playing, self._over = None, False, True
        else:
            self._state = self._writer.state(result.observation)

    def close(self) -> None:
        if self._episode:
            self._episode.abandon()
        self._episode, self._playing, self._over, self.notes = None, False, False, {}
