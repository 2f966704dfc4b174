"""Windows to replay. An episode gives one at most, since its neighbours show the same play."""

import numpy as np

from gh_stream.analysis.findings.row_details import Example
from gh_stream.analysis.findings.series import Series
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.totals_batch import Sum
from gh_stream.results.drilldown import worst_first, worst_matches
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure

EXAMPLES = 5


def worst(series: Series) -> list[Example]:
    """Of all windows, not of the sample. For a metric with no better direction, the lowest."""
    values = series.sums[:, Sum.WORST_VALUE]
    first, last = np.ascontiguousarray(series.sums[:, Sum.WORST_FIRST_STEP :]).view(np.int64).T
    order = worst_first(series.measure, values, series.block_order)
    return _first_of_each(series, order, series.block_episode, first, last, values)


def of_matches(episodes: Episodes, game: str, measure: Measure) -> list[Example]:
    """The worst, on a metric of decisions that keeps no single one, such as a review's."""
    return [
        Example(
            run_id=each.episode.run_id,
            match_id=each.episode.match_id,
            episode_id=each.episode.episode_id,
            first_step=None,
            last_step=None,
            value=each.value,
        )
        for each in worst_matches(episodes, game, measure, EXAMPLES)
    ]


def typical(series: Series) -> list[Example]:
    """The nearest to the median window; of equals, the longest."""
    if not len(series.value):
        return []
    order = np.lexsort((-series.length, np.abs(series.value - np.median(series.value))))
    steps = series.first_step, series.last_step
    return _first_of_each(series, order, series.episode, *steps, series.value)


def _first_of_each(
    series: Series, order: Ints, episode: Ints, first: Ints, last: Ints, values: Floats
) -> list[Example]:
    # With only a few episodes, as in an endless game, there is no other way to five.
    counts = np.bincount(episode)
    if np.count_nonzero(counts) >= EXAMPLES and counts.max() > 1:
        order = order[np.sort(np.unique(episode[order], return_index=True)[1])]
    examples = []
    for at in order[:EXAMPLES]:
        key, has_steps = series.key(episode[at]), series.steps[episode[at]] > 0
        examples.append(
            Example(
                run_id=key.run_id,
                match_id=key.match_id,
                episode_id=key.episode_id,
                first_step=int(first[at]) if has_steps else None,
                last_step=int(last[at]) if has_steps else None,
                value=float(values[at]),
            )
        )
    return examples
