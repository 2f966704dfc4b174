"""Tests for whether values that should be independent are alike, by cluster or along time.

Each sets an estimate of the variance of their sum against the one that independence gives, by a
chi-square distribution with the same variance as that ratio (Satterthwaite, 1946).
"""

from collections.abc import Iterator

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import MIN_MATCHES, STRICT_TEST_LEVEL

_ROUNDING = 1e-12


def chance_of_spread(values: Floats, clusters: Ints, leverage: Floats | None = None) -> float:
    """The p-value of the clusters' sums being as large, if the `values` were independent.

    This is an analysis of variance for values with a mean of 0, whose variances may differ.
    """
    squares = values**2
    if not (total := float(squares.sum())):
        return 1.0
    own_shares, shares = squares / total, add_up(clusters, squares) / total
    leverage = np.minimum(shares, 0.5) if leverage is None else leverage
    between = float((add_up(clusters, values) ** 2 / (1 - leverage)).sum())
    ratio = between / float((squares / (1 - np.minimum(own_shares, 0.5))).sum())
    within_clusters = float(shares @ shares - own_shares @ own_shares)
    return _chance(ratio, within_clusters / float(1 - shares @ leverage))


def varies_in_time(values: Floats, moments: Ints) -> bool:
    """Whether blocks of time differ beyond chance, at any length of block."""
    ladder = list(_block_ladder(moments))
    level = STRICT_TEST_LEVEL / max(len(ladder), 1)
    return any(chance_of_spread(values, blocks) < level for blocks in ladder)


def neighbours_are_alike(values: Floats, moments: Ints) -> bool:
    """Whether values lean on those just before them, or on the others of their moment.

    The first is tested by Bartlett's estimate of the long-run variance, at several bandwidths.
    """
    if moments.min() == moments.max():
        return False
    series = add_up(compact(moments), values)
    widths = [width for width in 3 ** np.arange(1, 12) if 4 * width <= len(series)]
    chances = (_chance_of_autocorrelation(series, int(width)) for width in widths)
    if any(chance < STRICT_TEST_LEVEL / len(widths) for chance in chances):
        return True
    # Times may be coarse, as dates are, and then most neighbours share a moment.
    is_coarse = MIN_MATCHES * len(series) <= len(values)
    return is_coarse and chance_of_spread(values, compact(moments)) < STRICT_TEST_LEVEL


def _block_ladder(moments: Ints) -> Iterator[Ints]:
    """Each sample's block of time: first of 2 blocks, then of 8, of 32 and so on.

    Samples of one moment are in one block.
    """
    earlier = samples_before(moments)
    count = 2
    while 2 * count <= len(moments) and earlier.any():
        blocks = compact(earlier * count // len(moments))
        if 2 * (blocks.max() + 1) >= count:
            yield blocks
        count *= 4


def samples_before(moments: Ints) -> Ints:
    """For each sample, how many are of an earlier moment.

    >>> samples_before(np.array([7, 2, 7, 9]))
    array([1, 0, 1, 3])
    """
    moments = compact(moments)
    counts = np.bincount(moments)
    return (counts.cumsum() - counts)[moments]


def _chance_of_autocorrelation(series: Floats, width: int) -> float:
    def bartlett(values: Floats) -> float:
        """The sum of the products of all pairs, weighted less the further apart they are."""
        running = np.r_[np.zeros(width), values, np.zeros(width)].cumsum()
        windows = running[width:] - running[:-width]
        return float(windows @ windows) / width

    if not (total := float(series @ series)):
        return 1.0
    shares = series**2 / total
    nearby = bartlett(shares) - float(shares @ shares)
    # The squared weights of pairs add up to this share of their weights.
    return _chance(bartlett(series) / total, nearby * (2 * width - 1) / (3 * width))


def _chance(ratio: float, half_variance: float) -> float:
    """That of a ratio so large, where it has a mean of 1 and twice this variance."""
    from scipy.special import chdtrc  # slow to import

    if half_variance <= _ROUNDING:
        return 1.0
    return float(chdtrc(1 / half_variance, ratio / half_variance))
