import numpy as np
import pytest
from msgspec.structs import replace

from gh_stream.analysis.learning.events import events_of
from gh_stream.outputs.headline import headline
from gh_stream.outputs.prometheus import render_figures
from gh_stream.records.figures import Report
from gh_stream.records.removal import Removal
from gh_stream.records.totals import Totals
from gh_stream.results import Aggregator
from gh_stream.state import State
from gh_stream.stats.winner import winners_level
from tests.support.leagues import league_of
from tests.support.matches import (
    GAME,
    aggregator_after,
    configured,
    match,
    seat,
    summary_after,
    summary_of,
    totals_of,
)


def training(levels, each=30, noise=10.0, agent="ppo", run="", seed=0, **facts):
    """`each` matches at each level, a thousand training steps apart."""
    rng = np.random.default_rng(seed)
    return [
        match(
            seat(
                agent.format(at),
                episode_return=rng.normal(level, noise),
                training_step=1000 * at,
                **{name: values[at] for name, values in facts.items()},
            ),
            run=run,
        )
        for at, level in enumerate(levels)
        for _ in range(each)
    ]


def curves_of(matches):
    return summary_of(aggregator_after(matches, is_live=False)).curves


def curve_of(matches):
    (curve,) = (curve for curve in curves_of(matches) if curve.main)
    return curve


def kinds(curve):
    return [(event.kind, event.training_step, event.active) for event in curve.events]


def test_each_evaluation_is_a_point_with_its_own_mean():
    matches = training([10, 30, 20], noise=3)
    curve = curve_of(matches)
    returns = [np.frombuffer(each[0].sums["episode_return"])[0] for each in matches]
    assert [(p.training_step, p.matches) for p in curve.points] == [(0, 30), (1000, 30), (2000, 30)]
    assert [p.mean for p in curve.points] == pytest.approx(np.reshape(returns, (3, -1)).mean(1))
    assert all(p.ci[0] < p.mean < p.ci[1] for p in curve.points)
    assert (curve.best, curve.best_mean) == (1000, pytest.approx(curve.points[1].mean, abs=0.01))


def test_a_collapse_leads_though_its_short_episodes_swamp_the_best_ones():
    rng, matches, step = np.random.default_rng(0), [], 0
    while step < 60_000:
        length = int(rng.normal(9, 1) if step > 45_000 else min(20 + step / 60, 500))
        matches.append(match(seat("ppo", episode_return=length, training_step=step)))
        step += length
    summary = summary_after(matches)
    (curve,) = summary.curves
    assert curve.events[0].kind == "improved" and 28_000 < curve.best < 45_000
    fall = curve.events[-1]
    assert fall.active and fall.before > 450 and fall.after < 20
    assert fall.training_step == pytest.approx(45_000, abs=2_500)
    assert headline(summary, GAME).startswith("ppo collapsed near training step 4")
    series = render_figures(Report(), summary, None).decode()
    assert 'collapsed{agent="ppo",game="game",horizon="long",metric="episode_return"} 1.0' in series


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([10, 100, 20, 100], [("improved", 1000), ("collapsed", 2000), ("improved", 3000)]),
        ([10, 100, 80, 80], [("improved", 1000)]),  # a fall, but most of the gain is kept
        ([500, 500, 480, 480], []),
        ([50] * 6, []),
    ],
)
def test_events_that_are_over(levels, expected):
    assert kinds(curve_of(training(levels))) == [(*event, False) for event in expected]


def test_a_steady_agent_is_headed_by_its_mean():
    assert headline(summary_after(training([50] * 6)), GAME).startswith("ppo: episode_return ")


def test_a_point_stays_within_what_was_scored_and_a_diagnostic_has_no_best():
    returns = [*range(10, 40), *[500] * 8, 499, 480, 60]
    result, coherence = curves_of(
        match(seat("a", episode_return=value, sequence_coherence=0.5, training_step=value > 50))
        for value in returns
    )
    assert 10 <= result.points[1].ci[0] < result.points[1].ci[1] <= 500
    assert (result.best, coherence.best) == (1, None)


def test_a_fall_in_steps_is_one_collapse():
    (fall,) = curve_of(training([300, 300, 150, 20])).events
    assert (fall.training_step, round(fall.before, -1), round(fall.after, -1)) == (2000, 300, 20)


