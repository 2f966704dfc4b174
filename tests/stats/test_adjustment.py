"""The fits, beside slow references and statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm

from gh_stream.stats.adjustment import cross_fit, within_slopes


def test_each_cluster_is_explained_by_a_fit_to_the_others_at_any_scale():
    rng = np.random.default_rng(0)
    columns, clusters = rng.normal(size=(90, 2)), np.arange(90) // 3
    values = columns @ [2, -1] + rng.normal(size=90)
    expected = [
        row @ np.linalg.lstsq(columns[clusters != own], values[clusters != own], rcond=None)[0]
        for row, own in zip(columns, clusters, strict=True)
    ]
    repeated = np.column_stack([columns * [1e90, 1e-90], -columns[:, 0], np.zeros(90)])
    for given in (columns, repeated):
        assert cross_fit(values, given, clusters).explained == pytest.approx(expected, rel=1e-4)


def test_slopes_and_their_covariance_are_those_of_least_squares():
    rng = np.random.default_rng(1)
    columns = rng.normal(size=(50, 2)) * [1, 300]
    values = columns @ [2, 0.01] + rng.normal(size=50) * (1 + columns[:, 0] ** 2)
    expected = sm.OLS(values, columns).fit(cov_type="HC3")
    slopes, errors = within_slopes(values, columns, np.arange(50))
    assert slopes == pytest.approx(expected.params)
    assert errors @ errors.T == pytest.approx(expected.cov_params())
