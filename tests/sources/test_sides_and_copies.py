"""However two sides are written down, each counts once, in a file and live."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gh_stream
from gh_stream.config.loading import parse_config
from gh_stream.records.plain import PlainReader
from gh_stream.scoring import Scorer
from gh_stream.sources.mapping import Mapper
from gh_stream.state import State
from tests.support.files import write_lines
from tests.support.serve import json_lines

MATCHES = range(8)
A_WINS = {("A", "win"): 8, ("B", "loss"): 8}
MIRROR = {("A", "win"): 8, ("A", "loss"): 8}
HOME, AWAY = {"agent": "h", "score": "hs"}, {"agent": "a", "score": "as"}
SIDES = [{"fields": HOME}, {"fields": AWAY}]
ROW = {"h": "A", "a": "B", "hs": 2, "as": 1}


def by_side(**shared):
    return [shared | {"agent": "A", "outcome": "win"}, shared | {"agent": "B", "outcome": "loss"}]


# Each has records, a config, and the right count of each agent's outcomes.
CASES = {
    "sides share an event": (
        [row for n in MATCHES for row in by_side(match_id=n, event_id=n) * 2],
        {},
        A_WINS,
    ),
    "sides share an event, and have no match": (
        [row for n in MATCHES for row in by_side(event_id=n) * 2],
        {},
        A_WINS,
    ),
    "one side has the event's id": (
        [ROW | {"n": n // 2} for n in range(16)],
        {"mappings": [{"fields": HOME | {"event_id": "n"}}, {"fields": AWAY}]},
        A_WINS,
    ),
    "each side has an event's id": (
        [ROW | {"n": n, "m": n + 100} for n in MATCHES],
        {"mappings": [{"fields": HOME | {"event_id": "n"}}, {"fields": AWAY | {"event_id": "m"}}]},
        A_WINS,
    ),
    "a batch has the id": (
        [{"id": n // 2, "games": [ROW] * 4} for n in range(4)],
        {"fields": {"event_id": "id"}, "mappings": SIDES},
        A_WINS,
    ),
    "a part of the id is blank": (
        [ROW | {"n": n // 2, "leg": 2 if n < 4 else None} for n in range(16)],
        {"fields": {"event_id": ["n", "leg"]}, "mappings": SIDES},
        A_WINS,
    ),
    "a game against itself": ([ROW | {"a": "A"}] * 8, {"mappings": SIDES}, MIRROR),
    "one agent on two teams": (
        [
            {"m": n, "bot": "A", "side": side, "result": result}
            for n in MATCHES
            for side, result in (("red", "loss"), ("blue", "win"))
        ],
        {
            "mappings": [
                {"fields": {"match_id": "m", "agent": "bot", "team": "side", "outcome": "result"}}
            ]
        },
        MIRROR,
    ),
    "one agent twice in a roster": (
        [{"bots": [{"bot": "A", "side": s} for s in ("red", "blue")], "won": "red"}] * 8,
        {
            "mappings": [
                {"each": "bots", "fields": {"agent": "bot", "team": "side"}},
                {"fields": {"winner": "won"}},
            ]
        },
        MIRROR,
    ),
    "two agents swap teams at half time": (
        [
            record | {"match_id": n}
            for n in MATCHES
            for record in (
                {"bots": [{"agent": "A", "team": "red"}, {"agent": "B", "team": "blue"}]},
                {"bots": [{"agent": "A", "team": "blue"}, {"agent": "B", "team": "red"}]},
                {"bots": by_side()},
            )
        ],
        {"mappings": [{"each": "bots", "fields": {"agent": "agent"}}]},
        A_WINS,
    ),
    "a score is missing, and the other has our name": (
        [{"h": "A", "a": "B", "score": 2, "as": None if n > 7 else 1} for n in range(10)],
        {"mappings": [{"fields": HOME | {"score": "score"}}, {"fields": AWAY}]},
        A_WINS,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_side_counts_once(tmp_path, case):
    records, config, expected = CASES[case]
    result = gh_stream.evaluate(write_lines(tmp_path / "log.jsonl", records), config=config)
    episodes = result.episodes.to_pylist()
    assert Counter((e["agent"], e["outcome"]) for e in episodes if e["outcome"]) == expected
    assert len(episodes) == (20 if "is missing" in case else 16)
    assert not any("results differ" in warning for warning in result.warnings)


def test_a_copy_of_a_file_adds_nothing_to_rows_that_are_joined(tmp_path):
    steps = [{"match_id": n, "player": "p", "reward": 1} for n in MATCHES for _ in range(3)]
    paths = [write_lines(tmp_path / name, steps) for name in ("log.jsonl", "copy.jsonl")]
    assert gh_stream.evaluate(paths).episodes["episode_return"].to_pylist() == [3] * 8


def test_a_table_says_that_it_leaves_a_list_of_rows_shut(tmp_path):
    table = pa.Table.from_pylist([{"match_id": n, "players": by_side()} for n in MATCHES])
    pq.write_table(table, tmp_path / "log.parquet")
    assert "`each: players`" in gh_stream.evaluate(tmp_path / "log.parquet").warnings[0]


def test_a_row_that_comes_just_before_a_tick_still_gets_its_late_seconds():
    config = parse_config({"late_seconds": 1, "fields": {"score": "points"}})
    scorer, reader = Scorer(config, State()), PlainReader(Mapper.of(config))

    def send(agent, points):
        row = {"match_id": 1, "agent": agent, "points": points}
        scorer.apply([reader.read(json_lines([row]))])

    send("A", 2)
    assert not scorer.pass_time(1).joined
    send("B", 1)
    frames = [frame for _ in range(2) for frame in scorer.pass_time(1).joined]
    assert [(frame.episode.agent, frame.outcome) for frame in frames] == list(A_WINS)
