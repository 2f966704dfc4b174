from math import inf, nan

import pytest

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import Envelope, decode_envelope
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from tests.support.play import Pipeline, envelope, episode, report_of, row_of


def step(step_id, **fields):
    return {"match_id": "m", "agent": "a", "step_id": step_id, "reward": 1, **fields}


@pytest.mark.parametrize("together", [True, False])
def test_repeats_count_once_and_late_steps_are_dropped(together):
    steps = [step(i) for i in (5, 6, 6, 9, 7, 5, 4)] + [step(10, terminated=True), step(8), step(9)]
    pipeline = Pipeline()
    for some in [steps] if together else [[one] for one in steps]:
        pipeline.send(some)
    counts = pipeline.report().input
    assert (counts.steps, counts.duplicates, counts.late, counts.episodes) == (4, 3, 3, 1)
    assert row_of(pipeline.report(), "reward_rate").window_lengths.max == 4


def test_a_replay_after_a_restart_does_not_reopen_an_episode():
    steps = episode("m", outcome="win", reward=[1, 2])
    pipeline = Pipeline().send(steps).restart().send(steps)
    assert (pipeline.report().input.duplicates, pipeline.report().input.open) == (2, 0)
    assert row_of(pipeline.report(), "win_rate").windows == 1


def test_steps_and_outcomes_after_the_end_are_not_taken_for_repeats():
    outcome = {"record": "episode_end", "match_id": "m", "agent": "a", "outcome": "win"}
    pipeline = Pipeline().send([step(0, terminated=True), step(1), outcome])
    counts = pipeline.report().input
    assert (counts.duplicates, counts.late, counts.rejected) == (0, 1, 1)
    assert "after its episode had ended" in pipeline.dead_letters[0].reason


def test_another_run_may_reuse_ids():
    steps = episode("m", reward=[1, 2])
    report = report_of([*steps, *({**one, "run_id": "again"} for one in steps)])
    assert row_of(report, "episode_return").matches == 2


def test_bad_numbers_and_clocks_are_counted_and_cost_only_their_own_metrics():
    report = report_of(
        episode(
            "m",
            timestamp=[0, 1, 0.5, 0.75],
            reward=[1, 1, 1, nan],
            action_logits=[[0, -inf], [0, nan], [0, -inf], None],
        )
    )
    assert (report.input.non_finite, report.input.clock_reversals) == (2, 1)
    assert row_of(report, "episode_return").mean == 3
    assert row_of(report, "episode_length").mean == 4


def test_a_quiet_episode_is_abandoned_and_has_no_long_metrics():
    pipeline = Pipeline().send(episode("m", end=False, reward=[1] * 25))
    assert pipeline.wait(299).report().input.abandoned == 0
    report = pipeline.restart().wait(2).report()
    assert (report.input.abandoned, report.input.open) == (1, 0)
    assert {row.horizon for row in report.rows} == {"short"}


def test_an_abandoned_episode_that_carries_on_is_whole_again():
    steps = episode("m", outcome="win", reward=list(range(45)))
    pipeline = Pipeline().send(steps[:25]).wait(400).restart().send(steps[25:])
    assert pipeline.report() == report_of(steps)


def test_steps_long_after_abandonment_are_late():
    steps = episode("m", reward=[1] * 5)
    report = Pipeline().send(steps[:2]).wait(400).wait(4000).send(steps[1:]).report()
    assert (report.input.abandoned, report.input.duplicates, report.input.late) == (1, 1, 3)


def test_a_crashed_game_is_no_win():
    crash = {"record": "episode_end", "match_id": "m", "agent": "a", "end": "abandoned"}
    report = report_of([step(0, event_flag="win", terminated=False), crash])
    assert (report.input.abandoned, report.rows) == (1, [])


def test_an_episode_without_steps_feeds_only_what_it_states():
    key = EpisodeKey("g", "", "m", "a", "m")
    stated = Frame(key, outcome="win", end="terminated", episode_return=7.5, episode_length=90)
    rows = Pipeline().deliver(Envelope([stated])).report().rows
    expected = {"win_rate": 1, "match_score": 1, "episode_return": 7.5, "episode_length": 90}
    assert {row.metric: row.mean for row in rows} == expected


def test_an_episode_past_the_limit_is_refused_whole_and_can_be_sent_again():
    pipeline = Pipeline(limits={"open_episodes": 1})
    first, second = episode("one", reward=[1, 1]), episode("two", reward=[2, 2])
    pipeline.send([first[0], second[0]]).send([first[1]]).send([second[1]])
    assert (pipeline.report().input.steps, pipeline.report().input.rejected) == (2, 2)
    assert all("limits.open_episodes" in letter.reason for letter in pipeline.dead_letters)

    pipeline.restart(parse_config({}))
    for letter in pipeline.dead_letters:
        pipeline.deliver(decode_envelope(letter.payload))
    assert row_of(pipeline.report(), "episode_return").mean == 3


def test_a_senders_losses_count_once_however_often_it_says_so():
    pipeline = Pipeline()
    for dropped in ({"x": 5}, {"x": 5}, {"x": 8, "y": 1}, {"x": 5}):
        pipeline.deliver(Envelope(dropped=dropped)).restart()
    assert pipeline.report().input.dropped == 9


def test_only_the_named_horizons_are_scored():
    report = report_of(episode("m", reward=[1] * 30, action=[0] * 30), only_horizons=["mid"])
    assert {row.horizon for row in report.rows} == {"mid"}


def test_games_with_other_shapes_share_a_batch():
    narrow = [{**s, "game": "x"} for s in episode("m", action_prob=[[1, 1]], state=[[0]])]
    wide = [{**s, "game": "y"} for s in episode("m", action_prob=[[1] * 4], state=[[0] * 9])]
    rows = Pipeline().deliver(envelope(narrow + wide)).report().rows
    entropy = {row.game: row.mean for row in rows if row.metric == "decision_entropy"}
    assert entropy == pytest.approx({"x": 0.693147, "y": 1.386294})
