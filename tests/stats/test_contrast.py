import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from gh_stream.stats.contrast import Contrast
from gh_stream.stats.dependence import chance_of_spread


def plain(first, second):
    values = np.r_[first, second].astype(float)
    is_first = np.arange(len(values)) < len(first)
    return Contrast.of(values, np.ones(len(values)), is_first, np.zeros(len(values), int))


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_and_its_clustered_error_are_those_of_statsmodels(seed):
    rng = np.random.default_rng(seed)
    strata, clusters = rng.integers(6, size=600), rng.integers(40, size=600)
    is_first, weights = rng.random(600) < 0.2 + 0.1 * strata, rng.integers(1, 30, 600) * 1.0
    values = rng.normal(strata + rng.normal(size=40)[clusters] * is_first)
    found = Contrast.of(values * weights, weights, is_first, strata)

    model = sm.WLS(values, np.column_stack([is_first, np.eye(6)[strata]]), weights)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": clusters, "use_correction": False})
    assert found.difference == pytest.approx(fit.params[0], rel=1e-9)
    assert found.first_mean - found.second_mean == pytest.approx(found.difference)
    influence = found.by_cluster(clusters).influence * found.scale
    assert np.sqrt(influence @ influence) == pytest.approx(fit.bse[0], rel=1e-9)

    # Each has a correction of its own for few clusters.
    corrected = model.fit(cov_type="cluster", cov_kwds={"groups": clusters})
    assert found.error(clusters).value == pytest.approx(corrected.bse[0], rel=0.02)


def test_independent_samples_get_welchs_interval():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, 12), rng.normal(0, 1, 40)
    found, expected = plain(first, second), stats.ttest_ind(first, second, equal_var=False)
    error = found.error(np.arange(52))
    assert error.freedom == pytest.approx(expected.df)
    assert found.difference + error.reach(0.05) == pytest.approx(
        expected.confidence_interval().high
    )


def test_pairs_get_the_paired_interval():
    first, second = np.random.default_rng(0).normal(np.arange(20), 1, (2, 20))
    found, expected = plain(first, second), stats.ttest_rel(first, second).confidence_interval()
    reach = found.error(np.tile(np.arange(20), 2)).reach(0.05)
    assert (found.difference - reach, found.difference + reach) == pytest.approx(expected)


def test_the_null_error_is_that_of_all_permutations():
    first, second = [9.0, 1, 4], [0.0, 2, 2, 3, 7]
    null = stats.permutation_test((first, second), lambda a, b: np.mean(a) - np.mean(b))
    assert plain(first, second).null_error(np.arange(8)) == pytest.approx(
        null.null_distribution.std()
    )


def test_a_lone_run_strays_as_far_as_one_of_the_others():
    levels = np.array([1.0, 4, 2, 7])
    found = plain(np.repeat(levels, 5), np.zeros(5))
    error = found.error(np.repeat(np.arange(5), 5))
    assert error == pytest.approx((levels.std(ddof=1) * np.sqrt(1 / 4 + 1), 3))


def test_a_stratum_with_one_side_has_no_say():
    values, is_first = np.array([1.0, 0, 50, 60]), np.array([True, False, True, True])
    found = Contrast.of(values, np.ones(4), is_first, np.array([0, 0, 1, 1]))
    assert (found.difference, found.rows.tolist()) == (1, [0, 1])
    assert Contrast.of(values, np.ones(4), is_first, np.arange(4)) is None


@pytest.mark.parametrize("size", [2, 30])
def test_independent_values_seem_to_spread_as_often_as_the_level_says(size):
    rng, clusters = np.random.default_rng(0), np.arange(600) // size
    draws = rng.normal(0, rng.choice([1, 3], 600), (500, 600))
    chances = [chance_of_spread(each - each.mean(), clusters) for each in draws]
    assert np.mean(np.array(chances) < 0.1) == pytest.approx(0.1, abs=0.04)
