"""A 95% interval for a weighted mean, from the sums of independent matches.

Windows of one match resemble each other, so it is the matches that are resampled. The method is
the studentized bootstrap (bootstrap-t), with the delta method's standard error of a ratio.
"""

from functools import lru_cache
from hashlib import blake2b
from math import isfinite, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from gh_stream.records.frame import Floats

RESAMPLES = 2000
# More matches are dealt into this many groups for resampling, which bounds the cost. The standard
# error still comes from every match; only the shape of its distribution comes from the groups.
MAX_GROUPS = 256

_TAILS = (0.025, 0.975)
_Z = NormalDist().inv_cdf(_TAILS[1])
_ROUNDING = 1e-12
_MOST_REMEMBERED = 50_000
_remembered: dict[tuple[bytes, int], tuple[float, float]] = {}


class Interval(NamedTuple):
    low: float
    high: float
    method: Literal["bootstrap", "wilson"]


def interval(sums: Floats, weights: Floats, bounds: tuple[float, float], seed: int) -> Interval:
    """The interval around `sums.sum() / weights.sum()`. Each match has a sum and a weight above 0.

    >>> low, high, method = interval(np.ones(30), np.ones(30), (0, 1), seed=0)
    >>> round(low, 4), high, method
    (0.8865, 1.0, 'wilson')
    """
    mean = float(sums.sum() / weights.sum())
    means = sums / weights
    # Scaled, so that no unit is so large or small that its squares lose the variance.
    shares = weights / weights.sum()
    scale = float(np.abs(means).max()) or 1.0
    residuals = (means - mean) / scale * shares
    error = sqrt(float(residuals @ residuals))

    if error > _ROUNDING and not is_count(sums, weights, bounds):
        low_t, high_t = _t_quantiles(residuals / error, shares, seed)
        if isfinite(low_t) and isfinite(high_t):
            low, high = mean - high_t * error * scale, mean - low_t * error * scale
            low, high = np.clip([min(low, mean), max(high, mean)], *bounds).tolist()
            return Interval(low, high, "bootstrap")

    # Too many resamples have no variance. A share's is the largest that a bounded score can have.
    least, most = bounds if isfinite(bounds[1] - bounds[0]) else (means.min(), means.max())
    share = min(max((mean - least) / (most - least), 0.0), 1.0) if most > least else 0.0
    ends = least + np.array(wilson(share, 1 / float(shares @ shares))) * (most - least)
    low, high = np.clip([min(ends[0], mean), max(ends[1], mean)], *bounds).tolist()
    return Interval(low, high, "wilson")


def is_count(sums: Floats, weights: Floats, bounds: tuple[float, float]) -> bool:
    """Whether equal matches each scored all or nothing, as with wins."""
    means = sums / weights
    at_an_end = (means == bounds[0]) | (means == bounds[1])
    is_bounded = isfinite(bounds[1] - bounds[0])
    return is_bounded and bool(at_an_end.all() and (weights == weights[0]).all())


def wilson(share: float, count: float) -> tuple[float, float]:
    """Wilson's 95% score interval for a share of `count` trials."""
    pull = _Z**2 / count
    spread = sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (share + pull / 2 - spread) / (1 + pull), (share + pull / 2 + spread) / (1 + pull)
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def _t_quantiles(residuals: Floats, shares: Floats, seed: int) -> tuple[float, float]:
    """Remembered by their input: live, most of an agent's rows are as they were a moment ago."""
    key = blake2b(residuals.tobytes() + shares.tobytes(), digest_size=16).digest(), seed
    if (quantiles := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        quantiles = _remembered[key] = _resample(residuals, shares, seed)
    return quantiles


def _resample(residuals: Floats, shares: Floats, seed: int) -> tuple[float, float]:
    units = min(len(residuals), MAX_GROUPS)
    group = np.random.default_rng(seed).permutation(len(residuals)) % units
    r, w = np.bincount(group, residuals), np.bincount(group, shares)
    sum_r, sum_w, sum_rr, sum_rw, sum_ww = np.array([r, w, r * r, r * w, w * w]) @ _draws(units)
    shift = sum_r / sum_w
    variance = sum_rr - 2 * shift * sum_rw + shift**2 * sum_ww
    varies = variance > _ROUNDING * (sum_rr + _ROUNDING)
    if varies.mean() < 0.99:
        return -np.inf, np.inf
    t = np.where(
        varies, sum_r / np.sqrt(np.where(varies, variance, 1.0)), np.copysign(np.inf, sum_r)
    )
    low, high = np.sort(t)[[round(tail * RESAMPLES) - 1 for tail in _TAILS]].tolist()
    return low, high


@lru_cache(maxsize=8)
def _draws(units: int) -> Floats:
    """How often each resample draws each unit. Rows share these, and shuffle their own matches."""
    drawn = np.random.default_rng(units).integers(units, size=(units, RESAMPLES))
    cells = (drawn * RESAMPLES + np.arange(RESAMPLES)).ravel()
    return np.bincount(cells, minlength=drawn.size).reshape(drawn.shape).astype(np.float64)
