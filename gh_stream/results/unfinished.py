"""`unfinished_rate`: the share of an agent's episodes that fell silent with no end and no result.

It is read off the table, and never stored. A game has it once some episodes end and others don't.
"""

import numpy as np

from gh_stream.metrics.unfinished import UNFINISHED_DEFINITION
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.results.episodes import Episodes
from gh_stream.stats.censoring import cut_off_together
from gh_stream.stats.grouping import group, rows_by_group


def unfinished_of(episodes: Episodes, patience: float) -> Floats | None:
    """For each row of a game: 1 if it is unfinished, 0 if it ended, and NaN if that is not known.

    `patience` is the seconds of silence after which an episode is abandoned.
    """
    is_silent = (episodes.status == Status.ABANDONED) & ~episodes.removed
    if not is_silent.any():
        return None
    is_over = np.zeros(len(episodes), np.bool_)
    is_over[episodes.last_blocks()] = True
    is_over &= ~episodes.running & ~episodes.removed & episodes.whole & (episodes.steps >= 0)
    is_silent &= is_over & ~episodes.forfeit & np.isnan(episodes.points)
    values = np.where(is_over, is_silent, np.nan)

    over = np.flatnonzero(is_over)
    for own in rows_by_group(group(episodes.agent[over], episodes.run_id[over])):
        if is_silent[rows := over[own]].any():
            rows = rows[np.argsort(episodes.take(rows).game_time, kind="stable")]
            values[rows[_were_cut_off(episodes.take(rows), is_silent[rows], patience)]] = np.nan
    return values if (values == 1).any() and (values == 0).any() else None


def with_unfinished(episodes: Episodes, values: Floats | None, rows: Ints | slice) -> Episodes:
    """These episodes, which are the `rows` of those that have the `values`, with that metric."""
    if values is None:
        return episodes
    own, sums = values[rows], np.zeros((len(episodes), len(Sum)))
    has_value = ~np.isnan(own)
    sums[:, Sum.WEIGHTED_VALUE] = sums[:, Sum.WORST_VALUE] = np.nan_to_num(own)
    sums[has_value, Sum.WEIGHT : Sum.LENGTH] = 1
    sums[has_value, Sum.LENGTH : Sum.WORST_VALUE] = episodes.steps[has_value, None]
    return episodes.replacing(scores=episodes.scores | {UNFINISHED_DEFINITION: sums})


def _were_cut_off(run: Episodes, is_silent: Bools, patience: float) -> Bools:
    """Of one agent's episodes of one run, in order, those that were running when play stopped.

    No episode that began after them has ended. If they fell silent far apart, they failed in turn.
    """
    if is_silent.all():
        return ~is_silent
    began = run.game_time
    is_timed = not np.isnan(began).any()
    last_heard = np.fmax(began, run.ended_at) if is_timed else run.seen_at
    is_last = np.logical_and.accumulate(is_silent[::-1])[::-1] | cut_off_together(is_silent)
    if is_timed:
        is_last |= is_silent & (last_heard > began[~is_silent].max())
    if is_last.any() and np.ptp(np.quantile(last_heard[is_last], [0.25, 0.75])) > patience:
        return np.zeros(len(run), np.bool_)
    return is_last
