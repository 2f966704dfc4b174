"""Which side won, by a table's own words for it: `H`, `white`, `model_a`, `1-0` and so on."""

import re
from collections.abc import Collection

from gh_stream.records.spelling import value_key
from gh_stream.sources.guessing import OUTCOME_OF_WORD
from gh_stream.sources.proposal.naming import is_draw, plain
from gh_stream.sources.proposal.pairs import FIRST_AND_SECOND, Pair

OPPOSITE = {"win": "loss", "loss": "win", "draw": "draw"}

_SCORELINE = re.compile(r"(\d+(?:\.\d+)?|1/2|½) ?[-–—:] ?(\d+(?:\.\d+)?|1/2|½)(?: ?[(a-z].*)?")
_FILLERS = re.compile("wins|win|won|victory|better|player|model|team|side|p(?=\\d)")
_BY_POINTS = {"1": "win", "0.5": "draw", "0": "loss"}
_BY_SIGN = {"1": "win", "0": "draw", "-1": "loss"}
_BY_NUMBER = {"1": "win", "2": "loss", "0": "draw", "1.5": "draw", "3": "draw", "-1": "draw"}
_BY_INDEX = {"0": "win", "1": "loss", "0.5": "draw", "2": "draw", "-1": "draw"}


def outcomes_of_first(column: str, values: Collection[str], names: Pair) -> dict[str, str]:
    """For each of a column's values that says so, the outcome of the first side.

    >>> from gh_stream.sources.proposal.pairs import find_pairs
    >>> (teams,) = find_pairs(["home", "away"])
    >>> outcomes_of_first("FTR", ["h", "a", "d", "postponed"], teams)
    {'h': 'win', 'a': 'loss', 'd': 'draw'}
    >>> outcomes_of_first("away_win", ["1", "0"], teams)
    {'1': 'loss', '0': 'win'}
    """
    side = _side_of_column(column, names)
    plain_outcomes = _numbers(column, values, names, side)
    if side is None and _goes_by_column_order(values, names):
        side = 1
    if "w" in values and "l" in values:  # and so neither is white, or left
        plain_outcomes = plain_outcomes | {"w": "win", "l": "loss"}
    outcomes = {}
    for value in values:
        own = plain_outcomes.get(value) or OUTCOME_OF_WORD.get(plain(value))
        named = (
            None if value in plain_outcomes else side_named(value.partition("+")[0], names)
        )  # Go has B+2.5
        if named is not None:
            outcomes[value] = "loss" if named else "win"
        elif outcome := own or _of_scoreline(value) or ("draw" if is_draw(value) else None):
            outcomes[value] = OPPOSITE[outcome] if side == 1 else outcome
    return outcomes


def _goes_by_column_order(values: Collection[str], names: Pair) -> bool:
    """Whether results are of the second side, as its column is first and no custom says otherwise.

    White's result and that of side 1 come first wherever their columns stand. The home side is 1,
    but a scoreline follows the names.
    """
    role, has_scorelines = names.sides.first[0], any(map(_SCORELINE.fullmatch, values))
    is_custom = role in ("white", "first") or (role == "home" and not has_scorelines)
    return names.is_turned and not is_custom


def _side_of_column(column: str, names: Pair) -> int | None:
    return side_named(
        _FILLERS.sub("", re.sub("winner|result|outcome|is", "", plain(column))), names
    )


def side_named(word: str, names: Pair) -> int | None:
    """0 or 1, if this word stands for one of the sides."""
    bare = _FILLERS.sub("", plain(word))
    for words in (names.sides, FIRST_AND_SECOND):
        for side, column in enumerate(names.columns):
            if bare in words[side] or plain(word) == plain(column):
                return side
    return None


def _numbers(column: str, values: Collection[str], names: Pair, side: int | None) -> dict[str, str]:
    """A number is the points of a side, but in a column of winners it numbers the sides."""
    if any("+" in value for value in values) and "1" not in values:
        return {"0": "draw"}  # as SGF has it, among B+R and W+2.5
    is_winner = side is None and re.search("winner|victor|preference", plain(column))
    if is_winner and "0" in names.sides.first:
        return _BY_INDEX
    if "2" in values:
        return _BY_NUMBER
    if "-1" in values:
        return _BY_SIGN
    return _BY_INDEX if is_winner and "1" not in names.sides.first else _BY_POINTS


def _of_scoreline(value: str) -> str | None:
    if not (scores := _SCORELINE.fullmatch(value_key(value))):
        return None
    own, other = (0.5 if text in ("1/2", "½") else float(text) for text in scores.groups())
    return "draw" if own == other else "win" if own > other else "loss"
