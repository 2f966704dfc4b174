"""The running totals of many episodes, as columns."""

from enum import IntEnum
from math import nan
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey


class Status(IntEnum):
    OPEN = 0
    ABANDONED = 1
    ENDED = 2


class Sum(IntEnum):
    """The columns of a metric's sums."""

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


# A float that is not known is NaN.
NUMBERS = np.dtype(
    [
        ("block", "<i8"),  # a very long episode comes in blocks, each with totals of its own
        ("steps", "<i8"),  # with `status`, the version of these totals
        ("points", "<f8"),  # the outcome: 1, 0.5 or 0
        ("rank", "<f8"),
        ("training_step", "<f8"),
        ("began_at", "<f8"),  # the least and the greatest of its timestamps
        ("ended_at", "<f8"),
        ("moves", "<i8"),  # a hash of its actions and rewards, which copies of a game share; or 0
        ("first_id", "<i8"),  # of the first step to arrive. Totals that differ each have a part
        ("field_set", "<i4"),  # the step fields that it has had, as a place in `field_sets`
        ("status", "i1"),
        ("has_first_id", "?"),
        ("terminated", "?"),  # the game ended it, and not a time limit or the end of a log
        ("whole", "?"),  # False where steps are known to be lost. That holds whatever follows
    ]
)
LISTS = ("opponent", "role", "seed", "team", "player", "origin", "labels", "course")


def blank_numbers(size: int) -> NDArray[Any]:
    numbers = np.zeros(size, NUMBERS)
    for name in ("points", "rank", "training_step", "began_at", "ended_at"):
        numbers[name] = nan
    numbers["whole"] = True
    return numbers


class TotalsBatch(msgspec.Struct, omit_defaults=True, gc=False):
    """Episodes of one game so far, in order of first appearance. Each has a row in each column.

    Totals that only say that an episode is not `whole` have -1 steps, and need no other column.
    """

    episodes: list[EpisodeKey]
    numbers: bytes  # of the type `NUMBERS`
    field_sets: list[tuple[str, ...]] = []
    sums: dict[str, bytes] = {}  # by definition, a row of `Sum`; a weight of 0 is no value
    opponent: list[str] = []
    role: list[str] = []
    seed: list[str] = []
    team: list[str] = []
    player: list[str] = []
    origin: list[str] = []
    labels: list[dict[str, str]] = []
    course: list[bytes] = []  # a packed `Course`, once the episode has ended
    luck: dict[str, bytes] = {}  # float64 by column, `luck` or `action_luck`, where any has one

    def __len__(self) -> int:
        return len(self.episodes)

    def read_numbers(self) -> NDArray[Any]:
        return np.frombuffer(self.numbers, NUMBERS)

    def take(self, rows: Ints) -> "TotalsBatch":
        places = rows.tolist()
        lists = {name: getattr(self, name) for name in ("episodes", *LISTS)}
        return msgspec.structs.replace(
            self,
            numbers=self.read_numbers()[rows].tobytes(),
            sums={name: read_sums(sums)[rows].tobytes() for name, sums in self.sums.items()},
            luck={
                name: np.frombuffer(sums, "<f8")[rows].tobytes() for name, sums in self.luck.items()
            },
            **{name: list(map(each.__getitem__, places)) for name, each in lists.items() if each},
        )
