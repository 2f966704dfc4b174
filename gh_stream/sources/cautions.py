"""When a warning about the input casts doubt on all the figures."""

from gh_stream.records.figures import CAUTION, MUCH


def caution(count: int, total: int) -> str:
    """What begins the warning for so many rows, episodes or matches that are lost or in doubt."""
    return CAUTION if count and count >= MUCH * total else ""


def caution_if_several(count: int, total: int) -> str:
    """As `caution`, for play that was cut off. A log that stops cuts off one game by its nature."""
    return caution(count, total) if count > 1 else ""
