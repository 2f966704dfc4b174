"""The geometry of plots, in percent of their boxes. templates/plots.html draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10, nan
from typing import Literal, NamedTuple

import numpy as np

from gh_stream.analysis.findings.row_details import RowDetails
from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.summary import Comparison, RatingCurve
from gh_stream.outputs.numbers import ago, number
from gh_stream.records.frame import Floats, Range

_STEPS = 4  # between ticks, at most, before the axis is rounded outwards


class Tick(NamedTuple):
    at: float
    label: str


class PlotLine(NamedTuple):
    style: int
    path: str
    band: str
    whisker: str  # the last point's interval
    end: tuple[float, float]


class Mark(NamedTuple):
    """A vertical line. In a `Chart`, `x` is in percent."""

    x: float
    label: str
    tone: Literal["good", "bad", "level"] = "level"


class Chart(NamedTuple):
    lines: list[PlotLine]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    x_label: str
    y_label: str
    marks: list[Mark]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, values: Sequence[float] | Floats) -> "Scale":
        """From one round number to another.

        >>> Scale.around([3, 41])
        Scale(low=0.0, high=50.0, step=10.0)
        """
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-200):
            reach = abs(low) / 10 if abs(low) > 1e-200 else 1.0
            low, high = (low - reach if low else 0.0), high + reach
        unit = 10.0 ** floor(log10((high - low) / _STEPS))
        step = next(unit * n for n in (1, 2, 5, 10, 20) if unit * n * _STEPS >= high - low)
        return cls(floor(low / step + 1e-9) * step, ceil(high / step - 1e-9) * step, step)

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)

    def ticks(self) -> list[Tick]:
        first, last = ceil(self.low / self.step - 1e-9), floor(self.high / self.step + 1e-9)
        values = (at * self.step for at in range(first, last + 1))
        return [Tick(self.at(value), self._label(value)) for value in values]

    def _label(self, value: float) -> str:
        for size, letter in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
            if value and 10 * size <= max(-self.low, self.high) < 1e13 and self.step >= size / 10:
                return f"{value / size:,g}{letter}"
        return number(value, max(-floor(log10(self.step)), 0))


def interval_scale(estimates: Sequence[tuple[float, Range | None]]) -> Scale:
    return Scale.around([value for mean, ci in estimates for value in (mean, *(ci or ()))])


def line_chart(
    series: Mapping[int, Floats],
    x_label: str,
    y_label: str,
    marks: Sequence[Mark] = (),
    y_range: Range | None = None,
    x_range: Range | None = None,
) -> Chart:
    """By style: rows of x and mean, and perhaps of low and high, which are NaN where unknown."""
    across = np.array(x_range or np.concatenate([points[:, 0] for points in series.values()]))
    x = Scale.around(across)
    if np.ptp(across):
        x = Scale(x_range[0] if x_range else x.low, float(across.max()), x.step)
    if (across == across.round()).all() and x.step < 1:
        x = Scale(x.low, x.high, 1)
    return _chart(series, x, x.ticks(), (x_label, y_label), marks, y_range)


def curve_chart(details: RowDetails, y_label: str) -> Chart:
    points = np.array([[p.middle, p.mean, *(p.ci or (np.nan, np.nan))] for p in details.curve])
    step = details.fade.from_step if details.fade and details.fade.fades else None
    marks = [] if step is None else [Mark(step, "fades from about here", "bad")]
    return line_chart({0: points}, "step, in the episodes that last so long", y_label, marks)


def learning_chart(curve: LearningCurve) -> Chart:
    points = np.array([[p.training_step, p.mean, *(p.ci or (nan, nan))] for p in curve.points])
    marks = [
        Mark(
            each.training_step,
            f"{each.kind}, from {number(each.before)} to {number(each.after)}",
            "bad" if each.kind == "collapsed" else "level",
        )
        for each in curve.events
    ]
    marks += [] if curve.best is None else [Mark(curve.best, "best", "good")]
    return line_chart({0: points}, "training step", curve.metric, marks)


def rating_chart(curve: RatingCurve) -> Chart:
    points = np.array([[point.training_step, point.elo, *point.ci] for point in curve.points])
    return line_chart({0: points}, "training step", "Elo")


def stretch_chart(comparison: Comparison) -> Chart | None:
    """Each stretch is level from its first step to its last."""
    points = [
        [step, each.difference, *(each.ci or (nan, nan))]
        for each in comparison.stretches[1:]
        for step in (each.first_step - 1, each.last_step)
    ]
    if len(points) <= 2:
        return None
    label = f"step: what {comparison.agent} gains on {comparison.baseline} in each stretch"
    return line_chart({0: np.array(points)}, label, comparison.split_metric or "")


def history_chart(
    histories: Mapping[int, Floats], now: float, y_label: str, marks: Sequence[Mark] = ()
) -> Chart | None:
    """By style: rows of time, mean, low and high. None while nothing has moved."""
    if all(len(points) < 2 for points in histories.values()):
        return None
    # The first few matches, which have no interval, swing widely and would flatten the rest.
    series = {
        style: points[min(int(np.argmax(~np.isnan(points[:, 2]))), max(len(points) - 2, 0)) :]
        for style, points in histories.items()
    }
    times = np.concatenate([points[:, 0] for points in series.values()])
    first, last = float(times.min()), float(times.max())
    # A verdict comes a little after the last match that it rests on.
    last = max([last + 1e-3, *(mark.x for mark in marks)])
    ticks = [Tick(0, ago(now - first)), Tick(100, ago(now - last))]
    return _chart(series, Scale(first, last, 0), ticks, ("", y_label), marks)


def _chart(
    series: Mapping[int, Floats],
    x: Scale,
    x_ticks: list[Tick],
    labels: tuple[str, str],
    marks: Sequence[Mark],
    y_range: Range | None = None,
) -> Chart:
    series = {
        style: np.pad(points[:, :4], ((0, 0), (0, 4 - points[:, :4].shape[1])), constant_values=nan)
        for style, points in series.items()
    }
    y = Scale.around(y_range or np.concatenate([p[:, 1:].ravel() for p in series.values()]))
    lines = []
    for style, points in series.items():
        across = 100 * (points[:, 0] - x.low) / (x.high - x.low)
        mean, low, high = 100 * (y.high - points[:, 1:4].T) / (y.high - y.low)
        known = np.flatnonzero(~np.isnan(low))
        runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
        band = "".join(
            _path(np.r_[across[run], across[run][::-1]], np.r_[high[run], low[run][::-1]]) + "Z"
            for run in runs
            if len(run) > 1
        )
        whisker = "" if np.isnan(low[-1]) else _path(across[[-1, -1]], np.r_[low[-1], high[-1]])
        end = round(float(across[-1]), 2), round(float(mean[-1]), 2)
        lines.append(PlotLine(style, _path(across, mean), band, whisker, end))
    y_ticks = [Tick(round(100 - at, 2), label) for at, label in y.ticks()]
    placed = [mark._replace(x=x.at(mark.x)) for mark in marks if x.low <= mark.x <= x.high]
    return Chart(lines, x_ticks, y_ticks, *labels, placed)


def _path(across: Floats, down: Floats) -> str:
    return "M" + "L".join(map("{:.1f} {:.1f}".format, across.tolist(), down.tolist()))
