"""What the name and the values of someone else's column say about it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Any

from gh_stream.records.spelling import TICKS_A_SECOND, UNIX_SECONDS, value_key
from gh_stream.sources.guessing import fits

DRAW_WORDS = "draw|drawn|tie|tied|d|x|equal|even|same|both|neither|stalemate|bothbad|bothgood"

_TIME = (
    "(event|utc|match|game|start|server|client)?(timestamp|datetime|time|ts|tstamp|date)"
    "(utc|est|[mun]s|millis|s)?|(created|occurred|played|started|sent)(at|on)?|at|t|d|when|gameday"
)
# Conditions of play. A column that follows from the result, such as how a game ended, is none.
_LABEL = (
    "(game|match)?(map|mode|surface|tournament|competition|league|division|season|category|"
    "language|variant|timecontrol|region|queue|playlist|arena|difficulty|patch)(name|id)?"
)
_UNPLAYED = (
    "(status)?(scheduled|timed|upcoming|fixture|notstarted|ns|unplayed|postponed|pst|cancell?ed)"
)
_MOST_LABELS = 4
_MOST_LABEL_VALUES = 200


def plain(name: object) -> str:
    """Only its letters and digits, in lower case.

    >>> plain("Team 1"), plain("tie (bothbad)"), plain("home.teamName")
    ('team1', 'tiebothbad', 'hometeamname')
    """
    return re.sub(r"[\W_]+", "", str(name).casefold())


def called(pattern: str, paths: Iterable[str]) -> list[str]:
    """The paths whose last key, or last two, fit the pattern. The outermost come first.

    >>> called("match(id)?", ["data.match", "matches", "data.match.id", "matchId"])
    ['matchId', 'data.match', 'data.match.id']
    """
    found = [
        path
        for path in paths
        if any(re.fullmatch(pattern, plain("".join(path.split(".")[-n:]))) for n in (1, 2))
    ]
    return sorted(found, key=lambda path: path.count("."))


def first_called(patterns: Iterable[str], paths: Iterable[str]) -> str | None:
    """A path that fits the earliest of the patterns that any fits."""
    paths = list(paths)
    return next((path for pattern in patterns for path in called(pattern, paths)), None)


def is_draw(value: object) -> bool:
    return bool(re.fullmatch(f"({DRAW_WORDS})+", plain(value))) and plain(value) != "xx"


def draw_mark(columns: Mapping[str, Sequence[Any]]) -> tuple[str, Any] | None:
    """A column and its value that say that a match was drawn, beside those that say who won.

    >>> draw_mark({"is_tie": [0, 1]}), draw_mark({"end_reason": ["mate", "Draw"]})
    (('is_tie', True), ('end_reason', 'Draw'))
    """
    for path in called(f"(is|was)?({DRAW_WORDS})", columns):
        if len(plain(path)) > 1 and fits("terminated", list(columns[path])):
            return path, True
    for path in called("[a-z]*(result|outcome|reason|status|ending)", columns):
        for value in columns[path]:
            if isinstance(value, str) and len(value) > 1 and is_draw(value):
                return path, value
    return None


def is_unplayed(status: object) -> bool:
    return bool(re.fullmatch(_UNPLAYED, plain(status)))


def are_names(values: Sequence[Any]) -> bool:
    """Whether these are text or whole numbers, as names and ids are."""
    return bool(values) and all(
        type(value) in (str, int) or (type(value) is float and value.is_integer())
        for value in values
    )


def are_numbers(values: Sequence[Any]) -> bool:
    return bool(values) and sum(isinstance(v, int | float) for v in values) >= 0.9 * len(values)


def guess_time(
    columns: Mapping[str, Sequence[Any]],
    needs_dates: bool,
    of_all_kinds: Mapping[str, Sequence[Any]] | None = None,
) -> Any:
    """The origin of `timestamp`, or None. Without `needs_dates`, a game's own clock will do.

    Among events `of_all_kinds`, their own time has more different values than that of their batch.
    """

    def merit(path: str) -> tuple[bool, int]:
        times = set(map(str, (of_all_kinds or {}).get(path, ())))
        return "sent" not in plain(path), len(times)

    clocks = []
    for path in sorted(called(_TIME, columns), key=merit, reverse=True):
        values = list(columns[path])
        if not fits("timestamp", values):
            continue
        if isinstance(values[0], str | date):
            return path
        for unit, ticks in TICKS_A_SECOND.items():
            if are_numbers(values) and UNIX_SECONDS[0] <= values[0] / ticks < UNIX_SECONDS[1]:
                return path if unit == "s" else {"from": path, "unit": unit}
        is_in_ms = plain(path).endswith(("ms", "millis"))
        clocks.append({"from": path, "unit": "ms"} if is_in_ms else path)
    return clocks[0] if clocks and not needs_dates else None


def guess_labels(columns: Mapping[str, Sequence[Any]]) -> dict[str, str]:
    """By our name for each, the columns that matches may be sliced by."""
    labels: dict[str, str] = {}
    for path in called(_LABEL, columns):
        values = columns[path]
        if are_names(values) and 1 < len(set(map(value_key, values))) <= _MOST_LABEL_VALUES:
            *parents, last = path.split(".")
            name = parents[-1] if parents and plain(last) in ("name", "id") else last
            labels.setdefault(snake_case(name), path)
    return dict(list(labels.items())[:_MOST_LABELS])


def snake_case(name: str) -> str:
    """
    >>> snake_case("FlagCaptured"), snake_case("GOAL-SCORED")
    ('flag_captured', 'goal_scored')
    """
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", parted).strip("_").casefold()
