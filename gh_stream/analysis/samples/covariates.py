"""Adjust results for `watch.covariates`: labels that hold a number known before the match."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints, Objects
from gh_stream.results.slices import number_in
from gh_stream.stats.adjustment import spline_terms, within_slopes
from gh_stream.stats.grouping import add_up, compact, crossed
from gh_stream.stats.thresholds import FEW_CLUSTERS, MIN_MATCHES

_ROUNDING = 1e-12


class CovariateFit(NamedTuple):
    explained: Floats  # of each sample's value
    errors: Floats  # a row a sample: how far one standard error of each slope would move that


def covariates_in(labels: Objects, names: Sequence[str]) -> Floats:
    """A column for each name, with NaN where the label is absent or no number."""
    columns = np.empty((len(labels), len(names)))
    for at, name in enumerate(names):
        texts = [own.get(name, "") for own in labels.tolist()]
        numbers = {text: number_in(text) for text in set(texts)}
        columns[:, at] = [numbers[text] for text in texts]
    return columns


def covariate_fit(
    values: Floats, covariates: Floats, strata: Ints, agents: Ints, games: Ints
) -> CovariateFit | None:
    """Each value is moved to the mean covariates of its stratum. None with too few to fit.

    The slopes come from differences among one agent's like matches, so that no agent's strength
    is taken for the effect of the matches that it was given. The fit is a spline, since the chance
    of a win bends along a rating. It is a straight line while there are too few matches for that.
    """
    cells = crossed(strata, agents)
    tells = _centred(covariates, cells).any(axis=1)
    if np.count_nonzero(tells) - len(np.unique(cells[tells])) < FEW_CLUSTERS:
        return None
    scale = np.abs(values).max() or 1.0  # so that no square overflows
    residuals = values / scale - (add_up(cells, values / scale) / np.bincount(cells))[cells]

    terms = np.column_stack([covariates, *map(spline_terms, covariates.T)])
    if np.count_nonzero(tells) < MIN_MATCHES * terms.shape[1]:
        terms = covariates
    slopes, errors = within_slopes(residuals, _centred(terms, cells), compact(games))
    offsets = _centred(_completed(terms, cells), compact(strata))
    return CovariateFit(offsets @ slopes * scale, offsets @ errors * scale)


def _completed(columns: Floats, cells: Ints) -> Floats:
    """Fill the gaps by augmented inverse probability weighting, within each cell.

    What is absent counts as the cell's mean. The known values stray from that mean by as much more
    as they are fewer, which gives a result the variance that its estimated mean adds.

    >>> _completed(np.array([[1.0], [3.0], [np.nan], [np.nan]]), np.zeros(4, int)).ravel()
    array([0., 4., 2., 2.])
    """
    completed = columns.copy()
    for at, column in enumerate(columns.T):
        if (is_known := ~np.isnan(column)).all():
            continue
        known = add_up(cells, is_known)
        known[known == 0] = np.nan
        means = (add_up(cells, np.nan_to_num(column)) / known)[cells]
        weights = (np.bincount(cells) / known)[cells]
        completed[:, at] = means + np.nan_to_num(column - means) * weights
    return completed


def _centred(columns: Floats, groups: Ints) -> Floats:
    """Less the mean of each row's group. What is absent counts as that mean."""
    centred = np.zeros(columns.shape)
    for at, column in enumerate(columns.T):
        is_known, values = ~np.isnan(column), np.nan_to_num(column)
        means = add_up(groups, values) / np.maximum(add_up(groups, is_known), 1)
        offsets = values - means[groups]
        centred[:, at] = offsets * (is_known & (np.abs(offsets) > _ROUNDING * np.abs(values)))
    return centred
