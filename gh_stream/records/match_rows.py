"""Rows that mean something only beside the others of their match, such as a roster and a kill."""

from collections import Counter
from typing import Annotated, TypedDict

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_FLAG_NAMES
from gh_stream.records.frame import End, Frame, Labels, Length, Origin, TrainingStep
from gh_stream.records.identity import MatchKey, Name, Outcome
from gh_stream.records.step import Int64

MOST_UNTRANSLATED = 12  # different values that are counted by name

Count = Annotated[int, msgspec.Meta(ge=0, le=2**32)]


class Facts(TypedDict, total=False):
    """Of each, the first value that a player gets stands."""

    agent: Name
    episode_id: Name
    opponent: Name
    role: Name
    seed: Name
    team: Name
    training_step: TrainingStep
    labels: Labels


class Result(TypedDict, total=False):
    """Of each, the last value stands."""

    end: End
    outcome: Outcome
    rank: Annotated[int, msgspec.Meta(ge=0, le=2**31)]  # a file's may count from 0
    score: float
    winner: Name
    episode_return: float
    episode_length: Length
    luck: float


class MatchRow(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    player: Name = ""
    time: float | None = None
    event_id: str = ""
    place: Count = 0  # among the rows that are made of its event
    is_step: bool = False
    flags: Annotated[tuple[Name, ...], msgspec.Meta(max_length=MAX_FLAG_NAMES)] = ()
    facts: Facts | None = None
    result: Result | None = None
    step_id: Int64 | None = None
    values: Frame | None = None  # of its one step, where that has more than a time and flags


class MatchRows(msgspec.Struct, array_like=True, gc=False):
    match: MatchKey
    rows: list[MatchRow]
    origin: Origin = ""
    default_agent: Name = ""  # for players that get none
    # The Unix time at which a tap read these. They wait until a tap says that it is settled.
    read_at: float = 0.0

    def check(self) -> None:
        for row in self.rows:
            if row.result and row.result.get("rank") == 0:
                raise BadRecordError("a rank must be a whole number from 1")
            if row.values:
                row.values.check()
                if row.values.size != 1:
                    raise BadRecordError("a row of a match holds one step")


class Omissions(msgspec.Struct, omit_defaults=True):
    """What was read, is in no figure, and is no error."""

    unmapped: Count = 0  # records that fit no mapping
    duplicates: Count = 0  # events that came again
    without_agent: Count = 0  # rows whose player never got an agent
    untranslated: dict[Name, Count] = {}  # by value, results that mean nothing to us

    def __bool__(self) -> bool:
        return bool(self.unmapped or self.duplicates or self.without_agent or self.untranslated)

    def add(self, other: "Omissions") -> None:
        self.unmapped += other.unmapped
        self.duplicates += other.duplicates
        self.without_agent += other.without_agent
        if other.untranslated:
            counts = Counter(self.untranslated) + Counter(other.untranslated)
            self.untranslated = dict(counts.most_common(MOST_UNTRANSLATED))
