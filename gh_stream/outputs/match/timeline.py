"""The plots of a match along its steps, with its events and windows under them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.outputs.match.players import MatchPlayer, Swing, short
from gh_stream.outputs.plots import Chart, Mark, Scale, line_chart
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.scores import Window

_MOST_POINTS = 400
_MOST_SPANS = 120
_MOST_EVENT_LANES = 6


class Span(NamedTuple):
    """Steps `first` to `last`, which lie at `x` and take `width`, both in percent."""

    first: int
    last: int
    x: float
    width: float
    title: str


class Lane(NamedTuple):
    label: str
    spans: list[Span]
    is_event: bool


class Timeline:
    """`players` have steps, and are drawn in the styles 0, 1, ... The lanes are the first one's."""

    def __init__(self, players: Sequence[MatchPlayer], swings: Sequence[Swing]) -> None:
        self._players, self._own = players, players[0]
        first, last = min(int(p.ids[0]) for p in players), max(int(p.ids[-1]) for p in players)
        # A step takes the room up to the next, so that a swing is drawn within its own step.
        self._ends = float(first), max(last + 1.0, np.nextafter(float(first), np.inf))
        self._x = Scale(*self._ends, 1)
        self._marks = [
            Mark(
                each.step + 0.5, f"step {each.step}: {each.text}", "bad" if each.is_fall else "good"
            )
            for each in swings
        ]

    def charts(self) -> list[Chart]:
        measure, charts = self._own.measure, []
        if measure in ("win chance", "lead"):
            alike = {at: p for at, p in enumerate(self._players) if p.measure == measure}
            is_chance = measure == "win chance"
            lines = {
                at: _line(
                    np.append(player.ids, player.ids[-1] + 1.0),
                    np.append(player.before_and_after[0], player.before_and_after[1][-1])
                    * (100 if is_chance else 1),
                )
                for at, player in alike.items()
            }
            label, y_range = ("win chance, %", (0.0, 100.0)) if is_chance else ("lead", None)
            charts.append(line_chart(lines, "", label, self._marks, y_range, self._ends))
        lines = {at: _line(p.ids + 0.5, p.reward) for at, p in enumerate(self._players)}
        if lines := {at: line for at, line in lines.items() if len(line)}:
            marks = self._marks if measure == "reward" else []
            charts.append(line_chart(lines, "", "reward", marks, x_range=self._ends))
        return charts

    def lanes(self, windows: Sequence[Window]) -> list[Lane]:
        by_event: dict[str, list[int]] = {}
        for step, names in sorted(self._own.events.items()):
            for name in names:
                by_event.setdefault(name, []).append(step)
        rarest = sorted(by_event, key=lambda name: len(by_event[name]))[:_MOST_EVENT_LANES]
        lanes = []
        for name in rarest:
            spans = [self.span(step, step, f"{name} at step {step}") for step in by_event[name]]
            apart = {int(span.x * _MOST_SPANS / 100): span for span in spans}
            lanes.append(Lane(f"{name} ({len(spans):,})", list(apart.values()), is_event=True))
        for horizon in dict.fromkeys(window.horizon for window in windows):
            own = [window for window in windows if window.horizon == horizon]
            if 1 < len(own) <= _MOST_SPANS:
                spans = [self.span(w.first_step, w.last_step, _title(w)) for w in own]
                lanes.append(Lane(f"{horizon} windows", spans, is_event=False))
        return lanes

    def strips(self) -> list[Span]:
        """Stretches that cover the plot, to be clicked."""
        groups = np.array_split(self._own.ids, min(len(self._own.ids), _MOST_SPANS))
        return [self.span(int(ids[0]), int(ids[-1]), steps_text(ids[0], ids[-1])) for ids in groups]

    def span(self, first: int, last: int, title: str = "") -> Span:
        left, right = (min(max(self._x.at(step), 0), 100) for step in (first, last + 1))
        return Span(first, last, left, round(max(right - left, 0.4), 2), title)


def steps_text(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first} to {last}"


def scores_text(window: Window) -> str:
    return " · ".join(f"{metric} {short(value)}" for metric, (value, _) in window.scores.items())


def _title(window: Window) -> str:
    return f"{steps_text(window.first_step, window.last_step)}: {scores_text(window)}"


def _line(across: Floats | Ints, values: Floats) -> Floats:
    """Of many points, each stretch keeps its lowest and its highest, so that no spike is lost."""
    rows = np.flatnonzero(~np.isnan(values))
    if len(rows) > _MOST_POINTS:
        groups = np.array_split(rows, _MOST_POINTS // 2)
        extremes = [own[pick(values[own])] for own in groups for pick in (np.argmin, np.argmax)]
        rows = np.unique([rows[0], *extremes, rows[-1]])
    return np.column_stack([across[rows], values[rows]])
