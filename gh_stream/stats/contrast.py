"""The one estimator: the difference between two sides' means, within strata.

It is the weighted least-squares coefficient of the side, with a fixed effect for each stratum. Its
errors come from the samples' influence, summed by cluster: the cluster-robust sandwich estimator,
with the leverage correction of Bell and McCaffrey (2002) and Satterthwaite's degrees of freedom.
"""

from copy import copy
from functools import cached_property
from math import inf, sqrt
from typing import NamedTuple, Self

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.stats.grouping import add_up, compact, has_both

_ROUNDING = 1e-9
_FIRST_ONLY, _SECOND_ONLY, _BOTH = range(3)


class StandardError(NamedTuple):
    """A standard error and its degrees of freedom. It is infinite where it can't be estimated."""

    value: float
    freedom: float

    def reach(self, error_rate: float) -> float:
        """Half the width of Student's two-sided interval."""
        from scipy.special import stdtrit  # slow to import

        if self.value in (0, inf):
            return self.value
        return -float(stdtrit(self.freedom, error_rate / 2)) * self.value


class ClusterSums(NamedTuple):
    """What each cluster adds to a contrast. Influence is in units of the contrast's `scale`."""

    influence: Floats
    information: Floats  # its share of the whole
    leverage: Floats  # the share of its own variance that the fit has absorbed
    first_share: Floats  # of the first side's mean
    second_share: Floats

    @property
    def kind(self) -> Ints:
        """Whether it holds samples of the first side, of the second, or of both."""
        one_side = np.where(self.first_share > 0, _FIRST_ONLY, _SECOND_ONLY)
        return np.where((self.first_share > 0) & (self.second_share > 0), _BOTH, one_side)

    @property
    def is_whole_side(self) -> Bools:
        """Such a cluster is its side's mean, and so shows no spread."""
        return np.maximum(self.first_share, self.second_share) > 1 - _ROUNDING


