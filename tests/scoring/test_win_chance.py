"""Each step's win chance, the model behind a fitted one, and the course that an episode leaves."""

import random
from collections import defaultdict

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from gh_stream.config.loading import parse_config
from gh_stream.records.courses import MARKS, unpack_course
from gh_stream.records.envelope import Envelope
from gh_stream.records.identity import POINTS
from gh_stream.runtime.offline import run_stages
from gh_stream.stats.win_chance_model import Readings, fit
from tests.support.play import (
    Pipeline,
    chunks,
    envelope,
    episode,
    interleave,
    random_episode,
    report_of,
    row_of,
    score_batches,
    with_chances,
)
from tests.support.races import GAME, races

ADDED = ["win_chance_added"]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_changes_add_up_to_the_result_less_the_start_for_any_batching(seed):
    rng = random.Random(seed)
    config = parse_config(
        [
            {"name": "even", "length": rng.randint(1, 30), "strategy": "equal", "metrics": ADDED},
            {"name": "events", "strategy": "event", "metrics": ADDED},
            {"name": "whole", "length": "full", "metrics": ADDED},
        ]
    )
    played = [with_chances(rng, random_episode(rng, str(n), n)) for n in (20, 21, 45, 300)]
    for steps in played:
        steps[-1]["outcome"] = rng.choice(["win", "draw", "loss"])
    pieces = [
        [envelope(some)] for some in chunks(rng, interleave(rng, played), rng.choice([9, 90]))
    ]
    windows, totals = score_batches(config, pieces, restart=True)

    sums = defaultdict(float)
    for (match, horizon, _), window in windows.items():
        sums[match, horizon] += window.scores["win_chance_added"][0]
    for (key, _), each in totals.items():
        sums[key.match_id, "by event"] = sum(unpack_course(each.course).chance_by_event.values())
    for steps in played:
        start = next(s["win_chance"] for s in steps if 0 <= s.get("win_chance", -1) <= 1)
        for cut in "even", "events", "whole", "by event":
            gained = POINTS[steps[-1]["outcome"]] - start
            assert sums[steps[0]["match_id"], cut] == pytest.approx(gained, abs=1e-12)


@pytest.mark.parametrize(
    "config", [{}, [{"name": "long", "length": "full", "metrics": ["rank", *ADDED]}]]
)
def test_a_chance_may_first_come_late_in_an_episode(config):
    steps = episode("m", outcome="win", reward=[1] * 400, win_chance=[None] * 300 + [0.25] * 100)
    at_once = score_batches(parse_config(config), [[envelope(steps)]])
    assert at_once[0]["m", "long", 0].scores["win_chance_added"] == (0.75, 1)
    pieces = [[envelope(steps[at : at + 95])] for at in range(0, 400, 95)]
    assert score_batches(parse_config(config), pieces, restart=True) == at_once


def test_the_metrics_by_hand():
    report = report_of(
        episode("thrown away", outcome="loss", win_chance=[0.5, 0.95, 0.8, 0.1, None])
        + episode("kept", outcome="win", win_chance=[None, 0.9, 0.6])
        + episode("never sure", outcome="win", win_chance=[0.5])
    )
    added = {row.horizon: row.mean for row in report.rows if row.metric == "win_chance_added"}
    assert added == pytest.approx(dict.fromkeys(["short", "mid", "long"], (-0.5 + 0.1 + 0.5) / 3))
    assert row_of(report, "blunder_rate").mean == 2 / 6  # two steps had under 0.15 to lose
    assert row_of(report, "conversion_rate").mean == 1 / 2


def test_a_course_by_hand():
    steps = episode(
        "m",
        outcome="win",
        win_chance=[0.5, 0.25, None, 0.75],
        lead=[None, 3, None, 4],
        reward=[1, 2, None, 8],
        event_flag=[None, "fight", "fight", ["loot", "win"]],
    )
    (totals,) = score_batches(parse_config({}), [[envelope([s])] for s in steps])[1].values()
    course = unpack_course(totals.course)
    np.testing.assert_equal(np.frombuffer(course.lead), [np.nan, 3, 3, 4])
    assert np.frombuffer(course.win_chance).tolist() == [0.5, 0.25, 0.25, 0.75]
    assert np.frombuffer(course.reward).tolist() == [0, 1, 3, 3]
    assert course.chance_by_event == {"": -0.25, "fight": 0.5, "loot": 0.25}
    assert course.reward_by_event == {"": 1, "fight": 2, "loot": 8}


