"""Periods of time, within which two sides are compared so that what befalls both cancels.

This is blocking on time. Periods are cut by who played when, and never by the results.
"""

import numpy as np

from gh_stream.records.frame import Bools, Ints
from gh_stream.stats.clusters import NONE
from gh_stream.stats.dependence import samples_before
from gh_stream.stats.grouping import crossed, first_rows, has_both
from gh_stream.stats.thresholds import MIN_MATCHES, OVERLAP_SHARE, PERIOD_COVERAGE, PERIOD_MATCHES


def overlap(moments: Ints, is_first: Bools) -> Bools | None:
    """The samples from the time in which both sides were playing, or None if there was none.

    A handover, as when one run ends while the next begins, is no overlap.
    """
    sides = [side & (moments != NONE) for side in (is_first, ~is_first)]
    if not all(side.any() for side in sides):
        return None
    start = max(moments[side].min() for side in sides)
    end = min(moments[side].max() for side in sides)
    within = (moments >= start) & (moments <= end)
    is_enough = ((side & within).sum() >= min(MIN_MATCHES, side.sum() / 2) for side in sides)
    is_much = (within[side].mean() >= OVERLAP_SHARE for side in sides)
    return within if all(is_enough) and any(is_much) else None


def periods_of(moments: Ints, is_first: Bools, strata: Ints, within: Bools) -> Ints:
    """The shortest periods in which one side's samples mostly have a like one of the other's.

    Only the samples `within` the overlap are asked for that. Those with no moment are one period.
    """
    earlier = samples_before(moments)
    length = PERIOD_MATCHES
    while 4 * length <= len(moments):
        periods = np.where(moments == NONE, NONE, earlier // length)
        cells = crossed(strata, periods)
        has_like = has_both(cells, is_first)[cells]
        sides = (within & side for side in (is_first, ~is_first))
        if any(has_like[side].mean() >= PERIOD_COVERAGE for side in sides):
            return periods
        length *= 2
    return np.zeros(len(moments), np.int64)


def with_gaps_closed(strata: Ints, periods: Ints, is_first: Bools, may_move: Bools) -> Ints:
    """Strata by period. A period that lacks a side joins the one before, or else the one after.

    That is fair only where chance made the gap, so it moves just the samples that `may_move`.
    """
    cells = crossed(strata, periods)
    whole = np.flatnonzero(has_both(cells, is_first))
    if not len(whole):
        return cells
    stratum_of = strata[first_rows(cells)]
    before = whole[np.maximum(whole.searchsorted(cells, "right") - 1, 0)]
    after = whole[np.minimum(whole.searchsorted(cells), len(whole) - 1)]
    nearest = np.where(stratum_of[before] == strata, before, after)
    return np.where(may_move & (stratum_of[nearest] == strata), nearest, cells)
