"""A record means the same in every format, by row or by column, and sent live."""

import csv
import gzip
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gh_stream.records.plain import PlainReader
from gh_stream.sources import json_lines
from gh_stream.sources.mapping import Mapper
from tests.support.files import read, unpack, write_lines

NAN, INF = float("nan"), float("inf")
FIELDS = {
    "match_id": ["worker", "round"],
    "agent": 'who\'s "there"; --',
    "step_id": "tick",
    "timestamp": "at",
    "state": ["x", "unit.speed", "view"],
    "action_prob": "policy.probs",
    "reward": "r",
    "event_flag": ["hit", "note"],
    "terminated": "done",
    "outcome": {"from": "status", "values": {"home": "win", "out": "loss"}},
    "extras": {"hp": "unit.hp"},
}


def their_records(rng, odd_share=0.0):
    """Interleaved episodes, each in step order and ended."""
    left = {(worker, n): rng.randint(1, 25) for worker in "ab" for n in range(4)}
    records = []
    while left:
        worker, n = episode = rng.choice(list(left)[:3])
        left[episode] -= 1
        done = not left[episode] and not left.pop(episode)

        def number():
            return rng.choice([NAN, INF, None]) if rng.random() < 0.1 else rng.uniform(-9, 9)

        record = {
            "worker": worker,
            "round": n,
            FIELDS["agent"]: f"agent {n % 2}",
            "tick": 2**60 + 3 * len(records),
            "at": f"2024-05-01T10:{len(records) // 60:02}:{len(records) % 60:02}.25Z",
            "x": number(),
            "unit": {"speed": number(), "hp": number()},
            "view": [number(), number()],
            "policy": {"probs": rng.choice([None, [0.25, 0.75], [1.0, 0.0]])},
            "action": rng.choice(["left", "right", None]),
            "r": number(),
            "reward": 0.5,
            "hit": rng.random() < 0.2,
            "note": rng.choice([None, None, "low"]),
            "done": done,
            "status": rng.choice(["home", "OUT", "timeout"]) if done else "running",
            "opponent": rng.choice([None, "v6"]),
        }
        if not done and rng.random() < odd_share:
            odd = ["junk", [1, 2, 3], {"a": 1}, None, 2.5, "", [], "7", [[1], [2]], True]
            record[rng.choice(["tick", "at", "x", "r", "note", "unit", "action"])] = rng.choice(odd)
        records.append(record)
    return records


def live(path, fields):
    return unpack([PlainReader(Mapper(fields)).read(path.read_bytes())])


def write_csv(path, records):
    def cells(record):
        for name, value in record.items():
            if isinstance(value, dict):
                yield from ((f"{name}.{key}", inner) for key, inner in value.items())
            else:
                yield name, value

    rows = [dict(cells(record)) for record in records]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_every_format_gives_what_a_live_stream_does(tmp_path, either_way, name, gzipped):
    records = their_records(random.Random(1))
    expected = live(write_lines(tmp_path / "a.jsonl", records), FIELDS)
    path = tmp_path / name
    if name == "a.csv":
        write_csv(path, records)
    elif name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(records), path, row_group_size=30)
    if gzipped:
        content, path = path.read_bytes(), tmp_path / f"{name}.gz"
        path.write_bytes(gzip.compress(content))
    assert len(expected.episodes) == 8
    assert not expected.rejections
    assert read(path, fields=FIELDS) == expected


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.slow
def test_odd_values_cost_the_same_by_column_as_by_row(tmp_path, monkeypatch, seed):
    path = write_lines(tmp_path / "a.jsonl", their_records(random.Random(seed), odd_share=0.03))
    expected = read(path, fields=FIELDS)
    monkeypatch.setattr(json_lines, "MIN_COLUMNAR_ROWS", 1)
    found = read(path, fields=FIELDS)
    assert (found.rejected_at, found.warnings) == (expected.rejected_at, expected.warnings)
    assert {e.key: e for e in found.episodes} == {e.key: e for e in expected.episodes}


