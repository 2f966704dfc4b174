"""Which two sides of a meeting are compared. The work grows only as the sides do."""

from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.grouping import compact, first_rows
from gh_stream.stats.hashing import mix
from gh_stream.stats.thresholds import MOST_OPPONENTS

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Pairs(NamedTuple):
    first: Ints
    second: Ints
    stands_for: Floats  # how many of its meeting's pairs each is in place of


def opposite_sides(meeting: Ints, standing: Floats) -> Pairs:
    """Each two sides of one meeting, whose sides are next to each other.

    In a crowd, each side gets `MOST_OPPONENTS` of the others, which are evenly spread from best to
    worst by `standing`. That is a systematic sample, so its share of wins is nearly that of all.
    """
    sides, meeting = np.arange(len(meeting)), compact(meeting)
    start, size = first_rows(meeting)[meeting], np.bincount(meeting)[meeting]
    is_crowd = size > MOST_OPPONENTS + 1
    pairs = [_all_pairs(sides[~is_crowd], start + size)]
    if is_crowd.any():
        by_standing = np.lexsort((mix(sides.astype(np.uint64)), standing, start))
        pairs.append(_spread_pairs(sides[is_crowd], start[is_crowd], size[is_crowd], by_standing))
    return Pairs(*map(np.concatenate, zip(*pairs, strict=True)))


def _all_pairs(sides: Ints, stops: Ints) -> Pairs:
    firsts, seconds, distance = [sides[:0]], [sides[:0]], 1
    while len(sides := sides[sides + distance < stops[sides]]):
        firsts.append(sides)
        seconds.append(sides + distance)
        distance += 1
    first = np.concatenate(firsts)
    return Pairs(first, np.concatenate(seconds), np.ones(len(first)))


def _spread_pairs(places: Ints, start: Ints, size: Ints, by_standing: Ints) -> Pairs:
    """The sides stand in a ring, and each meets those at the same few distances on either hand."""
    count = MOST_OPPONENTS // 2
    stretch = np.arange(count + 1)[:, None] * ((size - 1) // 2) // count
    # One distance from each stretch. They share no divisor, or the ring would fall into parts.
    offsets = np.arange(count)[:, None] * _GOLDEN_RATIO % 1 * np.diff(stretch, axis=0)
    distances = 1 + stretch[:-1] + offsets.astype(np.int64)
    one = np.tile(by_standing[places], count)
    other = by_standing[start + (places - start + distances) % size].ravel()
    stands_for = np.tile((size - 1) / MOST_OPPONENTS, count)
    return Pairs(np.minimum(one, other), np.maximum(one, other), stands_for)
