"""Set an agent's matches beside those of the same hours on earlier days, or in earlier weeks."""

from math import sqrt

import numpy as np

from gh_stream.analysis.levels import Levels, Movement, Window, is_training
from gh_stream.records.frame import Ints
from gh_stream.stats.grouping import add_up, compact, crossed, first_rows
from gh_stream.stats.thresholds import HINT_Z, MOST

HOUR = 3_600
DAY = 24 * HOUR
WEEK = 7 * DAY


def without_daily_cycle(own: Levels) -> Levels:
    """The same with each hour of the day as a stratum, if the hours differ alike from day to day.

    The test is on the products of one hour's residuals on two days, whose mean is otherwise 0.
    """
    if not _spans(own, DAY):
        return own
    days, hours = compact((own.samples.time // DAY).astype(np.int64)), _hours(own, DAY)
    weights, residuals = own.samples.weights(own.measure), own.residuals()
    residuals -= (add_up(days, weights * residuals) / add_up(days, weights))[days]
    cells = crossed(days, hours)
    sums, hour_of = add_up(cells, weights * residuals), hours[first_rows(cells)]
    products = (add_up(hour_of, sums) ** 2 - add_up(hour_of, sums**2)).sum()
    variance = 2 * (add_up(hour_of, sums**2) ** 2 - add_up(hour_of, sums**4)).sum()
    if variance <= 0 or products <= HINT_Z * sqrt(variance):
        return own
    return own._replace(strata=crossed(own.strata, hours))


def against_same_hours(own: Levels, window: Window, cycle: int) -> Movement | None:
    """The later part of the window against the same hours of earlier cycles, such as days.

    It is None unless the agent has played in most of those hours before.
    """
    if not _spans(own, cycle):
        return None
    moments, times = own.samples.moment, own.samples.time
    is_later = (moments >= window.began) & (moments < window.stop)
    began_at = times[is_later].min()
    start = min(window.start, int(moments[times >= began_at - cycle].min()))
    # What came just before the change is of the same hour, but of no earlier cycle.
    is_recent = (moments < window.began) & (times >= began_at - began_at % HOUR)
    by_hour = own._replace(strata=crossed(own.strata, _hours(own, cycle))).take(~is_recent)
    moved = by_hour.movement(window._replace(start=start))
    is_covered = moved and moved.contrast.is_first.sum() >= MOST * is_later.sum()
    return moved if is_covered else None


def _spans(own: Levels, seconds: int) -> bool:
    """Whether all have times, over so long. A learner's earlier days are no guide to its level."""
    times = own.samples.time
    return bool(len(times) and np.ptp(times) > seconds and not is_training(own.samples))


def _hours(own: Levels, cycle: int) -> Ints:
    return (own.samples.time % cycle // HOUR).astype(np.int64)
