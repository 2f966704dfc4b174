"""Leagues made straight from arrays, for tests and simulations that need many large ones."""

from functools import cache

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.self_play import self_play_of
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


def duels(first, second, scores, first_steps=np.nan, second_steps=np.nan, **columns):
    """A match for each score of the `first` names, in order, which both players recorded."""

    def both(ours, theirs):
        return np.column_stack([np.broadcast_to(c, len(scores)) for c in (ours, theirs)]).ravel()

    return league_of(
        True,
        both(scores, 1 - np.asarray(scores, float)),
        agent=both(first, second),
        opponent=both(second, first),
        match=np.arange(2 * len(scores)) // 2,
        training_step=both(first_steps, second_steps),
        **columns,
    )


def rated(league):
    """Its `SelfPlay` and its `Ratings`."""
    return self_play_of(league, set(league.names), (), ())


def won(rng, elo):
    """A result for each lead in Elo."""
    return 1.0 * (rng.random(len(elo)) < 1 / (1 + 10 ** (-np.asarray(elo) / 400)))


def self_play_league(rng, course, matches=4800, every=400, window=3, is_stamped=False):
    """A learner against its latest snapshots, with each snapshot's true Elo.

    `course` gives the learner's Elo from the share of its training. If `is_stamped`, both seats
    carry the learner's step.
    """
    steps = np.arange(matches)
    newest = steps // every
    snapshot = rng.integers(np.maximum(newest - window + 1, 0), newest + 1)
    scores = won(rng, course(steps / matches) - course(snapshot * every / matches))
    names = [f"ckpt-{number}" for number in snapshot]
    truth = {f"ckpt-{n}": float(course(n * every / matches)) for n in np.unique(snapshot)}
    return duels("learner", names, scores, steps, steps if is_stamped else snapshot * every), truth


def head_to_head(league, matches=None, unit=None):
    """A against B, as it stood after so many matches of both together."""
    pairing = Pairing.of(league, NAMES, unit)
    if matches is not None:
        pairing = pairing.only(pairing.samples.moment < matches)
    return HeadToHead(league, *NAMES, ComparisonConfig(unit=unit, error_rate=0.045), pairing)


def is_decided(league, matches=None, unit=None, verdicts=("better", "worse")):
    return head_to_head(league, matches, unit).verdict()[0] in verdicts


def in_turns(size):
    return np.arange(size) % 2 == 0


def autoregressive(rng, size, correlation):
    """A standard normal series in which each value leans on the one before."""
    from scipy.signal import lfilter

    shocks = rng.normal(0, np.sqrt(1 - correlation**2), size)
    return lfilter([1], [1, -correlation], shocks, zi=[correlation * rng.normal()])[0]
