"""One agent's windows and episodes on one metric: what every finding reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from gh_stream.analysis.findings.sample import SampledWindows, WindowSampler
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Catalog, Horizon, Measure
from gh_stream.stats.grouping import first_rows, group


@dataclass(frozen=True)
class Series:
    horizon: Horizon
    measure: Measure
    # One entry an episode, in order of id.
    key: Callable[[int], EpisodeKey]
    steps: Ints
    match: Ints
    # One entry a block, from every window.
    sums: Floats
    block_episode: Ints
    block_order: Ints
    # One entry a sampled window that has a value.
    episode: Ints
    start: Ints
    length: Ints
    first_step: Ints
    last_step: Ints
    value: Floats
    weight: Floats

    def episode_means(self) -> Floats:
        """Of every window; NaN for an episode that has none."""
        totals, weights = self.sums[:, Sum.WEIGHTED_VALUE], self.sums[:, Sum.WEIGHT]
        return _means(self.block_episode, totals, weights, len(self.steps))

    def halves(self, steps: Floats) -> tuple[Floats, Floats, Bools]:
        """Each episode's means in the two halves of its first `steps`, and which have both.

        A window across the middle is in neither half, so that the halves share no step.
        """
        stop, limit = self.start + self.length, steps[self.episode]
        halves = stop <= limit / 2, (self.start >= limit / 2) & (stop <= limit)
        early, late = (
            _means(self.episode[own], (self.value * self.weight)[own], self.weight[own], len(steps))
            for own in halves
        )
        return early, late, ~np.isnan(early + late)


def each_series(
    rows: Episodes, game: str, catalog: Catalog, sampler: WindowSampler
) -> Iterator[Series]:
    """Of one agent's rows, which are in order of id."""
    episode = group(rows.match, rows.episode_id)
    firsts = first_rows(episode)
    steps = np.zeros(len(firsts), np.int64)
    np.maximum.at(steps, episode, rows.steps)
    match = group(rows.match)[firsts]
    measures = {measure.definition: measure for measure in rows.measures(catalog, game)}

    def key(number: int) -> EpisodeKey:
        return rows.key(game, int(firsts[number]))

    for horizon in catalog.horizons_of(game):
        if measures.keys().isdisjoint(horizon.definitions):
            continue
        windows = None
        if not horizon.config.is_whole_episode:
            keys, label = list(map(key, range(len(firsts)))), (game, rows.agent[0], horizon.name)
            windows = sampler.windows(label, keys, len(horizon.metrics))
        for column, definition in enumerate(horizon.definitions):
            if definition in measures:
                blocks = rows.scores[definition][:, Sum.WEIGHT] > 0
                sums = rows.scores[definition] if blocks.all() else rows.scores[definition][blocks]
                own = _of_metric(windows, column) if windows else _whole(episode[blocks], sums)
                yield Series(
                    *(horizon, measures[definition], key, steps, match),
                    *(sums, episode[blocks], rows.order[blocks]),
                    episode=own.episode,
                    start=own.start,
                    length=own.length,
                    first_step=own.first_step,
                    last_step=own.last_step,
                    value=own.values,
                    weight=own.weights,
                )


def _of_metric(windows: SampledWindows, column: int) -> SampledWindows:
    *places, values, weights = windows
    own = weights[:, column] > 0
    return SampledWindows._make(
        [*(each[own] for each in places), values[own, column], weights[own, column]]
    )


def _whole(episode: Ints, sums: Floats) -> SampledWindows:
    """An episode is the one window of its row, so the table has all of them."""
    first, last = sums[:, Sum.WORST_FIRST_STEP :].view(np.int64).T
    length, value = sums[:, Sum.LENGTH].astype(np.int64), sums[:, Sum.WORST_VALUE]
    return SampledWindows(
        episode, np.zeros_like(episode), length, first, last, value, sums[:, Sum.WEIGHT]
    )


def by_match(matches: Ints, *columns: Floats) -> list[Floats]:
    """Each column summed over the entries of each match that has any."""
    present = np.bincount(matches) > 0
    return [np.bincount(matches, column)[present].astype(np.float64) for column in columns]


def _means(group: Ints, totals: Floats, weights: Floats, size: int) -> Floats:
    total, weight = np.bincount(group, totals, size), np.bincount(group, weights, size)
    means: Floats = np.divide(total, weight, out=np.full(size, np.nan), where=weight > 0)
    return means
