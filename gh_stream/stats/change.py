"""The one detector of change: where a series moves to another mean.

The method is seeded binary segmentation (Kovács, Li, Bühlmann and Munk, 2023), with a two-sample
z-score at each split. Where neighbours depend on each other, that score uses the long-run variance,
which is estimated from the differences between adjacent blocks so that changes hardly move it.
"""

from math import exp, log, sqrt
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.stats.dependence import neighbours_are_alike
from gh_stream.stats.extremes import winsorized
from gh_stream.stats.grouping import add_up, compact, first_rows
from gh_stream.stats.thresholds import MIN_BLOCKS, MIN_MATCHES

_SPLITS_TRIED = 32  # in each seeded interval, before the best is placed exactly
_USUAL_STRETCH = 100  # it has the lowest threshold, and is what a fall from 60% to 40% takes
_OVERSHOOT = 4.0  # added to the threshold, and set by the simulation of false drops
_MEDIAN_OF_A_SQUARE = 0.455  # of a standard normal
_ERROR_OF_A_MEDIAN = 2.6  # of the logarithm of a median of n such squares, times the root of n
_ROUNDING = 1e-12


class Change(NamedTuple):
    """Both are moments of the series."""

    began: int  # the first at the new level
    detected: int  # the first by which that was proven


def changes(
    values: Floats,
    weights: Floats,
    moments: Ints,
    matches_per_false_change: float,
    may_wander: bool = True,
) -> list[Change]:
    """The changes in order. Values of one moment have no order, and no change falls among them.

    A steady series that is watched all along shows a rise by chance about once in
    `matches_per_false_change` values, and a fall as often. If it `may_wander`, a change must stand
    out from its slow ups and downs too. Those of a learner in training are changes themselves.

    >>> level = np.repeat([0.0, 9, 4], 50) + np.random.default_rng(0).normal(size=150)
    >>> [change.began for change in changes(level, np.ones(150), np.arange(150), 20_000)]
    [50, 100]
    """
    if len(values) < 2 * MIN_MATCHES or moments.min() == moments.max():
        return []
    places = compact(moments)
    values = winsorized(values)
    series = _Series(values, weights, places, matches_per_false_change, may_wander)
    moment_at = moments[first_rows(places)].tolist()
    edges = series.confirmed(series.candidates())
    if may_wander and len(edges) > 2:
        stretches = np.searchsorted(edges, places, "right") - 1
        if neighbours_are_alike(_residuals(values, weights, stretches), places):
            series.is_dependent = True
            edges = series.confirmed(series.candidates())
    return [
        Change(moment_at[split], moment_at[series.detected(start, split, stop)])
        for start, split, stop in zip(edges, edges[1:], edges[2:], strict=False)
    ]


def _residuals(values: Floats, weights: Floats, stretches: Ints) -> Floats:
    values = values / np.abs(values).max()
    return weights * (
        values - (add_up(stretches, weights * values) / add_up(stretches, weights))[stretches]
    )


