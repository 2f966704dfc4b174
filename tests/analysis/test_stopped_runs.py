"""A batch that stops in mid-play has results only of the short ones among its last matches."""

import numpy as np
import pytest

import gh_stream
from gh_stream.recording import batch_track
from tests.support.play import Pipeline
from tests.support.recording import Sink


def play(recorder, chance, sample, size=256, ticks=150):
    """A wins with this chance, and soon. B's wins take three times as long.

    It returns how many matches ended.
    """
    rng = np.random.default_rng(0)
    batch = recorder.batch(size, agents=["A", "B"], highest_return_wins=True, sample=sample)
    a_wins, moves_left, ended = np.zeros(size, bool), np.zeros(size, int), 0
    for tick in range(ticks):
        is_new = moves_left == 0
        a_wins = np.where(is_new, rng.random(size) < chance, a_wins)
        lengths = np.where(a_wins, rng.integers(3, 7, size), rng.integers(10, 20, size))
        moves_left = np.where(is_new, lengths, moves_left) - 1
        ends = moves_left == 0
        reward = np.where(a_wins[:, None], [1, -1], [-1, 1]) * ends[:, None]
        batch.step(seat=np.full(size, tick % 2), reward=reward, terminated=ends)
        ended += ends.sum()
        if tick % 25 == 0:
            recorder.flush()
    return ended


@pytest.mark.parametrize("sample", [0, 1])
def test_the_end_of_a_run_is_no_change_and_every_match_counts(tmp_path, sample):
    with gh_stream.Recorder(tmp_path / "play.jsonl", game="g") as recorder:
        ended = play(recorder, 0.42, sample)
    summary = gh_stream.compare("A", "B", tmp_path / "play.jsonl").summary
    (found,) = summary.comparisons

    assert (found.verdict, found.deciding_row.matches) == ("worse", ended)
    assert not summary.drops


def test_short_games_at_the_end_make_no_verdict_between_equals(tmp_path):
    with gh_stream.Recorder(tmp_path / "play.jsonl", game="g") as recorder:
        play(recorder, 0.5, 0, size=1024, ticks=36)
    (found,) = gh_stream.compare("A", "B", tmp_path / "play.jsonl").summary.comparisons

    assert found.deciding_row.difference > 0.1
    assert (found.verdict, found.doubts[0].kind) == ("undecided", "missing_results")


def test_a_learner_whose_episodes_grow_has_not_collapsed_when_its_run_stops(tmp_path):
    """Some episodes are one step long, so the last to begin are not all unfinished."""
    rng, size = np.random.default_rng(0), 64
    with gh_stream.Recorder(tmp_path / "run.jsonl", game="g") as recorder:
        batch = recorder.batch(size)
        for tick in range(500):
            batch.label_episodes(training_step=tick // 25)
            is_new = np.arange(size) % 8 == 0
            ends = rng.random(size) < np.where(is_new & (tick > 490), 0.5, 1 / (4 + tick / 12))
            batch.step(reward=np.ones(size), timestamp=np.full(size, tick), terminated=ends)
    summary = gh_stream.evaluate(tmp_path / "run.jsonl").full.summary
    curve = next(each for each in summary.curves if each.main)

    assert not summary.drops and {event.kind for event in curve.events} == {"improved"}
    assert curve.points[-1].mean > 20


def test_a_long_match_that_sends_no_steps_is_not_silent(monkeypatch):
    monkeypatch.setattr(batch_track, "_REMIND_SECONDS", -1)
    with Sink() as sink, gh_stream.Recorder(sink.url, game="g") as recorder:
        batch = recorder.batch(3, sample=0)
        for tick in range(4):
            batch.step(reward=[1, 1, 1], terminated=tick == 3)
            recorder.flush()
    pipeline = Pipeline()
    for envelope in sink.envelopes:
        assert pipeline.wait(200).report().input.abandoned == 0
        pipeline.deliver(envelope)

    report = pipeline.report()
    returns = next(row for row in report.rows if row.metric == "episode_return")
    assert (returns.mean, returns.matches, report.input.episodes) == (4, 3, 3)
    assert (report.input.duplicates, report.warnings) == (0, [])
