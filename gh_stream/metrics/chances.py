"""Metrics of win chance: a step's `win_chance`, or else what the game's model makes of `lead`."""

from typing import Annotated, ClassVar

import msgspec
import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.figures import Better
from gh_stream.records.frame import Bools, Floats, Ints

Chance = Annotated[float, msgspec.Meta(gt=0, lt=1)]

_ROUNDING = 1e-9  # 0.65 to 0.5 is a fall of 0.15, and no more
_WAITING = np.inf


class WinChanceAdded(Metric):
    """The win chance after the window, less that before it. After the last step comes the result.

    So an episode's changes add up to its result, less the chance that it started with.
    """

    name = "win_chance_added"
    needs = ("win_chance|lead",)
    unit = "points"
    bounds = (-1.0, 1.0)
    better: ClassVar[Better] = "higher"
    diagnostic = True
    terms = 2  # the chance before the step, and what the step makes of it

    def per_step(self, steps: Steps) -> Floats:
        return np.stack([steps.win_chance, steps.win_chance + _WAITING]).T

    def conclude(self, terms: Floats, last_rows: Ints, match_score: Floats) -> None:
        terms[last_rows, 1] = self._of_step(terms[last_rows, 0], match_score)

    def settle(self, terms: Floats, bounds: Ints, ended: Bools) -> Ints:
        rows = np.flatnonzero(terms[:, 1] == _WAITING)
        is_last = bounds[bounds.searchsorted(rows, "right")] == rows + 1
        known = rows[~is_last]
        terms[known, 1] = self._of_step(terms[known, 0], terms[known + 1, 0])
        return rows[is_last]

    def summarize(self, terms: Floats, starts: Ints, stops: Ints) -> Floats:
        return super().summarize(terms[:, 1:], starts, stops)

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return summaries[:, 0].clip(-1, 1), np.sign(summaries[:, 1])

    def _of_step(self, before: Floats, after: Floats) -> Floats:
        return after - before


class BlunderRate(WinChanceAdded):
    """The share of steps that cost over `threshold` of win chance, of those with so much to lose.

    Counting the others would flatter an agent that is lost from the start.
    """

    name = "blunder_rate"
    unit = "share"
    bounds = (0.0, 1.0)
    better = "lower"

    threshold: Chance = 0.15

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return Metric.value(self, summaries, windows)

    def _of_step(self, before: Floats, after: Floats) -> Floats:
        least = self.threshold + _ROUNDING
        return np.where((before > least) & ~np.isnan(after), before - after > least, np.nan)


class ConversionRate(Metric):
    """The share of wins among episodes whose win chance reached `threshold`."""

    name = "conversion_rate"
    needs = ("win_chance|lead", "outcome")
    unit = "share"
    bounds = (0.0, 1.0)
    better = "higher"
    diagnostic = True
    whole_episode_only = True

    threshold: Chance = 0.9

    def per_step(self, steps: Steps) -> Floats:
        return (steps.win_chance >= self.threshold).astype(np.float64)

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return np.floor(windows.match_score), np.sign(summaries[:, 0])
