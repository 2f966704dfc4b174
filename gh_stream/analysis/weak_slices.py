"""The slices in which an agent does worse than it does elsewhere, beyond chance.

Each is a contrast of the slice against the agent's other matches, with a Bonferroni correction.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import main_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import WeakSlice
from gh_stream.records.frame import Bools, Ints
from gh_stream.results.slices import slices_of
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.evidence import Design, Evidence
from gh_stream.stats.restart import last_change
from gh_stream.stats.thresholds import (
    CONFIRMING_Z,
    FINDING_ERROR_RATE,
    LIVE_FINDING_ERROR_RATE,
    MIN_MATCHES,
)


class SliceTest(NamedTuple):
    chance: float  # of a slice so bad, if it were like the rest
    found: WeakSlice


class Gap(NamedTuple):
    """A slice against the rest, on the samples that the figures are of."""

    samples: Samples
    evidence: Evidence


def weak_slices(tests: Sequence[SliceTest], is_live: bool) -> list[WeakSlice]:
    """The surest first. A combination is left out where one of its labels is weak alone."""
    most = (LIVE_FINDING_ERROR_RATE if is_live else FINDING_ERROR_RATE) / max(len(tests), 1)
    weak = [test.found for test in sorted(tests, key=lambda t: t.chance) if test.chance <= most]
    return [
        each
        for each in weak
        if not any(
            (other.game, other.agent) == (each.game, each.agent)
            and other.labels.items() < each.labels.items()
            for other in weak
        )
    ]


def slice_tests(league: League, agent: str) -> list[SliceTest]:
    """On the deciding metric, for each label alone and for their combinations."""
    config, played = league.config, league.played(agent)
    if not (measure := main_measure(league.measures, played, config)):
        return []
    labels = dict.fromkeys([*((name,) for name in config.slices), tuple(config.slices)])
    own = played.plain.having(measure)
    return [test for names in labels for test in _tests(league, agent, own, measure, names)]


def _tests(
    league: League, agent: str, own: Samples, measure: Measure, names: Sequence[str]
) -> Iterator[SliceTest]:
    from scipy.special import ndtr  # slow to import

    place = np.full(len(own), NONE)
    slices: list[dict[str, str]] = []
    for labels, rows in slices_of(
        league.episodes.take(own.episode), names, league.config.limits.slices
    ):
        if min(len(np.unique(own.distinct_game[rows])), len(own) - len(rows)) >= MIN_MATCHES:
            place[rows] = len(slices)
            slices.append(labels)
    strata = league.strata(own, blind_to=names)
    everywhere = np.ones(len(own), np.bool_)
    gaps = [gap_of(own, measure, strata, place == at, everywhere) for at in range(len(slices))]
    scores = np.array([_z_score(gap, measure) for gap in gaps])

    # A few outstanding slices must not make all others weak, so each is also set beside the others.
    outstanding = np.flatnonzero(scores > CONFIRMING_Z)
    if 0 < 2 * len(outstanding) < len(slices):
        ordinary = ~np.isin(place, outstanding)
        for at in np.flatnonzero(scores < 0):
            among_ordinary = gap_of(own, measure, strata, place == at, ordinary)
            scores[at] = max(scores[at], _z_score(among_ordinary, measure))

    for labels, gap, score in zip(slices, gaps, scores.tolist(), strict=True):
        if gap is None:
            continue
        inside = gap.samples.take(gap.evidence.design.is_first)
        level = inside.estimate(measure, league.config.seed)
        elsewhere = np.clip(level.mean - gap.evidence.contrast.difference, *measure.bounds)
        found = WeakSlice(
            game=league.game,
            agent=agent,
            labels=labels,
            horizon=measure.horizon,
            metric=measure.metric,
            mean=level.mean,
            ci=level.ci if score < 0 else None,  # the others are never shown
            elsewhere=float(elsewhere),
            matches=inside.match_count,
        )
        yield SliceTest(float(ndtr(score)), found)


def gap_of(own: Samples, measure: Measure, strata: Ints, inside: Bools, among: Bools) -> Gap | None:
    """As in a verdict, a gap that has changed is taken from that change on."""
    design = Design(inside, strata, own.memberships, np.zeros(len(own), np.bool_))

    def of(rows: Ints) -> Gap | None:
        samples = own.take(rows)
        evidence = Evidence.of(design.take(rows), samples.sums(measure), samples.weights(measure))
        return Gap(samples, evidence) if evidence else None

    gap = of(np.flatnonzero(among))
    since = last_change(gap.evidence, is_timed=False) if gap else None
    return gap if since is None else of(np.flatnonzero(among & (own.moment >= since)))


def _z_score(gap: Gap | None, measure: Measure) -> float:
    """Below 0 where the slice is worse."""
    return measure.merit * gap.evidence.z_score if gap else 0.0
