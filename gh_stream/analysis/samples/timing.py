"""When each match was played, as far as the data say so."""

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.results.episodes import Episodes
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import compact, crossed


def moments_of(episodes: Episodes, matches: Ints, is_in_order: bool) -> Ints:
    """Each episode's place in time: that of its match. Matches that have no order share one.

    The first of these that most matches have gives the order: Unix times, the order of arrival if
    `is_in_order`, a clock that the matches share, or the training step.
    """
    arrival = compact(_least(matches, episodes.order))
    times = _least(matches, episodes.game_time)
    if is_in_order:
        if not _is_mostly_known(times):
            return arrival
        return crossed(_ranks(_carried_forward(times, arrival)), arrival)

    clock = _least(matches, episodes.began_at)
    training_steps = -_least(matches, -episodes.training_step)
    for key in (times, clock if episodes.share_a_clock else times, training_steps):
        if _is_mostly_known(key) and np.nanmin(key) < np.nanmax(key):
            return _ranks(key)
    return np.full(len(episodes), NONE)


def _least(matches: Ints, values: np.ndarray) -> np.ndarray:
    """For each row, the least value of its match that is not NaN."""
    least = np.empty(matches.max(initial=-1) + 1, values.dtype)
    least[matches] = values
    np.fmin.at(least, matches, values)
    return least[matches]


def _is_mostly_known(key: Floats) -> bool:
    return 2 * int(np.count_nonzero(~np.isnan(key))) > len(key)


def _ranks(key: Floats) -> Ints:
    return np.where(np.isnan(key), NONE, np.unique(key, return_inverse=True)[1])


def _carried_forward(times: Floats, arrival: Ints) -> Floats:
    """A match with no time of its own comes just after the last to arrive before it."""
    by_arrival = np.full(arrival.max() + 1, np.nan)
    by_arrival[arrival] = times
    known = np.flatnonzero(~np.isnan(by_arrival))
    last_known = np.maximum(known.searchsorted(arrival, "right") - 1, 0)
    return by_arrival[known[last_known]]
