"""Matches whose result is not known: which were cut off by a stop, and how many may be ignored."""

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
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
        start = last_stretch(is_unfinished)
        if start >= FINISHED_IN_A_ROW:  # or else matches failed all along
            is_cut_off[start:] = is_unfinished[start:]
    return is_cut_off


def last_stretch(is_unfinished: Bools) -> int:
    """The place of the first unfinished match after the last long row of finished ones."""
    places = np.flatnonzero(np.append(is_unfinished, True))
    after_gaps = places[np.diff(places, prepend=-1) > FINISHED_IN_A_ROW]
    return int(after_gaps[-1] if len(after_gaps) else places[0])


def may_pass_over(ended: Ints | int) -> Floats:
    """How many open matches could not move a result by more than half its standard error."""
    return np.asarray(np.sqrt(ended) / 4)


def fair_count(is_open: Bools, has_ended: Bools) -> int:
    """Of matches in the order in which they began, how many of the first are a fair sample.

    >>> is_open = np.array([0] * 20 + [1, 0, 1, 0, 1], bool)
    >>> fair_count(is_open, ~is_open)
    22
    """
    is_fair = is_open.cumsum() <= may_pass_over(has_ended.cumsum())
    return int(np.flatnonzero(is_fair).max(initial=-1)) + 1
