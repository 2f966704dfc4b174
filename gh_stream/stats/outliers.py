"""The few values that lie so far from all others that they would set any mean alone."""

import numpy as np

from gh_stream.records.frame import Floats, Ints

_RANGES_AWAY = 20
_LEAST_VALUES = 20


def outliers(values: Floats) -> Ints:
    """Up to three in any thousand, each over 20 times the others' whole range from them.

    >>> outliers(np.r_[np.arange(30.0), 2**31 - 1])
    array([30])
    """
    if len(values) < _LEAST_VALUES:
        return np.empty(0, np.int64)
    most = min(3 * (len(values) // 1000 + 1), len(values) // 10)
    distance = np.abs(values - np.median(values))
    farthest = np.argsort(-distance, kind="stable")
    rest = values[farthest[most:]]
    low, high, found = rest.min(), rest.max(), 0
    for count in range(most, 0, -1):
        value = values[farthest[count - 1]]
        if high > low and max(value - high, low - value) > _RANGES_AWAY * (high - low):
            found = count
            break
        low, high = min(low, value), max(high, value)
    return farthest[:found]


def steady_deviation(values: Floats) -> float:
    """The standard deviation, with the one most extreme value drawn in to the next."""
    distance = values - np.median(values)
    if len(values) >= _LEAST_VALUES and (reach := np.sort(np.abs(distance))[-2]):
        distance = np.clip(distance, -reach, reach)
    return float(distance.std())
