"""What a game supplies to the cascade."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar, get_args

import msgspec

from gh_stream.records.decisions import Decision, GameEvent, Roles
from gh_stream.records.judging import DecisionScore

Memory = TypeVar("Memory")

Dimension = Literal["correctness", "reasoning_quality", "timeliness", "impact"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)


class Note(msgspec.Struct, frozen=True):
    """A line of what players could know, for the LLM judge."""

    text: str
    known_to: tuple[str, ...] | None = None  # None: everyone
    lasting: bool = False  # kept in preference to talk when the record has to be cut


class Revision(NamedTuple):
    score: DecisionScore
    final: bool


class RulePack(ABC, Generic[Memory]):
    """The rules of one game. One instance serves all matches, so it keeps nothing of any.

    For each record of a match the cascade calls `score` (decisions only), then `observe`, then
    `revise` for each score that is not final. An exception rejects that record.
    """

    kinds: ClassVar[tuple[str, ...]]  # a decision of kind `vote` feeds the metric `vote_score`
    rules_of_game: ClassVar[str]  # told to the LLM judge
    version: ClassVar[int] = 1  # raise it when scores change meaning, so that they never mix
    memory_type: type[Memory]  # anything that msgspec can encode, such as a dataclass

    def __init__(self, settings: Mapping[str, Any]) -> None:
        """`settings` come from the config. Raise ValueError to refuse them."""
        self.settings = settings

    @abstractmethod
    def start(self, roles: Roles) -> Memory:
        """The memory of a match in which nothing has happened yet."""

    @abstractmethod
    def score(self, decision: Decision, memory: Memory) -> DecisionScore | None:
        """Score without changing `memory`. None means that this is no decision, such as a pass."""

    @abstractmethod
    def observe(self, record: Roles | Decision | GameEvent, memory: Memory) -> Iterable[Note]:
        """Update `memory` in place, and say who learnt what. The roles are observed first."""

    def revise(self, decision: Decision, score: DecisionScore, memory: Memory) -> Revision:
        """What `score`, as first given, should be now that more has happened."""
        return Revision(score, final=True)


def weigh(
    score: DecisionScore, weights: Mapping[Dimension, float] | Mapping[str, float]
) -> DecisionScore:
    """Set `overall` to the weighted mean of the dimensions that have a value.

    >>> parts = DecisionScore(overall=0, correctness=0.95, impact=0.4)
    >>> weigh(parts, {"correctness": 0.5, "timeliness": 0.1, "impact": 0.15}).overall
    0.823
    """
    fed = {name: weight for name, weight in weights.items() if getattr(score, name) is not None}
    total = sum(fed.values())
    overall = sum(getattr(score, name) * weight for name, weight in fed.items()) / total
    shares = {name: round(weight / total, 4) for name, weight in fed.items()}
    return msgspec.structs.replace(score, overall=round(overall, 3), weights=shares)
