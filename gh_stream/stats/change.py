"""Find where a series changes its level, knowing neither that level nor its distribution.

Values are compared only within their pool, such as the matches against one opponent.
"""

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.grouping import rows_by_group

REFERENCE = 1_000  # a value is ranked among so many before it, and those of its own block
_BLOCK = 64  # the bits of one integer
_IS_EARLIER = np.tri(_BLOCK, k=-1, dtype=np.bool_)
# For wins, the first bet is the likelihood ratio of 40% against 60%. The second is for slow falls.
_STAKES, _SHARES = np.array([[5 / 3], [0.6]]), np.array([[0.8], [0.2]])
_SHORTEST_STRETCH = 10
# A steady series shows such a squared z-score, at any split and look, about once in 100,000 values.
_PROVEN = 28.0
_DIGITS = 9  # values that differ only by rounding are ties


def rounded(values: Floats) -> Floats:
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.round(_DIGITS), exponent)


def mid_ranks(values: Floats) -> Floats:
    """From 0 to 1. Ties share their mean rank."""
    _, tie, counts = np.unique(rounded(values), return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[tie] / len(values)


def ranks_so_far(values: Floats, pools: Ints) -> Floats:
    """Each value's mid-rank among itself and those before. While all is steady, it averages 0.5.

    >>> ranks_so_far(np.array([5.0, 9, 1, 5]), np.zeros(4, int)).round(2)
    array([0.5 , 0.75, 0.17, 0.5 ])
    """
    ranks = np.full(len(values), 0.5)
    for rows in (rows for rows in rows_by_group(pools) if len(rows) > 1):
        own = np.unique(rounded(values[rows]), return_inverse=True)[1].astype(np.int32)
        # In halves: a lower value counts 2, and a tie 1.
        below, places = np.ones(len(own), np.int64), np.arange(len(own))
        blocks = np.resize(own, (-(-len(own) // _BLOCK), _BLOCK, 1))
        for is_below in (np.less, np.less_equal):
            pairs = is_below(blocks.transpose(0, 2, 1), blocks) & _IS_EARLIER
            below += np.bitwise_count(np.packbits(pairs).view(np.uint64))[: len(own)]
        for start in range(_BLOCK, len(own), _BLOCK):
            past, block = (
                np.sort(own[max(start - REFERENCE, 0) : start]),
                own[start : start + _BLOCK],
            )
            below[start : start + _BLOCK] += past.searchsorted(block) + past.searchsorted(block + 1)
        ranks[rows] = below / (
            2 * (np.minimum(places - places % _BLOCK, REFERENCE) + places % _BLOCK + 1)
        )
    return ranks


def fall_evidence(ranks: Floats) -> Floats:
    """The logarithm of Shiryaev and Roberts's statistic, over bets that the next rank is low.

    The statistic grows by 1 a value on average while nothing changes, so it takes a mean of at
    least N values to reach N by chance.
    """
    bets = np.log1p(_STAKES * (0.5 - ranks))
    gains = bets.cumsum(axis=1)
    from_every_start = gains + np.logaddexp.accumulate(bets - gains, axis=1)
    return np.logaddexp.reduce(from_every_start + np.log(_SHARES), axis=0)


def split_scores(values: Floats, pools: Ints) -> Floats:
    """For each place but the first, the z-score of the ranks from there on against those before."""
    ranks = np.zeros(len(values))
    for rows in (rows for rows in rows_by_group(pools) if len(rows) > 1):
        ranks[rows] = mid_ranks(values[rows]) - 0.5
    before = np.arange(1.0, len(ranks))
    after = len(ranks) - before
    total, squares, all_squares = ranks.cumsum()[:-1], (ranks**2).cumsum()[:-1], ranks @ ranks
    # The larger of two variances, as in a verdict: a few rare values must not look like a change.
    alike = all_squares / len(ranks) * (1 / before + 1 / after)
    own = (squares - total**2 / before) / before**2
    own += (all_squares - squares - total**2 / after) / after**2
    return -total * (1 / before + 1 / after) / np.sqrt(np.maximum(np.maximum(alike, own), 1e-300))


def proven_changes(values: Floats, pools: Ints) -> list[int]:
    """The places at which a new level begins, in order, by binary segmentation."""
    edge = _SHORTEST_STRETCH
    found, stretches = [], [(0, len(values))]
    while stretches:
        start, stop = stretches.pop()
        if stop - start >= 2 * edge:
            scores = split_scores(values[start:stop], pools[start:stop])[edge - 1 : 1 - edge] ** 2
            if scores.max() >= _PROVEN:
                found.append(start + edge + int(scores.argmax()))
                stretches += (start, found[-1]), (found[-1], stop)
    return sorted(found)
