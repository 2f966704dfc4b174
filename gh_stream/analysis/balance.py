"""Heroes, factions or seats that win too often or too seldom.

Each value of a label is set beside the others within the conditions, as a weak slice is. It is out
of balance once a confidence sequence lies wholly outside the band around the game's mean.
"""

from collections.abc import Iterator

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import Imbalance
from gh_stream.analysis.weak_slices import gap_of
from gh_stream.records.frame import Floats, Ints
from gh_stream.results.slices import slices_of
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, count_distinct, crossed
from gh_stream.stats.thresholds import BALANCE_ERROR_RATE, MIN_MATCHES


def imbalances_of(league: League) -> list[Imbalance]:
    """The furthest from the mean first. Mirror games count, since the heroes in them differ."""
    bands = league.config.watch.balance_bands
    measure = next((m for m in league.measures if m.metric == "match_score"), None)
    if not bands or measure is None:
        return []
    samples = league.samples.take(league.samples.is_recorded).plain.having(measure)
    found = (
        each
        for label, band in bands.items()
        for each in _of_label(
            league, samples, measure, label, band, BALANCE_ERROR_RATE / len(bands)
        )
    )
    return sorted(found, key=lambda each: -abs(each.mean - each.overall))


def _of_label(
    league: League, samples: Samples, measure: Measure, label: str, band: float, error_rate: float
) -> Iterator[Imbalance]:
    slices = slices_of(league.episodes.take(samples.episode), [label], len(samples))
    slices = [each for each in slices if len(each.rows) >= MIN_MATCHES]
    if len(slices) < 2:
        return
    # Good players may favour a hero, so each regular one is set beside itself.
    is_regular = count_distinct(samples.agent, samples.match) >= MIN_MATCHES
    players = np.where(is_regular, samples.agent, NONE)
    strata = crossed(players, league.strata(samples, blind_to=[label]))
    values = samples.values(measure)
    residuals = values - (add_up(strata, values) / np.bincount(strata))[strata]
    everywhere = np.ones(len(samples), np.bool_)

    for labels, rows in slices:
        if not _may_be_outside(residuals[rows], samples.moment[rows], band):
            continue
        inside = np.zeros(len(samples), np.bool_)
        inside[rows] = True
        gap = gap_of(samples, measure, strata, inside, everywhere)
        if not gap or not (lead := gap.evidence.safe_interval(error_rate / len(slices))):
            continue
        # The mean holds the value's own matches too, so it leads that by less than the others.
        is_inside, overall = gap.evidence.design.is_first, gap.samples.values(measure).mean()
        leads = np.array([gap.evidence.contrast.difference, *lead]) * (1 - is_inside.mean())
        mean, low, high = np.clip(overall + leads, *measure.bounds).tolist()
        if low > overall + band or high < overall - band:
            yield Imbalance(
                game=league.game,
                label=label,
                value=labels[label],
                mean=mean,
                sequence_ci=(low, high),
                overall=float(overall),
                band=band,
                matches=gap.samples.take(is_inside).match_count,
            )


def _may_be_outside(residuals: Floats, moments: Ints, band: float) -> bool:
    """A quick screen: whether all of its matches, or its latest, lie near an edge of the band."""
    latest_first = residuals[np.argsort(-moments, kind="stable")]
    counts = np.arange(1, len(residuals) + 1)
    errors = 0.5 / np.sqrt(counts)  # the most that a mean of results can have
    return bool((np.abs(latest_first.cumsum() / counts) > band / 2 + 2 * errors).any())
