import itertools
import math

import numpy as np
import pytest
from scipy import integrate, stats

from gh_stream.stats.difference import Difference
from gh_stream.stats.sequence import ConfidenceSequence
from tests.support.samples import paired, rows, unpaired


def sequence(a, b, design=unpaired):
    return ConfidenceSequence(Difference.of(design(a, b)), every_match=True)


def test_the_interval_ends_where_the_mixture_of_likelihood_ratios_reaches_its_threshold():
    differences = np.random.default_rng(0).normal(0.3, 2, 200)
    low, high = sequence(rows(differences), rows(np.zeros(200)), paired).interval(0.05)
    total, squares = 200 * (high - low) / 2, (differences**2).sum()
    prior = stats.norm(0, (20 * squares / 200) ** -0.5)

    def mixed(bet):
        return math.exp(bet * total - bet**2 * squares / 2) * prior.pdf(bet)

    assert integrate.quad(mixed, -1, 1)[0] == pytest.approx(20)
    assert (low + high) / 2 == pytest.approx(differences.mean())


def test_the_error_rate_holds_over_every_pattern_of_signs():
    sizes, zeros = np.array([1.0] * 9 + [3.0]), rows(np.zeros(10))
    proofs = [
        sequence(rows(sizes * signs), zeros, paired).proven(0.3).any()
        for signs in itertools.product((-1, 1), repeat=10)
    ]
    assert 0 < np.mean(proofs) <= 0.3


@pytest.mark.parametrize("counts", [(1000, 1000), (12, 1000)])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.random(n) < 0.5,
        lambda rng, n: rng.random(n) < 0.99,
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: rng.normal(0, 0.01, n) + 1000 * (rng.random(n) < 0.01),
    ],
    ids=["wins", "nearly all wins", "skewed", "rare large values"],
)
@pytest.mark.slow
def test_equal_agents_are_seldom_told_apart_however_long_they_are_watched(draw, counts):
    rng = np.random.default_rng(1)
    runs = (sequence(*(rows(draw(rng, count)) for count in counts)) for _ in range(80))
    assert sum(run.proven(0.05).any() for run in runs) <= 4


def test_sixty_against_fifty_takes_a_median_of_under_424_matches():
    rng = np.random.default_rng(0)
    runs = (sequence(*(rows(rng.random(1000) < rate) for rate in (0.6, 0.5))) for _ in range(101))
    assert np.median([run.proof(0.045)[1] or math.inf for run in runs]) <= 424


def test_weights_decide_as_they_do_in_a_row():
    # A is ahead in three matches of four, but far behind in the long ones that hold most steps.
    long = np.random.default_rng(2).random(2000) < 0.25
    a = rows(np.where(long, 0.1, 1.0), np.where(long, 100.0, 1.0))
    assert sequence(a, rows(np.full(2000, 0.5), 7.0)).proof(0.05)[0] == -1


def test_rounding_proves_nothing():
    a, b = np.tile([0.1 + 0.1 + 0.1, 3, 3], (500, 1)), np.tile([0.1, 1, 1], (500, 1))
    assert sequence(a, b).proof(0.05) == (0, None)


def test_a_run_of_ties_is_equivalence_only_once_exceptions_must_be_rare():
    ties = [sequence(rows(np.ones(count)), rows(np.ones(count))) for count in (59, 60)]
    # 0.95 ** 59 is about 0.05
    assert [each.is_within(margin=0.05, span=1, error_rate=0.05) for each in ties] == [False, True]


def test_the_matches_needed_are_about_those_it_goes_on_to_take():
    a = rows(np.tile([1.0, 0, 1, 0, 1, 0, 1, 0, 1, 1], 300))
    b = rows(np.tile([0.0, 1, 0, 1, 0, 1, 1, 0, 1, 0], 300))
    growth = sequence(a[:100], b[:100]).growth_needed(margin=0.0, span=1, error_rate=0.05)
    assert 100 * growth == pytest.approx(sequence(a, b).proof(0.05)[1], rel=0.15)