class Contrast:
    """The first side's mean less the second's, as both would have them on one schedule.

    A stratum weighs as the harmonic mean of the two sides' weights in it. `rows` are the samples
    that count, and every array here has an entry for each of them.

    >>> wins = np.array([1.0, 1, 1, 0, 1, 0, 0, 0])
    >>> found = Contrast.of(wins, np.ones(8), np.arange(8) < 4, np.zeros(8, int))
    >>> found.first_mean, found.second_mean, round(found.error(np.arange(8)).value, 4)
    (0.75, 0.25, 0.3536)
    """

    @classmethod
    def of(cls, sums: Floats, weights: Floats, is_first: Bools, strata: Ints) -> Self | None:
        """Each sample has a sum and a weight, which is 0 where it has no value.

        The result is None where no stratum has values on both sides.
        """
        strata = compact(strata)
        has_first = add_up(strata, weights * is_first) > 0
        has_second = add_up(strata, weights * ~is_first) > 0
        rows = np.flatnonzero((weights > 0) & (has_first & has_second)[strata])
        if not len(rows):
            return None
        return cls(rows, sums[rows], weights[rows], is_first[rows], compact(strata[rows]))

    def __init__(
        self, rows: Ints, sums: Floats, weights: Floats, is_first: Bools, strata: Ints
    ) -> None:
        self.rows, self.weights, self.is_first, self.strata = rows, weights, is_first, strata
        self.values = sums / weights
        # A power of two, so that scaling is exact. No square can then overflow.
        self.scale = 2.0 ** int(np.frexp(np.abs(self.values).max())[1] - 1)
        values = self.values / self.scale

        self._stratum_weights = add_up(strata, weights)
        self._side = is_first - self._stratum_means(is_first)
        information = weights * self._side**2
        self._total_information = float(information.sum())
        self.information = information / self._total_information
        # The estimate is the sum of the values times these.
        self._coefficients = weights * self._side / self._total_information
        self.shares = np.abs(self._coefficients)  # of its own side's mean

        self._null_residuals = values - self._stratum_means(values)
        self._null_residuals[np.abs(self._null_residuals) <= _ROUNDING * np.abs(values)] = 0.0
        difference = float(self._coefficients @ self._null_residuals)
        if abs(difference) <= _ROUNDING * float(self.shares @ np.abs(self._null_residuals)):
            difference = 0.0
        self.residuals = self._null_residuals - difference * self._side
        self.influence = self._coefficients * self.residuals

        self.difference = difference * self.scale
        self.first_mean = self._side_mean(is_first)
        self.second_mean = self._side_mean(~is_first)

    def about_levels(self, levels: Ints) -> Self:
        """The same, with errors that leave out the differences between these groups of samples."""
        means = add_up(levels, self.weights * self.residuals) / add_up(levels, self.weights)
        other = copy(self)
        other.residuals = self.residuals - means[levels]
        other.influence = self._coefficients * other.residuals
        return other

    def by_cluster(self, clusters: Ints) -> ClusterSums:
        """`clusters` numbers each of `rows`, from 0 and without gaps."""
        information = add_up(clusters, self.information)
        cells = compact(clusters * len(self._stratum_weights) + self.strata)
        cell_sums = add_up(cells, self._coefficients)[cells]
        absorbed = self._coefficients * cell_sums / self._stratum_weights[self.strata]
        by_strata = add_up(clusters, absorbed) * self._total_information / information
        return ClusterSums(
            influence=add_up(clusters, self.influence),
            information=information,
            leverage=np.minimum(information + by_strata, 1 - _ROUNDING),
            first_share=add_up(clusters, self.shares * self.is_first),
            second_share=add_up(clusters, self.shares * ~self.is_first),
        )

    def error(self, clusters: Ints) -> StandardError:
        """It is Welch's where each cluster is of one side, and the paired one where each has both.

        A side that is one cluster is taken to stray as far as one of the other side's does.
        """
        sums = self.by_cluster(clusters)
        is_alone = sums.is_whole_side
        if is_alone.all():
            return StandardError(inf, 1.0)
        variances = sums.influence**2 / (1 - sums.leverage)
        if is_alone.any():
            shares = np.maximum(sums.first_share, sums.second_share)[~is_alone]
            variances = variances * (1 + 1 / float(shares @ shares))

        kinds, parts, freedoms = sums.kind, [], []
        for kind in np.unique(kinds[~is_alone]):
            own = (kinds == kind) & ~is_alone
            parts.append(float(variances[own].sum()))
            freedoms.append(degrees_of_freedom(sums.information[own], sums.leverage[own]))
        if not (variance := sum(parts)):
            return StandardError(0.0, sum(freedoms))
        freedom = 1 / float(((np.array(parts) / variance) ** 2 / freedoms).sum())
        return StandardError(sqrt(variance) * self.scale, freedom)

    def null_error(self, clusters: Ints) -> float:
        """The standard error if the sides were alike, which a few equal values can't shrink.

        A cluster with both sides adds its own squared difference, as in a sign-flip test. Any other
        sample adds its stratum's variance over both sides, as in a permutation test.
        """
        is_paired = self.has_both_sides(clusters)[clusters]
        differences = add_up(clusters, self._coefficients * self._null_residuals * is_paired)
        unpaired = float(self._permutation_variances[~is_paired].sum())
        return sqrt(float(differences @ differences) + unpaired) * self.scale

    def z_score(self, clusters: Ints) -> float:
        """The difference over the larger of its two standard errors."""
        error = max(self.error(clusters).value, self.null_error(clusters))
        return self.difference / error if error else 0.0

    def has_both_sides(self, clusters: Ints) -> Bools:
        """Whether each cluster has samples of both sides."""
        return has_both(clusters, self.is_first)

    def counts(self, clusters: Ints) -> tuple[int, int]:
        """How many clusters each side has."""
        first, second = (add_up(clusters, side) for side in (self.is_first, ~self.is_first))
        return int(np.count_nonzero(first)), int(np.count_nonzero(second))

    @cached_property
    def _permutation_variances(self) -> Floats:
        # One side's matches may be far longer than the other's, so each has its own scale.
        sides = self.is_first.astype(np.int64)
        usual_weights = (add_up(sides, self.weights) / np.bincount(sides))[sides]
        relative = self.weights / usual_weights
        squares = add_up(self.strata, (relative * self._null_residuals) ** 2)
        variances = (squares / (np.bincount(self.strata) - 1))[self.strata]
        return (self._coefficients / relative) ** 2 * variances

    def _stratum_means(self, values: Floats | Bools) -> Floats:
        return (add_up(self.strata, self.weights * values) / self._stratum_weights)[self.strata]

    def _side_mean(self, side: Bools) -> float:
        # Relative to the largest, equal shares are exactly 1, and the mean is the plain one.
        return float(
            np.average(self.values[side], weights=self.shares[side] / self.shares[side].max())
        )


def degrees_of_freedom(information: Floats, leverage: Floats) -> float:
    """Kish's effective number of these clusters, less what the fit took. It is at least 1."""
    shares = information / information.sum()
    return max(float((1 - shares @ leverage) / (shares @ shares)), 1.0)
