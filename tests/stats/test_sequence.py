import itertools
import math

import numpy as np
import pytest
from scipy import integrate, stats

from gh_stream.stats.clusters import Memberships
from gh_stream.stats.evidence import Design, Evidence


def evidence(first, second, paired=False, weights=1.0):
    """The two sides take turns. If they are `paired`, each two are one match."""
    turns = np.r_[np.arange(len(first)) / len(first), np.arange(len(second)) / len(second)]
    moments, size = np.unique(turns, return_inverse=True)[1], len(turns)
    none = np.full(size, -1)
    matches = moments if paired else np.arange(size)
    members = Memberships(matches, none, none, none, moments, np.zeros(size, bool))
    design = Design(np.arange(size) < len(first), none, members, np.full(size, paired), "match")
    weights = np.ones(size) * weights
    return Evidence.of(design, np.r_[first, second] * weights, weights)


def test_the_interval_ends_where_the_mixture_of_likelihood_ratios_reaches_its_threshold():
    differences = np.random.default_rng(0).normal(0.8, 2, 200)
    low, high = evidence(differences, np.zeros(200), paired=True).sequence.interval(0.05)
    total, squares = 200 * (high - low) / 2, (differences**2).sum()
    prior = stats.norm(0, (20 * squares / 200) ** -0.5)

    def mixed(bet):
        return math.exp(bet * total - bet**2 * squares / 2) * prior.pdf(bet)

    assert integrate.quad(mixed, -1, 1)[0] == pytest.approx(20)
    assert (low + high) / 2 == pytest.approx(differences.mean())


def test_the_error_rate_holds_over_every_pattern_of_signs():
    sizes = np.array([1.0] * 9 + [2.0])
    proofs = [
        bool(evidence(sizes * signs, np.zeros(10), paired=True).sequence.proof(0.3))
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
def test_equal_agents_are_seldom_told_apart(draw, counts):
    rng = np.random.default_rng(1)
    runs = (evidence(*(draw(rng, count) for count in counts)) for _ in range(80))
    assert sum(bool(run.proof(0.05)) for run in runs) <= 4


def test_sixty_against_fifty_takes_a_median_of_410_matches_or_fewer():
    rng = np.random.default_rng(0)
    runs = (evidence(*(rng.random(1000) < rate for rate in (0.6, 0.5))) for _ in range(201))
    assert np.median([run.proof(0.045) or math.inf for run in runs]) <= 410


def test_weights_decide_as_they_do_in_a_row():
    # A is ahead in three matches of four, but far behind in the long ones that hold most steps.
    long = np.random.default_rng(2).random(2000) < 0.25
    weights = np.r_[np.where(long, 100.0, 1.0), np.full(2000, 7.0)]
    found = evidence(np.where(long, 0.1, 1.0), np.full(2000, 0.5), weights=weights)
    assert found.proof(0.05) and found.contrast.difference < 0


def test_rounding_proves_nothing():
    assert evidence(np.full(500, 0.1 + 0.2), np.full(500, 0.3)).proof(0.05) is None


def test_a_run_of_ties_is_equivalence_only_once_exceptions_must_be_rare():
    ties = [evidence(np.ones(count), np.ones(count)).sequence for count in (59, 60)]
    # 0.95 ** 59 is about 0.05
    assert [each.is_within(margin=0.05, span=1, error_rate=0.05) for each in ties] == [False, True]


def test_all_wins_against_all_losses_leaves_room_for_what_wilson_allows():
    edge = stats.binomtest(0, 30).proportion_ci(method="wilson").high
    assert evidence(np.ones(30), np.zeros(30)).interval((0, 1)) == pytest.approx((1 - 2 * edge, 1))


def test_the_matches_needed_are_about_those_it_goes_on_to_take():
    first = np.tile([1.0, 0, 1, 0, 1, 0, 1, 0, 1, 1], 300)
    second = np.tile([0.0, 1, 0, 1, 0, 1, 1, 0, 1, 0], 300)
    growth = evidence(first[:100], second[:100]).sequence.growth_needed(0.0, 1, 0.05)
    assert 100 * growth == pytest.approx(evidence(first, second).proof(0.05), rel=0.15)