def test_an_endless_episode_keeps_a_bounded_state():
    (frame, _) = races(0, 1, fields=("lead", "win_chance", "reward"), steps=2000).frames
    pipeline, sizes = Pipeline(), []
    for turn in range(100):
        frame.step_ids, frame.end = (np.arange(2000) + 2000 * turn).tobytes(), None
        frame.flags = {f"wave {turn}": [1000]}
        pipeline.deliver(Envelope([frame]))
        sizes.append(sum(map(len, pipeline.states[0].everything().values())))
    assert max(sizes[50:]) < 1.02 * max(sizes[35:50]) < 100_000


def test_the_model_is_the_one_that_scipy_finds():
    rng = np.random.default_rng(0)
    leads = rng.normal(size=(300, 10)).cumsum(axis=1)
    points = np.digitize(leads[:, -1] + rng.normal(size=300), [-0.5, 0.5]) / 2
    model, skill = fit(Readings.of(leads, np.full(300, 10), points, np.arange(300)))

    t, x = np.log1p(MARKS[:10]), np.arcsinh(leads / np.median(abs(leads)))

    def logits(w):
        return w[0] + w[1] * t + w[2] * x + w[3] * x * t

    def loss(w):
        fits = points[:, None] * log_expit(logits(w)) + (1 - points[:, None]) * log_expit(
            -logits(w)
        )
        return -fits.mean(axis=1).sum() + 0.05 * w @ w

    best = expit(logits(minimize(loss, np.zeros(4)).x))
    assert model.chances(leads, MARKS[:10]) == pytest.approx(best, abs=1e-4)
    assert skill.constant_brier == pytest.approx(points.var())
    assert 0 < skill.brier - np.mean((best - points[:, None]) ** 2) < 0.005  # on unseen matches


def test_live_a_match_is_scored_by_a_model_of_earlier_ones_however_they_are_batched():
    frames, config = races(0, 120).frames[::2], parse_config({"only_horizons": ["long"]})
    at_once = score_batches(config, [[Envelope(frames)]])
    has_chance = ["win_chance_added" in window.scores for window in at_once[0].values()]
    assert has_chance == sorted(has_chance)
    assert 20 <= has_chance.count(False) <= 70
    halves = [half for frame in frames for half in frame.split(25)]
    batches = [[Envelope(some)] for some in chunks(random.Random(0), halves, 25)]
    assert score_batches(config, batches, restart=True) == at_once


def test_a_finished_log_has_one_model_for_all_its_matches_and_the_live_one_comes_close():
    frames = races(0, 400).frames
    envelopes = [Envelope(frames[at : at + 50]) for at in range(0, 800, 50)]
    finished, live = run_stages(envelopes, parse_config({})).report, Pipeline()
    for each in envelopes:
        live.deliver(each)
    for agent in "AB":
        rows = (row_of(report, "blunder_rate", agent) for report in (finished, live.report()))
        assert next(rows).matches == 400 > next(rows).matches > 330
    truth = races(0, 1, fields=("lead", "win_chance")).frames[0].arrays()
    fitted = live.scorer.models.of(GAME).chances(truth["lead"], np.arange(60))
    assert np.abs(fitted - truth["win_chance"]).mean() < 0.06


def test_a_lead_that_is_noise_gives_no_chance():
    played = races(0, 300, fields=("noise",))
    for report in (
        run_stages([played], parse_config({})).report,
        Pipeline().deliver(played).report(),
    ):
        assert {"win_rate", "blunder_rate", "win_chance_added"} & {
            r.metric for r in report.rows
        } == {"win_rate"}
