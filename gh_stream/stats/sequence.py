"""A confidence sequence for a difference. docs/statistics.md has the argument and references."""

import math

import numpy as np

from gh_stream.records.frame import Bools, Floats, Range
from gh_stream.stats.difference import Design, Difference, stratum_weights

MIN_PAIRS = 9  # nothing is proven on fewer; 5 matches against very many count as nearly 10
# The mixture's variance, in pairs. The bound is tightest after ten times as many.
_MIXTURE_PAIRS = 20
_HORIZON_PAIRS = 10_000_000
# Past matches are looked at after each of the first hundred, and then at every 1% more.
_LOOKS = np.unique(np.r_[1:100, np.ceil(100 * 1.01 ** np.arange(1500))])
_ROUNDING = 1e-12
_MOST_CELLS = 500_000


def boundary(pairs: Floats | float, error_rate: float) -> Floats:
    """The squared z-score at which Robbins's normal mixture proves a side.

    >>> int(np.argmax(np.arange(1, 99) >= boundary(np.arange(1.0, 99), 0.05))) + 1  # straight wins
    16
    """
    return (1 + _MIXTURE_PAIRS / pairs) * np.log((1 + pairs / _MIXTURE_PAIRS) / error_rate**2)


class ConfidenceSequence:
    """The evidence for a difference, at each point of the play so far.

    The variance is the larger of two: as if the agents were alike, and each one's own. The first
    guards against a rare value that one agent has not met yet, and the second against one outlier.
    """

    def __init__(self, difference: Difference, every_match: bool = False) -> None:
        self._value, designs = difference.value, difference.designs
        played = difference.samples.matches.cumsum(axis=0).min(axis=1)
        cells, last = 2 * len(designs), len(played) - 1
        looks = (
            np.arange(last) if every_match else played.searchsorted(_LOOKS[played[-1] >= _LOOKS])
        )
        looks = np.unique(np.append(looks[:: len(looks) * cells // _MOST_CELLS + 1], last))
        self.matches = played[looks]  # per agent, at each look
        at = looks.searchsorted(np.arange(len(played))) * cells + difference.cell
        count, total, squares = (
            np.bincount(at, values, len(looks) * cells).reshape(len(looks), -1, 2).cumsum(axis=0)
            for values in (np.ones(len(at)), difference.leads, difference.leads**2)
        )
        pairs, doubled = stratum_weights(count, designs), 1 + (designs == Design.OPENING)
        some = np.maximum(count, 1)
        means, both = total / some, some.sum(axis=2)
        own = ((squares - total * means) / np.maximum(count - 1, 1) / some).sum(axis=2)
        common = (squares.sum(axis=2) - (total[..., 0] - total[..., 1]) ** 2 / both) / (both - 1)
        alike = common * (1 / some).sum(axis=2)
        has_halves = designs >= Design.UNPAIRED
        self._totals = (pairs * doubled * means.sum(axis=2)).sum(axis=1)
        self._variances = (squares[..., 0] * doubled**2) @ ~has_halves + np.maximum(
            (pairs**2 * own) @ has_halves, (pairs**2 * alike) @ has_halves
        )
        # What is left of equal leads that cancel is rounding.
        self._totals[self._totals**2 <= _ROUNDING * squares.sum(axis=(1, 2))] = 0.0
        self._variances = np.maximum(self._variances, 0.0)
        self._pairs = np.maximum(pairs @ (1 + (designs == Design.SWAPPED)), 1e-9)
        self.pairs = float(self._pairs[-1])
        self._error = math.sqrt(self._variances[-1]) / difference.size

    def proven(self, error_rate: float) -> Bools:
        """Whether the sequence lay clear of 0, at each look."""
        is_clear = self._totals**2 > self._variances * boundary(self._pairs, error_rate)
        return is_clear & (self._pairs >= MIN_PAIRS)

    def proof(self, error_rate: float) -> tuple[int, int | None]:
        """The side that is proven, 1 or -1, and after how many matches; or 0 and None.

        A proof holds for as long as the difference stays on its side of 0.
        """
        proven, side = self.proven(error_rate), int(np.sign(self._totals[-1]))
        proven[: np.flatnonzero(self._totals * side <= 0).max(initial=-1) + 1] = False
        return (side, int(self.matches[proven.argmax()])) if proven.any() else (0, None)

    def interval(self, error_rate: float) -> Range | None:
        if self.pairs < MIN_PAIRS or not self._error:
            return None
        radius = float(self._radius(self.pairs, error_rate))
        return self._value - radius, self._value + radius

    def is_within(self, margin: float, span: float, error_rate: float) -> bool:
        """Whether the sequence lies inside the margin. `span` is how far a sample could stray."""
        return bool(self._would_be_within(self.pairs, margin, span, error_rate))

    def growth_needed(self, margin: float, span: float, error_rate: float) -> float | None:
        """How many times the matches so far would decide it, if the figures stay as they are."""
        pairs = self.pairs * 1.05 ** np.arange(1, math.log(_HORIZON_PAIRS / self.pairs, 1.05))
        decided = self._would_be_within(pairs, margin, span, error_rate)
        if self._error:
            decided |= abs(self._value) >= self._radius(pairs, error_rate)
        return float(pairs[decided.argmax()] / self.pairs) if decided.any() else None

    def _would_be_within(
        self, pairs: Floats | float, margin: float, span: float, error_rate: float
    ) -> np.ndarray:
        # A run of ties has no variance, yet a rare exception may be still to come: the rule of 3.
        unseen = span * math.log(1 / error_rate) / pairs
        return abs(self._value) + np.maximum(self._radius(pairs, error_rate), unseen) < margin

    def _radius(self, pairs: Floats | float, error_rate: float) -> Floats:
        return self._error * np.sqrt(self.pairs / pairs * boundary(pairs, error_rate))
