"""What the samples prove of one contrast, with like time set beside like time.

This joins the parts: periods become strata, the clusters give the unit, and a confidence sequence
or Student's test decides.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import hypot, inf
from typing import Self

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints, Range
from gh_stream.stats.bootstrap import wilson
from gh_stream.stats.clusters import (
    NEIGHBOURS,
    NONE,
    Memberships,
    Unit,
    Units,
    first_moments,
    units_of,
)
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.dependence import varies_in_time
from gh_stream.stats.extremes import winsorized
from gh_stream.stats.grouping import add_up, compact, crossed
from gh_stream.stats.periods import overlap, periods_of, with_gaps_closed
from gh_stream.stats.sequence import ConfidenceSequence
from gh_stream.stats.thresholds import FEW_CLUSTERS, MIN_MATCHES


@dataclass(frozen=True)
class Design:
    """Who is compared with whom. It holds labels, an entry a sample, and no results."""

    is_first: Bools
    strata: Ints
    members: Memberships
    together: Bools  # the other side is in the same match, and so in the same moment
    unit: str | None = None  # "match" or "run", where the user has said
    is_watched: bool = False  # it is looked at again as each cluster arrives

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            is_first=self.is_first[rows],
            strata=self.strata[rows],
            members=self.members.take(rows),
            together=self.together[rows],
        )

    @cached_property
    def overlap(self) -> Bools | None:
        """The samples from the time in which the two sides were both playing others."""
        return overlap(np.where(self.together, NONE, self.members.moment), self.is_first)

    @property
    def are_apart(self) -> bool:
        """Whether one side had stopped playing before the other began."""
        is_ordered = (self.members.moment != NONE).any()
        return bool(is_ordered and not self.together.any() and self.overlap is None)

    @cached_property
    def periods(self) -> Ints:
        """Each sample's period. All are in one where the sides never overlapped."""
        periods, apart = np.zeros(len(self.strata), np.int64), ~self.together
        if self.overlap is not None:
            own = self.take(np.flatnonzero(apart))
            within = self.overlap[apart]
            periods[apart] = periods_of(own.members.moment, own.is_first, own.strata, within)
        return periods

    @cached_property
    def strata_by_period(self) -> Ints:
        """While the mix of the two sides is steady, each sample finds a like one."""
        if self.overlap is None or self._mix_varies_among(self.overlap):
            return crossed(self.strata, self.periods)
        # The first and the last few of one side fall outside the overlap by chance too.
        may_move = self.overlap if self.mix_varies else self.members.moment != NONE
        return with_gaps_closed(self.strata, self.periods, self.is_first, may_move)

    @cached_property
    def mix_varies(self) -> bool:
        """Whether the share of each side in a stratum varies over time beyond chance."""
        return self._mix_varies_among(~self.together)

    def _mix_varies_among(self, rows: Bools) -> bool:
        is_first, strata = self.is_first[rows], compact(self.strata[rows])
        mix = is_first - (add_up(strata, is_first) / np.bincount(strata))[strata]
        return varies_in_time(mix, self.members.moment[rows])


