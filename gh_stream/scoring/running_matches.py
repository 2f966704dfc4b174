"""When the matches began whose rows are still held, so that verdicts can wait for them.

Such a match has no row in the table of results. Without a word of it, the latest matches there
would all be short ones.
"""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nsmallest
from math import inf
from typing import NamedTuple

import msgspec

from gh_stream.records.totals import MOST_HELD_STARTS
from gh_stream.state import State

_OVERDUE = 2  # a match is overdue at so many times the length of the longest


class Span(NamedTuple):
    """The Unix times of a match's first row and of its latest."""

    game: str
    began: float
    latest: float
    heard_at: float  # by SCORE's clock


class _Ended(msgspec.Struct, array_like=True):
    """What is known of a game from its matches that have ended."""

    longest: float  # in seconds
    last: Span


class RunningMatches:
    """A match has stalled, and holds up no other, once it is both silent and overdue."""

    def __init__(self, state: State, silence_seconds: float) -> None:
        self._ended = state.table("ended matches", str, _Ended)  # by game
        self._silence_seconds = silence_seconds

    def note_ended(self, span: Span) -> None:
        known = self._ended.get(span.game)
        longest = max(span.latest - span.began, known.longest if known else 0.0)
        self._ended[span.game] = _Ended(longest, span)

    def earliest_starts(self, spans: Iterable[Span], clock: float) -> dict[str, list[float]]:
        """By game, in order, of the matches that have not stalled."""
        by_game: defaultdict[str, list[Span]] = defaultdict(list)
        for span in spans:
            by_game[span.game].append(span)
        found = {game: self._starts(game, by_game[game], clock) for game in sorted(by_game)}
        return {game: starts for game, starts in found.items() if starts}

    def _starts(self, game: str, spans: list[Span], clock: float) -> list[float]:
        ended = self._ended.get(game)
        overdue = _OVERDUE * ended.longest if ended else inf
        heard = [*spans, ended.last] if ended else spans
        # The game's time goes on while nothing is heard.
        now = max(span.latest + clock - span.heard_at for span in heard)
        starts = (
            span.began
            for span in spans
            if now - span.latest < self._silence_seconds or now - span.began < overdue
        )
        return nsmallest(MOST_HELD_STARTS, starts)
