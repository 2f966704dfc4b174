"""How each overall row has moved since the process began, for the live page's bands."""

from collections.abc import Iterable, Mapping
from math import nan

import numpy as np

from gh_stream.records.figures import Row
from gh_stream.records.frame import Floats

MAX_POINTS = 100

# By game, agent, horizon and metric. An array has one row a point, oldest first:
# Unix time, mean, low, high and matches. Low and high are NaN where there was no interval.
History = Mapping[tuple[str, str, str, str], Floats]


def extend_history(history: History, rows: Iterable[Row], now: float) -> History:
    """A new history with a point for each row that has changed, and without retired rows."""
    extended = {}
    for row in rows:
        if not row.role:
            key = (row.game, row.agent, row.horizon, row.metric)
            point = np.array([[now, row.mean, *(row.ci or (nan, nan)), row.matches]])
            extended[key] = _with(history[key], point) if key in history else point
    return extended


def _with(points: Floats, point: Floats) -> Floats:
    if points[-1, 1:].tobytes() == point[0, 1:].tobytes():
        return points
    points = np.concatenate([points, point])
    if len(points) <= MAX_POINTS:
        return points
    # Dropping the point that leaves the smallest gap keeps the whole run in view.
    return np.delete(points, 1 + np.argmin(points[2:, 0] - points[:-2, 0]), axis=0)
