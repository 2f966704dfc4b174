"""The few values that lie so far from all others that they can set a mean alone."""

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.thresholds import EXTREME_DISTANCE, MIN_MATCHES


def extreme_values(distances: Floats) -> Ints:
    """Their places, farthest first, from each value's distance to its median.

    They are at most `MIN_MATCHES`, and at most a tenth of all: more are a rate, and no exceptions.

    >>> extreme_values(np.r_[np.arange(-15.0, 15), 2**31 - 1])
    array([30])
    """
    most = min(MIN_MATCHES, len(distances) // 10)
    sizes = np.abs(distances)
    if not most or not sizes.any():
        return np.empty(0, np.int64)
    farthest = np.argpartition(-sizes, most)[: most + 1]
    farthest = farthest[np.argsort(-sizes[farthest], kind="stable")]

    # In units of the largest that can't be extreme, so that the others' squares are not lost.
    unit = sizes[farthest[most]] or sizes[farthest[sizes[farthest] > 0]].min()
    with np.errstate(over="ignore"):
        squares = (sizes / unit) ** 2
    rest = float(np.delete(squares, farthest[:most]).sum())
    for count in range(most, 0, -1):
        square = squares[farthest[count - 1]]
        if square > EXTREME_DISTANCE**2 * rest / (len(sizes) - count):
            return farthest[:count]
        rest += square
    return farthest[:0]


def winsorized(values: Floats) -> Floats:
    """The same values, with the extreme ones drawn in to the range of the others."""
    extreme = extreme_values(values - np.median(values))
    if not len(extreme):
        return values
    others = np.delete(values, extreme)
    return np.clip(values, others.min(), others.max())
