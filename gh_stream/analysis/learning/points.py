"""Cut the training axis into points, and find each point's level and the best one."""

from collections.abc import Sequence
from math import sqrt

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.learning.curves import LearningPoint
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.estimate import estimate
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import MIN_MATCHES
from gh_stream.stats.winner import winners_level

POINTS = 25
_MOST_EVALUATIONS = 100
_LEAST_IN_AN_EVALUATION = 3


def places_of(steps: Floats) -> Ints:
    """The point of each match, from their rising training steps.

    Evaluations, which are many matches at one step, are a point each. Otherwise the axis is cut
    evenly, and a stretch with too few matches for an interval joins the next.

    >>> places_of(np.repeat([0.0, 10, 500], 3))
    array([0, 0, 0, 1, 1, 1, 2, 2, 2])
    """
    _, places, counts = np.unique(steps, return_inverse=True, return_counts=True)
    if len(counts) == 1 or (
        len(counts) <= _MOST_EVALUATIONS and np.median(counts) >= _LEAST_IN_AN_EVALUATION
    ):
        return places
    cells = ((steps - steps[0]) * POINTS // (steps[-1] - steps[0] + 1)).astype(np.int64)
    points: list[int] = []
    held = 0
    for count in np.bincount(cells).tolist():
        points.append((points[-1] if points else 0) + (held >= MIN_MATCHES))
        held = count + (held if held < MIN_MATCHES else 0)
    return np.minimum(np.array(points), max(points[-1] - (held < MIN_MATCHES), 0))[cells]


def point_of(
    own: Samples, measure: Measure, by_run: bool, seed: int, names: Sequence[str]
) -> LearningPoint:
    sums, weights, _ = own.scores[measure.definition].T
    runs = compact(own.run)
    if by_run:
        means = add_up(runs, sums) / add_up(runs, weights)
        mean, ci = float(means.mean()), _over_runs(means, measure.bounds)
    else:
        units = compact(own.distinct_game)
        found = estimate(sums, weights, units=units, bounds=measure.bounds, seed=seed)
        mean, ci = found.mean, found.ci
    return LearningPoint(
        training_step=int(own.training_step[(len(own) - 1) // 2]),
        mean=mean,
        ci=ci,
        matches=own.match_count,
        runs=int(runs.max()) + 1,
        checkpoint=names[int(np.bincount(own.agent).argmax())],
    )


def within(point: LearningPoint, least: float, most: float) -> LearningPoint:
    """A few skewed matches can have an interval that reaches past all that was ever scored."""
    if point.ci is None:
        return point
    low, high = np.clip(point.ci, min(least, point.mean), max(most, point.mean)).tolist()
    return replace(point, ci=(low, high))


def _over_runs(means: Floats, bounds: Range) -> Range | None:
    """Student's interval, as runs are too few to resample."""
    if len(means) < 2:
        return None
    from scipy.special import stdtrit  # slow to import

    reach = stdtrit(len(means) - 1, 0.975) * means.std(ddof=1) / sqrt(len(means))
    low, high = np.clip(means.mean() + np.array([-reach, reach]), *bounds).tolist()
    return low, high


def best_of(
    points: list[LearningPoint], measure: Measure, by_run: bool
) -> tuple[int, float, Range | None]:
    """Its training step, and its level and interval once its luck is allowed for.

    Where some runs stop early, the rest are no fair sample: only points with most runs compete.
    """
    most = max(point.runs for point in points) if by_run else 0
    rivals = [point for point in points if 2 * point.runs > most]
    best, *others = sorted(rivals, key=lambda point: -measure.merit * point.mean)
    if not best.ci or not others:
        return best.training_step, best.mean, best.ci
    error = max(best.mean - best.ci[0], best.ci[1] - best.mean) / 1.96
    merit = measure.merit
    level, ends = winners_level(merit * best.mean, error, merit * others[0].mean, len(rivals))
    # The allowance has a long tail, but the best point is no worse than a typical one, and
    # no better than its own interval allows.
    typical = float(np.median([merit * point.mean for point in rivals]))
    most_likely = max(level, typical)
    at_most = max(ends[1], ends[0] + 2 * 1.96 * error)  # a near tie makes the allowance too sure
    at_most = np.clip(at_most, most_likely, max(merit * end for end in best.ci))
    level, low, high = np.clip(
        merit * np.array([most_likely, ends[0], at_most]), *measure.bounds
    ).tolist()
    return best.training_step, level, (min(low, high), max(low, high))
