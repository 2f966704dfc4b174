"""Set adjusted results beside plain ones, in which luck and covariates are left as they fell."""

from math import inf

import numpy as np

from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import PlainResult
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.grouping import add_up
from gh_stream.stats.thresholds import MIN_MATCHES


def plain_result(
    samples: Samples, measure: Measure, adjusted: Evidence, plain: Evidence
) -> PlainResult:
    """Matches are needed in proportion to the variance, so its ratio is theirs."""
    error, plain_error = (each.units.chosen.error.value for each in (adjusted, plain))
    has_luck = measure.definition in samples.luck_parts
    has_covariates = measure.definition in samples.slope_errors
    return PlainResult(
        adjusted_for=("luck",) * has_luck + ("covariates",) * has_covariates,
        agent_mean=plain.contrast.first_mean,
        baseline_mean=plain.contrast.second_mean,
        difference=plain.contrast.difference,
        ci=plain.interval(measure.bounds),
        times_the_matches=(plain_error / error) ** 2 if 0 < error <= plain_error < inf else None,
    )


def slope_error(samples: Samples, measure: Measure, evidence: Evidence) -> float:
    """What the covariates' slopes, being estimates, add to the standard error of the difference."""
    if measure.definition not in samples.slope_errors:
        return 0.0
    contrast = evidence.contrast
    shares = np.where(contrast.is_first, contrast.shares, -contrast.shares)
    return float(np.hypot.reduce(shares @ samples.slope_errors[measure.definition][contrast.rows]))


def adjusted_scores(scores: Floats, plain_leads: Floats, leads: Floats) -> Floats:
    """Match scores that come of the plain leads, moved as far as the adjusted leads differ.

    A score keeps its scale, so that an edge is worth the same Elo with less noise.

    >>> adjusted_scores(np.array([1.0, 0.0]), np.array([2.0, -2.0]), np.array([1.0, 0.0]))
    array([0.75, 0.5 ])
    """
    if not (largest := np.abs(plain_leads).max(initial=0)):
        return scores
    relative = plain_leads / largest
    slope = (scores - 0.5) @ relative / (relative @ relative)
    return scores + slope * (leads - plain_leads) / largest


def where_ratable(scores: Floats, adjusted: Floats, cells: Ints) -> Floats:
    """The adjusted scores, in each of the cells that has enough of them for a finite rating."""
    counts = np.bincount(cells)
    means = add_up(cells, adjusted) / counts
    is_ratable = (counts >= MIN_MATCHES) & (means > 0) & (means < 1)
    return np.where(is_ratable[cells], adjusted, scores)
