import random
from statistics import median

import pytest

from gh_stream.outputs.headline import headline
from tests.support.matches import (
    GAME,
    aggregator_after,
    configured,
    match,
    meeting,
    seat,
    summary_after,
    summary_of,
)


@pytest.fixture
def rng():
    return random.Random(3)


def games(rng, rate, count, delay=0.0, **labels):
    return [
        match(
            seat(
                "prod",
                rng.random() < rate,
                episode_return=rng.lognormvariate(0, 2),
                action_delay=delay + rng.random(),
                **labels,
            )
        )
        for _ in range(count)
    ]


def drops(results, config=None):
    return {drop.metric: drop for drop in summary_after(results, config).drops}


def test_a_drop_from_sixty_to_forty_is_caught_within_150_matches_at_the_median(rng):
    runs = [drops(games(rng, 0.6, 1000) + games(rng, 0.4, 300)) for _ in range(9)]
    delays = [run["win_rate"].detected_at_match - 1000 if run else 999 for run in runs]
    assert min(delays) > 0
    assert median(delays) <= 150


def test_steady_and_improving_play_raise_no_alarm(rng):
    assert not drops(games(rng, 0.6, 4000) + games(rng, 0.9, 1000, delay=-1))


def test_a_fall_in_results_is_first_and_latency_never_is_unless_it_is_named(rng):
    pattern = [match(seat("prod", n % 10 < 6, decision_latency=n > 900)) for n in range(1000)]
    assert not drops(pattern)["decision_latency"].first
    assert drops(pattern, configured(watch={"metrics": ["decision_latency"]}))[
        "decision_latency"
    ].first
    pattern += [match(seat("prod", n % 10 > 7, decision_latency=1)) for n in range(300)]
    found = drops(pattern, configured(watch={"metrics": ["decision_latency"]}))
    assert [drop.metric for drop in found.values() if drop.first] == ["match_score"]
    latency = found["decision_latency"]
    assert (latency.began_at_match, latency.before, latency.after) == (902, 0, 1)


def test_a_drop_has_its_real_levels_its_time_and_its_match():
    wins = [n % 10 < 8 for n in range(600)] + [n % 10 == 9 for n in range(1500)]
    results = [match(seat("prod", w, ended_at=1.7e9 + n), match_id=n) for n, w in enumerate(wins)]
    drop = drops(results)["win_rate"]
    assert (drop.before, drop.after, drop.active) == (
        pytest.approx(0.8, abs=0.01),
        pytest.approx(0.1, abs=0.01),
        True,
    )
    assert drop.began_at - 1.7e9 == int(drop.match_id) == pytest.approx(600, abs=2)


def test_a_fall_is_measured_from_the_level_that_an_agent_had_risen_to(rng):
    levels = [34] * 140 + [500] * 60 + [9] * 200
    results = [match(seat("ppo", episode_return=rng.gauss(level, 1))) for level in levels]
    drop = drops(results)["episode_return"]
    assert (drop.began_at_match, round(drop.before), round(drop.after)) == (201, 500, 9)


def test_a_quick_slide_is_part_of_the_fall():
    levels = [500] * 140 + [486, 444, 420, 373, 335, 225, 113, 75, 60, 50] + [9, 10] * 500
    drop = drops(match(seat("ppo", episode_return=level)) for level in levels)["episode_return"]
    assert (drop.began_at_match, drop.before) == (
        pytest.approx(145, abs=5),
        pytest.approx(500, abs=2),
    )
    assert drop.after == pytest.approx(9.5, abs=2)


def test_a_drop_ends_with_a_recovery_and_another_can_follow(rng):
    results = games(rng, 0.9, 300) + games(rng, 0.2, 100)
    assert drops(results)["win_rate"].active
    results += games(rng, 0.9, 300)
    assert not drops(results)["win_rate"].active
    second = drops(results + games(rng, 0.2, 100))["win_rate"]
    assert (second.active, second.began_at_match) == (True, pytest.approx(700, abs=20))


def test_a_drop_ends_when_its_agent_has_been_quiet_for_an_hour(rng):
    aggregator, active = aggregator_after(games(rng, 0.9, 300) + games(rng, 0.1, 100)), []
    for seconds in 0, 3599, 1:
        aggregator.pass_time(seconds)
        active.append(summary_of(aggregator).drops[0].active)
    assert active == [True, True, False]


def checkpoints(rng, *stages):
    return [
        match(seat(f"ckpt-{k}", episode_return=rng.gauss(level, 1)), run=f"recorder {k}")
        for k, (level, count) in enumerate(stages)
        for _ in range(count)
    ]


def test_a_learner_is_followed_across_checkpoints_and_set_against_its_best(rng):
    stages = [(34, 140), (500, 12), (100, 45), (9, 400)]
    summary = summary_after(checkpoints(rng, *stages))
    (drop,) = (drop for drop in summary.drops if drop.active)
    assert (drop.agent, drop.fell_from, round(drop.before), round(drop.after)) == (
        "ckpt-3",
        "ckpt-1",
        500,
        9,
    )
    assert headline(summary, GAME).startswith("ckpt-3 got worse: episode_return fell from ")
    assert {each.baseline for each in summary.comparisons if each.agent == "ckpt-3"} == {
        "ckpt-1",
        "ckpt-2",
    }
    assert any(drop.active for drop in summary_after(checkpoints(rng, *stages, (500, 2))).drops)
    assert not any(
        drop.active for drop in summary_after(checkpoints(rng, *stages, (500, 20))).drops
    )


def test_runs_that_follow_one_another_are_no_drop(rng):
    assert not drops(
        match(seat("ppo", episode_return=rng.gauss(level, 1)), run=str(level))
        for level in (50, 40, 45, 20, 10)
        for _ in range(100)
    )


@pytest.mark.parametrize("matches_each", [1, 3, 40])
def test_a_fixed_agent_that_meets_ever_stronger_checkpoints_has_not_dropped(rng, matches_each):
    assert not drops(
        match(seat("fixed", rng.random() > n / 600, opponent=f"ckpt-{n // matches_each}"))
        for n in range(600)
    )


def test_nor_has_one_whose_opponent_improves_under_one_name(rng):
    results = [
        meeting("fixed", other, rng.random() < (0.1 if other == "learner" and n > 300 else 0.6))
        for n in range(500)
        for other in ("learner", "wall")
    ]
    assert not summary_after(results).drops


def test_a_harder_opponent_is_not_a_drop(rng):
    results = games(rng, 0.9, 500, opponent="weak") + games(rng, 0.1, 500, opponent="strong")
    assert not drops(results)


def test_an_agent_whose_opponents_never_come_back_is_still_watched(rng):
    rates = [0.9] * 300 + [0.2] * 100
    results = [games(rng, rate, 1, opponent=f"user {n}")[0] for n, rate in enumerate(rates)]
    assert drops(results)["win_rate"].active
