"""The common opposition of a game: the people, or the one opponent, whom all the agents meet."""

import re

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.records.frame import Bools
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import MIN_MATCHES, NEARLY_ALL, REGULAR_OPPONENT_SHARE

_PEOPLE = re.compile("humans?|people|person", re.IGNORECASE)


def is_named_as_people(name: str) -> bool:
    return bool(_PEOPLE.fullmatch(name))


def opposition_in(league: League) -> Bools:
    """For each name, whether it is of that opposition, and has results of its own.

    Those only mirror the agents' results. It is whoever is called so, or else a crowd of names that
    seldom play, or else the one name that has half of all seats. Two agents at least are left, or
    one beside people who are called so.
    """
    samples = league.samples
    agents = samples.agent[samples.is_recorded & (samples.side != NONE)]
    seats = np.bincount(agents, minlength=len(league.names))
    if not seats.any():
        return seats > 0
    is_people = np.array(list(map(is_named_as_people, league.names)), np.bool_)
    if seats[is_people].any() and seats[~is_people].any():
        return is_people & (seats > 0)
    usual = np.median(league.match_counts[seats > 0])
    is_rare = league.match_counts < max(REGULAR_OPPONENT_SHARE * samples.match_count, 3 * usual)
    half = NEARLY_ALL * seats.sum() / 2
    is_crowd = np.count_nonzero(seats[is_rare]) >= MIN_MATCHES and 2 * seats[is_rare].sum() >= half
    readings = (
        is_rare & is_crowd,
        (seats >= half) & (np.count_nonzero(seats >= half) == 1),
    )
    for reading in readings:
        if seats[reading].any() and np.count_nonzero(seats[~reading]) > 1:
            return reading & (seats > 0)
    return np.zeros(len(league.names), np.bool_)
