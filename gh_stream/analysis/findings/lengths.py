"""The distribution of window lengths."""

import numpy as np

from gh_stream.analysis.findings.row_details import Lengths
from gh_stream.records.frame import Ints
from gh_stream.stats.thresholds import MIN_WINDOWS

_BARS = 12
_SMALLER_PEAK = 0.15  # its least share of the windows
_LEAST_GAP_STEPS = 5
# The share of the variance that the best cut explains is 0.64 for a bell, and 0.75 if all is flat.
_SEPARATION = 0.87


def distribution(lengths: Ints) -> Lengths | None:
    lengths = np.sort(lengths[lengths > 0])
    if not len(lengths):
        return None
    shortest = int(lengths[0])
    width = int(lengths[-1] - shortest) // _BARS + 1
    counts = np.bincount((lengths - shortest) // width).tolist()
    quartiles = np.quantile(lengths, [0, 0.25, 0.5, 0.75, 1], method="inverted_cdf")
    return Lengths(
        quartiles=tuple(quartiles.tolist()),
        histogram=[
            (shortest + at * width, shortest + (at + 1) * width - 1, count)
            for at, count in enumerate(counts)
        ],
        two_peaks=_two_peaks(lengths),
    )


def _two_peaks(rising: Ints) -> tuple[int, int] | None:
    """The medians of two groups, one at least twice as long, with little between them."""
    size = len(rising)
    if size < MIN_WINDOWS or rising[0] == rising[-1]:
        return None
    centred = np.log(rising) - np.log(rising).mean()
    below = np.arange(1, size)
    explained = np.cumsum(centred)[:-1] ** 2 * size / (below * (size - below)) / (centred @ centred)
    cut = int(explained.argmax()) + 1
    short, long = int(rising[cut // 2]), int(rising[(cut + size) // 2])
    are_apart = explained[cut - 1] > _SEPARATION and long >= max(
        2 * short, short + _LEAST_GAP_STEPS
    )
    return (short, long) if are_apart and min(cut, size - cut) >= _SMALLER_PEAK * size else None
