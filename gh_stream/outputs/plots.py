"""The geometry of plots, in percent of their boxes. templates/plots.html draws them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.findings.row_details import RowDetails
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


class Chart(NamedTuple):
    lines: list[PlotLine]
    x_ticks: list[Tick]
    y_ticks: list[Tick]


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
        count, decimals = round((self.high - self.low) / self.step), -floor(log10(self.step))
        values = (self.low + at * self.step for at in range(count + 1))
        return [Tick(self.at(value), number(value, max(decimals, 0))) for value in values]


def interval_scale(estimates: Sequence[tuple[float, Range | None]]) -> Scale:
    return Scale.around([value for mean, ci in estimates for value in (mean, *(ci or ()))])


def curve_chart(details: RowDetails) -> Chart:
    points = np.array([[p.middle, p.mean, *(p.ci or (np.nan, np.nan))] for p in details.curve])
    steps = Scale.around([0, points[-1, 0]])
    steps = Scale(0, max(points[:, 0].max() * 1.03, steps.step), steps.step)
    return _chart({0: points}, steps, [tick for tick in steps.ticks() if tick.at <= 100])


def history_chart(histories: Mapping[int, Floats], now: float) -> Chart | None:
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
    ticks = [Tick(0, ago(now - first)), Tick(100, ago(now - last))]
    return _chart(series, Scale(first, max(last, first + 1e-3), 0), ticks)


def _chart(series: Mapping[int, Floats], x: Scale, x_ticks: list[Tick]) -> Chart:
    y = Scale.around(np.concatenate([points[:, 1:4].ravel() for points in series.values()]))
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
    return Chart(lines, x_ticks, [Tick(round(100 - at, 2), label) for at, label in y.ticks()])


def _path(across: Floats, down: Floats) -> str:
    return "M" + "L".join(map("{:.1f} {:.1f}".format, across.tolist(), down.tolist()))
