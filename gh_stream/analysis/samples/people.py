"""Matches against one person share that person's skill, and so are a cluster."""

import numpy as np

from gh_stream.records.frame import Ints
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import count_distinct, first_rows
from gh_stream.stats.thresholds import MIN_MATCHES, MOST


def person_met(meeting: Ints, agent: Ints, player: Ints) -> Ints:
    """For each seat, the player of another agent whom it met and who plays most; else its own.

    A player counts if it comes back, and is one of many who play as its agent. The accounts of bots
    are no persons: they serve several agents, or are in much of the play.

    >>> player = np.array([[99, n // 2] for n in range(40)]).ravel()
    >>> person_met(np.arange(80) // 2, np.arange(80) % 2, player)[:6].tolist()
    [0, 0, 0, 0, 1, 1]
    """
    if (player == NONE).all():
        return player
    matches = count_distinct(player, meeting)
    is_person = (player != NONE) & (matches > 1) & (count_distinct(agent, player) >= MIN_MATCHES)
    is_person &= (count_distinct(player, agent) == 1) & (
        matches <= (1 - MOST) * (meeting.max() + 1)
    )
    people = np.flatnonzero(is_person)
    people = people[np.lexsort((player[people], -matches[people]))]

    def busiest(seats: Ints) -> Ints:
        """For each seat, the first of these that is in its meeting, or `NONE`."""
        found = np.full(meeting.max() + 1, NONE)
        firsts = seats[first_rows(meeting[seats])]
        found[meeting[firsts]] = firsts
        return found[meeting]

    first = busiest(people)
    second = busiest(people[agent[people] != agent[first[people]]])
    met = np.where(agent[first] != agent, first, second)
    return np.where(met != NONE, player[met], np.where(is_person, player, NONE))
