"""How long to wait before trying again, for every client that retries."""

import random
import time
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from math import isfinite

FIRST_WAIT_SECONDS = 0.1


def backoff_seconds(longest: float) -> Iterator[float]:
    """Doubling waits, with jitter so that clients which failed together don't return together."""
    jitter = random.SystemRandom()  # the module's own generator belongs to the game
    ceiling = FIRST_WAIT_SECONDS
    while True:
        yield jitter.uniform(ceiling / 2, ceiling)
        ceiling = min(ceiling * 2, longest)


def retry_after_seconds(header: str) -> float:
    """The wait that a Retry-After header asks for, in seconds or as a date.

    >>> retry_after_seconds("2"), retry_after_seconds("soon")
    (2.0, 0.0)
    """
    try:
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    except (ValueError, OverflowError):
        return 0.0
    return max(seconds, 0.0) if isfinite(seconds) else 0.0
