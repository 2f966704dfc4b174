import math

import numpy as np
import pytest
from scipy import stats

from gh_stream.stats.difference import Difference, Samples
from tests.support.samples import paired, rows, unpaired

UNBOUNDED = -math.inf, math.inf


@pytest.mark.parametrize("design", [unpaired, paired])
def test_normal_scores_get_about_the_t_interval(design):
    rng = np.random.default_rng(0)
    level = rng.normal(0, 3, 200)
    a, b = level + rng.normal(1, 1, 200), level + rng.normal(0, 1, 200)
    test = stats.ttest_rel(a, b) if design is paired else stats.ttest_ind(a, b, equal_var=False)
    low, high = test.confidence_interval()
    found = Difference.of(design(rows(a), rows(b))).interval(UNBOUNDED, seed=0)
    assert found == pytest.approx((low, high), abs=0.06 * (high - low))


def test_strata_get_mantel_and_haenszels_weights_which_undo_simpsons_paradox():
    easy = unpaired(rows([1] * 80 + [0] * 20), rows([1] * 9 + [0]))
    hard = unpaired(rows([1] * 2 + [0] * 18), rows([1] * 20 + [0] * 80), stratum=1)
    found = Difference.of(Samples(*map(np.concatenate, zip(easy, hard, strict=True))))
    weights = 100 * 10 / 110, 20 * 100 / 120
    assert found.mean_a == pytest.approx(np.average([0.8, 0.1], weights=weights))
    assert found.mean_b == pytest.approx(np.average([0.9, 0.2], weights=weights))


def test_means_are_ratios_of_sums_and_a_pair_needs_both_values():
    a, b = rows([1, 0, 5], np.array([3, 1, 1])), rows([0, 1, 0], np.array([1, 1, 0]))
    found = Difference.of(paired(a, b))
    assert (found.mean_a, found.mean_b, found.interval(UNBOUNDED, 0)) == (0.75, 0.5, None)
    assert Difference.of(unpaired(a, b[2:])) is None


def test_all_wins_against_all_losses_gets_newcombes_interval():
    edge = stats.binomtest(0, 30).proportion_ci(method="wilson").high
    found = Difference.of(unpaired(rows([1] * 30), rows([0] * 30))).interval((0, 1), seed=0)
    assert found == pytest.approx((1 - math.sqrt(2) * edge, 1))