class _Series:
    """Running sums by moment, from which any split of any stretch is scored at once."""

    def __init__(
        self, values: Floats, weights: Floats, places: Ints, patience: float, may_wander: bool
    ) -> None:
        self._may_wander = may_wander
        values = values / (np.abs(values).max() or 1.0)
        values = values - np.median(values)
        weights = weights / weights.mean()
        terms = weights, weights * values, weights**2, weights**2 * values, (weights * values) ** 2
        self._sums = np.array([np.r_[0.0, add_up(places, term).cumsum()] for term in terms])
        self.is_dependent = False  # known to be, whatever the blocks of a stretch show
        self._size = int(places.max()) + 1
        self._least_threshold = 2 * log(patience / _USUAL_STRETCH) + _OVERSHOOT

    def candidates(self) -> list[int]:
        """The edges of the stretches: the strongest split first, and then those on either side."""
        edges, stretches = [0, self._size], [(0, self._size)]
        while stretches:
            start, stop = stretches.pop()
            if (split := self._strongest_split(start, stop)) is not None:
                edges.append(split)
                stretches += (start, split), (split, stop)
        return sorted(edges)

    def confirmed(self, edges: list[int]) -> list[int]:
        """Place each split anew between its neighbours, and drop those that then prove nothing."""
        at = 1
        while at < len(edges) - 1:
            start, stop = edges[at - 1], edges[at + 1]
            splits = np.arange(start + 1, stop)
            excess = self._excess(start, splits, stop, self._long_run_variance(start, stop))
            if excess.max() >= 0:
                edges[at] = int(splits[excess.argmax()])
                at += 1
            else:
                del edges[at]
                at = max(at - 1, 1)
        return edges

    def detected(self, start: int, split: int, stop: int) -> int:
        """The first place whose values, with all before them, prove this split."""
        stops = np.arange(split + 1, stop + 1)
        excess = self._excess(start, split, stops, self._long_run_variance(start, stop))
        return int(stops[np.argmax(excess >= min(0.0, excess.max()))]) - 1

    def _strongest_split(self, start: int, stop: int) -> int | None:
        if stop - start < 2:
            return None
        starts, stops = _seeded_intervals(start, stop)
        grid = np.arange(1, _SPLITS_TRIED) / _SPLITS_TRIED
        splits = starts[:, None] + np.ceil((stops - starts - 1)[:, None] * grid).astype(np.int64)
        promising = self._might_pass(starts, splits, stops)
        if not promising.any():
            return None
        starts, splits, stops = starts[promising], splits[promising], stops[promising]

        variance = self._long_run_variance(start, stop)
        best = self._excess(starts[:, None], splits, stops[:, None], variance).max(axis=1).argmax()
        exact = np.arange(starts[best] + 1, stops[best])
        excess = self._excess(starts[best], exact, stops[best], variance)
        return int(exact[excess.argmax()]) if excess.max() >= 0 else None

    def _might_pass(self, starts: Ints, splits: Ints, stops: Ints) -> Bools:
        """A quick screen of the intervals, by the pooled variance and the lowest threshold."""
        whole = _Part(*(self._sums[:, stops] - self._sums[:, starts])[:, :, None])
        weight, total = (sums[splits] - sums[starts, None] for sums in self._sums[:2])
        spread = weight * (1 - weight / whole.weight)
        variance = np.maximum(whole.squares / whole.weight, _ROUNDING) * spread
        least = self._least_threshold - _OVERSHOOT  # the grid may miss the best split
        return ((total - weight * whole.mean) ** 2 >= least * variance).any(axis=1)

    def _excess(
        self, start: Ints | int, split: Ints | int, stop: Ints | int, long_run_variance: float
    ) -> Floats:
        """By how much the squared z-score of each split passes its threshold.

        The variance is the largest of three: as if both parts were alike, which a few equal values
        can't shrink; each part's own, which one large value can't fool; and the long-run one.
        """
        at_start, at_split, at_stop = (
            self._sums[:, at] for at in np.broadcast_arrays(start, split, stop)
        )
        before, after = _Part(*(at_split - at_start)), _Part(*(at_stop - at_split))
        whole = _Part(*(at_stop - at_start))
        spread = 1 / before.weight + 1 / after.weight
        pooled = np.maximum(whole.squares / whole.weight, long_run_variance) * spread
        own = before.squares / before.weight**2 + after.squares / after.weight**2
        variance = np.maximum(np.maximum(pooled, own), _ROUNDING * spread)
        squared_score = (after.mean - before.mean) ** 2 / variance

        # Short stretches are many, and each is one more chance of a false change. Long ones pay
        # the Occam factor of a Bayes factor, since a change that takes so long to show is small.
        shorter = np.minimum(before.size, after.size)
        length = np.log(shorter / _USUAL_STRETCH)
        threshold = self._least_threshold + np.maximum(-2 * length, length)
        return np.where(2 * shorter >= MIN_MATCHES - 1e-6, squared_score - threshold, -np.inf)

    def _long_run_variance(self, start: int, stop: int) -> float:
        """An upper bound for it, for a unit of weight, or 0 where neighbours seem independent."""
        if not self._may_wander:
            return 0.0
        whole = _Part(*(self._sums[:, stop] - self._sums[:, start]))
        ordinary, bounds, is_dependent = whole.squares / whole.weight, [], self.is_dependent
        count = MIN_BLOCKS
        while count <= stop - start:
            edges = np.linspace(start, stop, count + 1).astype(np.int64)
            blocks = _Part(*np.diff(self._sums[:, edges]))
            spreads = 1 / blocks.weight[1:] + 1 / blocks.weight[:-1]
            variance = float(np.median(np.diff(blocks.mean) ** 2 / spreads)) / _MEDIAN_OF_A_SQUARE
            error = exp(_ERROR_OF_A_MEDIAN / sqrt(count))
            # A handful of wins and losses is far from normal, so a quarter more is always allowed.
            is_dependent |= bool(variance > ordinary * 1.25 * error**2 and 4 * count <= whole.size)
            bounds.append(variance * error)
            count *= 2
        return max(bounds, default=0.0) if is_dependent else 0.0


class _Part(NamedTuple):
    """The sums of a stretch, or of many stretches at once."""

    weight: Floats
    total: Floats
    squared_weight: Floats
    reweighted_total: Floats
    squared_total: Floats

    @property
    def mean(self) -> Floats:
        return self.total / self.weight

    @property
    def size(self) -> Floats:
        """Kish's effective number of values."""
        return self.weight**2 / self.squared_weight

    @property
    def squares(self) -> Floats:
        """The sum of the squared weighted residuals."""
        mean = self.mean
        return self.squared_total - mean * (2 * self.reweighted_total - mean * self.squared_weight)


def _seeded_intervals(start: int, stop: int) -> tuple[Ints, Ints]:
    """The whole stretch, then its three overlapping halves, its seven quarters, and so on."""
    layers, parts = [], 1
    while parts == 1 or (stop - start) // parts >= _SPLITS_TRIED:
        edges = np.linspace(start, stop, 2 * parts + 1).round().astype(np.int64)
        layers.append(np.array([edges[:-2], edges[2:]]))
        parts *= 2
    starts, stops = np.concatenate(layers, axis=1)
    return starts, stops
