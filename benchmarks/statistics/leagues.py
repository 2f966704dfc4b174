"""The simulations behind docs/self-play.md: ratings over training, and the choice of matches."""

import time
from collections.abc import Callable
from itertools import combinations
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import gh_stream
from benchmarks.statistics.spiel_league import rank_correlation_with_a_round_robin
from gh_stream.analysis.matchmaking import forecast_of, next_matches
from gh_stream.analysis.meetings import meetings_of
from gh_stream.analysis.ratings import MEAN_ELO, ratings_of
from gh_stream.analysis.summary import Rating
from tests.support.leagues import duels, is_decided, rated, self_play_league, won
from tests.support.serve import serving_here

Rng = np.random.Generator
Trials = Callable[..., np.ndarray]

COURSES = {
    "rises steadily by 600": lambda share: 600 * share,
    "rises by 600, and stops halfway": lambda share: 1200 * np.minimum(share, 0.5),
    "rises by 600, and stops at three quarters": lambda share: 800 * np.minimum(share, 0.75),
    "rises by 150, and stops halfway": lambda share: 300 * np.minimum(share, 0.5),
    "never learns": lambda share: 0 * share,
    "rises by 400, and collapses": lambda share: np.where(share < 0.85, 470 * share, 100),
}
FIELD = ["A", "B", *(f"agent {number}" for number in range(28))]
SPREAD_ELO = 100  # of the field's true ratings, as a standard deviation
NEAR_ELO = 10


def coverage_of(ratings: list[Rating], truth: dict[str, float]) -> float:
    shift = MEAN_ELO - np.mean(list(truth.values()))
    return float(np.mean([r.ci[0] <= truth[r.agent] + shift <= r.ci[1] for r in ratings]))


def learner_trial(name: str, rng: Rng) -> list[float]:
    course = COURSES[name]
    league, truth = self_play_league(rng, course)
    found, truth["learner"] = rated(league)[0], float(course(1.0))
    (curve,), shift = found.rating_curves, MEAN_ELO - np.mean(list(truth.values()))
    on_curve = [p.ci[0] <= course(p.training_step / 4800) + shift <= p.ci[1] for p in curve.points]
    trends = [curve.trend == trend for trend in ("rising", "flat", "falling")]
    return [coverage_of(found.ratings, truth), float(np.mean(on_curve)), *trends]


def learners(trials: Trials) -> None:
    for name in COURSES:
        ratings, points, rising, flat, falling = trials(60, learner_trial, name).mean(axis=0)
        print(
            f"{name}: intervals cover {ratings:.0%} of ratings and {points:.0%} of points; "
            f"rising {rising:.0%}, flat {flat:.0%}, falling {falling:.0%}"
        )


