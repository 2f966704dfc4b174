"""Check each agent's luck, and find how much of each result it accounts for."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
import numpy as np

from gh_stream.analysis.samples.table import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.adjustment import Fit, cross_fit, is_off_zero
from gh_stream.stats.change import changes
from gh_stream.stats.clusters import NONE, joined_by_label
from gh_stream.stats.dependence import chance_of_spread
from gh_stream.stats.grouping import add_up, compact, first_rows, rows_by_group
from gh_stream.stats.thresholds import (
    FEW_CLUSTERS,
    LEAST_LUCK_SHARE,
    LUCK_ERROR_RATE,
    MATCHES_PER_FALSE_RESTART,
    MIN_LUCK_MATCHES,
    MIN_MATCHES,
    STRICT_TEST_LEVEL,
)

LuckField = Literal["luck", "action_values"]
LUCK_FIELDS: tuple[LuckField, ...] = ("luck", "action_values")  # the columns of `Samples.luck`


class LuckCheck(msgspec.Struct, kw_only=True, frozen=True):
    """Whether the luck that one agent logs in one field averages 0. Only `sound` luck is used."""

    agent: str
    field: LuckField
    status: Literal["sound", "too_few", "not_zero"]
    matches: int  # that are independent of each other
    mean: float  # where it is `not_zero`, these two are of the matches that prove that
    deviation: float


class LuckFit(msgspec.Struct, kw_only=True, frozen=True):
    """What luck is worth in one agent's results on one metric."""

    agent: str
    metric: str
    # For each of `LUCK_FIELDS`: of its own luck, then of its team-mates', then of its opponents'.
    coefficients: list[float]


def luck_checks(samples: Samples, names: Sequence[str]) -> Iterator[LuckCheck]:
    for column, field in enumerate(LUCK_FIELDS):
        logged = samples.take(~np.isnan(samples.luck[:, column]))
        for rows in rows_by_group(logged.agent):
            own = logged.take(rows)
            yield _check(names[own.agent[0]], field, own, own.luck[:, column])


def luck_columns(samples: Samples, names: Sequence[str], checks: Sequence[LuckCheck]) -> Floats:
    """A row for each sample, with the sound luck that each of a fit's coefficients is of."""
    sound = {(check.agent, check.field) for check in checks if check.status == "sound"}
    is_sound = np.array([[(name, field) in sound for field in LUCK_FIELDS] for name in names])
    own = np.nan_to_num(samples.luck) * is_sound[samples.agent]

    def total(groups: Ints) -> Floats:
        return np.column_stack([add_up(groups, column)[groups] for column in own.T])

    of_side = np.where((samples.side != NONE)[:, None], total(compact(samples.side)), own)
    return np.hstack([own, of_side - own, total(compact(samples.meeting)) - of_side])


def luck_fit(own: Samples, sums: Floats, weights: Floats, columns: Floats) -> Fit | None:
    """For one agent's samples that have a value. None where luck explains next to nothing."""
    clusters = _by_seed(own)
    if clusters.max() + 1 < FEW_CLUSTERS:
        clusters = compact(own.distinct_game)
    residuals = sums - weights * (sums.sum() / weights.sum())
    if clusters.max() + 1 < FEW_CLUSTERS or not columns.any() or not residuals.any():
        return None
    scale = np.abs(residuals).max()  # so that no square overflows
    residuals = residuals / scale
    fit = cross_fit(residuals, columns, clusters)
    if np.var(residuals - fit.explained) > (1 - LEAST_LUCK_SHARE) * np.var(residuals):
        return None
    return Fit(fit.coefficients * scale, fit.explained * scale)


def _check(agent: str, field: LuckField, own: Samples, luck: Floats) -> LuckCheck:
    clusters = _independent(own, luck)
    matches = int(clusters.max()) + 1
    status: Literal["sound", "too_few", "not_zero"] = "too_few"
    if matches >= MIN_LUCK_MATCHES:
        parts = _parts(own, luck)
        error_rate = LUCK_ERROR_RATE / len(parts)
        wrong = [rows for rows in parts if is_off_zero(luck[rows], clusters[rows], error_rate)]
        status = "not_zero" if wrong else "sound"
        luck = luck[wrong[0]] if wrong else luck
    return LuckCheck(
        agent=agent,
        field=field,
        status=status,
        matches=matches,
        mean=float(luck.mean()),
        deviation=float(luck.std()),
    )


def _parts(own: Samples, luck: Floats) -> list[Ints]:
    """The rows in which luck must average 0: all, each role's, and those between its changes."""
    parts = [np.arange(len(own))]
    if np.ptp(own.role):
        parts += [rows for rows in rows_by_group(own.role) if len(rows) >= FEW_CLUSTERS]
    timed = np.flatnonzero(own.moment != NONE)
    values, moments = luck[timed] / (np.abs(luck).max() or 1.0), own.moment[timed]
    if found := changes(values, np.ones(len(timed)), moments, MATCHES_PER_FALSE_RESTART):
        levels = np.searchsorted([change.began for change in found], moments, "right")
        parts += [timed[rows] for rows in rows_by_group(levels)]
    return parts


def _independent(own: Samples, luck: Floats) -> Ints:
    """Distinct games, joined by seed where the games on one seed have much the same luck."""
    games, seeds = compact(own.distinct_game), _by_seed(own)
    if not MIN_MATCHES <= seeds.max() + 1 <= games.max():
        return games
    centred = (luck - luck.mean()) / (np.abs(luck).max() or 1.0)
    chance = chance_of_spread(add_up(games, centred), seeds[first_rows(games)])
    return seeds if chance < STRICT_TEST_LEVEL else games


def _by_seed(own: Samples) -> Ints:
    return joined_by_label(compact(own.distinct_game), own.seed)
