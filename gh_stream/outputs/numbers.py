"""Figures as people read them."""

from collections.abc import Iterable
from datetime import UTC, datetime
from math import floor, log10

from gh_stream.records.frame import Range

NO_INTERVAL = "too few"
_MOST_DECIMALS = 8
_LARGEST_PLAIN = 1e12


def decimals_for(values: Iterable[float], width: float = 0.0) -> int:
    """Enough for the largest of these values, and to tell apart two that are `width` apart."""
    largest = max(map(abs, values), default=0.0)
    magnitude = floor(log10(largest)) if largest else 0
    decimals = 3 - magnitude if magnitude >= 0 else max(3, 1 - magnitude)
    if width > 1e-9 * largest:
        decimals = max(decimals, -floor(log10(width)))
    return max(decimals, 0)


def number(value: float, decimals: int | None = None, signed: bool = False) -> str:
    """
    >>> number(28.42481), number(0.5), number(-0.00031), number(14287.2), number(3e-20)
    ('28.42', '0.500', '-0.00031', '14,287', '3e-20')
    """
    decimals = decimals_for([value]) if decimals is None else decimals
    sign = "+" if signed else ""
    if decimals > _MOST_DECIMALS or abs(value) >= _LARGEST_PLAIN:
        return f"{value:{sign}z.6g}"
    return f"{value:{sign}z,.{decimals}f}"


def with_interval(mean: float, ci: Range | None, signed: bool = False) -> tuple[str, str]:
    """A mean and its interval, to the same decimals.

    >>> with_interval(0.41, (0.38, 0.44)), with_interval(197.0, None)
    (('0.410', '0.380 to 0.440'), ('197.0', 'too few'))
    """
    if ci is None:
        return number(mean, signed=signed), NO_INTERVAL
    decimals = decimals_for([mean, *ci], ci[1] - ci[0])
    return number(mean, decimals, signed), span(ci, decimals, signed)


def shared_decimals(estimates: Iterable[tuple[float, Range | None]]) -> int:
    """For a column of means and intervals, so that their points line up."""
    pairs = list(estimates)
    values = [value for mean, ci in pairs for value in (mean, *(ci or ()))]
    return decimals_for(values, max((ci[1] - ci[0] for _, ci in pairs if ci), default=0.0))


def span(ci: Range, decimals: int | None = None, signed: bool = False) -> str:
    decimals = decimals_for(ci, ci[1] - ci[0]) if decimals is None else decimals
    return f"{number(ci[0], decimals, signed)} to {number(ci[1], decimals, signed)}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "match"), counted(1200, "match"), counted(0, "step")
    ('1 match', '1,200 matches', '0 steps')
    """
    plural = "es" if noun.endswith("ch") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def percent(share: float) -> str:
    """A share that is not 0 or 1 is never shown as either.

    >>> percent(0.5), percent(0.034), percent(0.0001), percent(0.9999)
    ('50%', '3.4%', '<0.1%', '>99.9%')
    """
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"


def ago(seconds: float) -> str:
    """
    >>> ago(1), ago(75), ago(4000), ago(4e5)
    ('just now', '75 s ago', '67 min ago', '5 days ago')
    """
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60), ("s", 1)):
        if seconds >= max(2 * size, 3):
            return f"{seconds / size:,.0f} {unit} ago"
    return "just now"


def clock(time: float) -> str:
    """
    >>> clock(86_400)
    '1970-01-02 00:00:00 UTC'
    """
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def first_few(sentences: list[str], most: int, noun: str) -> list[str]:
    """
    >>> first_few(["One.", "Two.", "Three."], 1, "finding")
    ['One.', 'And 2 more findings.']
    """
    more = len(sentences) - most
    return sentences[:most] + [f"And {counted(more, f'more {noun}')}."] * (more > 0)
