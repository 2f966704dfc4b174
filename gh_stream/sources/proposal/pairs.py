"""Columns that come in twos, one for each side of a match: `home_team` and `away_team`, say."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gh_stream.sources.proposal.naming import plain


class Sides(NamedTuple):
    """The words by which a table tells its two sides apart. The first of each is its role."""

    first: tuple[str, ...]
    second: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Sides":
        first, second = text.split("/")
        return cls(tuple(first.split()), tuple(second.split()))


WINNER_AND_LOSER = Sides.of("winner winning win won w / loser losing lose lost loss l")
FIRST_AND_SECOND = Sides.of("first 1 one / second 2 two")
ALL_SIDES = (
    Sides.of("home local host h / away visitor visiting visitors road guest vis a v"),
    Sides.of("white w / black b"),
    Sides.of("red r / blue b"),
    FIRST_AND_SECOND,
    Sides.of("first 0 / second 1"),
    Sides.of("first a / second b"),
    Sides.of("left l / right r"),
    Sides.of("x / o"),
    Sides.of("first x / second y"),
    Sides.of("radiant / dire"),
    Sides.of("sente / gote"),
    Sides.of("north / south"),
    Sides.of("east / west"),
    Sides.of("attacker attack / defender defense defence"),
    WINNER_AND_LOSER,
)


class Pair(NamedTuple):
    columns: tuple[str, str]
    sides: Sides
    stem: str  # what both names have, such as "team"
    is_turned: bool = False  # the table has the second side's column first


def find_pairs(columns: Iterable[str]) -> Iterator[Pair]:
    """Each two columns whose names differ only in the word for a side.

    >>> [(*pair.columns, pair.stem) for pair in find_pairs(["FTAG", "FTHG", "Date"])]
    [('FTHG', 'FTAG', 'ftg')]
    """
    names = {column: plain(column) for column in columns}
    places = {column: at for at, column in enumerate(names)}
    for sides in ALL_SIDES:
        firsts, seconds = (_by_remainder(names, words) for words in sides)
        for remainder, column in firsts.items():
            if (other := seconds.get(remainder, column)) != column:
                is_turned = places[other] < places[column]
                yield Pair((column, other), sides, "".join(remainder), is_turned)


def _by_remainder(names: dict[str, str], words: tuple[str, ...]) -> dict[tuple[str, str], str]:
    """The columns that have one of these words, by what stands before it and after it."""
    found: dict[tuple[str, str], str] = {}
    for column, name in names.items():
        for word in words:
            for place in re.finditer(word, name):
                found.setdefault((name[: place.start()], name[place.end() :]), column)
    return found
