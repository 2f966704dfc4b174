"""Which steps make an episode, and in what order they come."""

import random

import pytest

from gh_stream.config import Config
from gh_stream.records.identity import EpisodeKey
from gh_stream.runtime.offline import run_stages
from gh_stream.sources import read_paths, sorting
from tests.support.files import read, write_lines

pytestmark = pytest.mark.usefixtures("either_way")

NAN, INF = float("nan"), float("inf")


def test_a_bare_log_needs_no_config(tmp_path):
    names = ("step_id", "timestamp", "state", "action", "reward", "event_flag")
    rows = [
        (0, 0.0, [1, NAN], 1, 0.5, None),
        (1, 0.1, None, 0, NAN, "hit"),
        (2, 0.2, [3, 4], None, None, "Win"),
        (3, 0.3, [5, 6], 1, 2, None),
    ]
    path = write_lines(tmp_path / "steps.log", [dict(zip(names, r, strict=True)) for r in rows])
    won, unfinished = read(path, game="pong", agent="v7").episodes
    assert won["state"] == [[1, INF], None, [3, 4]]
    assert won["reward"] == [0.5, INF, None]
    assert won["flags"] == [None, ["hit"], ["win"]]
    assert (won.outcome, won.end, won.key.game, won.key.agent) == (
        "win",
        "terminated",
        "pong",
        "v7",
    )
    assert (unfinished.ids, unfinished.outcome, unfinished.end) == ([3], None, "truncated")


@pytest.mark.parametrize(
    ("ids", "marks", "episodes"),
    [
        ([0, 1, 2, 0, 1, 0], {}, [[0, 1, 2], [0, 1], [0]]),
        ([1, 2, 1, 2], {}, [[1, 2], [1, 2]]),
        ([57, 58, 0, 1], {}, [[57, 58], [0, 1]]),
        ([0, 2, 1, 3], {}, [[0, 1, 2, 3]]),
        ([1, 0, 2], {}, [[0, 1, 2]]),
        ([0, 0, 1, 1], {}, [[0, 0, 1, 1]]),
        ([0, 1, 2, 3], {1: {"truncated": True}}, [[0, 1], [2, 3]]),
        ([0, 1, 2, 3], {0: {"outcome": "DRAW"}, 2: {"terminated": 1}}, [[0], [1, 2], [3]]),
        ([0, 1, 2], {1: {"outcome": "win", "terminated": False}}, [[0, 1, 2]]),
        ([0, 1, 1, 0], {1: {"terminated": True}, 2: {"terminated": True}}, [[0, 1, 1], [0]]),
        ([0, 0], {0: {"terminated": True}, 1: {"terminated": True}}, [[0], [0]]),
        ([0, 0, 1, 1], {1: {"agent": "b"}, 3: {"agent": "b"}}, [[0, 1], [0, 1]]),
        ([0, 9, 1], {1: {"record": "episode_end"}}, [[0], [1]]),
    ],
)
def test_a_log_without_ids_is_cut(tmp_path, ids, marks, episodes):
    steps = [{"step_id": step} | marks.get(row, {}) for row, step in enumerate(ids)]
    assert [e.ids for e in read(write_lines(tmp_path / "a.jsonl", steps)).episodes] == episodes


def test_cuts_do_not_depend_on_blocks(tmp_path, small_blocks):
    lengths = [70, 1, 33, 2, 90, 50]
    steps = [{"step_id": n, "terminated": size == 1} for size in lengths for n in range(size)]
    log = read(write_lines(tmp_path / "a.jsonl", steps))
    assert [len(episode.ids) for episode in log.episodes] == lengths


def test_one_endless_episode_gets_a_hint(tmp_path):
    log = read(write_lines(tmp_path / "a.jsonl", [{"reward": 1}, "", {"reward": 2}]))
    assert [episode.ids for episode in log.episodes] == [[1, 2]]
    assert "`episode_id` or `terminated`" in log.said


