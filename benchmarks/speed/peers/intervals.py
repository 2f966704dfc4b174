"""The intervals of the Polars scripts, in NumPy."""

import numpy as np

RESAMPLES, MOST_UNITS, Z = 2000, 2000, 1.959964


def wilson_interval(wins, matches):
    middle, size = wins + Z**2 / 2, matches + Z**2
    reach = Z * np.sqrt(wins * (matches - wins) / matches + Z**2 / 4)
    return [(middle - reach) / size, (middle + reach) / size]


def bootstrap_interval(sums, weights=None):
    """Of a ratio of sums over matches. Very many matches are resampled in random groups."""
    rng = np.random.default_rng(0)
    weights = np.ones(len(sums)) if weights is None else weights
    groups = rng.permutation(len(sums)) % MOST_UNITS
    sums, weights = np.bincount(groups, sums), np.bincount(groups, weights)
    drawn = rng.integers(len(sums), size=(RESAMPLES, len(sums)))
    return np.quantile(
        sums[drawn].sum(axis=1) / weights[drawn].sum(axis=1), [0.025, 0.975]
    ).tolist()
