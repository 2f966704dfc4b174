"""Leagues made straight from arrays, for tests and simulations that need many large ones."""

from functools import cache

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.config import Config
from gh_stream.config.comparisons import ComparisonConfig, WatchConfig
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Catalog

NAMES = ("A", "B")
_FIELDS = ("outcome", "reward")


@cache
def _catalog(covariates=()):
    return Catalog(Config(watch=WatchConfig(covariates=list(covariates))))


def league_of(
    is_first, values, metric="match_score", weights=1.0, is_live=False, covariates=(), **columns
):
    """A match for each value, in order: A's where `is_first`, or else B's. NaN is no value."""
    size, catalog = len(values), _catalog(covariates)
    (definition,) = (
        definition
        for horizon in catalog.horizons
        for each, definition in zip(horizon.metrics, horizon.definitions, strict=True)
        if each.name == metric
    )
    episodes = Episodes.blank(size, [definition])
    episodes.agent[:] = objects(NAMES)[1 - np.broadcast_to(is_first, size).astype(int)]
    episodes.order[:] = episodes.match[:] = np.arange(size)
    episodes.turn[:] = 1
    episodes.fields.fill(_FIELDS)
    for name, column in columns.items():
        is_text = getattr(episodes, name).dtype == object and name != "labels"
        getattr(episodes, name)[:] = objects(map(str, column)) if is_text else column
    if metric == "match_score":
        episodes.points[:] = values

    sums, weights = episodes.scores[definition], weights * ~np.isnan(values)
    sums[:, Sum.WEIGHTED_VALUE] = np.nan_to_num(values) * weights
    sums[:, Sum.WEIGHT] = sums[:, Sum.WINDOWS] = weights
    return League("game", episodes, catalog, 0.0 if is_live else None)


def head_to_head(league, matches=None, unit=None):
    """A against B, as it stood after so many matches of both together."""
    pairing = Pairing.of(league, NAMES, unit)
    if matches is not None:
        pairing = pairing.only(pairing.samples.moment < matches)
    return HeadToHead(league, *NAMES, ComparisonConfig(unit=unit, error_rate=0.045), pairing)


def is_decided(league, matches=None, unit=None):
    return head_to_head(league, matches, unit).verdict()[0] in ("better", "worse")


def in_turns(size):
    return np.arange(size) % 2 == 0


def autoregressive(rng, size, correlation):
    """A standard normal series in which each value leans on the one before."""
    from scipy.signal import lfilter

    shocks = rng.normal(0, np.sqrt(1 - correlation**2), size)
    return lfilter([1], [1, -correlation], shocks, zi=[correlation * rng.normal()])[0]
