"""A confidence sequence for a contrast: an interval that holds however often it is looked at.

The boundary is Robbins's two-sided normal mixture (Howard and others, 2021), applied to the
contrast's z-score as in Waudby-Smith and others (2021). docs/statistics.md has the references.
"""

import math
from functools import cached_property

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints, Range
from gh_stream.stats.clusters import Unit, last_moments
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import MIN_MATCHES, MIXTURE_PAIRS

MIN_PAIRS = MIN_MATCHES - 1  # 5 matches against very many count as nearly 10 pairs
_MOST_PAIRS = 10_000_000  # beyond these, no forecast is made of when it will be decided
# The past is looked at after each of the first fifty pairs, and then at every 2% more.
_LOOKS = np.r_[1:50, 50 * 1.02 ** np.arange(800)]


def boundary(pairs: Floats | float, error_rate: float) -> Floats:
    """The squared z-score at which the mixture proves a side.

    >>> int(np.argmax(np.arange(1, 99) >= boundary(np.arange(1.0, 99), 0.05))) + 1  # straight wins
    16
    """
    return (1 + MIXTURE_PAIRS / pairs) * np.log((1 + pairs / MIXTURE_PAIRS) / error_rate**2)


def pairs_of(first: Floats | float, second: Floats | float) -> Floats:
    """Two sides' numbers of matches, as the number of pairs that would tell as much."""
    return 2 * first * second / np.maximum(first + second, 1)


class ConfidenceSequence:
    """The evidence for a difference, now and at each earlier moment.

    A side is proven only if it is so by both standard errors: the unit's own, with Student's
    correction, and `null_error`. The first guards against one large value, and the second against a
    rare value that one side has not met yet. `matches` and `moments` are of the contrast's rows.
    """

    def __init__(
        self, contrast: Contrast, unit: Unit, null_error: float, matches: Ints, moments: Ints
    ) -> None:
        self._contrast, self._unit, self._null_error = contrast, unit, null_error
        self._matches, self._moments = matches, moments
        self._counts = contrast.counts(matches)
        self.pairs = float(pairs_of(*self._counts))

    def interval(self, error_rate: float) -> Range | None:
        """None while there are too few pairs, or no variance."""
        radius = float(self._radius(self.pairs, error_rate))
        if self.pairs < MIN_PAIRS or radius in (0, math.inf):
            return None
        return self._contrast.difference - radius, self._contrast.difference + radius

    def proof(self, error_rate: float) -> int | None:
        """After how many matches a side the present sign was proven, or None if it has not been.

        A proof holds for as long as the difference stays on its side of 0. Matches of one moment
        have no order, so among those of the first the count is as if they had come evenly.
        """
        differences, matches, pairs, precision = self._path
        radii = self._radius(pairs, error_rate, precision)
        signed = differences * np.sign(self._contrast.difference)
        is_proven = (signed > radii) & (pairs >= MIN_PAIRS)
        is_proven[: np.flatnonzero(signed <= 0).max(initial=-1) + 1] = False
        if not is_proven.any():
            return None
        if look := int(is_proven.argmax()):
            return round(matches[look])

        shares = np.append(_LOOKS[pairs[0] > _LOOKS] / pairs[0], 1.0)
        radii = self._radius(pairs[0] * shares, error_rate, precision[0] * shares)
        is_proven = (signed[0] > radii) & (pairs[0] * shares >= MIN_PAIRS)
        return math.ceil(matches[0] * shares[is_proven.argmax()] - 1e-9)

    def is_within(self, margin: float, span: float, error_rate: float) -> bool:
        """Whether the sequence lies inside the margin. `span` is how far a sample could stray."""
        return bool(self._would_be_within(self.pairs, margin, span, error_rate))

    def growth_needed(self, margin: float, span: float, error_rate: float) -> float | None:
        """How many times the matches so far would decide it, if the figures stay as they are."""
        pairs = self.pairs * 1.05 ** np.arange(1, math.log(_MOST_PAIRS / self.pairs, 1.05))
        decided = self._would_be_within(pairs, margin, span, error_rate)
        if self._contrast.difference:
            decided |= abs(self._contrast.difference) >= self._radius(pairs, error_rate)
        return float(pairs[decided.argmax()] / self.pairs) if decided.any() else None

    def _would_be_within(
        self, pairs: Floats | float, margin: float, span: float, error_rate: float
    ) -> Bools:
        # A run of ties has no variance, yet a rare exception may be still to come: the rule of 3.
        unseen = span * math.log(1 / error_rate) / pairs
        radius = np.maximum(self._radius(pairs, error_rate), unseen)
        return abs(self._contrast.difference) + radius < margin

    def _radius(
        self, pairs: Floats | float, error_rate: float, precision: Floats | None = None
    ) -> Floats:
        """`precision` is the inverse variance over today's. By default it follows the pairs."""
        from scipy.special import ndtr, stdtrit  # slow to import

        normal = np.sqrt(boundary(pairs, error_rate))
        error = self._unit.error
        student = -stdtrit(error.freedom, np.maximum(ndtr(-normal), 1e-100)) * error.value
        radius = np.maximum(student, normal * self._null_error)
        return radius / np.sqrt(pairs / self.pairs if precision is None else precision)

    @cached_property
    def _path(self) -> tuple[Floats, Floats, Floats, Floats]:
        """At each look: the difference, the fewer side's matches, the pairs and the precision.

        A cluster counts from when it is complete. Strata and variances are as they are now.
        """
        contrast, clusters = self._contrast, self._unit.clusters
        places = compact(last_moments(clusters, self._moments))[clusters]

        def running(values: Floats, side: Bools) -> Floats:
            return add_up(places, values * side).cumsum()

        sides = contrast.is_first, ~contrast.is_first
        counts = []
        for side in sides:
            seats = add_up(self._matches, side)[self._matches]
            counts.append(running(1 / np.maximum(seats, 1), side))
        pairs = pairs_of(*counts)
        looks = pairs.searchsorted(_LOOKS[pairs[-1] > _LOOKS] - 1e-9)
        looks = np.unique(np.append(looks, len(pairs) - 1))

        differences, variances = np.full(len(looks), contrast.difference), np.zeros(len(looks))
        for side in sides:
            seen = running(contrast.shares, side)[looks]
            differences += running(contrast.influence, side)[looks] / seen * contrast.scale
            variances += contrast.information[side].sum() / seen
        differences[-1] = contrast.difference
        return differences, np.minimum(*counts)[looks], pairs[looks], 1 / variances
