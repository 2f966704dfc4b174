"""The difference between two agents' means, over strata in which their matches are alike."""

import math
from enum import IntEnum
from typing import NamedTuple, Self

import numpy as np

from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.stats.estimate import Estimate, estimate

_FEW_EXCEPTIONS = 5
_ROUNDING = 1e-9


class Design(IntEnum):
    """What a stratum's samples are. The last two have two halves, which weigh the same."""

    PAIRED = 0  # one match of each agent, or one between them
    OPENING = 1  # two matches between them, with the seats swapped
    UNPAIRED = 2  # one match of A in the first half, or one of B in the second
    SWAPPED = 3  # one match between them, and each half is one seating


class Samples(NamedTuple):
    """Independent samples, in the order played. An agent's side is a sum, a weight and windows."""

    cell: Ints  # twice the stratum's number, plus the half
    design: Ints
    a: Floats
    b: Floats
    matches: Ints  # a row a sample: how many of A's, and of B's, it holds
    run: Ints

    def take(self, rows: Ints) -> "Samples":
        return Samples._make(column[rows] for column in self)


def stratum_weights(counts: Floats, designs: Ints) -> Floats:
    """In pairs, from each half's samples. Unequal halves count as their harmonic mean."""
    first, second = counts[..., 0], counts[..., 1]
    balanced = 2 * first * second / np.maximum(first + second, 1)
    return np.where(designs >= Design.UNPAIRED, balanced, first)


class Difference:
    """A's mean minus B's, as both would have them on one schedule. Make one with `of`."""

    @classmethod
    def of(cls, samples: Samples) -> Self | None:
        """None where no stratum has values on both sides. A weight of 0 is no value."""
        has_a, has_b = samples.a[:, 1] > 0, samples.b[:, 1] > 0
        rows = np.flatnonzero(
            np.where(samples.design == Design.UNPAIRED, has_a | has_b, has_a & has_b)
        )
        cell = samples.cell[rows]
        has_other_half = np.bincount(cell, minlength=cell.max(initial=0) + 2)[cell ^ 1] > 0
        rows = rows[has_other_half | (samples.design[rows] < Design.UNPAIRED)]
        return cls(samples.take(rows)) if len(rows) else None

    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        _, firsts, strata = np.unique(samples.cell // 2, return_index=True, return_inverse=True)
        self.cell = cell = 2 * strata + samples.cell % 2
        self.designs = samples.design[firsts]
        counts = np.bincount(cell, minlength=2 * len(firsts)).astype(np.float64)
        pairs = stratum_weights(counts.reshape(-1, 2), self.designs)
        # Where the seats are swapped, a pair is two matches.
        self.size = float(pairs @ (1 + self.designs % 2))
        shares = np.repeat(pairs * (1 + (self.designs == Design.OPENING)), 2) / self.size
        self.weights = shares[cell] / counts[cell]  # of each sample in the difference

        both = samples.a + samples.b
        centre = both[:, 0].sum() / both[:, 1].sum()
        means, leads, pulls = [], np.zeros(len(cell)), np.zeros(len(cell))
        for sign, (sums, weights, _) in ((1, samples.a.T), (-1, samples.b.T)):
            total = np.bincount(cell, weights, len(counts))
            total[total == 0] = np.inf
            ratios = np.bincount(cell, sums, len(counts)) / total
            means.append(float(shares @ ratios))
            leads += sign * (sums - centre * weights) * (counts / total)[cell]
            rest = np.maximum(total[cell] - weights, total[cell] / 100)
            pulls += sign * (sums - ratios[cell] * weights) / rest
        self.mean_a, self.mean_b = means
        self.value = self.mean_a - self.mean_b
        # A ratio, linearized: each sample's say for A, whose weighted sum is the difference.
        self.leads = np.where(np.abs(leads) > _ROUNDING * abs(centre), leads, 0.0)
        # How far each sample moves the difference, as the jackknife finds by leaving it out.
        alone = self.leads - self.value / (1 + (samples.design == Design.UNPAIRED))
        self.pulls = shares[cell] * np.where(counts[cell] > 1, pulls, alone)

    def interval(self, bounds: Range, seed: int) -> Range | None:
        """95%. There is one wherever each side would have one as a row."""
        a, b = (
            estimate(side[:, 0], side[:, 1], windows=side[:, 2].sum(), bounds=bounds, seed=seed)
            for side in (self.samples.a, self.samples.b)
        )
        if not a.has_interval or not b.has_interval:
            return None
        span, size = bounds[1] - bounds[0], len(self.pulls)
        found = estimate(
            self.value + size * (self.pulls - self.pulls.mean()), np.ones(size), seed=seed
        )
        is_unpaired = bool((self.designs == Design.UNPAIRED).all())
        if not found.ci or (
            span < math.inf
            and (found.method != "bootstrap" or (is_unpaired and self._hardly_varies()))
        ):
            low, high = self._from_each_side(a, b, is_unpaired)
        else:
            low, high = found.ci
        return max(low, -span), min(high, span)

    def _hardly_varies(self) -> bool:
        sides = (side[side[:, 1] > 0] for side in (self.samples.a, self.samples.b))
        values = (side[:, 0] / side[:, 1] for side in sides)
        return any(np.sum(~np.isclose(side, np.median(side))) < _FEW_EXCEPTIONS for side in values)

    def _from_each_side(self, a: Estimate, b: Estimate, is_unpaired: bool) -> Range:
        """Newcombe's method, for shares near 0 or 1 whose resamples show too little variance."""
        assert a.ci and b.ci
        # In a match between the two, one's luck is the other's loss, and so their errors add.
        combine = math.hypot if is_unpaired else lambda x, y: x + y
        return (
            self.value - combine(a.mean - a.ci[0], b.ci[1] - b.mean),
            self.value + combine(a.ci[1] - a.mean, b.mean - b.ci[0]),
        )
