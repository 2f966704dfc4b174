"""Do episodes that score well in their windows also end well? Spearman's correlation says."""

from math import atanh, sqrt, tanh
from statistics import NormalDist
from typing import Literal

import numpy as np

from gh_stream.analysis.findings.row_details import Correlation
from gh_stream.analysis.findings.series import Series
from gh_stream.records.frame import Floats
from gh_stream.stats.thresholds import MIN_MATCHES

_LEAST_LINK = 0.2
_ALMOST_ONE = 1 - 1e-12


def correlation(part: Series, whole: Series, error_rate: float) -> Correlation | None:
    """None where there are too few matches, or one of the two never varies."""
    ours, theirs = part.episode_means(), whole.episode_means()
    both = ~np.isnan(ours + theirs)
    matches = np.count_nonzero(np.bincount(part.match[both]))
    if matches < MIN_MATCHES:
        return None
    ranks = _mid_ranks(ours[both]), _mid_ranks(theirs[both])
    if not all(np.ptp(column) for column in ranks):
        return None
    value = float(np.corrcoef(*ranks)[0, 1])
    z = atanh(value * _ALMOST_ONE)
    # Bonett and Wright's error for Fisher's z. Episodes of one match count once.
    error = sqrt((1 + value**2 / 2) / (matches - 3))
    reach, needed = (-NormalDist().inv_cdf(rate / 2) * error for rate in (0.05, error_rate))

    reading: Literal["agree", "disagree", "related", "unclear"]
    if abs(z) < needed or abs(value) < _LEAST_LINK:
        reading = "unclear"
    elif direction := part.measure.merit * whole.measure.merit:
        reading = "agree" if direction * value > 0 else "disagree"
    else:
        reading = "related"
    return Correlation(
        horizon=whole.horizon.name,
        metric=whole.measure.metric,
        value=value,
        ci=(min(tanh(z - reach), value), max(tanh(z + reach), value)),
        matches=int(matches),
        reading=reading,
    )


def _mid_ranks(values: Floats) -> Floats:
    """Ties share their mean rank. Values that differ only by rounding are ties."""
    fractions, exponents = np.frexp(values)
    rounded = np.ldexp(fractions.round(9), exponents)
    _, tie, counts = np.unique(rounded, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[tie]
