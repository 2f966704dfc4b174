"""The score along the episode."""

import numpy as np

from gh_stream.analysis.findings.row_details import CurvePoint
from gh_stream.analysis.findings.series import Series
from gh_stream.stats.estimate import estimate
from gh_stream.stats.thresholds import MIN_MATCHES

POINTS = 10


def curve(series: Series, seed: int) -> list[CurvePoint]:
    """Later points hold only the episodes that last so long. Empty if there is just one point."""
    if not len(series.start):
        return []
    match = series.match[series.episode]
    latest = np.full(match.max() + 1, -1)
    np.maximum.at(latest, match, series.start)
    latest = np.sort(latest[latest >= 0])
    # A few very long matches must not squeeze all others into the first point.
    reach = latest[-MIN_MATCHES if len(latest) >= 2 * MIN_MATCHES else len(latest) // 2]
    # Whole strides, so that each point gets its share of windows; events may cut them shorter.
    stride = min(series.horizon.stride or 1, int(np.median(series.length)))
    width = stride * (int(reach) // (stride * POINTS) + 1)

    points = []
    place = series.start // width
    for at in range(POINTS):
        own = np.flatnonzero(place == at)
        if not len(own):
            continue
        weight = series.weight[own]
        found = estimate(
            series.value[own] * weight,
            weight,
            units=match[own],
            windows=len(own),
            bounds=series.measure.bounds,
            seed=seed,
        )
        points.append(
            CurvePoint(
                starts=(at * width, (at + 1) * width - 1),
                middle=float(np.mean(series.start[own] + series.length[own] / 2)),
                mean=found.mean,
                ci=found.ci,
                windows=len(own),
                matches=found.size,
            )
        )
    return points if len(points) > 1 else []