class Evidence:
    """One metric's contrast, with its unit and its tests. Make one with `of`.

    `further_error` is a standard error that the samples don't show, such as that of a judge's
    sample of the decisions.
    """

    @classmethod
    def of(
        cls, design: Design, sums: Floats, weights: Floats, further_error: float = 0.0
    ) -> Self | None:
        """None where no stratum has values on both sides."""
        if design.unit == "run":  # each run then weighs the same
            runs = crossed(design.members.run, design.is_first)
            totals = np.maximum(add_up(runs, weights), 1e-300)[runs]
            sums, weights = sums / totals, weights / totals
        contrast = Contrast.of(sums, weights, design.is_first, design.strata)
        if contrast is None:
            return None
        if design.periods.any() and _time_matters(design, contrast):
            strata = design.strata_by_period
            if by_period := Contrast.of(sums, weights, design.is_first, strata):
                return cls(design, by_period, weights > 0, True, further_error)
        return cls(design, contrast, weights > 0, False, further_error)

    def __init__(
        self,
        design: Design,
        contrast: Contrast,
        has_value: Bools,
        is_by_period: bool,
        further_error: float,
    ) -> None:
        self.design, self.contrast, self.is_by_period = design, contrast, is_by_period
        self.has_value, self.further_error = has_value, further_error
        self.members = design.members.take(contrast.rows)

    @cached_property
    def units(self) -> Units:
        found = units_of(self.contrast, self.members, self.design.unit, self.design.are_apart)
        if not self.further_error:
            return found
        match, paired, chosen = map(self._widened, (found.match, found.paired, found.chosen))
        return Units(match, paired, chosen, found.runs_differ)

    @cached_property
    def sequence(self) -> ConfidenceSequence:
        """The confidence sequence on the chosen unit."""
        return self._sequence(self.units.chosen, self.units.paired)

    @cached_property
    def sequence_by_match(self) -> ConfidenceSequence:
        """The one that would hold if all matches were independent."""
        return self._sequence(self.units.match, self.units.match)

    @property
    def has_few_clusters(self) -> bool:
        """Whether the unit is a handful of runs or seeds, which get Student's test."""
        unit = self.units.chosen
        is_coarse = unit.clusters is not self.units.match.clusters and unit.name != NEIGHBOURS
        return is_coarse and unit.error.freedom < FEW_CLUSTERS

    def interval(self, bounds: Range, error_rate: float = 0.05) -> Range | None:
        """Student's interval on the unit, for a metric within `bounds`. It is not safe to watch.

        Results that hardly vary may not have met their exceptions yet. So for wins, draws and
        losses it reaches at least as far as Wilson's interval allows exceptions to be common.
        """
        difference, span = self.contrast.difference, bounds[1] - bounds[0]
        below = above = self.units.chosen.error.reach(error_rate)
        if below == inf:
            return None
        results = bounds[0], (bounds[0] + bounds[1]) / 2, bounds[1]
        if span < inf and (not below or np.isin(self.contrast.values, results).all()):
            unseen = wilson(0.0, self.sequence.pairs)[1]
            below = max(below, unseen * (span + difference))
            above = max(above, unseen * (span - difference))
        return max(difference - below, -span), min(difference + above, span)

    def safe_interval(self, error_rate: float) -> Range | None:
        """The interval that the verdict goes by."""
        if self.units.chosen.name == "run" and self.has_few_clusters:
            return self.interval((-inf, inf), error_rate / 2)
        return self.sequence.interval(error_rate)

    @property
    def z_score(self) -> float:
        """For a test with one look: the normal score that is as unlikely as the difference."""
        from scipy.special import ndtri, stdtr  # slow to import

        size, error = abs(self.contrast.difference), self.units.chosen.error
        if not size:
            return 0.0
        student = -ndtri(stdtr(error.freedom, -size / error.value)) if error.value else inf
        null = size / self.contrast.null_error(self.units.paired.clusters)
        return float(np.sign(self.contrast.difference) * min(student, null))

    def proof(self, error_rate: float) -> int | None:
        """After how many matches a side the difference was proven, or None if it is not.

        The sequence on the unit proves it. Where that has few clusters, so does the sequence on
        matches together with Student's test on the unit, at half of the error rate. Either way
        the unit's plain interval must still be clear of 0.
        """
        size, error = abs(self.contrast.difference), self.units.chosen.error
        if size <= error.reach(max(error_rate, 0.05)):
            return None
        matches = self.sequence.proof(error_rate)
        if matches is None and self.has_few_clusters:
            is_clear = size > error.reach(error_rate / 2 / self._looks_at_clusters() ** 2)
            return self.sequence_by_match.proof(error_rate) if is_clear else None
        return matches

    def _sequence(self, unit: Unit, paired: Unit) -> ConfidenceSequence:
        null_error = self.contrast.null_error(paired.clusters)
        matches = self.units.match.clusters
        return ConfidenceSequence(self.contrast, unit, null_error, matches, self.members.moment)

    def _widened(self, unit: Unit) -> Unit:
        error = unit.error._replace(value=hypot(unit.error.value, self.further_error))
        return unit._replace(error=error)

    def _looks_at_clusters(self) -> int:
        """One, and one more for each cluster that began after the middle of the first."""
        if not self.design.is_watched:
            return 1
        clusters, moments = self.units.chosen.clusters, self.members.moment
        firsts = first_moments(clusters, moments)
        earliest = clusters == firsts.argmin()
        return 1 + int(np.count_nonzero(firsts > np.median(moments[earliest])))


def _time_matters(design: Design, contrast: Contrast) -> bool:
    """Whether the mix of the two sides, or their common level, varies in time beyond chance.

    Time can bias a contrast only through both. Where neither shows, periods only cost matches.
    """
    rows = ~design.together[contrast.rows]
    if np.count_nonzero(rows) < 2 * MIN_MATCHES:
        return False
    if design.mix_varies:
        return True
    level = winsorized((contrast.weights * contrast.residuals)[rows])
    return varies_in_time(level - level.mean(), design.members.moment[contrast.rows][rows])
