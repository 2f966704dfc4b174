"""Spearman's rank correlation, with the interval of Bonett and Wright (2000)."""

from collections.abc import Sequence
from math import atanh, sqrt, tanh

from gh_stream.records.frame import Range

_Z = 1.959964


def rank_correlation(a: Sequence[float], b: Sequence[float]) -> tuple[float | None, Range | None]:
    """None where either side never varies, and no interval for fewer than five pairs.

    >>> rho, (low, high) = rank_correlation([1, 2, 3, 4, 5, 6], [2, 1, 3, 4, 6, 5])
    >>> round(rho, 3), round(low, 2), round(high, 2)
    (0.886, 0.07, 0.99)
    """
    from scipy.stats import spearmanr

    if len(set(a)) < 2 or len(set(b)) < 2:
        return None, None
    rho, size = float(spearmanr(a, b)[0]), len(a)
    if size < 5:
        return rho, None
    # A perfect order proves no more than one with a single swap would.
    nearest = 1 - 12 / (size**3 - size)
    centre = atanh(min(max(rho, -nearest), nearest))
    error = _Z * sqrt((1 + rho**2 / 2) / (size - 3))
    return rho, (min(tanh(centre - error), rho), max(tanh(centre + error), rho))
