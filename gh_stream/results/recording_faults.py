"""Warnings about how one agent's episodes were recorded."""

from collections.abc import Iterator

import numpy as np

from gh_stream.records.frame import EXTRAS_PREFIX, MONITOR_RETURN, Bools, Ints
from gh_stream.records.totals_batch import Status
from gh_stream.results.episodes import Episodes

_LEAN = 0.05  # the true lean is larger, as nothing is known past the longest episode


def recording_faults(episodes: Episodes) -> Iterator[str]:
    if EXTRAS_PREFIX + MONITOR_RETURN in episodes.step_fields:
        yield (
            'Returns differ from those in the environment\'s info["episode"], so a wrapper '
            "between the two scales or clips rewards, or ends episodes early. For the game's own "
            "returns, record inside that wrapper"
        )
    rows = episodes.last_blocks()
    rows = rows[(episodes.status[rows] != Status.OPEN) & (episodes.steps[rows] > 0)]
    lengths, ended = episodes.steps[rows], episodes.status[rows] == Status.ENDED
    if 1 < (~ended).sum() < len(rows) and (
        lengths[ended].mean() < (1 - _LEAN) * mean_length(lengths, ended)
    ):
        yield (
            "The episodes that ended lean short by 5% or more, as longer ones were left "
            "unfinished. A vector loop that stops at a count of steps or episodes does this: "
            "play the same number of whole episodes in each environment"
        )


def mean_length(lengths: Ints, ended: Bools) -> float:
    """Kaplan and Meier's mean, up to the longest: an unfinished episode is at least that long.

    >>> mean_length(np.array([2, 4, 6, 10]), np.array([True, False, True, True]))
    6.5
    """
    order = np.lexsort((~ended, lengths))
    still_going = np.cumprod(1 - ended[order] / np.arange(len(order), 0, -1))
    return float(np.diff(lengths[order], prepend=0) @ np.r_[1, still_going[:-1]])
