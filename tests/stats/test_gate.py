import numpy as np
import pytest
from scipy.optimize import minimize

from gh_stream import Gate, GhStreamError

PAIRS = [(0, 0), (0, 0.5), (1, 0), (1, 0.5), (1, 1)]


def score_of(elo):
    return 1 / (1 + 10 ** (-elo / 400))


def likeliest(counts, values, mean):
    """The greatest log-likelihood of any distribution with this mean, by a general optimizer."""
    sums = {"type": "eq", "fun": lambda p: [p.sum() - 1, p @ values - mean]}
    start, bounds = counts / counts.sum(), [(1e-9, 1)] * len(counts)
    found = minimize(
        lambda p: -start @ np.log(p), start, bounds=bounds, constraints=sums, tol=1e-14
    )
    return -found.fun * counts.sum()


def test_the_llr_of_pairs_is_that_of_fastchess():
    gate = Gate(elo0=0, elo1=10)
    for pair in np.random.default_rng(0).permutation(np.repeat(PAIRS, [22, 20, 85, 25, 48], 0)):
        gate.add_pair(*pair)
    assert (round(gate.llr, 2), gate.games, gate.decision) == (1.83, 400, "continue")
    assert gate.bounds == pytest.approx((-2.944, 2.944), abs=1e-3)


@pytest.mark.parametrize(("elo0", "elo1"), [(0, 10), (-20, 0), (30, 200)])
def test_the_llr_of_games_is_a_ratio_of_greatest_likelihoods(elo0, elo1):
    gate, counts, values = Gate(elo0, elo1), np.array([30.0, 12, 41]), np.array([0, 0.5, 1])
    for score in np.repeat(values, counts.astype(int)):
        gate.add(score)
    low, high = (likeliest(counts, values, score_of(elo)) for elo in (elo0, elo1))
    assert gate.llr == pytest.approx(high - low, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(("elo", "wrong"), [(0, "promote"), (100, "reject")])
def test_the_error_rates_hold(elo, wrong):
    rng, mistakes = np.random.default_rng(1), 0
    chances = np.array([1 - score_of(elo) - 0.15, 0.3, score_of(elo) - 0.15])
    for _ in range(300):
        gate, scores = Gate(0, 100), iter(rng.choice([0, 0.5, 1], (500, 2), p=chances))
        while gate.add_pair(*next(scores)) == "continue":
            pass
        mistakes += gate.decision == wrong
    assert 3 <= mistakes <= 22  # of 15 expected


def test_an_equal_candidate_is_rejected_or_passes_as_no_worse():
    better, no_worse = Gate(0, 30), Gate(-30, 0)
    for score in [1, 0] * 500:
        better.add(score)
        no_worse.add(score)
    assert (better.decision, no_worse.decision) == ("reject", "promote")


def test_the_first_decision_stands():
    gate = Gate(0, 100)
    for score in [1] * 30 + [0] * 100:
        gate.add(score)
    assert (gate.decision, gate.games) == ("promote", 130)
    assert gate.llr < gate.bounds[0] and gate.decided_after <= 30


@pytest.mark.parametrize("score", [-1, 2, float("nan"), None, "win", "1"])
def test_a_wrong_score_is_refused_and_counts_for_nothing(score):
    gate = Gate()
    with pytest.raises(GhStreamError, match="1 for a win"):
        gate.add_pair(1, score)
    assert (gate.games, gate.llr) == (0, 0)


@pytest.mark.parametrize(
    "settings", [{"elo0": 10}, {"elo1": float("inf")}, {"alpha": 0}, {"alpha": 0.5, "beta": 0.5}]
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(GhStreamError):
        Gate(**settings)


@pytest.mark.parametrize(
    ("counts", "bounds", "llr"),
    [
        ([36027, 68692, 36433], (0, 2), 0.92),
        ([10650, 20431, 10871], (-1.75, 0.25), 2.30),
        ([365, 16618, 36229, 16974, 390], (0, 2), 2.25),
        ([127, 4883, 10712, 5150, 104], (-1.75, 0.25), 3.01),
    ],
)
def test_normalized_llrs_are_those_that_fastchess_publishes(counts, bounds, llr):
    gate, scores = Gate(*bounds, model="normalized"), np.linspace(0, 1, len(counts))
    found = gate.llr_of(scores, np.array(counts, float), len(counts) // 2)
    assert found == pytest.approx(llr, abs=0.01)


@pytest.mark.parametrize("elo1", [5, 200])
@pytest.mark.parametrize("pair", PAIRS)
def test_the_normalized_model_takes_results_that_never_vary(elo1, pair):
    gate = Gate(0, elo1, model="normalized")
    for _ in range(5):
        gate.add_pair(*pair)
    assert np.isfinite(gate.llr)
    assert gate.llr > 0 if sum(pair) > 1 else gate.llr < 0
