import numpy as np
import pytest
from scipy.stats import mannwhitneyu, norm, rankdata

from gh_stream.stats.change import fall_evidence, proven_changes, ranks_so_far, split_scores


def one_pool(values):
    return np.asarray(values, float), np.zeros(len(values), np.int64)


def test_ranks_are_scipys_mid_ranks_within_each_pool():
    rng = np.random.default_rng(0)
    values, pools = rng.integers(-3, 4, 300).astype(float), rng.integers(2, size=300)
    pasts = [values[:end][pools[:end] == pools[end - 1]] for end in range(1, 301)]
    expected = [(rankdata(past)[-1] - 0.5) / len(past) for past in pasts]
    assert ranks_so_far(values, pools) == pytest.approx(expected)


def test_values_that_differ_by_rounding_tie():
    assert ranks_so_far(*one_pool([0.3, 0.1 + 0.2, 0.3])).tolist() == [0.5] * 3


def test_the_statistic_sums_the_bets_from_every_start():
    ranks = np.random.default_rng(1).random(30)

    def from_every_start(stake):
        return sum(np.prod(1 + stake * (0.5 - ranks[start:])) for start in range(30))

    expected = 0.8 * from_every_start(5 / 3) + 0.2 * from_every_start(0.6)
    assert np.exp(fall_evidence(ranks)[-1]) == pytest.approx(expected)


def test_a_split_has_about_mann_and_whitneys_score():
    values = np.random.default_rng(2).normal(np.repeat([0, 0.3], 200))
    expected = norm.isf(mannwhitneyu(values[200:], values[:200], alternative="greater").pvalue)
    assert split_scores(*one_pool(values))[199] == pytest.approx(expected, rel=0.02)


def test_changes_are_found_where_they_are_and_not_in_rare_values():
    rng = np.random.default_rng(3)
    assert proven_changes(*one_pool(rng.normal(np.repeat([0, 9, 4], 50)))) == [50, 100]
    assert proven_changes(*one_pool([0] * 2000 + [0, 1, 0, 0, 1, 0, 0, 0, 1, 0])) == []


def test_a_long_series_is_ranked_among_the_thousand_before_its_block():
    values = np.random.default_rng(0).integers(50, size=1300).astype(float)
    among = (values[max(at // 64 * 64 - 1000, 0) : at + 1] for at in range(len(values)))
    expected = [(rankdata(own)[-1] - 0.5) / len(own) for own in among]
    assert ranks_so_far(*one_pool(values)) == pytest.approx(expected)
