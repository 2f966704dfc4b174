"""Regression adjustment: take out of each result what other numbers explain of it.

Luck averages 0 by construction, and so is a control variate, as in AIVAT (Burch and others, 2018).
A covariate has no known mean, and enters as in an analysis of covariance.
"""

from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.sequence import boundary

_ROUNDING = 1e-6  # of numbers that may have come in single precision
_KNOTS = np.linspace(0.025, 0.975, 7)  # as quantiles


class Fit(NamedTuple):
    """A linear regression on some columns."""

    coefficients: Floats  # one for each column
    explained: Floats  # the part of each value that the columns account for


def cross_fit(values: Floats, columns: Floats, clusters: Ints) -> Fit:
    """Least squares through the origin, where each cluster is explained by the fit to all others.

    So what is explained of a value averages 0 wherever the columns do, whatever the value is.
    `clusters` numbers the rows from 0. The scale of a column changes nothing.

    >>> columns = np.array([[1.0], [-1.0], [2.0]])
    >>> cross_fit(np.array([3.0, -3.0, 100.0]), columns, np.arange(3)).explained.round(3)[-1].item()
    6.0
    """
    to_basis = _whitening(columns)
    basis, size = columns @ to_basis, to_basis.shape[1]
    moments = basis.T @ values
    own_moments = np.empty((clusters.max() + 1, size))
    own_squares = np.empty((clusters.max() + 1, size, size))
    for one in range(size):
        own_moments[:, one] = add_up(clusters, basis[:, one] * values)
        for other in range(one + 1):
            products = add_up(clusters, basis[:, one] * basis[:, other])
            own_squares[:, one, other] = own_squares[:, other, one] = products

    # The ridge gives a coefficient of 0 to a column that only the cluster itself has.
    other_squares = (1 + _ROUNDING) * np.eye(size) - own_squares
    by_cluster = np.linalg.solve(other_squares, (moments - own_moments)[:, :, None])[:, :, 0]
    return Fit(to_basis @ moments, (basis * by_cluster[clusters]).sum(axis=1))


def within_slopes(values: Floats, columns: Floats, clusters: Ints) -> tuple[Floats, Floats]:
    """The least-squares slopes of values on columns, which are both centred, and their errors.

    The errors are a matrix whose product with its transpose is the slopes' covariance, by the
    cluster-robust sandwich with the leverage correction HC3.

    >>> columns = np.array([[-1.0], [0.0], [1.0]])
    >>> within_slopes(np.array([2.0, 0.0, -2.0]), columns, np.arange(3))[0].round(9)
    array([-2.])
    """
    to_basis = _whitening(columns)
    basis = columns @ to_basis
    slopes = basis.T @ values
    leverage = np.minimum((basis**2).sum(axis=1), 1 - _ROUNDING)
    residuals = (values - basis @ slopes) / (1 - leverage)
    influence = np.zeros((clusters.max() + 1, basis.shape[1]))
    np.add.at(influence, clusters, basis * residuals[:, None])
    variances, directions = np.linalg.eigh(influence.T @ influence)
    return to_basis @ slopes, to_basis @ directions * np.sqrt(variances.clip(0))


def spline_terms(column: Floats) -> Floats:
    """The columns that turn a line into a restricted cubic spline, on Harrell's seven knots.

    NaN stays NaN. A column of few different values gets fewer, or none.

    >>> spline_terms(np.arange(100.0)).shape, spline_terms(np.arange(100.0) % 2).shape
    ((100, 5), (100, 0))
    """
    known = column[~np.isnan(column)]
    knots = np.unique(np.quantile(known, _KNOTS, method="nearest")) if len(known) else known
    if len(knots) < 3:
        return np.empty((len(column), 0))
    cubes = (np.maximum(column[:, None] - knots, 0) / np.ptp(knots)) ** 3
    tapered = (cubes[:, :-1] - cubes[:, -1:]) * np.ptp(knots) / (knots[-1] - knots[:-1])
    return tapered[:, :-1] - tapered[:, -1:]


def is_off_zero(values: Floats, clusters: Ints, error_rate: float) -> bool:
    """Whether their mean is proven not to be 0, by a test that holds however often it is made.

    The z-score is self-normalized, so that a few large values prove nothing.

    >>> coins = np.tile([1.0, -1.0], 100)
    >>> is_off_zero(coins, np.arange(200), 0.01), is_off_zero(coins + 0.5, np.arange(200), 0.01)
    (False, True)
    """
    if abs(values.sum()) <= _ROUNDING * np.abs(values).sum():
        return False
    sums = add_up(compact(clusters), values / np.abs(values).max())
    return bool(sums.sum() ** 2 > boundary(float(len(sums)), error_rate) * (sums @ sums))


def _whitening(columns: Floats) -> Floats:
    """The matrix that makes orthonormal columns of these. Those that repeat others drop out."""
    largest = np.abs(columns).max(axis=0)
    scales = np.where(largest > 0, largest, 1.0)
    squares, directions = np.linalg.eigh((columns / scales).T @ (columns / scales))
    is_kept = squares > _ROUNDING**2 * squares.max()
    return directions[:, is_kept] / np.sqrt(squares[is_kept]) / scales[:, None]
