"""Evaluations and thinking times, from the comments that chess programs and sites write."""

import re
from collections.abc import Sequence

MATE_PAWNS = 100.0

# fastchess and cutechess: {+0.31/12 0.5s}, from the side of the player that moves.
_ENGINE = re.compile(
    r"(?:\([^)]*\)\s*)?(?:(?P<score>[+-]?(?:M\d+|\d+[.,]\d+))/\d+[,\s]*)?"
    r"(?:(?P<time>\d+(?:\.\d+)?)(?P<unit>m?s)\b)?"
)
# TCEC: {d=30, mt=5210, wv=0.31}, in milliseconds and from White's side.
_WHITES_VALUE = re.compile(r"\bwv=([+-]?(?:M#?-?\d+|\d+\.\d+))")
_MOVE_TIME = re.compile(r"\bmt=(\d{1,12})(?![\d:])")
# Lichess and others: {[%eval 0.31] [%clk 0:02:58]}, after the move and from White's side.
_EVAL = re.compile(r"\[%eval\s+(#?[+-]?\d+(?:\.\d+)?)(,\d+)?")
_CLOCK = re.compile(r"\[%(clk|emt)\s+(\d{1,6}):(\d\d?):(\d\d?(?:\.\d+)?)")
_TIME_CONTROL = re.compile(r"(?:\d+/)?(\d+(?:\.\d+)?)(?:\+(\d+(?:\.\d+)?))?")


def leads_and_seconds(
    comments: Sequence[str], white_begins: bool, time_control: str
) -> tuple[list[float | None], list[float | None]]:
    """For each move, its player's lead in pawns before it, and the seconds that it took.

    >>> leads_and_seconds(["book", "-0.25/9 1.5s", "+M3/20 0.1s, White mates"], True, "-")
    ([None, -0.25, 100.0], [None, 1.5, 0.1])
    >>> leads_and_seconds(["[%eval 0.2] [%clk 0:01:00]", "", "[%clk 0:00:57]"], True, "60+2")
    ([None, -0.2, None], [0.0, None, 5.0])
    """
    leads: list[float | None] = []
    seconds: list[float | None] = []
    clocks = _PlayerClock(time_control), _PlayerClock(time_control)
    whites_lead = None
    for ply, comment in enumerate(comments):
        sign = 1 if (ply % 2 == 0) == white_begins else -1
        lead, taken, whites_lead = whites_lead and sign * whites_lead, None, None
        if engine := _ENGINE.match(comment):
            if engine["score"]:
                lead = _pawns(engine["score"])
            if engine["time"]:
                taken = float(engine["time"]) / (1000 if engine["unit"] == "ms" else 1)
        if "wv=" in comment:
            if found := _WHITES_VALUE.search(comment):
                lead = sign * _pawns(found[1])
            if found := _MOVE_TIME.search(comment):
                taken = int(found[1]) / 1000
        if "[%" in comment and (found := _EVAL.search(comment)):
            in_centipawns = found[2] and found[1].lstrip("+-").isdigit()  # as ChessBase writes
            whites_lead = _pawns(f"{found[1]}e-2" if in_centipawns else found[1])
        by_clock = clocks[ply % 2].seconds_taken(comment)
        leads.append(lead)
        seconds.append(by_clock if taken is None else taken)
    return leads, seconds


def _pawns(score: str) -> float:
    if "M" in score or "#" in score:
        return -MATE_PAWNS if "-" in score else MATE_PAWNS
    return max(-MATE_PAWNS, min(float(score.replace(",", ".")), MATE_PAWNS))


class _PlayerClock:
    def __init__(self, time_control: str) -> None:
        control = _TIME_CONTROL.fullmatch(time_control)
        # Without the increment, what is left on the clock does not say what a move took.
        self._increment = float(control[2] or 0) if control else None
        self._base = float(control[1]) if control else 0.0
        self._left: float | None = None
        self._has_moved = False

    def seconds_taken(self, comment: str) -> float | None:
        found = _CLOCK.findall(comment) if "[%" in comment else ()
        read = {kind: 3600 * int(h) + 60 * int(m) + float(s) for kind, h, m, s in found}
        before, left, is_first = self._left, read.get("clk"), not self._has_moved
        self._left, self._has_moved = left, True
        if "emt" in read or left is None or self._increment is None:
            return read.get("emt")
        if is_first:
            if left == self._base / 2:  # Lichess's berserk: half the time, and no increment
                self._increment = 0.0
            return 0.0
        if before is None or (taken := before + self._increment - left) <= -1:
            return None  # time was added, as at a new period
        return max(taken, 0.0)  # clocks are rounded to seconds
