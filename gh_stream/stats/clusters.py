"""The unit of a contrast: which clusters of samples are taken to be independent.

Samples may share their luck with others of their match, seed, player, run or stretch of time. A
variance-ratio test, as in an analysis of variance, says which of these differ beyond chance.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Bools, Ints
from gh_stream.stats.change import changes
from gh_stream.stats.contrast import Contrast, StandardError, degrees_of_freedom
from gh_stream.stats.dependence import chance_of_spread, neighbours_are_alike, samples_before
from gh_stream.stats.grouping import add_up, compact, crossed, first_rows
from gh_stream.stats.thresholds import (
    CLUSTER_TEST_LEVEL,
    MATCHES_PER_FALSE_RESTART,
    MIN_BLOCKS,
    MIN_MATCHES,
    MOST_CHANGES,
    STRICT_TEST_LEVEL,
)

NONE = -1  # the seed, player or moment of a sample that has none
NEIGHBOURS = "block of neighbours"
_MOST_AUTOCORRELATION = 0.9


class Memberships(NamedTuple):
    """For each sample, the number of each cluster that it is in."""

    match: Ints  # copies of a game have the same
    seed: Ints
    player: Ints  # an opponent from the pool
    run: Ints
    moment: Ints  # its place in time
    is_at_stop: Bools  # it began so late that only a short match could end

    def take(self, rows: Ints) -> "Memberships":
        return Memberships._make(column[rows] for column in self)


class Unit(NamedTuple):
    """One way to cluster a contrast's samples, and the standard error that it gives."""

    name: str
    clusters: Ints
    error: StandardError


class Units(NamedTuple):
    """The units of a contrast, from the finest to the one that its intervals use."""

    match: Unit
    paired: Unit  # matches, joined where they share a seed or a player
    chosen: Unit
    runs_differ: bool = False


def units_of(
    contrast: Contrast, members: Memberships, asked: str | None = None, are_apart: bool = False
) -> Units:
    """Of the clusters that differ beyond chance, those that give the widest interval are chosen.

    `members` has an entry for each of the contrast's rows. `asked` may be "match" or "run".
    `are_apart` says that the sides never played at one time.
    """
    matches = compact(members.match)
    match = Unit("match", matches, contrast.error(matches))
    paired = _paired_unit(contrast, match, members)
    runs = compact(members.run)
    by_run = _if_they_differ("run", contrast, runs, paired) if asked != "match" else []
    if asked == "run":
        return Units(match, paired, Unit("run", runs, contrast.error(runs)), bool(by_run))

    candidates = [paired, *by_run]
    if paired is match and (members.seed != NONE).any():
        candidates += _if_they_differ(
            "seed", contrast, joined_by_label(matches, members.seed), match
        )
    if asked is None:
        candidates += _if_neighbours_are_alike(contrast, paired.clusters, members, are_apart)
    widest = max(candidates, key=lambda unit: unit.error.reach(0.05))
    return Units(match, paired, widest, bool(by_run))


def last_moments(clusters: Ints, moments: Ints) -> Ints:
    """The moment at which each cluster is complete."""
    last = np.full(clusters.max() + 1, moments.min())
    np.maximum.at(last, clusters, moments)
    return last


def first_moments(clusters: Ints, moments: Ints) -> Ints:
    """The moment at which each cluster begins."""
    return -last_moments(clusters, -moments)


def _paired_unit(contrast: Contrast, match: Unit, members: Memberships) -> Unit:
    """Seeds, or else players, are clusters wherever there are enough for a variance.

    They take the place of the match by name only where their members are alike beyond chance.
    """
    for name, labels in (("seed", members.seed), ("player", members.player)):
        if (labels == NONE).all():
            continue
        clusters = joined_by_label(match.clusters, labels)
        if MIN_MATCHES <= clusters.max() + 1 <= match.clusters.max():
            of_matches = clusters[first_rows(match.clusters)]
            chance = chance_of_spread(add_up(match.clusters, contrast.influence), of_matches)
            name = name if chance < STRICT_TEST_LEVEL else match.name
            return Unit(name, clusters, contrast.error(clusters))
    return match


