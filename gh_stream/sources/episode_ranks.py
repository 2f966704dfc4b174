"""Tell places that count from 0 from a 0 that stands for no place."""

from collections.abc import Callable

import numpy as np

from gh_stream.records.frame import Bools, Ints
from gh_stream.records.notes import Note, is_much
from gh_stream.stats.grouping import compact
from gh_stream.stats.thresholds import NEARLY_ALL

NO_RANK = -1

_HIGHEST = 2**31


def ranks_from_one(
    ranks: Ints, matches: Ints, has_lost: Bools, warn: Callable[[Note], None]
) -> Ints:
    """A whole log's ranks, with 1 as the best.

    They count from 0 if nearly every match that ranks several players has a 0, and no loser has it.
    """
    is_zero, is_ranked = ranks == 0, ranks != NO_RANK
    if not is_zero.any():
        return ranks
    matches = compact(matches)
    zeros, ranked = np.bincount(matches, is_zero), np.bincount(matches, is_ranked)
    has_best_zero = zeros[ranked > 1] > 0
    count, total = int(is_zero.sum()), int(is_ranked.sum())
    if (is_zero & has_lost).any() or has_best_zero.sum() < NEARLY_ALL * len(has_best_zero):
        warn(
            Note(
                f"`rank` is 0 in {count:,} of {total:,} episodes, which then "
                "have no rank. It is not taken for first place, since some losers have it or some "
                "matches lack it. Give it a place, as in `rank: {from: rank, values: {0: 99}}`.",
                is_much(count, total),
            )
        )
        return np.where(is_zero, NO_RANK, ranks)
    # With one rank a match, nothing shows which of the two a 0 means.
    is_certain = len(has_best_zero) > 0
    warn(
        Note(
            "Ranks are read as counting from 0: `rank` 0 is first place, and is shown as 1.",
            not is_certain and is_much(count, total),
        )
    )
    return np.where(is_ranked, np.minimum(ranks + 1, _HIGHEST), NO_RANK)
