"""Add windows to their episodes' running sums."""

from collections.abc import Sequence

import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.totals_batch import Sum

NO_WINDOWS = np.zeros(len(Sum))
NO_WINDOWS[[Sum.SHORTEST, Sum.WORST_VALUE]] = np.inf, np.nan


def add_windows(
    before: Floats,
    metrics: Sequence[Metric],
    places: Ints,
    values: Floats,
    weights: Floats,
) -> Floats:
    """Each episode's new sums. Windows are added one by one, so batching can't move a last bit."""
    sums = before.reshape(-1, len(Sum)).T.copy()
    window, metric = np.nonzero(weights)
    cell = places[window, 0] * len(metrics) + metric
    value, weight = values[window, metric], weights[window, metric]
    length = places[window, 2].astype(np.float64)
    np.add.at(sums[Sum.WEIGHTED_VALUE], cell, value * weight)
    np.add.at(sums[Sum.WEIGHT], cell, weight)
    np.add.at(sums[Sum.WINDOWS], cell, 1.0)
    np.add.at(sums[Sum.LENGTH], cell, length)
    np.minimum.at(sums[Sum.SHORTEST], cell, length)
    np.maximum.at(sums[Sum.LONGEST], cell, length)

    signs = np.array([-1.0 if metric.better == "lower" else 1.0 for metric in metrics])
    merit = value * signs[metric]
    least_before = np.fmin(sums[Sum.WORST_VALUE].reshape(-1, len(metrics)) * signs, np.inf).ravel()
    least = least_before.copy()
    np.minimum.at(least, cell, merit)
    ties = np.flatnonzero((merit == least[cell]) & (merit < least_before[cell]))
    worst = ties[::-1]  # of several for one cell, the one set last stays: the earliest window
    sums[Sum.WORST_VALUE, cell[worst]] = value[worst]
    sums.view(np.int64)[Sum.WORST_FIRST_STEP :, cell[worst]] = places[window[worst], 3:].T

    return sums.T.reshape(before.shape)
