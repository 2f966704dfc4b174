"""A step as one plain JSON object, which any language can send."""

from typing import Annotated, Any

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.records.frame import End
from gh_stream.records.identity import OUTCOMES, Outcome

VERSION_KEY = "gh_stream"
VERSION = 1

Label = str | int | float | None
Vector = list[Any] | dict[str, Any]
Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

VALUE_FIELDS = (
    *("timestamp", "state", "action", "action_prob", "action_logits", "reward"),
    *("potential_reward", "optimal_action", "lead", "win_chance", "resources", "extras"),
    *("luck", "action_values"),
)
# A row that has one of these, and no `step_id`, is joined with the others of its match.
JOIN_FIELDS = ("player", "event_id", "score", "winner")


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
    player: Label = None
    labels: Any = None
    training_step: Any = None
    rank: Any = None
    # Of an episode that is one row, with no steps.
    episode_return: Any = None
    episode_length: Any = None
    luck: float | None = None  # of a step, or of such a row


class Step(_OfEpisode, kw_only=True):
    """One step of one episode. docs/recording.md describes the fields."""

    step_id: Int64
    timestamp: float | None = None
    state: Vector | float | None = None
    action: Vector | str | bool | float | None = None
    action_prob: Vector | float | None = None
    action_logits: Vector | None = None
    action_values: Vector | float | None = None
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
    event_id: Label = None
    score: float | None = None
    winner: Label = None


class EpisodeStart(_OfEpisode, kw_only=True, tag_field="record", tag="episode_start"):
    """Says that an episode is running, without adding a step."""


class EpisodeEnd(_OfEpisode, kw_only=True, tag_field="record", tag="episode_end"):
    """Ends an episode without adding a step."""

    end: End = "terminated"


STEPLESS_RECORDS = ("episode_start", "episode_end")
STEP_FIELDS: tuple[str, ...] = Step.__struct_fields__


def as_outcome(word: str) -> Outcome:
    for outcome in OUTCOMES:
        if word.strip().lower() == outcome:
            return outcome
    raise BadRecordError(f"outcome must be win, loss or draw, not {word.strip()[:40]!r}")
