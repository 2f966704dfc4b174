"""The matches that the end of a run cut off, and those that it only just let finish."""

import numpy as np

from gh_stream.records.frame import Bools, Ints
from gh_stream.stats.censoring import cut_off_together
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, rows_by_group


def at_the_stop(player: Ints, match: Ints, moment: Ints, is_unfinished: Bools) -> Bools:
    """For each seat, whether its match began with or after the first that a stop cut off.

    `player` numbers one agent in one run. Of these matches only the short ones have a result, and
    so they are no fair sample of play.

    >>> is_unfinished, match = np.array([0] * 40 + [1, 0, 0] + [1] * 10, bool), np.arange(53)
    >>> int(at_the_stop(0 * match, match, match, is_unfinished).argmax())
    40
    """
    is_at_stop = np.zeros(len(match), np.bool_)
    if not is_unfinished.any():
        return is_at_stop
    in_order = np.flatnonzero(moment != NONE)
    in_order = in_order[moment[in_order].argsort(kind="stable")]
    for own in rows_by_group(player[in_order]):
        rows = in_order[own]
        is_at_stop[rows] = np.logical_or.accumulate(cut_off_together(is_unfinished[rows]))
    return (add_up(match, is_at_stop) > 0)[match]
