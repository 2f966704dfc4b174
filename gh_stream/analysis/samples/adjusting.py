"""Take luck and covariates out of the results. Every reader of the table then has them so."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.samples.covariates import covariate_fit, covariates_in
from gh_stream.analysis.samples.luck import (
    LuckCheck,
    LuckFit,
    luck_checks,
    luck_columns,
    luck_fit,
)
from gh_stream.analysis.samples.table import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.grouping import crossed, rows_by_group


class Adjusted(NamedTuple):
    samples: Samples
    checks: list[LuckCheck]
    fits: list[LuckFit]


def adjusted(
    samples: Samples,
    names: Sequence[str],
    measures: Sequence[Measure],
    covariates: Sequence[str],
    strata_of: Callable[[Samples], Ints],
) -> Adjusted:
    """On these measures. The `samples` are whole matches that are over, and `names` their agents'.

    Mirror games stay as they are, since they say nothing of strength.
    """
    if not measures or (not covariates and np.isnan(samples.luck).all()):
        return Adjusted(samples, [], [])
    has_result = np.logical_or.reduce([samples.weights(measure) > 0 for measure in measures])
    is_counted = has_result & samples.is_recorded & ~samples.is_mirror
    checks = list(luck_checks(samples.take(is_counted), names))
    luck = luck_columns(samples, names, checks) if checks else np.zeros((len(samples), 0))
    known = covariates_in(samples.labels, covariates)
    strata = crossed(strata_of(samples), samples.line_up)

    scores, fits = dict(samples.scores), []
    plain_scores, luck_parts, slope_errors = {}, {}, {}
    for measure in measures:
        rows = np.flatnonzero(is_counted & (samples.weights(measure) > 0))
        definition, counted = measure.definition, samples.take(rows)
        sums, weights = counted.sums(measure), counted.weights(measure)

        lucky = np.zeros(len(rows))
        for own in rows_by_group(counted.agent) if luck.any() else ():
            if fit := luck_fit(counted.take(own), sums[own], weights[own], luck[rows[own]]):
                lucky[own] = fit.explained
                agent, coefficients = names[counted.agent[own[0]]], fit.coefficients.tolist()
                fits.append(LuckFit(agent=agent, metric=measure.metric, coefficients=coefficients))
        if lucky.any():
            luck_parts[definition] = _for_all(samples, measure, rows, lucky)

        explained = lucky
        if covariates and len(rows):
            values, games = (sums - lucky) / weights, counted.distinct_game
            if found := covariate_fit(values, known[rows], strata[rows], counted.agent, games):
                explained = lucky + found.explained * weights
                slope_errors[definition] = _for_all(samples, measure, rows, found.errors)

        if explained.any():
            plain_scores[definition] = samples.scores[definition]
            scores[definition] = samples.scores[definition].copy()
            scores[definition][:, 0] -= _for_all(samples, measure, rows, explained)
    changed = samples.replacing(
        scores=scores, plain_scores=plain_scores, luck_parts=luck_parts, slope_errors=slope_errors
    )
    return Adjusted(changed, checks, fits)


def _for_all(samples: Samples, measure: Measure, rows: Ints, parts: Floats) -> Floats:
    """The parts of these rows, with one for every sample.

    An opponent whose result one of them implies has the opposite part, and any other sample none.
    """
    by_episode = np.zeros((samples.episode.max() + 1, *parts.shape[1:]))
    by_episode[samples.episode[rows]] = parts
    for_all = by_episode[samples.episode]
    for_all[~samples.is_recorded] *= -1
    for_all[samples.weights(measure) == 0] = 0
    return for_all
