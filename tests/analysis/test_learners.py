"""What is said of a learner that keeps one name, beside agents that do not learn."""

import numpy as np
import pyarrow as pa
import pytest

import gh_stream
from gh_stream.outputs.headline import headline
from tests.support.leagues import won
from tests.support.logs import MONDAY

SIZE = 4800
SHARES = np.arange(SIZE) / SIZE


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table_of(rng, leads, opponents, steps=None, agents="learner", their_steps=None):
    """A match for each lead in Elo, ten seconds apart, which both sides recorded."""
    size, scores = len(leads), won(rng, leads)
    steps = 100.0 * np.arange(size) if steps is None else steps

    def both(ours, theirs):
        return np.column_stack([np.broadcast_to(each, size) for each in (ours, theirs)]).ravel()

    steps = both(steps, np.nan if their_steps is None else their_steps)
    return pa.table(
        {
            "match_id": np.arange(2 * size) // 2,
            "timestamp": MONDAY + np.arange(2 * size) // 2 * 10,
            "agent": both(agents, opponents),
            "opponent": both(opponents, agents),
            "outcome": np.where(both(scores, 1 - scores), "win", "loss"),
            "training_step": pa.array(steps, mask=np.isnan(steps)),
        }
    )


def against_snapshots(rng, course, **more):
    """Against the latest three of twelve."""
    newest = np.arange(SIZE) // 400
    snapshots = rng.integers(np.maximum(newest - 2, 0), newest + 1)
    names = [f"ckpt-{number}" for number in snapshots]
    return table_of(rng, course(SHARES) - course(snapshots / 12), names, **more)


def summary_of(table):
    return gh_stream.evaluate(table).full.summary


def comparison_of(table, baseline):
    return gh_stream.compare("learner", baseline, table).summary.comparisons[0]


def test_a_learner_that_has_passed_its_one_opponent_is_better_and_that_one_has_no_drop(rng):
    table = table_of(rng, -400 + 600 * SHARES, "expert")
    assert comparison_of(table, "expert").verdict == "better"
    assert not summary_of(table).drops


def test_one_step_on_both_sides_blames_neither(rng):
    table = table_of(rng, -400 + 600 * SHARES, "expert", their_steps=100.0 * np.arange(SIZE))
    assert headline(summary_of(table), "default") == "learner is ahead of expert"
    assert "have the same training_step" in " ".join(comparison_of(table, "expert").notes)


def test_a_snapshot_that_only_its_early_self_met_is_judged_by_ratings(rng):
    found = comparison_of(against_snapshots(rng, lambda share: 600 * share), "ckpt-0")
    assert found.verdict == "undecided"
    assert 250 < found.elo.ci[0] < 600 < found.elo.ci[1]
    assert "rate learner" in " ".join(found.notes)


@pytest.mark.parametrize("seed", range(3))
def test_a_learner_that_has_collapsed_is_not_better_for_what_it_once_was(seed):
    """Snapshots play each other too, so an old one has like matches of all the training."""
    rng = np.random.default_rng(seed)

    def course(share):
        return np.interp(share, [0, 0.5, 1], [0, 600, -200])

    is_between_snapshots = np.arange(SIZE) % 400 >= 320
    newest = np.arange(SIZE) // 400
    first = rng.integers(newest + 1)
    other = np.where(
        is_between_snapshots, newest + 1, rng.integers(np.maximum(newest - 2, 0), newest + 1)
    )
    table = table_of(
        rng,
        course(np.where(is_between_snapshots, first / 12, SHARES)) - course(other / 12),
        [f"ckpt-{number}" for number in other],
        steps=np.where(is_between_snapshots, np.nan, np.arange(SIZE)),
        agents=np.where(is_between_snapshots, [f"ckpt-{number}" for number in first], "learner"),
    )
    for snapshot in ("ckpt-0", "ckpt-1", "ckpt-2"):
        assert comparison_of(table, snapshot).verdict in ("worse", "undecided")


def test_a_learner_is_not_worse_than_its_snapshot_for_what_it_was_before_that(rng):
    """Both meet one opponent, and the last snapshot does so once the training is over."""
    is_snapshot = SHARES > 0.9
    table = table_of(
        rng,
        -300 + 600 * np.where(is_snapshot, 0.9, SHARES),
        "expert",
        steps=np.where(is_snapshot, np.nan, np.arange(SIZE)),
        agents=np.where(is_snapshot, "ckpt-9", "learner"),
    )
    found = comparison_of(table, "ckpt-9")
    assert (found.verdict, found.doubts) == ("undecided", ())
    assert abs(found.deciding_row.difference) < 0.1


def test_a_slow_starter_that_ends_ahead_is_not_worse_for_its_start(rng):
    is_slow = np.arange(SIZE) % 2 == 0
    leads = np.where(is_slow, np.where(SHARES < 0.7, -400, 300), 0)
    table = table_of(rng, leads, "expert", agents=np.where(is_slow, "learner", "steady"))
    found = comparison_of(table.drop_columns("timestamp"), "steady")
    assert found.verdict in ("better", "undecided")


def test_a_learners_rise_is_no_shift_in_the_game(rng):
    is_between_snapshots = np.arange(SIZE) % 600 >= 500
    table = table_of(
        rng,
        np.where(is_between_snapshots, 50, 600 * SHARES),
        np.array(["ckpt-0", "ckpt-1"])[rng.integers(2, size=SIZE)],
        steps=np.where(is_between_snapshots, np.nan, np.arange(SIZE)),
        agents=np.where(is_between_snapshots, "ckpt-2", "learner"),
    )
    assert not summary_of(table).shifts


def test_a_slow_fall_is_measured_from_the_best(rng):
    summary = summary_of(against_snapshots(rng, lambda share: -800 * abs(share - 0.5)))
    (curve,) = summary.self_play[0].rating_curves
    assert curve.fall.ci[0] < -400 < curve.fall.ci[1]
    assert curve.fell_from == pytest.approx(240_000, abs=50_000)
    assert headline(summary, "default").startswith("learner has fallen: -")


@pytest.mark.parametrize("seed", [1, 2])
def test_a_collapse_is_a_fall_and_does_not_lead_once_the_learner_rises_again(seed):
    rng = np.random.default_rng(seed)
    summary = summary_of(against_snapshots(rng, lambda share: 1000 * abs(share - 0.6)))
    events = [event for curve in summary.curves for event in curve.events]
    assert events and all((e.after < e.before) == (e.kind == "collapsed") for e in events)
    assert "rising" in headline(summary, "default")


def test_a_step_that_starts_again_is_named(rng):
    def is_said(steps):
        table = against_snapshots(rng, lambda share: 600 * share, steps=1.0 * steps)
        return "starts again" in " ".join(comparison_of(table, "ckpt-10").notes)

    assert is_said(np.arange(SIZE) % 3200) and not is_said(np.arange(SIZE))
