"""The one rule that turns scores into a mean, a 95% interval and a sample size."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import Literal

from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.stats.bootstrap import Interval, Sample, interval, intervals, is_count
from gh_stream.stats.grouping import add_up
from gh_stream.stats.thresholds import MIN_MATCHES, MIN_WINDOWS


@dataclass
class Estimate:
    """The interval is worked out when it is first read, since resampling is costly."""

    mean: float
    size: int  # of independent units
    _basis: Sample | Interval | None

    @property
    def has_interval(self) -> bool:
        return self._basis is not None

    @property
    def ci(self) -> Range | None:
        return found[:2] if (found := self._interval()) else None

    @property
    def method(self) -> Literal["bootstrap", "wilson"] | None:
        return found.method if (found := self._interval()) else None

    def widened(self, ci: Range) -> "Estimate":
        """The same, with an interval that allows for a doubt which the samples don't show."""
        return Estimate(self.mean, self.size, Interval(*ci, self.method or "bootstrap"))

    def _interval(self) -> Interval | None:
        if isinstance(self._basis, Sample):
            self._basis = interval(*self._basis)
        return self._basis


def work_out(estimates: Iterable[Estimate]) -> None:
    """Work out these intervals together, at a fraction of what each would cost alone."""
    due = [(each, each._basis) for each in estimates if isinstance(each._basis, Sample)]
    for (each, _), found in zip(due, intervals([sample for _, sample in due]), strict=True):
        each._basis = found


def estimate(
    sums: Floats,
    weights: Floats,
    *,
    units: Ints | None = None,
    windows: float | None = None,
    bounds: Range = (-inf, inf),
    seed: int = 0,
) -> Estimate:
    """The ratio of all `sums` to all `weights`, of which at least one must be above 0.

    Entries with one number in `units`, such as a match's, are one sample. `windows` is how many
    scores the sums hold, where that is known. A share of whole units has an interval at any size.

    >>> import numpy as np
    >>> estimate(np.array([1.0, 0.0, 1.0]), np.ones(3), bounds=(0.0, 1.0)).method
    'wilson'
    >>> estimate(np.array([2.0, 0.5, 1.0]), np.ones(3)).ci is None
    True
    """
    if units is not None:
        sums, weights = add_up(units, sums), add_up(units, weights)
    has_value = weights > 0
    sums, weights = sums[has_value], weights[has_value]
    # A judge's correction is an estimate, and can overshoot the scale.
    mean = min(max(float(sums.sum() / weights.sum()), bounds[0]), bounds[1])
    is_enough = len(sums) >= MIN_MATCHES and (windows is None or windows >= MIN_WINDOWS)
    if not is_enough and not (weights.max() == 1 and is_count(sums, weights, bounds)):
        return Estimate(mean, len(sums), None)
    return Estimate(mean, len(sums), Sample(sums, weights, bounds, seed))