def joined_by_label(matches: Ints, labels: Ints) -> Ints:
    """Matches with the same label are one cluster, and one with no label is a cluster alone."""
    labels = labels[first_rows(matches)][matches]
    return compact(np.where(labels == NONE, matches, matches.max() + 1 + labels))


def _if_they_differ(name: str, contrast: Contrast, clusters: Ints, finer: Unit) -> list[Unit]:
    if not clusters.any():
        return []
    sums = contrast.by_cluster(clusters)
    if (is_alone := sums.is_whole_side).all():
        return []

    # What the two sides share within a finer cluster, such as a seed's luck, is no spread of these.
    is_paired = contrast.has_both_sides(finer.clusters)
    shared = add_up(finer.clusters, contrast.shares * contrast.residuals)
    shared *= is_paired / add_up(finer.clusters, contrast.shares)
    signs = np.where(contrast.is_first, 1, -1)
    influence = contrast.influence - signs * contrast.shares * shared[finer.clusters]

    cells = compact(finer.clusters * len(is_alone) + clusters)
    values = add_up(cells, influence * ~is_alone[clusters])
    chance = chance_of_spread(values, clusters[first_rows(cells)], sums.leverage)
    freedom = degrees_of_freedom(sums.information[~is_alone], sums.leverage[~is_alone])
    level = CLUSTER_TEST_LEVEL if round(freedom) > 1 else STRICT_TEST_LEVEL
    return [Unit(name, clusters, contrast.error(clusters))] if chance < level else []


def blocks_of_neighbours(contrast: Contrast, finer: Ints, moments: Ints) -> Unit:
    """Batch means, with the correlation left between batches allowed for as in an AR(1) series.

    Each of the `finer` clusters stays in one block.
    """
    ends = last_moments(finer, moments)
    blocks = compact(samples_before(ends) * MIN_BLOCKS // len(ends))[finer]
    sums = add_up(blocks, contrast.influence)
    correlation = float(sums[1:] @ sums[:-1]) / (float(sums @ sums) or 1.0)
    # Kendall's correction, as a short series shows too little of its correlation.
    correlation = np.clip(correlation + (1 + 3 * correlation) / len(sums), 0, _MOST_AUTOCORRELATION)
    error = contrast.error(blocks)
    widened = error.value * sqrt((1 + correlation) / (1 - correlation))
    return Unit(NEIGHBOURS, blocks, error._replace(value=widened))


def has_alike_neighbours(contrast: Contrast, finer: Ints, moments: Ints) -> bool:
    """Whether the influence of these clusters is correlated in time beyond chance."""
    return neighbours_are_alike(add_up(finer, contrast.influence), last_moments(finer, moments))


def _if_neighbours_are_alike(
    contrast: Contrast, finer: Ints, members: Memberships, are_apart: bool
) -> list[Unit]:
    """Sides that are apart are compared whole, so a plain step in one's level is not its luck.

    Nor is it luck that the last matches before a stop are alike in being short.
    """
    moments = members.moment
    if members.is_at_stop.any():
        contrast = contrast.about_levels(crossed(contrast.is_first, members.is_at_stop))
        moments = np.where(members.is_at_stop, moments.max(), moments)
    if moments.min() == moments.max() or not has_alike_neighbours(contrast, finer, moments):
        return []
    if are_apart:
        levels = _levels(contrast, moments)
        is_settled = not has_alike_neighbours(contrast.about_levels(levels), finer, moments)
        if is_settled and 1 < levels.max() <= 1 + MOST_CHANGES:
            return []
    return [blocks_of_neighbours(contrast, finer, moments)]


def _levels(contrast: Contrast, moments: Ints) -> Ints:
    """A number for each stretch in which one side kept its level."""
    stretches = np.zeros(len(moments), np.int64)
    for side in (contrast.is_first, ~contrast.is_first):
        series = contrast.residuals[side], contrast.weights[side], moments[side]
        starts = [change.began for change in changes(*series, MATCHES_PER_FALSE_RESTART)]
        stretches[side] = np.searchsorted(starts, moments[side], "right")
    return crossed(contrast.is_first, stretches)
