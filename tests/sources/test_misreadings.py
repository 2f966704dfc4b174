"""Logs that mean something else than they seem to: the right number, or a Caution that says why."""

import random

import pytest

import gh_stream
from tests.support.files import read, write_lines


def evaluate(path, records=None, **options):
    """The overall means by agent and metric, and the Cautions."""
    full = gh_stream.evaluate(write_lines(path, records) if records else path, **options).full
    means = {(row.agent, row.metric): row.mean for row in full.report.rows if row.is_overall}
    return means, " ".join(full.cautions)


def steps(match, ids, **more):
    ids = list(ids)
    return [
        {"match_id": match, "step_id": n, "reward": 1, "terminated": n == ids[-1]} | more
        for n in ids
    ]


@pytest.mark.parametrize("is_sticky", [False, True])
@pytest.mark.parametrize("order", ["by episode", "by step", "shuffled"])
def test_padding_is_no_part_of_an_episode(tmp_path, small_blocks, is_sticky, order):
    rows = [
        {"episode_id": e, "step_id": n, "reward": 1}
        | {"terminated": n >= length - 1 if is_sticky else n == length - 1}
        for e, length in enumerate([1, 10, 19, 10])
        for n in range(20)
    ]
    if order == "by step":
        rows.sort(key=lambda row: row["step_id"])
    elif order == "shuffled":
        random.Random(0).shuffle(rows)
    means, cautions = evaluate(tmp_path / "a.jsonl", rows)
    assert means["default", "episode_length"] == means["default", "episode_return"] == 10
    assert "40 in 4 of 4 episodes" in cautions


@pytest.mark.parametrize("mark", [{"truncated": True}, {"outcome": "win"}])
def test_a_mark_on_every_step_describes_the_episode(tmp_path, mark):
    rows = [{"match_id": m, "step_id": n, "reward": 1} | mark for m in range(3) for n in range(5)]
    means, cautions = evaluate(tmp_path / "a.jsonl", rows)
    assert (means["default", "episode_length"], cautions) == (5, "")


@pytest.mark.parametrize("files", [1, 2])
def test_ids_that_come_again_with_another_outcome_are_a_caution(tmp_path, files):
    uses = [
        [row for m in range(20) for row in steps(m, range(3), outcome=outcome)]
        for outcome in ("win", "loss")
    ]
    for at, rows in enumerate(uses if files == 2 else [uses[0] + uses[1]]):
        write_lines(tmp_path / f"{at}.jsonl", rows)
    assert "results differ in" in evaluate(tmp_path)[1]


def test_steps_after_an_outcome_are_named(tmp_path):
    rows = [{"match_id": 1, "step_id": n, "event_flag": f} for n, f in enumerate(["win", "hit"])]
    assert "a.jsonl line 2" in evaluate(tmp_path / "a.jsonl", rows)[1]


@pytest.mark.parametrize("is_a_row", [True, False])
@pytest.mark.parametrize(("stated", "words"), [(5.001, ""), (50, "states 50, and its rewards add")])
def test_a_stated_total_is_held_against_the_rewards(tmp_path, is_a_row, stated, words):
    rows, total = steps(1, range(5)), {"match_id": 1, "episode_return": stated}
    rows = [*rows, total] if is_a_row else [*rows[:-1], rows[-1] | total]
    means, cautions = evaluate(tmp_path / "a.jsonl", rows)
    assert means["default", "episode_return"] == 5
    assert words in cautions if words else not cautions


@pytest.mark.parametrize("field", ["episode_return", "episode_length"])
def test_a_second_total_is_named(tmp_path, field):
    rows = [{"match_id": 1, field: 3}, {"match_id": 2, field: 4}, {"match_id": 1, field: 8}]
    assert f"line 3, `{field}` is 8" in evaluate(tmp_path / "a.jsonl", rows)[1]


@pytest.mark.parametrize("stamp", ["event_id", "uuid", "offset"])
def test_copies_with_fresh_ids_are_a_caution(tmp_path, stamp):
    times = [0, 1, 2, 2, *range(3, 40)]
    rows = [{"match_id": m, "timestamp": 1.8e9 + t, "reward": 1} for m in range(3) for t in times]
    rows = [row | {stamp: f"e{n}"} for n, row in enumerate(rows)]
    cautions = evaluate(tmp_path / "a.jsonl", rows)[1]
    assert "sent twice: 3 rows" in cautions and "a.jsonl line 4" in cautions


