"""Do some of an agent's values differ from its others, among values that are otherwise alike?"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints

_ROUNDING = 1e-9


class Contrast(NamedTuple):
    difference: float  # inside minus outside, within strata
    z: float


def contrast(values: Floats, inside: Bools, strata: Ints, units: Ints) -> Contrast:
    """Both are 0 where no stratum has values on both sides. Values of one unit may be related.

    The variance is the larger of two: that of a permutation test, which a few equal values can't
    shrink, and the units' own, which holds when the sides vary unequally or share matches.

    >>> found = contrast(np.r_[np.ones(8), np.zeros(8)], np.arange(16) < 8, np.zeros(16, int),
    ...                  np.arange(16))
    >>> found.difference, found.z
    (1.0, 4.0)
    """
    counts = np.bincount(strata)[strata]
    side = inside - np.bincount(strata, inside)[strata] / counts
    residuals = values - np.bincount(strata, values)[strata] / counts
    spread, score = float(side @ side), float(side @ residuals)
    if not spread or abs(score) <= _ROUNDING * spread * np.abs(values).max():
        return Contrast(0.0, 0.0)
    difference = score / spread
    alike = float(side**2 @ (np.bincount(strata, residuals**2)[strata] / counts))
    pulls = np.bincount(units, side * (residuals - difference * side))
    return Contrast(difference, score / sqrt(max(alike, float(pulls @ pulls))))
