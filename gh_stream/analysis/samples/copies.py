"""Which matches are copies of one game, and so add no evidence."""

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.grouping import add_up, count_distinct, crossed
from gh_stream.stats.hashing import mix


def distinct_games(match: Ints, seat: Ints, seed: Ints, moves: Ints, points: Floats) -> Ints:
    """For each player, a number for its match that the copies of that game share.

    `seat` says who played in which role, and `moves` is a hash of the play, or 0. Repeats are
    copies only where play is deterministic: where, with one seating, all games from one seed are
    the same.
    """
    if not moves.any():
        return match
    seats = mix((seat + 1).astype(np.uint64))
    results = np.nan_to_num(2 * points + 1).astype(np.uint64)
    seating, play = np.zeros((2, match.max() + 1), np.uint64)
    np.add.at(seating, match, seats)
    np.add.at(play, match, mix(mix(moves.view(np.uint64) + seats) + results))
    seating, play = crossed(seating.view(np.int64)[match]), play.view(np.int64)[match]

    has_moves = (add_up(match, moves != 0) > 0)[match]
    varies = has_moves & (count_distinct(crossed(seating, seed, has_moves), play) > 1)
    is_copy = has_moves & (add_up(seating, varies) == 0)[seating]
    # Games from different seeds may be the same by chance, unless the seed never matters.
    start = seed * (count_distinct(crossed(seating, has_moves), play) > 1)
    return crossed(is_copy, np.where(is_copy, crossed(seating, start), match))
