"""Where some samples' level changed, and by how much among like matches."""

from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import changes
from gh_stream.stats.clusters import NONE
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


class Movement(NamedTuple):
    """The later part of a window against the earlier."""

    contrast: Contrast
    rows: Ints  # of the samples, for each of the contrast's
    error: float
    matches: tuple[int, int]

    @property
    def difference(self) -> float:
        return self.contrast.difference


def steps_of(league: League, samples: Samples, measure: Measure, patience: float) -> list[Step]:
    """In order. `patience` is the mean number of matches to a false one."""
    samples = league.contested(samples, measure)
    samples = samples.take(samples.moment != NONE)
    if not len(samples):
        return []
    series = series_of(samples, measure, league.strata_within_runs(samples))
    is_training = np.fmin.reduce(samples.training_step) < np.fmax.reduce(samples.training_step)
    found = changes(*series, patience, may_wander=not is_training)
    edges = [int(samples.moment.min()), *(change.began for change in found), inf]

    steps = []
    for change, (start, _), (_, stop) in zip(
        found, pairwise(edges), pairwise(edges[1:]), strict=False
    ):
        window = Window(int(start), change.began, stop)
        moved = contrast_in(league, samples, measure, window)
        if moved and abs(moved.difference) > CONFIRMING_Z * moved.error:
            before, after = moved.contrast.second_mean, moved.contrast.first_mean
            steps.append(Step(window, change.detected, before, after))
    return steps


def series_of(samples: Samples, measure: Measure, strata: Ints) -> tuple[Floats, Floats, Ints]:
    """For the detector: each distinct game's residual from its stratum, weight and moment."""
    weights, values = samples.weights(measure), winsorized(samples.values(measure))
    values = values / (np.abs(values).max() or 1.0)
    residuals = values - (add_up(strata, weights * values) / add_up(strata, weights))[strata]
    games = compact(samples.distinct_game)
    moments = np.full(games.max() + 1, samples.moment.max())
    np.minimum.at(moments, games, samples.moment)
    copies = np.bincount(games[first_rows(compact(samples.match))], minlength=len(moments))
    totals = add_up(games, weights)
    return add_up(games, weights * residuals) / totals, totals / np.maximum(copies, 1), moments


def contrast_in(
    league: League, samples: Samples, measure: Measure, window: Window
) -> Movement | None:
    """Each agent is set beside itself, in like matches. None where there are none.

    Like the detector's, its values are winsorized, so that one glitch can't hide a fall.
    """
    rows = np.flatnonzero((samples.moment >= window.start) & (samples.moment < window.stop))
    if not len(rows):
        return None
    own = samples.take(rows)
    weights, is_later = own.weights(measure), own.moment >= window.began
    values = own.values(measure)
    for part in (is_later, ~is_later):
        values[part] = winsorized(values[part]) if part.any() else 0.0
    contrast = Contrast.of(values * weights, weights, is_later, league.strata_within_runs(own))
    if contrast is None:
        return None
    games = compact(own.distinct_game[contrast.rows])
    error = max(contrast.error(games).value, contrast.null_error(games))
    return Movement(contrast, rows[contrast.rows], error, contrast.counts(games))


def most_influential(moved: Movement, labels: Ints) -> int:
    """The label, such as an opponent, whose samples add most to the movement."""
    contrast, own = moved.contrast, labels[moved.rows]
    parts = contrast.influence + contrast.information * contrast.difference / contrast.scale
    numbers = compact(own)
    largest = (add_up(numbers, parts) * np.sign(contrast.difference)).argmax()
    return int(own[first_rows(numbers)[largest]])
