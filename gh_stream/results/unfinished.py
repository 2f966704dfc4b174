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
    if not (episodes.status == Status.ABANDONED).any():
        return None
    is_over, is_silent = _over_and_silent(episodes)
    values = np.where(is_over & ~cut_off(episodes, patience), is_silent, np.nan)
    return values if (values == 1).any() and (values == 0).any() else None


def cut_off(episodes: Episodes, patience: float) -> Bools:
    """The rows with no end because their run was stopped, which is no failure of their agent."""
    is_cut_off = np.zeros(len(episodes), np.bool_)
    if not (episodes.status == Status.ABANDONED).any():
        return is_cut_off
    is_over, is_silent = _over_and_silent(episodes)
    over = np.flatnonzero(is_over)
    for own in rows_by_group(group(episodes.agent[over], episodes.run_id[over])):
        if is_silent[rows := over[own]].any():
            rows = rows[np.argsort(_began(episodes.take(rows)), kind="stable")]
            is_cut_off[rows] = _were_cut_off(episodes.take(rows), is_silent[rows], patience)
    return is_cut_off


def _over_and_silent(episodes: Episodes) -> tuple[Bools, Bools]:
    """The last row of each episode that is over, and those of them with no end and no result."""
    is_over = np.zeros(len(episodes), np.bool_)
    is_over[episodes.last_blocks()] = True
    is_over &= ~episodes.running & ~episodes.removed & episodes.whole & (episodes.steps >= 0)
    has_result = ~np.isnan(episodes.points) & ~episodes.from_team
    return is_over, is_over & (episodes.status == Status.ABANDONED) & ~has_result


def _began(run: Episodes) -> Floats:
    """On a clock that they all share, or NaN."""
    return run.began_at if np.isnan(run.game_time).any() and run.share_a_clock else run.game_time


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
    began = _began(run)
    is_timed = not np.isnan(began).any()
    last_heard = np.fmax(began, run.ended_at) if is_timed else run.seen_at
    is_last = np.logical_and.accumulate(is_silent[::-1])[::-1] | cut_off_together(is_silent)
    if is_timed:
        latest = began[~is_silent].max()
        is_last |= is_silent & ((last_heard > latest) | ((last_heard == latest) & (began < latest)))
    if is_last.any() and np.ptp(np.quantile(last_heard[is_last], [0.25, 0.75])) > patience:
        return np.zeros(len(run), np.bool_)
    return is_last