def test_a_harder_opponent_is_no_collapse():
    curve = curve_of(training([20, 100, 10, 10], opponent=["easy", "easy", "hard", "hard"]))
    assert kinds(curve) == [("improved", 1000, False)]
    assert "Opponents or conditions change" in curve.notes[0]


def test_one_glitch_is_not_the_best_point():
    glitch = match(seat("ppo", episode_return=2**31, training_step=0), match_id="odd")
    curve = curve_of([glitch, *training([10, 50, 100])])
    assert (curve.best, "match odd" in curve.notes[0]) == (None, True)


def test_checkpoints_are_one_curve():
    curve = curve_of(training([10, 200, 400, 30], agent="ckpt-{}"))
    assert (curve.agent, curve.best, curve.points[2].checkpoint) == ("ckpt-*", 2000, "ckpt-2")
    assert curve.has_collapsed


def test_versions_that_each_train_from_the_start_have_curves_of_their_own():
    matches = training([1, 50], agent="v1") + training([1, 90], agent="v2")
    assert [curve.agent for curve in curves_of(matches)] == ["v1", "v2"]
    assert curves_of(training([5])) == []


def test_seeds_that_differ_count_once_each_and_collapse_by_themselves():
    ends = [100, 140, 180, 0]
    matches = [
        each
        for run, end in enumerate(ends)
        for each in training([0, 80 + 20 * run, end], 20 + 20 * run, 1, run=f"seed{run}", seed=run)
    ]
    curve = curve_of(matches)
    assert (curve.unit, curve.runs) == ("run", 4)
    reach = 3.182 * np.std(ends, ddof=1) / 2  # Student's t with 3 degrees of freedom
    assert curve.points[-1].ci == pytest.approx((105 - reach, 105 + reach), abs=1)
    assert [event.run_id for event in curve.events if event.active] == ["seed3"]
    assert headline(summary_after(matches), GAME) == "ppo collapsed in 1 of 4 runs"


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw",
    [lambda rng: rng.random(400) < 0.5, lambda rng: rng.lognormal(0, 1.5, 400)],
    ids=["wins", "skewed"],
)
def test_a_steady_learner_seldom_has_an_event(draw):
    rng, steps = np.random.default_rng(0), np.arange(400.0)
    leagues = (
        league_of(True, 1.0 * draw(rng), "episode_return", training_step=steps) for _ in range(300)
    )
    events = (
        events_of(each.samples, each.measures[0], np.zeros(400, int), 0.01) for each in leagues
    )
    assert sum(map(bool, events)) <= 6


@pytest.mark.parametrize("truth", [np.zeros(25), np.linspace(0, 4, 25), np.r_[np.zeros(24), 8]])
def test_the_best_points_interval_covers_its_true_level(truth):
    rng, covered, above = np.random.default_rng(0), [], []
    for means in rng.normal(truth, 1, (600, 25)):
        second, best = np.argsort(means)[-2:]
        level, (low, high) = winners_level(means[best], 1.0, means[second], 25)
        covered.append(low <= truth[best] <= high)
        above.append(level > truth[best])
    assert 0.93 <= np.mean(covered) <= 0.98
    assert np.mean(above) == pytest.approx(0.5, abs=0.06)


def test_a_live_curve_keeps_its_start_through_a_restart_and_loses_it_with_its_agent():
    config, state = configured(rolling_matches=50, limits={"kept_matches": 2400}), State()
    matches = training([20, 200, 500], each=15, run="early") + training([9] * 12, each=400, noise=1)
    steps = [1000 * (at // 15) if at < 45 else 3000 + at for at in range(len(matches))]
    aggregator = Aggregator(config, state)
    for start in range(0, len(matches), 100):
        part = zip(matches[start : start + 100], steps[start:], strict=False)
        aggregator.apply(totals_of([[replace(one, training_step=s)] for (one,), s in part]))
    results = aggregator.results()
    assert results.episodes(GAME).training_step.min() > 4000
    assert 0 < len(results.early_training(GAME)) <= 600

    restarted = Aggregator(config, State(state.everything()))
    (curve,) = summary_of(restarted).curves
    assert (curve.best, curve.has_collapsed) == (2000, True)
    assert curve.events[-1].before == pytest.approx(500, abs=20)
    assert "sample" in curve.notes[0]
    restarted.apply(Totals(removals=[Removal(run_id="early")]))
    assert summary_of(restarted).curves[0].events == []
    restarted.remove(GAME, np.array(restarted.tables[GAME].rows_of_agent["ppo"]))
    assert not len(restarted.results().early_training(GAME))
