"""The matches that the end of a run cut off, and those that it only just let finish."""

import numpy as np

from gh_stream.records.frame import Bools, Ints
from gh_stream.stats.censoring import last_stretch
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, rows_by_group


def at_the_stop(player: Ints, match: Ints, moment: Ints, is_cut_off: Bools) -> Bools:
    """For each seat, whether its match was cut off, or began among those that were.

    `player` numbers one agent in one run. Of these matches only the short ones have a result, and
    so they are no fair sample of play. Without an order of play, nothing is known of a stop.

    >>> is_cut_off, match = np.array([0] * 40 + [1, 0, 1, 0] + [1] * 10, bool), np.arange(54)
    >>> at_the_stop(0 * match, match, match, is_cut_off)[39:45].astype(int).tolist()
    [0, 1, 1, 1, 1, 1]
    """
    is_at_stop = is_cut_off & (moment != NONE)
    if not is_at_stop.any():
        return is_at_stop
    in_order = np.flatnonzero(moment != NONE)
    in_order = in_order[moment[in_order].argsort(kind="stable")]
    for own in rows_by_group(player[in_order]):
        rows = in_order[own]
        is_at_stop[rows[last_stretch(is_cut_off[rows]) :]] = True
    return (add_up(match, is_at_stop) > 0)[match]
