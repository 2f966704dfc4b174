"""One agent's windows and episodes on one metric: what every finding reads."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gh_stream.analysis.findings.sample import WindowSampler
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Catalog, Horizon, Measure
from gh_stream.stats.grouping import first_rows, group


@dataclass(frozen=True)
class Series:
    horizon: Horizon
    measure: Measure
    # One entry an episode, in order of id.
    keys: list[EpisodeKey]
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
        return _means(self.block_episode, totals, weights, len(self.keys))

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
    keys, steps = [rows.key(game, row) for row in firsts.tolist()], np.zeros(len(firsts), np.int64)
    np.maximum.at(steps, episode, rows.steps)
    match = group(rows.match)[firsts]
    measures = {measure.definition: measure for measure in rows.measures(catalog, game)}
    for horizon in catalog.horizons_of(game):
        if measures.keys().isdisjoint(horizon.definitions):
            continue
        windows = sampler.windows((game, rows.agent[0], horizon.name), keys, len(horizon.metrics))
        for column, definition in enumerate(horizon.definitions):
            if definition in measures:
                sums = rows.scores[definition]
                blocks, own = sums[:, Sum.WEIGHT] > 0, windows.weights[:, column] > 0
                yield Series(
                    horizon=horizon,
                    measure=measures[definition],
                    keys=keys,
                    steps=steps,
                    match=match,
                    sums=sums[blocks],
                    block_episode=episode[blocks],
                    block_order=rows.order[blocks],
                    episode=windows.episode[own],
                    start=windows.start[own],
                    length=windows.length[own],
                    first_step=windows.first_step[own],
                    last_step=windows.last_step[own],
                    value=windows.values[own, column],
                    weight=windows.weights[own, column],
                )


def by_match(matches: Ints, *columns: Floats) -> list[Floats]:
    """Each column summed over the entries of each match that has any."""
    present = np.bincount(matches) > 0
    return [np.bincount(matches, column)[present].astype(np.float64) for column in columns]


def _means(group: Ints, totals: Floats, weights: Floats, size: int) -> Floats:
    total, weight = np.bincount(group, totals, size), np.bincount(group, weights, size)
    means: Floats = np.divide(total, weight, out=np.full(size, np.nan), where=weight > 0)
    return means
