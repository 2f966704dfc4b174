"""Ratings over training, rings, and the choice of matches and opponents."""

import itertools

import numpy as np
import pytest

import gh_stream
from gh_stream.analysis.matchmaking import forecast_of, next_matches, opponent_weights
from gh_stream.analysis.moving_agents import training_in
from gh_stream.outputs.headline import headline
from tests.support.leagues import (
    duels,
    head_to_head,
    is_decided,
    league_of,
    rated,
    self_play_league,
    won,
)
from tests.support.matches import GAME, configured, match, meeting, seat, summary_after


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def steadily(share):
    return 600 * share


def chosen_from(league):
    return forecast_of("game", league.names, rated(league)[1])


@pytest.mark.parametrize("is_stamped", [False, True], ids=["own steps", "the learner's on both"])
def test_a_learner_under_one_name_leaves_its_ladder_whole(rng, is_stamped):
    league, truth = self_play_league(rng, steadily, is_stamped=is_stamped)
    found, ratings = rated(league)
    (curve,) = found.rating_curves
    assert (curve.agent, curve.trend, found.ratings[0].agent) == ("learner", "rising", "learner")
    assert curve.points[-1].elo == found.ratings[0].elo
    assert curve.gain.ci[0] < 600 < curve.gain.ci[1] < 1000
    low, high = ratings.difference("ckpt-11", "ckpt-0").ci
    assert 250 < low < truth["ckpt-11"] < high
    recent = [each for each in found.matchups if each.agent == "learner"]
    assert {each.opponent for each in recent} == {f"ckpt-{n}" for n in range(7, 12)}
    assert sum(each.matches for each in recent) == 4800 - curve.recent_from


@pytest.mark.parametrize(
    ("course", "trend"),
    [
        (lambda share: 1200 * np.minimum(share, 0.5), "flat"),
        (lambda share: np.where(share < 0.9, 400 * share, 0), "falling"),
    ],
)
def test_the_trend_is_of_the_last_part_of_training(rng, course, trend):
    assert rated(self_play_league(rng, course)[0])[0].rating_curves[0].trend == trend


def test_a_few_matches_give_no_trend(rng):
    league, _ = self_play_league(rng, steadily, matches=40, every=20)
    assert rated(league)[0].rating_curves[0].trend == "unknown"


def test_whose_step_it_is(rng):
    def moving_agents(league):
        return training_in(league).learners

    steps, scores = np.arange(120), rng.integers(2, size=120)
    pool = np.array(["random", "greedy", "minimax"])[steps % 3]
    assert moving_agents(duels("ppo", pool, scores, steps, steps)) == {"ppo"}
    assert moving_agents(duels("ppo", "random", scores, steps, steps)) == set()  # either's
    assert moving_agents(duels("main", "exploiter", scores, steps, 1000 + steps)) == {
        "main",
        "exploiter",
    }
    stages = [f"ckpt-{step // 30}" for step in steps]
    assert moving_agents(duels(stages, "random", scores, steps, steps)) == set()


def test_snapshots_that_met_a_learner_at_different_stages_have_no_like_matches(rng):
    steps = np.arange(3000)
    gaps = np.where(steps < 1500, 0, 100)
    names = np.select([steps < 1400, steps < 1600], ["A", "other"], "B")
    league = duels("learner", names, won(rng, gaps), steps)
    assert head_to_head(league).verdict()[0] == "undecided"
    assert is_decided(duels("a frozen agent", names, won(rng, gaps)))


def test_checkpoints_alone_make_a_curve(rng):
    first, second = np.array(list(itertools.combinations(range(5), 2)) * 200).T
    names = np.array([f"ckpt-{number}" for number in range(5)])
    scores = won(rng, 100 * (first - second))
    found, _ = rated(duels(names[first], names[second], scores, 1000 * first, 1000 * second))
    (curve,) = found.rating_curves
    assert (curve.agent, curve.trend) == ("ckpt-*", "rising")
    assert [point.elo for point in curve.points] == pytest.approx(range(1300, 1701, 100), abs=30)


def test_a_canary_whose_share_follows_the_day_is_rated_as_its_twin(rng):
    is_night = np.arange(8000) // 500 % 2 == 1
    is_canary = rng.random(8000) < np.where(is_night, 0.8, 0.1)
    scores = won(rng, np.where(is_night, -100, 100))
    gap = rated(league_of(is_canary, scores, opponent=["people"] * 8000))[1].difference("A", "B")
    assert scores[is_canary].mean() < scores[~is_canary].mean() - 0.15
    assert gap.ci[0] < 0 < gap.ci[1] < gap.ci[0] + 60


