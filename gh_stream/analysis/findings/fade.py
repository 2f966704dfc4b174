"""Does an agent get worse as its episodes go on?

Each episode is compared with itself, so it does not matter which episodes last. Games end when
things go wrong, which would make every agent fade: so an episode's end is left out, and the fall
must also show in a view that does not look back from the end.
"""

from math import sqrt
from statistics import NormalDist

import numpy as np

from gh_stream.analysis.findings.row_details import Fade
from gh_stream.analysis.findings.series import Series, by_match
from gh_stream.records.frame import Bools, Floats
from gh_stream.stats.estimate import estimate
from gh_stream.stats.thresholds import MIN_MATCHES

_END_SHARE = 0.1
_LEAST_CHANGE = 0.2  # in standard deviations of a window's score
_LEAST_SHARE = 0.01  # and of the score itself
_SECOND_LOOK_ERROR_RATE = 0.01


def fade(series: Series, error_rate: float, seed: int) -> Fade | None:
    """None where no direction is better, or too few matches have a window in each half."""
    if not series.measure.merit or not len(series.length):
        return None
    steps = series.steps
    before_end = steps - np.maximum(steps * _END_SHARE, np.median(series.length) / 2)
    early, late, paired = series.halves(before_end)
    changes, counts = _changes_by_match(series, early, late, paired)
    if not len(changes) or not (change := estimate(changes, counts, seed=seed)).ci:
        return None
    before, after = float(early[paired].mean()), float(late[paired].mean())
    least = max(_LEAST_CHANGE * series.value.std(), _LEAST_SHARE * abs(before))
    onset = None
    if series.measure.merit * (before - after) > least and _falls(
        series, changes / counts, error_rate
    ):
        stops = series.start + series.length
        onset = _onset(series, paired[series.episode] & (stops <= before_end[series.episode]))
        if not (_falls_among_all(series, onset) or _falls_far_from_the_end(series)):
            onset = None
    return Fade(
        early=before,
        late=after,
        ci=change.ci,
        matches=len(changes),
        fades=onset is not None,
        from_step=onset,
    )


def _changes_by_match(series: Series, early: Floats, late: Floats, paired: Bools) -> list[Floats]:
    return by_match(series.match[paired], (late - early)[paired], np.ones(paired.sum()))


def _falls_among_all(series: Series, onset: int) -> bool:
    """Are the windows after this step worse than those before, whichever episodes they are of?"""
    is_late = series.start + series.length // 2 > onset
    if is_late.all() or not is_late.any():
        return False
    weights = np.bincount(is_late, series.weight)
    means = np.bincount(is_late, series.value * series.weight) / weights
    side = is_late.astype(int)
    pulls = (2 * side - 1) * series.weight * (series.value - means[side]) / weights[side]
    (pull,) = by_match(series.match[series.episode], pulls)
    # Pseudo-values: their mean is the change, and their spread gives its error over matches.
    return _falls(series, means[1] - means[0] + len(pull) * pull, _SECOND_LOOK_ERROR_RATE)


def _falls_far_from_the_end(series: Series) -> bool:
    """For a fade that the good episodes hide, by being the ones that last."""
    changes, counts = _changes_by_match(series, *series.halves(series.steps / 2))
    return len(changes) >= MIN_MATCHES and _falls(series, changes / counts, _SECOND_LOOK_ERROR_RATE)


def _falls(series: Series, changes: Floats, error_rate: float) -> bool:
    """A one-sided t-test, on one change a match."""
    loss, error = -series.measure.merit * changes.mean(), changes.std(ddof=1) / sqrt(len(changes))
    if loss <= -NormalDist().inv_cdf(error_rate) * error:
        return False
    from scipy.special import stdtrit  # slow to import, and most reports never get this far

    return bool(loss > -stdtrit(len(changes) - 1, error_rate) * error)


def _onset(series: Series, counted: Bools) -> int:
    """The step before which windows are, in sum, furthest above their episodes' means."""
    episode, weight = series.episode[counted], series.weight[counted]
    merit = series.measure.merit * series.value[counted]
    usual = np.bincount(episode, merit * weight)[episode] / np.bincount(episode, weight)[episode]
    middles, place = np.unique((series.start + series.length // 2)[counted], return_inverse=True)
    return int(middles[np.cumsum(np.bincount(place, (merit - usual) * weight)).argmax()])
