"""Who played with and against whom, worked out for all matches at once."""

from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, compact, count_distinct, crossed, group
from gh_stream.stats.hashing import mix


class Seats(NamedTuple):
    """An entry for each player of each meeting."""

    meeting: Ints
    agent: Ints
    named_opponent: Ints
    team: Ints
    role: Ints
    seed: Ints
    points: Floats
    rank: Floats
    has_stakes: Bools  # it has a payoff that others lose


class LineUps(NamedTuple):
    """For each seat, the others in its meeting."""

    line_up: Ints  # the same for the same opponents and team-mates
    opponent: Ints  # where there was just one
    has_mates: Bools
    is_mirror: Bools


def games_of_series(match: Ints, episode_id: Objects, points: Floats) -> Ints:
    """Each seat's meeting. That is its match, unless episode ids number the games of a series.

    They do in a match that has several, where a winner and a loser share one.

    >>> ids, points = np.array(["1", "1", "2", "2"], object), np.array([1.0, 0, 0, 1])
    >>> games_of_series(np.zeros(4, int), ids, points).tolist()
    [0, 0, 1, 1]
    """
    if np.bincount(match).max(initial=0) < 4:
        return match
    games = group(match, episode_id)
    is_decided = (add_up(games, points == 1) > 0) & (add_up(games, points == 0) > 0)
    is_series = (add_up(match, is_decided[games]) > 0)[match]
    return crossed(match, games * is_series)


def sides_of(seats: Seats) -> Ints:
    """Each seat's side, numbered across all meetings, or `NONE` where no one was played against.

    Sides are the teams. Failing those, they are two roles that each share a result, or several
    winners against several losers where no stakes are won. Otherwise each player is a side. Players
    in one role who name no opponent only share an id, unless they have a result on one seed.
    """
    meeting = seats.meeting

    def count(is_so: Bools) -> Floats:
        return add_up(meeting, is_so)[meeting]

    players = np.bincount(meeting)[meeting]
    results = np.nan_to_num(2 * seats.points, nan=NONE).astype(np.int64)
    ranks = np.nan_to_num(seats.rank, nan=NONE).astype(np.int64)
    roles = count_distinct(meeting, seats.role)

    by_team = count(seats.team == NONE) == 0
    by_role = (roles == 2) & (count_distinct(meeting, crossed(seats.role, results)) == 2)
    has_several_each = np.minimum(count(seats.points == 1), count(seats.points == 0)) > 1
    is_for_stakes = count(seats.has_stakes) > 0
    by_result = has_several_each & (count_distinct(meeting, ranks) <= 2) & ~is_for_stakes
    names = np.select(
        [by_team, by_role, by_result], [seats.team, seats.role, results], np.arange(len(meeting))
    )

    has_result = count((results != NONE) | (ranks != NONE) | seats.has_stakes) > 0
    # A match that crashed was a contest like the others, and must be set beside those.
    has_result |= 2 * np.count_nonzero(has_result & (players > 1)) > np.count_nonzero(players > 1)
    is_contest = has_result & (count_distinct(meeting, seats.seed) == 1)
    names_opponent = count(seats.named_opponent != NONE) > 0
    has_sides = (players > 1) & (by_team | (roles > 1) | is_contest | names_opponent)
    return np.where(has_sides, crossed(meeting, names), NONE)


def line_ups_of(seats: Seats, sides: Ints) -> LineUps:
    """A set of agents is known by the sum of their hashes, so that large matches cost no more."""
    has_side, meeting = sides != NONE, seats.meeting
    side = compact(sides)
    hashes = mix((seats.agent + 1).astype(np.uint64)) * has_side

    def total(groups: Ints, values: np.ndarray) -> np.ndarray:
        sums = np.zeros(groups.max(initial=0) + 1, values.dtype)
        np.add.at(sums, groups, values)
        return sums[groups]

    of_side, in_side = total(side, hashes), total(side, has_side.astype(np.int64))
    opponents = total(meeting, hashes) - of_side
    mates = (of_side - hashes) * has_side
    opponent_count = total(meeting, has_side.astype(np.int64)) - in_side
    # With one opponent, the sum of the opponents' numbers is its number.
    opponent = total(meeting, seats.agent * has_side) - total(side, seats.agent * has_side)
    return LineUps(
        line_up=crossed(opponents.view(np.int64), mates.view(np.int64)),
        opponent=np.where(has_side & (opponent_count == 1), opponent, NONE),
        has_mates=has_side & (in_side > 1),
        is_mirror=(opponent_count > 0) & (count_distinct(meeting, seats.agent) == 1),
    )
