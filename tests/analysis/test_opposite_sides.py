from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import gh_stream
from gh_stream.analysis.opposite_sides import opposite_sides


def test_small_meetings_have_all_their_pairs():
    meeting = np.repeat([7, 2, 9, 4], [2, 1, 101, 3])
    first, second, stands_for = opposite_sides(meeting, np.zeros(len(meeting)))
    pairs = [(a, b) for a, b in combinations(range(len(meeting)), 2) if meeting[a] == meeting[b]]
    assert sorted(zip(first, second, strict=True)) == pairs
    assert set(stands_for) == {1}


@pytest.mark.parametrize("size", [102, 1000, 1001])
def test_a_crowd_costs_a_hundred_opponents_each_and_keeps_its_shares_of_wins(size):
    ranks = np.r_[0, 1, np.random.default_rng(0).permutation(size)].astype(float)
    first, second, stands_for = opposite_sides(np.r_[0, 0, np.ones(size, int)], ranks)
    assert len(set(zip(first, second, strict=True))) == len(first) == 1 + 50 * size
    assert stands_for.sum() == pytest.approx(1 + size * (size - 1) / 2)
    wins = np.bincount(np.where(ranks[first] < ranks[second], first, second), stands_for, size + 2)
    assert wins[2:] == pytest.approx(size - 1 - ranks[2:], abs=0.015 * size)
    met = coo_array((stands_for, (first, second)), (size + 2, size + 2))
    assert connected_components(met, directed=False)[0] == 2


def test_a_crowd_is_rated_in_the_order_of_its_places():
    places = np.random.default_rng(0).permutation(150) + 1
    table = pa.table({"match_id": [1] * 150, "agent": list(map(str, places)), "rank": places})
    (league,) = gh_stream.evaluate(table).full.summary.self_play
    rated = [int(rating.agent) for rating in league.ratings]
    assert np.corrcoef(rated, np.arange(150))[0, 1] > 0.999
    assert league.matchups == []  # 7,500 pairs, of one match each
