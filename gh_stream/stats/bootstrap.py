"""A 95% interval for a weighted mean, from the sums of independent matches.

Windows of one match resemble each other, so it is the matches that are resampled. The method is
the studentized bootstrap (bootstrap-t), with the delta method's standard error of a ratio.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf, isfinite, sqrt
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Floats, Range

RESAMPLES = 2000
# More matches are dealt into this many groups for resampling, which bounds the cost. The standard
# error still comes from every match; only the shape of its distribution comes from the groups.
MAX_GROUPS = 256

_TAILS = (0.025, 0.975)
_Z = NormalDist().inv_cdf(_TAILS[1])
_ROUNDING = 1e-12
_NO_QUANTILES = (-inf, inf)
_AT_ONCE = 24  # more would leave the processor's cache
_MOST_REMEMBERED = 50_000
_remembered: dict[tuple[int, int, int], Range] = {}


class Interval(NamedTuple):
    low: float
    high: float
    method: Literal["bootstrap", "wilson"]


class Sample(NamedTuple):
    """Each match has a sum and a weight above 0."""

    sums: Floats
    weights: Floats
    bounds: Range
    seed: int


class _Shape(NamedTuple):
    """What resampling reads: residuals in standard errors, and shares of the weight."""

    residuals: Floats
    shares: Floats
    seed: int


def interval(sums: Floats, weights: Floats, bounds: Range, seed: int) -> Interval:
    """The interval around `sums.sum() / weights.sum()`.

    >>> low, high, method = interval(np.ones(30), np.ones(30), (0, 1), seed=0)
    >>> round(low, 4), high, method
    (0.8865, 1.0, 'wilson')
    """
    return intervals([Sample(sums, weights, bounds, seed)])[0]


def intervals(samples: Sequence[Sample]) -> list[Interval]:
    """The same for many, whose resamples are one product of matrices."""
    spreads = list(map(_spread, samples))
    quantiles = iter(_t_quantiles([shape for *_, shape in spreads if shape]))
    found = []
    for sample, (mean, error, shape) in zip(samples, spreads, strict=True):
        low_t, high_t = next(quantiles) if shape else _NO_QUANTILES
        is_sound = isfinite(low_t) and isfinite(high_t)
        low, high = (
            (mean - high_t * error, mean - low_t * error) if is_sound else _as_a_share(sample, mean)
        )
        least, most = sample.bounds
        low, high = (float(min(max(end, least), most)) for end in (min(low, mean), max(high, mean)))
        found.append(Interval(low, high, "bootstrap" if is_sound else "wilson"))
    return found


def _spread(sample: Sample) -> tuple[float, float, _Shape | None]:
    """The mean, its standard error, and the shape if there is one to resample."""
    sums, weights, bounds, seed = sample
    weight = weights.sum()
    mean = float(sums.sum() / weight)
    if is_count(sums, weights, bounds):
        return mean, 0.0, None
    # Scaled, so that no unit is so large or small that its squares lose the variance.
    means, shares = sums / weights, weights / weight
    scale = float(np.abs(means).max()) or 1.0
    residuals = (means - mean) / scale * shares
    # Sorted, so that the order in which matches came changes no resample.
    order = np.lexsort((shares, means))
    residuals, shares = residuals[order], shares[order]
    error = sqrt(float(residuals @ residuals))
    return (
        mean,
        error * scale,
        _Shape(residuals / error, shares, seed) if error > _ROUNDING else None,
    )


def _as_a_share(sample: Sample, mean: float) -> Range:
    """Where resamples have no variance. A share's is the largest that a bounded score can have."""
    least, most = sample.bounds
    if not isfinite(most - least):
        means = sample.sums / sample.weights
        least, most = means.min(), means.max()
    share = min(max((mean - least) / (most - least), 0.0), 1.0) if most > least else 0.0
    shares = sample.weights / sample.weights.sum()
    low, high = wilson(share, 1 / float(shares @ shares))
    return least + low * (most - least), least + high * (most - least)


def is_count(sums: Floats, weights: Floats, bounds: Range) -> bool:
    """Whether equal matches each scored all or nothing, as with wins."""
    if not isfinite(bounds[1] - bounds[0]) or sums[0] / weights[0] not in bounds:
        return False
    means = sums / weights
    return bool(
        ((means == bounds[0]) | (means == bounds[1])).all() and (weights == weights[0]).all()
    )


def wilson(share: float, count: float) -> Range:
    """Wilson's 95% score interval for a share of `count` trials."""
    imagined = _Z**2 / count
    centre = (share + imagined / 2) / (1 + imagined)
    reach = sqrt(imagined * share * (1 - share) + imagined**2 / 4) / (1 + imagined)
    low, high = centre - reach, centre + reach
    return (low if share > 0 else 0.0), (high if share < 1 else 1.0)


def _t_quantiles(shapes: Sequence[_Shape]) -> list[Range]:
    """Remembered by their input: live, many of an agent's rows are as they were a moment ago."""
    keys = [
        (hash(each.residuals.tobytes()), hash(each.shares.tobytes()), each.seed) for each in shapes
    ]
    found = [_remembered.get(key) for key in keys]
    by_units: dict[int, list[int]] = {}
    for at, shape in enumerate(shapes):
        if found[at] is None:
            by_units.setdefault(min(len(shape.shares), MAX_GROUPS), []).append(at)
    if len(_remembered) >= _MOST_REMEMBERED:
        _remembered.clear()
    for units, places in by_units.items():
        for start in range(0, len(places), _AT_ONCE):
            some = places[start : start + _AT_ONCE]
            for at, ends in zip(some, _resample([shapes[at] for at in some], units), strict=True):
                found[at] = _remembered[keys[at]] = ends
    return [ends or _NO_QUANTILES for ends in found]


def _resample(shapes: Sequence[_Shape], units: int) -> list[Range]:
    r, w = np.empty((2, len(shapes), units))
    for at, (residuals, shares, seed) in enumerate(shapes):
        group = np.random.default_rng(seed).permutation(len(shares)) % units
        r[at], w[at] = np.bincount(group, residuals), np.bincount(group, shares)
    totals = np.concatenate([r, w, r * r, r * w, w * w]) @ _draws(units)
    sum_r, sum_w, sum_rr, sum_rw, sum_ww = totals.reshape(5, len(shapes), RESAMPLES)
    shift = sum_r / sum_w
    variance = sum_rr + shift * (shift * sum_ww - 2 * sum_rw)
    is_flat = ~(variance > _ROUNDING * (sum_rr + _ROUNDING))
    variance[is_flat] = 1.0
    t = sum_r / np.sqrt(variance)
    t[is_flat] = np.copysign(np.inf, sum_r[is_flat])
    t.sort()
    # Rounded, since the last bits of a product may depend on what else is in the matrix.
    ends = t[:, [round(tail * RESAMPLES) - 1 for tail in _TAILS]].round(9)
    ends[np.count_nonzero(is_flat, axis=1) > 0.01 * RESAMPLES] = _NO_QUANTILES
    return [(low, high) for low, high in ends.tolist()]


@lru_cache(maxsize=2)
def _draws(units: int) -> Floats:
    """How often each resample draws each unit. Rows share these, and shuffle their own matches."""
    return _small_draws(units).astype(np.float64)


@lru_cache(maxsize=128)
def _small_draws(units: int) -> NDArray[np.uint8]:
    drawn = np.random.default_rng(units).integers(units, size=(units, RESAMPLES))
    cells = (drawn * RESAMPLES + np.arange(RESAMPLES)).ravel()
    return np.bincount(cells, minlength=drawn.size).reshape(drawn.shape).astype(np.uint8)