@pytest.mark.parametrize(
    ("odd", "stride", "words"),
    [
        ([*range(10), *range(20, 30)], 1, "goes from 9 to 20"),
        ([*range(0, 40, 4), *range(44, 120, 4)], 4, "goes from 36 to 44"),
        (range(12, 30), 1, "begin at 0, but episode 'odd'"),
    ],
)
def test_holes_in_ids_that_run_on(tmp_path, odd, stride, words):
    rows = [row for m in range(9) for row in steps(m, range(0, 30 * stride, stride))]
    cautions = evaluate(tmp_path / "a.jsonl", rows + steps("odd", odd))[1]
    assert "from 1 of 10 episodes" in cautions and words in cautions


def test_ids_that_never_run_on_have_no_holes(tmp_path):
    rng = random.Random(0)
    ticks = [row for m in range(9) for row in steps(m, sorted(rng.sample(range(900), 30)))]
    assert not read(write_lines(tmp_path / "ticks.jsonl", ticks)).warnings
    # Two players share a count of turns, and one of them moves twice in a row.
    turns = steps(1, [*range(0, 40, 2), 39], agent="a") + steps(
        1, [*range(1, 39, 2), 40], agent="b"
    )
    assert not read(write_lines(tmp_path / "turns.jsonl", turns)).warnings


def test_ranks_may_count_from_zero_whichever_file_shows_it(tmp_path):
    for rank, agent in enumerate("cba"):
        rows = [{"match_id": m, "agent": agent, "rank": rank} for m in range(4)]
        write_lines(tmp_path / f"{agent}.jsonl", rows)
    means, cautions = evaluate(tmp_path)
    assert ([means[agent, "rank"] for agent in "cba"], cautions) == ([1, 2, 3], "")


def test_a_zero_that_some_matches_lack_is_no_first_place(tmp_path):
    ranks = [(1, 2), (1, 0), (1, 2)]
    rows = [
        {"match_id": m, "agent": agent, "rank": rank}
        for m, both in enumerate(ranks)
        for agent, rank in zip("ab", both, strict=True)
    ]
    means, cautions = evaluate(tmp_path / "a.jsonl", rows)
    assert (means["a", "rank"], means["b", "rank"]) == (1, 2)
    assert "`rank` is 0 in 1 of 6" in cautions


@pytest.mark.parametrize(
    "spoil",
    [lambda row: "{oops", lambda row: row | {"rank": "first"}, lambda row: row | {"reward": "x"}],
    ids=["a line", "a rank", "a reward"],
)
def test_few_rows_that_are_many_results_are_a_caution(tmp_path, spoil):
    rows = [row for m in range(10) for row in steps(m, range(50))]
    rows[49], rows[99] = spoil(rows[49]), spoil(rows[99])
    assert "a.jsonl line 50" in evaluate(tmp_path / "a.jsonl", rows)[1]


def test_recordings_with_no_name(tmp_path):
    for name, reward in ("Before", 1), ("after", 3):
        with gh_stream.Recorder(tmp_path / f"{name}.jsonl") as recorder:
            recorder.episode().step(reward=reward, terminated=True)

    def returns(path, **options):
        rows = gh_stream.evaluate(path, **options).full.report.rows
        return {(r.game, r.agent): r.mean for r in rows if r.metric == "episode_return"}

    assert returns(tmp_path) == {("default", "Before"): 1, ("default", "after"): 3}
    assert returns(tmp_path, agent="v7", game="pong") == {("pong", "v7"): 2}
    assert returns(tmp_path / "after.jsonl") == {("default", "default"): 3}


def test_a_players_second_total_is_named(tmp_path):
    rows = [
        {"match_id": match, "player": player, "agent": "a", "episode_return": total}
        for match, player, total in [(1, "x", 3), (1, "y", 4), (2, "x", 5), (1, "x", 6)]
    ]
    cautions = evaluate(tmp_path / "a.jsonl", rows)[1]
    assert "differ in 1 episode" in cautions and "a.jsonl line 4" in cautions


@pytest.mark.parametrize("ends", [{4}, {4, 5, 6, 7}])
def test_padding_in_a_log_without_ids_is_a_caution(tmp_path, ends):
    rows = [{"step_id": n, "reward": 1, "terminated": n in ends} for n in [*range(8)] * 5]
    assert "If they are padding" in evaluate(tmp_path / "a.jsonl", rows)[1]


def test_a_count_of_steps_that_runs_through_episodes_is_no_padding(tmp_path):
    rows = [{"step_id": n, "reward": 1, "terminated": n % 4 == 3} for n in [*range(40)] * 3]
    assert not read(write_lines(tmp_path / "a.jsonl", rows)).warnings
