"""A step as one plain JSON object, which any language can send."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_LABELS
from gh_stream.records.columns import to_columns, to_flags
from gh_stream.records.frame import End, Frame, episode_facts, pack_columns
from gh_stream.records.identity import (
    DEFAULT_NAME,
    OUTCOMES,
    EpisodeKey,
    Outcome,
    as_flag,
    as_name,
    outcome_among,
)

Label = str | int | float | None
Vector = list[Any] | dict[str, Any]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

VALUE_FIELDS = (
    *("timestamp", "state", "action", "action_prob", "action_logits", "reward"),
    *("potential_reward", "optimal_action", "lead", "win_chance", "resources", "extras"),
)
_values_of = attrgetter(*VALUE_FIELDS)
FACT_FIELDS = ("opponent", "role", "seed", "team", "labels", "training_step", "rank", "outcome")
_facts_of = attrgetter(*FACT_FIELDS, "event_flag")


class _OfEpisode(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    game: Label = None
    agent: Label = None
    run_id: Label = None
    match_id: Label = None
    episode_id: Label = None
    opponent: Label = None
    role: Label = None
    seed: Label = None
    outcome: str | None = None
    team: Label = None
    # Logs use these three names for other things too, so a value that does not fit is passed over.
    labels: Any = None
    training_step: Any = None
    rank: Any = None

    def result(self) -> Outcome | None:
        return as_outcome(self.outcome) if self.outcome and not self.outcome.isspace() else None

    def facts(self, episode: EpisodeKey) -> Frame:
        """A frame with no steps that holds what this record says of its whole episode."""
        labels = self.labels.items() if isinstance(self.labels, dict) else ()
        if len(labels) > MAX_LABELS:
            raise BadRecordError(f"labels has {len(labels)} names; the limit is {MAX_LABELS}")
        return Frame(
            episode,
            opponent=as_name(self.opponent, "opponent"),
            role=as_name(self.role, "role"),
            seed=as_name(self.seed, "seed"),
            team=as_name(self.team, "team"),
            labels={as_name(k, "a label"): as_name(v, k) for k, v in labels if v is not None},
            training_step=_whole_number(self.training_step, 0, 2**53),
            rank=_whole_number(self.rank, 1, 2**31),
            outcome=self.result(),
        )

    def episode(self, game: str = DEFAULT_NAME, agent: str = DEFAULT_NAME) -> EpisodeKey:
        match_id = as_name(self.match_id, "match_id")
        episode_id = as_name(self.episode_id, "episode_id")
        if not match_id and not episode_id:
            raise BadRecordError("a live step needs a match_id or an episode_id")
        return EpisodeKey(
            as_name(self.game, "game") or game,
            as_name(self.run_id, "run_id"),
            match_id or episode_id,
            as_name(self.agent, "agent") or agent,
            episode_id or match_id,
        )


class Step(_OfEpisode, kw_only=True):
    """One step of one episode. docs/recording.md describes the fields."""

    step_id: Int64
    timestamp: float | None = None
    state: Vector | float | None = None
    action: Vector | str | bool | float | None = None
    action_prob: Vector | float | None = None
    action_logits: Vector | None = None
    reward: float | list[float] | None = None
    potential_reward: float | None = None
    event_flag: str | int | bool | list[str | int] | None = None
    terminated: bool | None = None
    truncated: bool | None = None
    optimal_action: Vector | str | bool | float | None = None
    lead: float | None = None
    win_chance: float | None = None
    resources: float | None = None
    extras: dict[str, float | bool | None] | None = None

    def result(self) -> Outcome | None:
        if (outcome := super().result()) or not self.event_flag:
            return outcome
        flags = self.event_flag if isinstance(self.event_flag, list) else [self.event_flag]
        return outcome_among([as_flag(flag) for flag in flags])

    def end(self) -> End | None:
        """An outcome ends the episode too, unless the step says that it has not terminated."""
        if self.terminated:
            return "terminated"
        if self.truncated:
            return "truncated"
        return "terminated" if self.terminated is None and self.result() else None


class EpisodeEnd(_OfEpisode, kw_only=True, tag_field="record", tag="episode_end"):
    """Ends an episode without adding a step."""

    end: End = "terminated"

    def to_frame(self, episode: EpisodeKey) -> Frame:
        return msgspec.structs.replace(self.facts(episode), end=self.end)


def _whole_number(value: Any, least: int, most: int) -> int | None:
    if value is None:
        return None
    try:
        return int(number) if least <= (number := float(value)) <= most else None
    except (TypeError, ValueError, OverflowError):
        return None


def as_outcome(word: str) -> Outcome:
    for outcome in OUTCOMES:
        if word.strip().lower() == outcome:
            return outcome
    raise BadRecordError(f"outcome must be win, loss or draw, not {word.strip()[:40]!r}")


def steps_to_frame(episode: EpisodeKey, steps: Sequence[Step]) -> Frame:
    """One frame from an episode's steps. Only the last of them may end it."""
    values = zip(*map(_values_of, steps), strict=True)
    columns, buffers = pack_columns(to_columns(dict(zip(VALUE_FIELDS, values, strict=True))))
    facts = [next(alike).facts(episode) for _, alike in groupby(steps, _facts_of)]
    return Frame(
        episode,
        np.array([step.step_id for step in steps], "<i8").tobytes(),
        columns,
        buffers,
        to_flags([step.event_flag for step in steps]),
        end=steps[-1].end(),
        **episode_facts(facts),
    )
