"""Tell the matches that were cut off because play was stopped from those that failed."""

import numpy as np

from gh_stream.records.frame import Bools
from gh_stream.stats.thresholds import FINISHED_IN_A_ROW, MIN_MATCHES


def cut_off_together(is_unfinished: Bools) -> Bools:
    """Of matches in the order in which they began, those that were running when play stopped.

    That is administrative censoring, and says nothing of the agent. It shows as a row of unfinished
    matches at the very end, and reaches back to the last long row of finished ones.

    >>> is_unfinished = np.array([1] + [0] * 30 + [1, 0, 0] + [1] * 10, bool)
    >>> int(cut_off_together(is_unfinished).sum()), int(cut_off_together(is_unfinished[:-1]).sum())
    (11, 0)
    """
    is_cut_off = np.zeros(len(is_unfinished), np.bool_)
    if np.count_nonzero(is_unfinished[-MIN_MATCHES:]) == MIN_MATCHES:
        unfinished = np.flatnonzero(is_unfinished)
        after_gaps = np.flatnonzero(np.diff(unfinished, prepend=-1) > FINISHED_IN_A_ROW)
        if len(after_gaps):  # with none, matches failed all along
            is_cut_off[unfinished[after_gaps[-1] :]] = True
    return is_cut_off
