"""Turn what an environment is given and returns into a recorded step, for every wrapper."""

import logging
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space

from gh_stream.errors import BadRecordError
from gh_stream.recording.episode import Episode
from gh_stream.recording.packing import ROW_FIELDS
from gh_stream.recording.tracks import FACT_FIELDS
from gh_stream.recording.values import copy_value, to_flag_names, to_labels, to_number
from gh_stream.records.frame import MONITOR_RETURN
from gh_stream.records.identity import outcome_among

log = logging.getLogger(__name__)

Fields = dict[str, Any]

_FIELD_NAMES = frozenset({*ROW_FIELDS, *FACT_FIELDS, "outcome"})
_LABELS = ("agent", "opponent", "role", "team", "labels", "training_step")
UNREADABLE = (TypeError, ValueError, RuntimeError, BadRecordError)
_OTHER_RETURN = (
    'A recorded return differs from info["episode"]: a wrapper between the two scales or clips '
    "rewards, or ends episodes early. For the game's own returns, record inside that wrapper"
)


@dataclass(frozen=True, kw_only=True)
class Transition:
    """What came of one action. A wrapper's `describe` gets this, and returns more step fields."""

    action: Any
    reward: Any
    observation: Any  # the one that followed the action
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]
    player: Any = None  # PettingZoo's name for the agent that acted


Describe = Callable[[Transition], Mapping[str, Any] | None]


def check_fields(fields: Mapping[str, Any]) -> None:
    if unknown := fields.keys() - _FIELD_NAMES:
        raise TypeError(
            f"no step field is called {min(unknown)!r}; use {', '.join(sorted(_FIELD_NAMES))}"
        )


def snapshot(fields: Mapping[str, Any]) -> Fields:
    """Copies of step fields. One that can't be read stays, for `Episode.step` to report."""
    check_fields(fields)
    copies = dict(fields)
    for name, value in fields.items():
        with suppress(*UNREADABLE):
            if name == "event_flag":
                copies[name] = to_flag_names(value)
            elif name == "labels":
                copies[name] = to_labels(value, {})
            elif name != "team":
                copies[name] = copy_value(value)[0]
    return copies


def relabelled(labels: Fields, changes: Fields, allowed: Collection[str] = _LABELS) -> Fields:
    """What a wrapper says of its episodes, after `label_episodes`."""
    if unknown := changes.keys() - allowed:
        raise TypeError(f"episodes have no {min(unknown)!r}; use {', '.join(allowed)}")
    return labels | {k: dict(v) if isinstance(v, Mapping) else v for k, v in changes.items()}


class StepWriter:
    def __init__(self, describe: Describe | None) -> None:
        self._describe = describe
        self._noticed: set[str] = set()

    @property
    def describes(self) -> bool:
        return self._describe is not None

    def state(self, observation: Any) -> Any:
        """A copy of the numbers in an observation. Masks, text and images are left out."""
        if isinstance(observation, Mapping):
            parts = {k: self.state(v) for k, v in observation.items() if k != "action_mask"}
            return {key: part for key, part in parts.items() if part is not None} or None
        if isinstance(observation, tuple):
            return [part for part in map(self.state, observation) if part is not None] or None
        try:
            if isinstance(observation, str):
                raise TypeError("it is text")
            return copy_value(observation)[0]
        except UNREADABLE as error:
            self._leave_out("state", f"An observation, or a part of it, is left out: {error}")
            return None

    def begin(self, state: Any, action: Any, notes: Fields) -> Fields:
        """What is known before the environment steps, which may change the action in place."""
        return {"timestamp": perf_counter(), "state": state} | snapshot({"action": action}) | notes

    def reward(self, reward: Any) -> float | None:
        try:
            return to_number(reward)
        except UNREADABLE as error:
            self._leave_out("reward", f"A reward is left out: {error}")
            return None

    def write(
        self,
        episode: Episode,
        begun: Fields,
        space: Space[Any],
        result: Transition,
        monitor_return: float | None = None,
    ) -> None:
        """Record the step. Ending the episode is the caller's job."""
        fields = begun | self.additions(begun, result, monitor_return)
        if "reward" not in fields:
            fields["reward"] = self.reward(result.reward)
        if isinstance(space, Discrete):
            for name in fields.keys() & {"action", "optimal_action"}:
                fields[name] = action_index(fields[name], space)
        episode.step(**fields, terminated=False)

    def additions(self, begun: Fields, result: Transition, monitor_return: float | None) -> Fields:
        """The step fields that `describe` and `info` add to those known before the step.

        A `monitor_return` that differs from ours travels with the step, so that reports can warn.
        """
        added = dict((self._describe(result) if self._describe else None) or {})
        check_fields(added)
        if "event_flag" in begun and "event_flag" in added:
            with suppress(*UNREADABLE):
                added["event_flag"] = [*begun["event_flag"], *to_flag_names(added["event_flag"])]
        fields = begun | added
        if monitor_return is not None and isinstance(extras := fields.get("extras") or {}, Mapping):
            added["extras"] = {**extras, MONITOR_RETURN: monitor_return}
            self._notice("monitor", _OTHER_RETURN)
        success = result.info.get("is_success")
        if (result.terminated or result.truncated) and success is not None and not _decided(fields):
            added["outcome"] = "win" if np.all(success) else "loss"
        return added

    def _leave_out(self, field: str, message: str) -> None:
        self._notice(field, f"{message}. Steps are still recorded; `describe` can give `{field}`")

    def _notice(self, topic: str, message: str) -> None:
        if topic not in self._noticed:
            self._noticed.add(topic)
            log.warning("%s", message)


def other_return(info: Mapping[str, Any], ours: float) -> float | None:
    """The return that a monitor further in has counted, if it is not ours."""
    with suppress(LookupError, TypeError, ValueError):
        stated = to_number(info["episode"]["r"])
        # Monitors round, and some add in single precision.
        if stated is not None and abs(stated - ours) > 1e-3 * max(abs(stated), 1):
            return stated
    return None


def _decided(fields: Fields) -> bool:
    flags = []
    with suppress(*UNREADABLE):  # `Episode.step` reports it
        flags = to_flag_names(fields.get("event_flag"))
    return bool(fields.get("outcome") or outcome_among(flags))


def action_index(action: Any, space: "Discrete[Any]") -> Any:
    """The action's place in `action_prob`, also where the space does not start at 0."""
    with suppress(*UNREADABLE, OverflowError):
        if not isinstance(action, str) and (number := to_number(action)) is not None:
            return int(number) - int(space.start)
    return action
