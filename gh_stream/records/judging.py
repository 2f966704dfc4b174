"""Decisions once the rules have scored them, and the judges' answers."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from gh_stream.records.identity import EpisodeKey
from gh_stream.records.versioned import Format

DECISION_HORIZON = "decision"
REVIEW_METRIC = "review_score"
INVALID_METRIC = "invalid_move_rate"
EXPERTS = ("strategy", "logic", "persuasion")

Tier = Literal["light", "panel", "match"]


class DecisionScore(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What the rules make of a decision. A dimension that the log can't feed is None."""

    overall: float
    correctness: float | None = None
    reasoning_quality: float | None = None
    timeliness: float | None = None
    impact: float | None = None
    risk_flags: list[str] = []
    reasons: list[str] = []
    weights: dict[str, float] = {}  # each dimension's share of `overall`
    quotes: dict[str, str] = {}  # by rule: the earlier line that set it off
    skill: float | None = None  # `correctness`, less that of a choice made at random
    language: str = ""  # of a speech


class ScoredDecision(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str  # derived from its place in the match
    episode: EpisodeKey  # `episode_id` is the player
    metric: str
    role: str
    day: int
    summary: str  # what was done or said, shortened for display
    score: DecisionScore
    invalid: bool = False  # it counts towards `invalid_move_rate`

    @property
    def sequence(self) -> int:
        return int(self.id.rpartition("-")[2])


class RankedPlayer(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A player in the review of a whole match."""

    name: str  # as the judge knows it
    role: str
    episode: EpisodeKey
    # Once it is judged, by criterion: the share of the other players who were ranked below it.
    scores: dict[str, float] = {}


class Review(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A decision drawn for the LLM judge, with what could be known when it was made.

    With `players` it is of a whole match, which `decision` then only names.
    """

    decision: ScoredDecision
    light_chance: float  # its chance of being drawn for tier 2
    panel_chance: float | None = None  # set where it was drawn for tier 3 as well
    rules_of_game: str  # written by the rule pack; all below is players' text
    public_record: list[str]
    own_knowledge: list[str]
    choice: str
    reasoning: str | None = None
    rubric: dict[str, str] = {}  # questions by criterion; with none, the three experts answer
    players: list[RankedPlayer] = []
    partial: bool = False  # the match was longer than its record

    @property
    def criteria(self) -> tuple[str, ...]:
        return tuple(self.rubric) or EXPERTS


class Opinion(msgspec.Struct, kw_only=True, omit_defaults=True):
    expert: str
    score: float  # 0 to 1
    reason: str = ""
    strengths: list[str] = []
    weaknesses: list[str] = []
    advice: str = ""
    by_player: dict[str, float] = {}  # of a whole match, as in `RankedPlayer.scores`


class Answer(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One call to one model. An unusable reply has a `failure` and no score."""

    tier: Tier
    model: str
    score: float | None = None
    opinions: list[Opinion] = []
    failure: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    partial: bool = False  # the judge of a whole match saw only a part of it


class Judgement(msgspec.Struct, kw_only=True, omit_defaults=True):
    """All that the judges said of one review. A tier that failed has no score."""

    decision: ScoredDecision
    light_chance: float
    panel_chance: float | None = None
    light_score: float | None = None
    panel_score: float | None = None
    agreement: float | None = None
    answers: list[Answer] = []
    ranks: list[RankedPlayer] = []  # of a whole match. They have no scores if the call failed
    rubric_hash: str = ""

    def of_player(self, player: RankedPlayer) -> "Judgement":
        """The review of a match, without the other players' scores."""
        answers = [
            replace(answer, opinions=[replace(each, by_player={}) for each in answer.opinions])
            for answer in self.answers
        ]
        return replace(self, ranks=[player], answers=answers)


REVIEW = Format("review", 2, Review)
