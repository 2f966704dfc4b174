"""Running totals: what SCORE and JUDGE tell AGGREGATE. Sending them twice changes nothing."""

from enum import IntEnum

import msgspec
import numpy as np

from gh_stream.records.frame import Floats
from gh_stream.records.identity import EpisodeKey, Outcome
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.removal import Removal
from gh_stream.records.versioned import Format


class Status(IntEnum):
    OPEN = 0
    ABANDONED = 1
    ENDED = 2


class Sum(IntEnum):
    """The columns of a horizon's sums, which have one row a metric."""

    WEIGHTED_VALUE = 0
    WEIGHT = 1
    WINDOWS = 2
    LENGTH = 3
    SHORTEST = 4
    LONGEST = 5
    WORST_VALUE = 6
    WORST_FIRST_STEP = 7  # these two hold the bits of an int64
    WORST_LAST_STEP = 8


def read_sums(sums: bytes) -> Floats:
    return np.frombuffer(sums, "<f8").reshape(-1, len(Sum))


class EpisodeTotals(msgspec.Struct, omit_defaults=True, gc=False):
    """An episode so far. A very long one comes in blocks, each with totals of its own."""

    episode: EpisodeKey
    records: int
    status: Status
    # By layout, which names a horizon's metrics in order: see `Totals.layouts`.
    sums: dict[str, bytes] = {}
    block: int = 0
    fields: tuple[str, ...] = ()  # the step fields that it has had
    opponent: str = ""
    role: str = ""
    seed: str = ""
    outcome: Outcome | None = None
    rank: int | None = None
    team: str = ""
    labels: dict[str, str] = {}
    training_step: int | None = None
    began_at: float | None = None  # the least and the greatest of its timestamps
    ended_at: float | None = None
    origin: str = ""
    terminated: bool = False  # the game ended it, and not a time limit or the end of a log
    whole: bool = True  # False where steps are known to be lost. That holds whatever totals follow
    # The id of the first step to arrive. Where totals differ on it, each has only a part.
    first_id: int | None = None
    moves: int = 0  # a hash of its actions and rewards, which copies of a game share; or 0
    course: bytes = b""  # a packed `Course`, once it has ended


Tallies = dict[str, tuple[float, int]]  # by metric: a sum, and how many decisions it is of


class DecisionSums(msgspec.Struct, omit_defaults=True):
    """One player's decisions of one kind."""

    decisions: int = 0
    rule_score: float = 0.0  # summed
    drawn_for_light: int = 0
    drawn_for_panel: int = 0
    worst: ScoredDecision | None = None
    open_to_light: int = 0  # those that had a chance of being drawn
    open_to_panel: int = 0
    flags: dict[str, int] = {}
    languages: dict[str, int] = {}


class PlayerTotals(msgspec.Struct, omit_defaults=True):
    """One player's decisions in a match so far. `episode.episode_id` is the player."""

    episode: EpisodeKey
    records: int
    status: Status
    definition: str  # a hash of the rules that made these scores
    role: str = ""
    sums: dict[str, DecisionSums] = {}  # by metric
    tallies: Tallies = {}  # what no judge corrects


class Progress(msgspec.Struct, omit_defaults=True):
    """What one partition's scorer has counted since its first record."""

    source: str
    envelopes: int = 0  # with `clock`, the version of these counts
    clock: float = 0.0
    counts: dict[str, int] = {}
    open_episodes: int = 0
    recorded_at: float = 0.0  # Unix time of the oldest step in the batch just scored, or 0
    rejection: str = ""  # why the latest rejected record was


class Totals(msgspec.Struct, omit_defaults=True):
    """The message on the `totals` topic. Each list is in order of first appearance."""

    episodes: list[EpisodeTotals] = []
    players: list[PlayerTotals] = []
    verdicts: list[Judgement] = []
    progress: Progress | None = None
    # The definitions of the metrics in each layout that `episodes` use. Version 1 has none.
    layouts: dict[str, tuple[str, ...]] = {}
    judge_trouble: str | None = None  # why JUDGE gets no answers; empty once it does again
    # On Kafka, the partition of `steps` that these come of, and the last offset read from it.
    position: tuple[int, int] | None = None
    removals: list[Removal] = []  # each is sent once, since it takes what is there when it comes


TOTALS = Format("totals", 2, Totals)