def test_shuffled_shards_are_joined_and_sorted(tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr(sorting, "_FRAME_BYTES", 200)
    steps = [
        {"match_id": m, "agent": a, "step_id": s, "reward": s, "event_flag": f"f{s % 3}"}
        | ({"outcome": "win", "lead": 1} if s == 19 else {})
        for m in range(4)
        for a in "ab"
        for s in range(20)
    ]
    random.Random(0).shuffle(steps)
    for shard in range(3):
        write_lines(tmp_path / f"{shard}.jsonl", steps[shard * 60 : shard * 60 + 60])
    episodes = read(tmp_path).episodes
    matches = list(dict.fromkeys(str(step["match_id"]) for step in steps))
    assert [e.key.match_id for e in episodes] == [m for m in matches for _ in "ab"]
    for episode in episodes:
        assert episode.ids == episode["reward"] == list(range(20))
        assert episode["flags"] == [[f"f{step % 3}"] for step in range(20)]
        assert (episode["lead"], episode.outcome) == ([None] * 19 + [1], "win")


def test_repeated_steps_stay_with_the_first_in_front(tmp_path):
    for name, ids in [("1", [1, 2]), ("2", [0, 1, 2])]:
        steps = [{"match_id": 1, "step_id": step, "reward": int(name)} for step in ids]
        write_lines(tmp_path / f"{name}.jsonl", steps)
    (episode,) = read(tmp_path).episodes
    assert (episode.ids, episode["reward"]) == ([0, 1, 1, 2, 2], [2, 1, 2, 1, 2])


def test_rows_after_an_end_mark_are_left_out(tmp_path):
    steps = [{"episode_id": 1, "step_id": n, "terminated": n > 0} for n in range(3)]
    (episode,) = read(write_lines(tmp_path / "a.jsonl", steps)).episodes
    assert (episode.ids, episode.end) == ([0, 1], "terminated")


def test_a_run_is_told_by_content_and_never_by_name(tmp_path):
    for name, reward in [("a", 1), ("b", 2), ("copy of a", 1)]:
        write_lines(tmp_path / f"{name}.jsonl", [{"episode_id": 0, "reward": reward}])
    twice, once = read(tmp_path).episodes
    assert (twice.ids, twice["reward"], once["reward"]) == ([1, 1], [1, 1], [2])


def test_named_runs_give_the_intervals_that_sent_ones_do(tmp_path):
    for name in range(4):
        steps = [{"episode_id": n, "reward": n * name % 7} for n in range(12)]
        write_lines(tmp_path / f"{name}.jsonl", steps)
    named, sent = (
        run_stages(read_paths([tmp_path], "table", Config(), names_runs=names), Config()).report
        for names in (True, False)
    )
    assert named.rows == sent.rows
    assert read(tmp_path).episodes[0].key.run_id.endswith(" 0.jsonl")


def test_given_ids_are_kept(tmp_path):
    steps = [{"match_id": 7.0, "reward": 1}, {"run_id": "r", "episode_id": 1, "reward": 1}]
    assert [e.key for e in read(write_lines(tmp_path / "a.jsonl", steps)).episodes] == [
        EpisodeKey("default", "", "7", "default", "7"),
        EpisodeKey("default", "r", "1", "default", "1"),
    ]


def test_row_numbers_run_on_where_a_match_spans_files(tmp_path):
    for name, rewards in [("1", [1, 2]), ("2", [3]), ("3", [1, 2])]:
        write_lines(tmp_path / f"{name}.jsonl", [{"match_id": 1, "reward": r} for r in rewards])
    (episode,) = read(tmp_path).episodes
    assert (episode.ids, episode["reward"]) == ([1, 1, 2, 2, 3], [1, 1, 2, 2, 3])


def test_a_row_without_the_ids_of_its_neighbours_is_rejected(tmp_path):
    steps = [{"step_id": 0}, {"match_id": 1, "step_id": 1}, {"match_id": 1, "reward": 1}]
    log = read(write_lines(tmp_path / "a.jsonl", steps))
    assert ([episode.ids for episode in log.episodes], log.rejected_at) == ([[1]], [1, 3])


def test_two_games_keep_their_own_widths(tmp_path):
    steps = [{"game": n, "match_id": 1, "step_id": 0, "state": [1] * n} for n in (1, 3)]
    log = read(write_lines(tmp_path / "a.jsonl", steps))
    assert [episode["state"] for episode in log.episodes] == [[[1]], [[1, 1, 1]]]


def test_a_long_episode_comes_in_bounded_envelopes(tmp_path, small_blocks, monkeypatch):
    monkeypatch.setattr(sorting, "_FRAME_BYTES", 200)
    monkeypatch.setattr(sorting, "ENVELOPE_STEPS", 100)
    path = write_lines(tmp_path / "a.jsonl", [{"match_id": 1, "step_id": n} for n in range(600)])
    sizes = [envelope.steps for envelope in read_paths([path], "table", Config())]
    assert sum(sizes) == 600
    assert max(sizes) < 200


def test_ids_past_64_bits_stay_apart(tmp_path):
    ids = [2**127 + 1, 2**127 + 2]
    own = [{"match_id": n, "seed": n, "step_id": 0} for n in ids]
    theirs = [{"race": {"id": n}, "seed": n, "step_id": 0} for n in ids]
    table = ["match_id,seed,step_id", *(f"{n},{n},0" for n in ids)]
    for log in (
        read(write_lines(tmp_path / "own.jsonl", own)),
        read(write_lines(tmp_path / "theirs.jsonl", theirs), fields={"match_id": "race.id"}),
        read(write_lines(tmp_path / "table.csv", table)),
    ):
        assert [(e.key.match_id, e.labels[2]) for e in log.episodes] == [(str(n),) * 2 for n in ids]
