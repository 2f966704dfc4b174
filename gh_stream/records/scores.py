"""Every window and decision, for drill-down: the message on the `scores` topic."""

from collections.abc import Iterator

import msgspec
import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import ScoredDecision
from gh_stream.records.versioned import Format


class Window(msgspec.Struct, frozen=True):
    """One scored window. Its id is `episode`, `horizon` and `start`."""

    episode: EpisodeKey
    horizon: str
    start: int  # steps received before it
    length: int
    first_step: int
    last_step: int
    scores: dict[str, tuple[float, float]]  # value and weight, for each metric that gave one


class WindowScores(msgspec.Struct):
    """Windows of one horizon and one game, as little-endian columns."""

    horizon: str
    definition: str  # the layout of its metrics
    metrics: tuple[str, ...]
    episodes: list[EpisodeKey]
    places: bytes  # int64, a row a window: index in `episodes`, start, length, first and last step
    values: bytes  # float64, a row a window and a column a metric; NaN where there is none
    weights: bytes

    def arrays(self) -> tuple[Ints, Floats, Floats]:
        """`places`, `values` and `weights`."""
        shape = (-1, len(self.metrics))
        return (
            np.frombuffer(self.places, "<i8").reshape(-1, 5),
            np.frombuffer(self.values, "<f8").reshape(shape),
            np.frombuffer(self.weights, "<f8").reshape(shape),
        )

    def windows(self) -> Iterator[Window]:
        for place, values, weights in zip(*(a.tolist() for a in self.arrays()), strict=True):
            scored = zip(self.metrics, values, weights, strict=True)
            scores = {metric: (value, weight) for metric, value, weight in scored if weight}
            index, start, length, first, last = place
            yield Window(self.episodes[index], self.horizon, start, length, first, last, scores)


class Scores(msgspec.Struct, omit_defaults=True):
    windows: list[WindowScores] = []
    decisions: list[ScoredDecision] = []


SCORES = Format("scores", 1, Scores)
