import numpy as np
import pytest

from gh_stream.stats.change import changes
from gh_stream.stats.extremes import extreme_values
from tests.support.leagues import autoregressive


def found_in(values, moments=None, patience=20_000):
    values = np.asarray(values, float)
    moments = np.arange(len(values)) if moments is None else moments
    return [each.began for each in changes(values, np.ones(len(values)), moments, patience)]


def test_a_change_is_placed_where_least_squares_puts_it():
    values = np.random.default_rng(0).normal(np.repeat([0, 0.6], [300, 200]))
    errors = [values[:at].var() * at + values[at:].var() * (500 - at) for at in range(1, 500)]
    assert found_in(values) == [pytest.approx(1 + np.argmin(errors), abs=3)]


def test_a_short_dip_in_a_long_series_has_two_changes():
    values = np.random.default_rng(1).normal(np.repeat([0, -3, 0], [9000, 30, 9000]))
    assert found_in(values, patience=1e6) == pytest.approx([9000, 9030], abs=2)


def test_rare_values_and_a_glitch_are_no_change_and_hide_none():
    assert found_in([0] * 2000 + [0, 1, 0, 0, 1, 0, 0, 0, 1, 0]) == []
    values = np.random.default_rng(2).normal(np.repeat([5, 0], 100))
    values[[40, 150]] = 1e300
    assert found_in(values) == [100]


def test_values_of_one_moment_have_no_order():
    values = np.repeat([0.0, 1], 100)
    assert found_in(values, np.zeros(200, int)) == []
    assert found_in(values, np.arange(200) // 50 * 10) == [20]


def test_a_change_is_detected_when_a_series_cut_there_first_shows_it():
    values = np.random.default_rng(3).normal(np.repeat([0, 1.0], [400, 100]))
    (change,) = changes(values, np.ones(500), np.arange(500), 20_000)
    first = next(stop for stop in range(401, 500) if found_in(values[:stop]))
    assert change.detected == pytest.approx(first, abs=5)


@pytest.mark.parametrize("correlation", [0, 0.8, 0.95])
def test_neighbours_that_depend_on_each_other_are_no_change(correlation):
    rng = np.random.default_rng(4)
    series = (autoregressive(rng, 3000, correlation) for _ in range(40))
    assert sum(bool(found_in(each, patience=3e6)) for each in series) <= 1


def test_a_few_far_values_are_extreme_and_many_are_a_rate():
    rng = np.random.default_rng(5)
    assert extreme_values(np.r_[rng.normal(size=500), -80, 1e300]).tolist() == [501, 500]
    assert not len(extreme_values(np.r_[rng.normal(size=500), np.full(30, 80.0)]))
    assert not len(extreme_values(rng.exponential(size=5000)))