def chosen_league(truth: dict[str, float], games: int, rng: Rng) -> tuple[Any, list[Rating]]:
    """Rounds of 100 matches that `next_matches` chooses. It returns the league after each."""
    pairs, scores, ratings, leagues = [], np.empty(0), None, []
    for _ in range(games // 100):
        chosen = next_matches(forecast_of("game", FIELD, ratings), 100, FIELD, rng)
        pairs += chosen
        scores = np.r_[scores, won(rng, [truth[a] - truth[b] for a, b in chosen])]
        leagues.append(duels(*zip(*pairs, strict=True), scores, is_live=True))
        ratings = _ratings(leagues[-1])
    return leagues, ratings.ratings


def _ratings(league: Any) -> Any:
    everyone = np.ones(len(league.names), np.bool_)
    return ratings_of(meetings_of(league, ()), league.names, everyone, (), {})


def _field(rng: Rng) -> dict[str, float]:
    return dict(zip(FIELD, rng.normal(0, SPREAD_ELO, len(FIELD)).tolist(), strict=True))


def _is_found(ratings: list[Rating], truth: dict[str, float]) -> bool:
    """Whether the agent at the top of the leaderboard is the best, or nearly."""
    leader = max(ratings, key=lambda rating: rating.ci[0])
    return truth[leader.agent] >= max(truth.values()) - NEAR_ELO


def adaptive_trial(rng: Rng) -> list[float]:
    truth = _field(rng)
    leagues, ratings = chosen_league(truth, 2000, rng)
    found = [_is_found(_ratings(leagues[at]).ratings, truth) for at in (7, 9, 11, 19)]
    return [coverage_of(ratings, truth), *found]


def equal_leaders_trial(rng: Rng) -> bool:
    truth = _field(rng)
    truth["A"] = truth["B"] = max(truth.values())
    return any(map(is_decided, chosen_league(truth, 2000, rng)[0][1::2]))


def round_robin_trial(rng: Rng) -> list[bool]:
    truth, pairs = _field(rng), list(combinations(FIELD, 2)) * ROUNDS[-1]
    scores = won(rng, [truth[a] - truth[b] for a, b in pairs])
    leagues = (duels(*zip(*pairs[: 435 * n], strict=True), scores[: 435 * n]) for n in ROUNDS)
    return [_is_found(_ratings(league).ratings, truth) for league in leagues]


ROUNDS = (6, 8, 10, 12)


def pairing(trials: Trials) -> None:
    covered, *found = trials(40, adaptive_trial).mean(axis=0)
    print(f"chosen matches: intervals cover {covered:.0%} of ratings after 2,000 games")
    for games, share in zip((800, 1000, 1200, 2000), found, strict=True):
        print(f"chosen matches: the best of 30 in {share:.0%} of leagues after {games:,} games")


def equal_leaders(trials: Trials) -> None:
    print(f"two equal leaders: a false verdict in {trials(20, equal_leaders_trial).mean():.0%}")


def round_robin(trials: Trials) -> None:
    for rounds, share in zip(ROUNDS, trials(200, round_robin_trial).mean(axis=0), strict=True):
        print(f"round robin: the best of 30 in {share:.0%} after {435 * rounds:,} games")


def served_trial(games: int, rng: Rng) -> bool:
    """Through `serve`, a Recorder and the client. The evaluator's own draws are not seeded."""
    truth = _field(rng)
    with TemporaryDirectory() as folder, serving_here(folder) as server:
        live = gh_stream.connect(server.url)
        with gh_stream.Recorder(server.url, game="game") as recorder:
            for _ in range(games // 100):
                chosen = live.next_matches("game", 100, among=FIELD)
                scores = won(rng, [truth[a] - truth[b] for a, b in chosen])
                batch = recorder.batch(100, agents=np.array(chosen), highest_return_wins=True)
                batch.step(reward=np.c_[scores, 1 - scores], terminated=True)
                live.wait_for(recorder)
        leader = live.report().full.summary.leaderboards[0].places[0].agent
    return truth[leader] >= max(truth.values()) - NEAR_ELO


def served_pairing(trials: Trials) -> None:
    found = trials(10, served_trial, 1200)
    print(f"through the routes: the best of 30 in {found.sum()} of {len(found)} after 1,200 games")


def real_game(trials: Trials) -> None:
    print(f"rank correlations: {trials(5, rank_correlation_with_a_round_robin).round(3)}")


def fit_times(_: Trials) -> None:
    """Each agent begins 5 pairings of 10 games. Processor time of the fit with its intervals."""
    rng = np.random.default_rng(0)
    for kind in ("its neighbours", "anyone"):
        for size in (200, 2000):
            first = np.repeat(np.arange(size), 5)
            reach = 9 if kind == "its neighbours" else size
            second = first + rng.integers(1, reach, len(first))
            second = np.where(second < size, second, first - 1) if reach < size else second % size
            first, second = np.repeat(first, 10), np.repeat(second, 10)
            truth = np.sort(rng.normal(0, 200, size))
            league = duels(first, second, won(rng, truth[first] - truth[second]))
            began = time.process_time()
            _ratings(league)
            print(f"{size:,} agents that meet {kind}: {time.process_time() - began:.2f} s")


PARTS = {
    p.__name__: p
    for p in (learners, pairing, equal_leaders, round_robin, served_pairing, real_game, fit_times)
}
