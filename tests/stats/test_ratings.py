import choix
import numpy as np
import pytest
from scipy import optimize, sparse, special, stats

from gh_stream.stats.nash import nash_mixture
from gh_stream.stats.ratings import ELO_PER_LOGIT, Games, bradley_terry, proves_lead


def fit(points):
    """Ratings and their errors, where `points[i, j]` is how often i beat j."""
    winners, losers = np.nonzero(points)
    counts, identity = points[winners, losers].astype(int), np.eye(len(points))
    design = sparse.csr_array(np.repeat(identity[winners] - identity[losers], counts, axis=0))
    ones = np.ones(counts.sum())
    games = Games(design, ones, ones, np.arange(len(ones)), ones)
    met = sparse.csr_array(1.0 * (points + points.T > 0))
    elo, errors = bradley_terry(games, met).estimates(sparse.eye_array(len(points), format="csr"))
    return elo - elo.mean(), np.linalg.norm(errors - errors.mean(axis=0), axis=1)


def test_ratings_maximize_the_likelihood():
    points = np.random.default_rng(0).integers(1, 40, (4, 4)) * (1 - np.eye(4))
    with_draws = points + (1 - np.eye(4)) / 3

    def loss(x):
        return -(with_draws * special.log_expit(x[:, None] - x)).sum() + x.sum() ** 2

    expected = optimize.minimize(loss, np.zeros(4)).x * ELO_PER_LOGIT
    assert fit(points)[0] == pytest.approx(expected, abs=0.01)


def test_ratings_equal_those_of_choix_given_the_imagined_draws():
    points = np.random.default_rng(0).integers(1, 200, (12, 12)) * (1 - np.eye(12))

    def by_choix(wins):
        return choix.ilsr_pairwise_dense(wins, tol=1e-12) * ELO_PER_LOGIT

    assert fit(points)[0] == pytest.approx(by_choix(points + (1 - np.eye(12)) / 11), abs=0.001)
    assert fit(points)[0] == pytest.approx(by_choix(points), abs=0.5)


def test_sketched_errors_are_close_to_the_exact_ones(monkeypatch):
    points = np.random.default_rng(0).poisson(0.03, (600, 600)) * (1 - np.eye(600))
    sketched = fit(points)[1]
    monkeypatch.setattr("gh_stream.stats.ratings.EXACT_RATINGS", 600)
    ratios = sketched / fit(points)[1]
    assert ratios.mean() == pytest.approx(1, abs=0.01)
    assert 0 < ratios.std() < 0.04


@pytest.mark.parametrize("seed", range(5))
def test_no_player_beats_the_nash_mixture(seed):
    leads = np.random.default_rng(seed).normal(size=(30, 30))
    leads -= leads.T
    mixture = nash_mixture(leads.__getitem__, 0)
    assert (mixture.min(), mixture.sum()) == (0, pytest.approx(1))
    assert (leads @ mixture).max() < 1e-6


def test_two_players_have_the_error_of_a_log_odds():
    _, errors = fit(np.array([[0.0, 74.0], [24.0, 0.0]]))
    assert errors == pytest.approx([np.sqrt(1 / 75 + 1 / 25) / 2 * ELO_PER_LOGIT] * 2, rel=0.03)


def test_a_long_unbeaten_ladder_is_finite_and_in_order():
    ratings, errors = fit(np.eye(50, k=1) * 100)
    assert np.isfinite(errors).all()
    assert -np.diff(ratings)[1:-1] == pytest.approx(400 * np.log10(201))


@pytest.mark.parametrize("games", [12, 50, 1000])
def test_a_lead_is_proven_where_the_beta_binomial_is_twenty_times_as_likely(games):
    wins = np.arange(games + 1)
    ratio = stats.betabinom.logpmf(wins, games, 4, 4) - stats.binom.logpmf(wins, games, 0.5)
    expected = (ratio >= np.log(20)) & (wins > games / 2)
    assert [proves_lead(w, games - w, 0.05) for w in wins] == expected.tolist()