@pytest.mark.parametrize(
    "values",
    [
        {"state": [[[1, 2], [3, NAN]], None, [[5, None], [7, 8]]]},
        {"state": [{"b": 1, "a": 2}, {"a": 3, "b": 4}, None]},
        {"state": [1, 2.5, None]},
        {"state": [[1], [1, 2], []]},
        {"action": [[0.5, 1], None, [2, 3]], "optimal_action": [1, 2, 3]},
        {"action": [True, False, "up"]},
        {"action": ["a", "b", "a"], "action_prob": [{"a": 1, "b": 3}] * 3},
        {"action_prob": [0.5, [0.5, 0.5], None]},
        {"action_logits": [[0, -INF], [1, 2], None]},
        {"reward": [[1], [2], [3]]},
        {"extras": [{"a": 1}, {"b": True}, None]},
        {"event_flag": [["a", "b"], "a", 3]},
    ],
    ids=str,
)
def test_shapes_of_our_own_fields(tmp_path, either_way, values):
    steps = [
        {"match_id": 1, "step_id": row, "truncated": row == 2}
        | {name: column[row] for name, column in values.items()}
        for row in range(3)
    ]
    path = write_lines(tmp_path / "a.jsonl", steps)
    assert read(path) == live(path, {})


RECORDING = [
    {"record": "roles", "match_id": 1, "players": [{"player": 1, "agent": "a", "role": "seer"}]},
    {"match_id": 1, "step_id": 0, "reward": 1, "event_flag": "win", "terminated": False},
    {"match_id": 2, "step_id": 0, "reward": 2},
    {"record": "decision", "match_id": 1, "sequence": 0, "kind": "vote", "player": 1},
    {"match_id": 1, "step_id": 1, "reward": 3},
    {"record": "rejected"},
    {"record": "episode_end", "match_id": 2, "end": "abandoned"},
    {"record": "episode_end", "match_id": 1, "outcome": "loss", "seed": 4},
    {"record": "match_end", "match_id": 1},
]


@pytest.mark.parametrize(
    ("stamp", "fields"),
    [({}, {}), ({"gh_stream": 1}, {}), ({"gh_stream": 1}, {"reward": "step_id", "state": "obs"})],
)
def test_a_recording_gives_what_posting_it_would(tmp_path, either_way, stamp, fields):
    path = write_lines(tmp_path / "a.jsonl", [stamp | record for record in RECORDING])
    found, posted = read(path, fields=fields), live(path, fields)
    assert [(e["reward"], e.end, e.outcome) for e in found.episodes] == [
        ([1, 3], "terminated", "loss"),
        ([2], "abandoned", None),
    ]
    assert (found.episodes, found.match_records) == (posted.episodes, posted.match_records)
    assert (len(found.match_records), found.rejected_at) == (3, [6])


def test_a_recorded_game_that_was_killed_is_abandoned(tmp_path, either_way):
    write_lines(tmp_path / "1.jsonl", [{"gh_stream": 1} | record for record in RECORDING[:5]])
    write_lines(tmp_path / "2.jsonl", [{"gh_stream": 1} | RECORDING[7]])
    assert [episode.end for episode in read(tmp_path).episodes] == ["terminated", "abandoned"]


def test_a_recording_from_a_later_release_says_so(tmp_path, either_way):
    lines = [{"gh_stream": version, "match_id": 1, "step_id": version} for version in (1, 2)]
    (rejection,) = read(write_lines(tmp_path / "a.jsonl", lines)).rejections
    assert "upgrade gh-stream" in rejection.reason


@pytest.mark.parametrize("fields", [{}, {"state": ["unit.x", "lead"], "terminated": "done"}])
def test_regular_lines_are_not_parsed_in_python(tmp_path, monkeypatch, fields):
    step = {"state": [NAN, 2.0], "unit": {"x": 1}, "lead": 3, "done": False, "action": 1}
    steps = [step | {"match_id": n % 3, "step_id": n, "reward": n / 7} for n in range(3000)]
    parsed = []
    monkeypatch.setattr(json_lines, "parse_object", lambda x: parsed.append(x) or json.loads(x))
    log = read(write_lines(tmp_path / "a.jsonl", steps), fields=fields)
    assert sum(len(episode.ids) for episode in log.episodes) == 3000
    assert len(parsed) < 300


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.parquet"])
def test_a_divided_batch_keeps_its_row_numbers(tmp_path, monkeypatch, name):
    monkeypatch.setattr(json_lines, "MIN_COLUMNAR_ROWS", 2)
    rows = [{"reward": str(n), "state": [1] * (1 + (n == 20))} for n in range(1, 51)]
    rows[39]["agent"] = "x" * 300
    rows = [{"agent": None} | row for row in rows]
    path = write_lines(tmp_path / name, rows)
    if name == "a.csv":
        write_csv(path, rows)
    elif name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    log = read(path)
    assert log.episodes[0].ids == log.episodes[0]["reward"] == [n for n in range(1, 51) if n != 40]
    assert log.rejected_at == [41 if name == "a.csv" else 40]
