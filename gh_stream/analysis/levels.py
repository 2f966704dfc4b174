"""Where some samples' level changed, and by how much among like matches."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import Change, changes
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.extremes import winsorized
from gh_stream.stats.grouping import add_up, compact, first_rows
from gh_stream.stats.thresholds import CONFIRMING_Z


class Window(NamedTuple):
    """The moments from `start` until before `stop`, in two parts. The later has `began` first."""

    start: int
    began: int
    stop: float


class Step(NamedTuple):
    """One change of level. The two means are on one mix of opponents, roles and conditions."""

    window: Window
    detected: int
    before: float
    after: float
    size: float  # `after` less `before`, or the part of that which other agents did not share


class Movement(NamedTuple):
    """The later part of a window against the earlier."""

    contrast: Contrast
    rows: Ints  # of the samples, for each of the contrast's
    error: float
    matches: tuple[int, int]

    @property
    def difference(self) -> float:
        return self.contrast.difference

    @property
    def is_clear(self) -> bool:
        return abs(self.difference) > CONFIRMING_Z * self.error


class Levels(NamedTuple):
    """Samples that have a value and a moment. Each is set beside those of its stratum."""

    samples: Samples
    strata: Ints
    measure: Measure

    def take(self, rows: np.ndarray) -> "Levels":
        return Levels(self.samples.take(rows), compact(self.strata[rows]), self.measure)

    def residuals(self) -> Floats:
        """Each winsorized value less its stratum's mean, in units of the largest value."""
        weights = self.samples.weights(self.measure)
        values = winsorized(self.samples.values(self.measure))
        values = values / (np.abs(values).max() or 1.0)
        means = add_up(self.strata, weights * values) / add_up(self.strata, weights)
        return values - means[self.strata]

    def steps(self, patience: float) -> list[Step]:
        """In order. `patience` is the mean number of matches to a false one."""
        if not len(self.samples):
            return []
        series = series_of(self.samples, self.measure, self.strata)
        found = changes(*series, patience, may_wander=not is_training(self.samples))
        steps = []
        for change, window in windows_of(found, int(self.samples.moment.min())):
            moved = self.movement(window)
            if moved and moved.is_clear:
                before, after = moved.contrast.second_mean, moved.contrast.first_mean
                steps.append(Step(window, change.detected, before, after, moved.difference))
        return steps

    def movement(self, window: Window) -> Movement | None:
        """None where the two parts have no like matches.

        Like the detector's, its values are winsorized, so that one glitch can't hide a fall.
        """
        moments = self.samples.moment
        rows = np.flatnonzero((moments >= window.start) & (moments < window.stop))
        if not len(rows):
            return None
        own = self.samples.take(rows)
        weights, is_later = own.weights(self.measure), own.moment >= window.began
        values = own.values(self.measure)
        for part in (is_later, ~is_later):
            values[part] = winsorized(values[part]) if part.any() else 0.0
        contrast = Contrast.of(values * weights, weights, is_later, self.strata[rows])
        if contrast is None:
            return None
        games = compact(own.distinct_game[contrast.rows])
        error = max(contrast.error(games).value, contrast.null_error(games))
        return Movement(contrast, rows[contrast.rows], error, contrast.counts(games))


def series_of(samples: Samples, measure: Measure, strata: Ints) -> tuple[Floats, Floats, Ints]:
    """For the detector: each distinct game's residual from its stratum, weight and moment."""
    residuals = Levels(samples, strata, measure).residuals()
    weights, games = samples.weights(measure), compact(samples.distinct_game)
    moments = np.full(games.max() + 1, samples.moment.max())
    np.minimum.at(moments, games, samples.moment)
    copies = np.bincount(games[first_rows(compact(samples.match))], minlength=len(moments))
    totals = add_up(games, weights)
    return add_up(games, weights * residuals) / totals, totals / np.maximum(copies, 1), moments


def levels_of(league: League, samples: Samples, measure: Measure) -> Levels:
    """Each agent is set beside itself, in like matches of one run."""
    samples = league.contested(samples, measure)
    samples = samples.take(samples.shows_change(measure))
    return Levels(samples, league.strata_within_runs(samples), measure)


def steps_of(league: League, samples: Samples, measure: Measure, patience: float) -> list[Step]:
    """In order. `patience` is the mean number of matches to a false one."""
    return levels_of(league, samples, measure).steps(patience)


def windows_of(found: Sequence[Change], start: int) -> Iterator[tuple[Change, Window]]:
    """Each change of a series that begins at `start`, with the stretches on its two sides."""
    stretches = list(pairwise([start, *(change.began for change in found), inf]))
    for change, (earlier, later) in zip(found, pairwise(stretches), strict=True):
        yield change, Window(int(earlier[0]), change.began, later[1])


def is_training(samples: Samples) -> bool:
    """Whether they have several training steps."""
    steps = samples.training_step
    return bool(np.fmin.reduce(steps, initial=inf) < np.fmax.reduce(steps, initial=-inf))


def most_influential(moved: Movement, labels: Ints) -> int:
    """The label, such as an opponent, whose samples add most to the movement."""
    contrast, own = moved.contrast, labels[moved.rows]
    parts = contrast.influence + contrast.information * contrast.difference / contrast.scale
    numbers = compact(own)
    largest = (add_up(numbers, parts) * np.sign(contrast.difference)).argmax()
    return int(own[first_rows(numbers)[largest]])
