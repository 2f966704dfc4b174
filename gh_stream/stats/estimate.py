"""The one rule that turns scores into a mean, a 95% interval and a sample size."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf
from typing import Literal

from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.stats.bootstrap import Interval, interval, is_count
from gh_stream.stats.grouping import add_up

MIN_WINDOWS = 30
MIN_MATCHES = 10


@dataclass(frozen=True)
class Estimate:
    """The interval is worked out when it is first read, since resampling is costly."""

    mean: float
    size: int  # of independent units
    _work_out: Callable[[], Interval] | None

    @property
    def has_interval(self) -> bool:
        return self._work_out is not None

    @property
    def ci(self) -> Range | None:
        return self._interval[:2] if self._interval else None

    @property
    def method(self) -> Literal["bootstrap", "wilson"] | None:
        return self._interval.method if self._interval else None

    def widened(self, ci: Range) -> "Estimate":
        """The same, with an interval that allows for a doubt which the samples don't show."""
        return Estimate(self.mean, self.size, partial(Interval, *ci, self.method or "bootstrap"))

    @cached_property
    def _interval(self) -> Interval | None:
        return self._work_out() if self._work_out else None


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
    sums, weights = sums[weights > 0], weights[weights > 0]
    # A judge's correction is an estimate, and can overshoot the scale.
    mean = min(max(float(sums.sum() / weights.sum()), bounds[0]), bounds[1])
    is_enough = len(sums) >= MIN_MATCHES and (windows is None or windows >= MIN_WINDOWS)
    if not is_enough and not (weights.max() == 1 and is_count(sums, weights, bounds)):
        return Estimate(mean, len(sums), None)
    return Estimate(mean, len(sums), partial(interval, sums, weights, bounds, seed))
