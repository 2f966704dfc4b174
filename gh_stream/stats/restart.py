"""The moment since which a contrast has been as it is now, and from which it starts again.

`stats.change` reads each cluster's own estimate of the difference, weighted by its information.
"""

from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.change import changes
from gh_stream.stats.clusters import (
    NONE,
    blocks_of_neighbours,
    first_moments,
    has_alike_neighbours,
    last_moments,
    units_of,
)
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.grouping import add_up, compact, crossed, first_rows
from gh_stream.stats.thresholds import (
    MATCHES_PER_FALSE_RESTART,
    MOST,
    MOST_CHANGES,
    WANDERING_TEST_LEVEL,
)

_SAMPLES_IN_A_PAIR = 4  # two matches of two seats


class _Series(NamedTuple):
    """An entry for each cluster in which the two sides were playing at one time."""

    estimates: Floats
    information: Floats
    moments: Ints
    runs: Ints

    def starts(self, may_wander: bool) -> list[int]:
        series = self.estimates, self.information, self.moments
        return [each.began for each in changes(*series, MATCHES_PER_FALSE_RESTART, may_wander)]

    def within_runs(self) -> "_Series":
        means = add_up(self.runs, self.information * self.estimates) / add_up(
            self.runs, self.information
        )
        return self._replace(estimates=self.estimates - means[self.runs])


def last_change(evidence: Evidence, is_timed: bool, may_wander: bool = True) -> int | None:
    """The last change point of the difference, or None if it is not proven to have changed.

    `is_timed` says that the order is that of a clock. In the order of arrival, the matches of a run
    may come together just because they were sent together. Unless the difference `may_wander`, its
    slow ups and downs are changes too, as a learner's are.
    """
    moments = _moments(evidence)
    series = _series(evidence, moments)
    if series is None or not (starts := series.starts(may_wander)):
        return None

    # A new run's level is no change where runs differ anyway, or where it may only have come last.
    later = add_up(series.runs, series.information * (series.moments >= starts[-1]))
    steady = units_of(
        _about_levels(evidence, moments, starts), evidence.members, evidence.design.unit
    )
    is_one_run = later.max() >= MOST * later.sum()
    if steady.runs_differ or (is_one_run and not is_timed):
        series = series.within_runs()
        if not (starts := series.starts(may_wander)):
            return None

    if not may_wander:
        return starts[-1]
    settled, finer = _about_levels(evidence, moments, starts), evidence.units.paired.clusters
    wanders = len(starts) > MOST_CHANGES or has_alike_neighbours(
        settled, finer, evidence.members.moment
    )
    return starts[-1] if not wanders or _stands_out(series, starts[-1]) else None


def _moments(evidence: Evidence) -> Ints:
    """Only a whole period cancels what befalls both sides, so its samples share one moment."""
    moments, rows = evidence.members.moment, evidence.contrast.rows
    if not evidence.is_by_period:
        return moments
    periods = compact(evidence.design.periods[rows])
    return np.where(
        evidence.design.together[rows], moments, first_moments(periods, moments)[periods]
    )


def _series(evidence: Evidence, moments: Ints) -> _Series | None:
    design, contrast = evidence.design, evidence.contrast
    is_concurrent = design.together[contrast.rows] | (design.overlap is not None)
    rows = np.flatnonzero(is_concurrent & (moments != NONE))
    if not len(rows):
        return None

    # A pair's two matches stay together, and a seed that is played all along does not.
    clusters = evidence.units.paired.clusters
    if np.bincount(clusters).mean() > _SAMPLES_IN_A_PAIR:
        clusters = evidence.units.match.clusters
    clusters = compact(clusters[rows])
    information = add_up(clusters, contrast.information[rows])
    return _Series(
        estimates=add_up(clusters, contrast.influence[rows]) / information,
        information=information,
        moments=last_moments(clusters, moments[rows]),
        runs=compact(evidence.members.run[rows][first_rows(clusters)]),
    )


def _about_levels(evidence: Evidence, moments: Ints, starts: list[int]) -> Contrast:
    stretches = np.searchsorted(starts, moments, "right")
    return evidence.contrast.about_levels(crossed(evidence.contrast.is_first, stretches))


def _stands_out(series: _Series, start: int) -> bool:
    """Whether what came since differs from all before it by more than the series wanders."""
    sums, alike = series.estimates * series.information, np.zeros(len(series.moments), np.int64)
    contrast = Contrast.of(sums, series.information, series.moments >= start, alike)
    assert contrast, "a change has values on both sides"
    blocks = blocks_of_neighbours(contrast, np.arange(len(sums)), series.moments)
    return abs(contrast.difference) > blocks.error.reach(WANDERING_TEST_LEVEL)
