"""What a report says beside its figures: a sentence, with what a page needs to know of it."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from gh_stream.records.identity import MatchKey

MUCH = 0.05  # the share of the input whose loss casts doubt on all the figures

# `input` is about what was read, `ids` about ids that were used again, `judge` about a judge that
# gives no answers, `figures` about some rows, and `evaluator` about the live evaluator itself.
Kind = Literal["input", "ids", "judge", "figures", "evaluator"]


class Note(msgspec.Struct, frozen=True):
    """A warning. A caution casts doubt on all the figures, and so is shown ahead of them.

    >>> str(Note("Half of the rows are lost.", is_caution=True))
    'Caution: Half of the rows are lost.'
    """

    text: str
    is_caution: bool = False
    kind: Kind = "input"
    games: tuple[str, ...] = ()  # those that it is about, unless it is about all
    matches: tuple[MatchKey, ...] = ()  # those that it names

    def __str__(self) -> str:
        return f"Caution: {self.text}" if self.is_caution else self.text

    def is_about(self, game: str) -> bool:
        return not self.games or game in self.games


def cautions_first(notes: Iterable[Note]) -> list[Note]:
    return sorted(notes, key=lambda note: not note.is_caution)


def is_much(count: int, total: int) -> bool:
    """Whether so many rows, episodes or matches that are lost or in doubt deserve a caution."""
    return count > 0 and count >= MUCH * total


def are_many(count: int, total: int) -> bool:
    """As `is_much`, for play that was cut off. A log that stops cuts off one game by its nature."""
    return count > 1 and is_much(count, total)
