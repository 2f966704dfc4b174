"""Decisions once the rules have scored them, and the judges' answers."""

from typing import Literal

import msgspec

from gh_stream.records.identity import EpisodeKey
from gh_stream.records.versioned import Format

DECISION_HORIZON = "decision"


class DecisionScore(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the rules make of a decision. A dimension that the log can't feed is None."""

    overall: float
    correctness: float | None = None
    reasoning_quality: float | None = None
    timeliness: float | None = None
    impact: float | None = None
    risk_flags: list[str] = []
    reasons: list[str] = []


class ScoredDecision(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str  # derived from its place in the match
    episode: EpisodeKey  # `episode_id` is the player
    metric: str
    role: str
    day: int
    summary: str  # what was done or said, shortened for display
    score: DecisionScore


class Review(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A decision drawn for the LLM judge, with what could be known when it was made."""

    decision: ScoredDecision
    light_chance: float  # its chance of being drawn for tier 2
    panel_chance: float | None = None  # set where it was drawn for tier 3 as well
    rules_of_game: str  # written by the rule pack; all below is players' text
    public_record: list[str]
    own_knowledge: list[str]
    choice: str
    reasoning: str | None = None


class Opinion(msgspec.Struct, kw_only=True, omit_defaults=True):
    expert: str
    score: float  # 0 to 1
    reason: str = ""
    strengths: list[str] = []
    weaknesses: list[str] = []
    advice: str = ""


class Answer(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One call to one model. An unusable reply has a `failure` and no score."""

    tier: Literal["light", "panel"]
    model: str
    score: float | None = None
    opinions: list[Opinion] = []
    failure: str = ""


class Judgement(msgspec.Struct, kw_only=True, omit_defaults=True):
    """All that the judges said of one decision. A tier that failed has no score."""

    decision: ScoredDecision
    light_chance: float
    panel_chance: float | None = None
    light_score: float | None = None
    panel_score: float | None = None
    agreement: float | None = None
    answers: list[Answer] = []


REVIEW = Format("review", 1, Review)