def test_a_ring_leads_the_report_with_its_nash_mixture(tmp_path):
    rates = {("paper", "rock"): 0.9, ("rock", "scissors"): 0.7, ("scissors", "paper"): 0.7}
    rates |= {(name, "pebble"): 0.8 for name in ("paper", "rock", "scissors")}
    lines = [
        f"{a}-{b}-{n},{a},{b},{'win' if n < 400 * rate else 'loss'}\n"
        for (a, b), rate in rates.items()
        for n in range(400)
    ]
    (tmp_path / "log.csv").write_text("match_id,agent,opponent,outcome\n" + "".join(lines))
    result = gh_stream.evaluate(tmp_path / "log.csv")
    # Each weight is as the lead in the matchup that it has no part in.
    expected = {"scissors": 0.5, "paper": 0.25, "rock": 0.25, "pebble": 0}
    assert result.full.summary.self_play[0].nash == pytest.approx(expected, abs=0.01)
    first_line = result.format("table").splitlines()[0]
    assert "ring: paper beats rock beats scissors beats paper" in first_line
    assert "Nash mixture is scissors 50%" in first_line


def test_a_ring_below_the_best_agent_is_named_after_it():
    ring = [("paper", "rock"), ("rock", "scissors"), ("scissors", "paper")]
    ring += [("well", name) for name, _ in ring]
    summary = summary_after([meeting(a, b, n % 10 > 0) for n in range(100) for a, b in ring])
    assert summary.self_play[0].nash["well"] == 1
    assert headline(summary, GAME).startswith("well is ahead of")
    assert "also a ring" in headline(summary, GAME)


def test_live_a_learner_keeps_its_whole_curve_its_feedback_and_all_its_opponents(rng):
    steps = np.arange(3000)
    snapshots = rng.integers(np.maximum(steps // 250 - 2, 0), steps // 250 + 1)
    results = won(rng, (steps - 250 * snapshots) / 4)
    played = [
        match(seat("learner", result, opponent=f"ckpt-{snapshot}", training_step=step))
        for step, snapshot, result in zip(steps.tolist(), snapshots, results.tolist(), strict=True)
    ]
    summary = summary_after(played, configured(limits={"kept_matches": 2000}))
    assert summary.self_play[0].rating_curves[0].points[0].training_step < 100
    assert [each.agent for each in summary.feedback] == ["learner"]
    assert headline(summary, GAME).startswith("learner is still rising")

    summary = summary_after(played, configured(watch={"agents_per_game": 4}))
    assert min(summary.forecasts[0].groups) == 0 and len(summary.forecasts[0].agents) == 13


def test_the_next_matches_are_of_a_new_agent_and_then_of_the_contenders(rng):
    truth = {"first": 300, "second": 295, "weak": 0, "weaker": -100}
    pairs = list(itertools.combinations(truth, 2)) * 100
    scores = won(rng, [truth[a] - truth[b] for a, b in pairs])
    forecast = chosen_from(duels(*zip(*pairs, strict=True), scores))
    assert set(next_matches(forecast, 50, list(truth), rng)) == {
        ("first", "second"),
        ("second", "first"),
    }
    assert all("new" in pair for pair in next_matches(forecast, 10, [*truth, "new"], rng))


def test_opponents_weigh_as_the_square_of_their_chance_with_some_for_the_unknown():
    rates = {"easy": 0.9, "even": 0.5, "hard": 0.2}
    names = np.repeat(list(rates), 1000)
    scores = np.concatenate([np.arange(1000) < 1000 * rate for rate in rates.values()]) * 1.0
    forecast = chosen_from(duels("learner", names, scores))
    squares = np.array([0.01, 0.25, 0.64])
    weights = opponent_weights(forecast, "learner", list(rates))
    assert list(weights.values()) == pytest.approx(
        0.9 * squares / squares.sum() + 0.1 / 3, abs=0.01
    )
    weights = opponent_weights(forecast, "learner", [*rates, "new"])
    assert weights["new"] > weights["even"] and sum(weights.values()) == pytest.approx(1)
