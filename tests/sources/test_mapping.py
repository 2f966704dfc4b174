import subprocess
import sys

import pytest

from gh_stream.config.fields import parse_fields
from gh_stream.errors import BadRecordError, ConfigError
from gh_stream.records.batch import ParsedBatch
from gh_stream.records.spelling import READERS
from gh_stream.records.step import STEP_FIELDS
from gh_stream.sources.mapping import Mapper

STATUS = {"from": "status", "values": {"lap": "Win", 2: "loss", True: "draw"}}


@pytest.mark.parametrize(
    ("fields", "record", "step"),
    [
        ({"reward": "r"}, {"r": 2, "reward": 3, "x": 4}, {"reward": 2}),
        ({"reward": "r"}, {"r": 0, "reward": 3}, {"reward": 0}),
        ({"reward": "r"}, {"r": None, "reward": 3}, {"reward": 3}),
        ({"reward": "a.b.1"}, {"a": {"b": [5, 6]}}, {"reward": 6}),
        ({"reward": "a.b"}, {"a.b": 1, "a": {"b": 2}}, {"reward": 1}),
        ({"reward": "a.b"}, {"a": "text"}, {}),
        ({"reward": "lead", "lead": "reward"}, {"reward": 1, "lead": 2}, {"reward": 2, "lead": 1}),
        ({"game": None, "match_id": "game"}, {"game": 7}, {"match_id": "7"}),
        ({"state": ["x", "y"]}, {"x": 1}, {"state": [1, None]}),
        ({"state": ["x", "y"]}, {}, {}),
        ({"match_id": ["worker", "n"]}, {"worker": "w", "n": 3.0}, {"match_id": "w/3"}),
        ({"event_flag": ["a", "b", "c"]}, {"a": 1, "b": 0, "c": "x"}, {"event_flag": ("a", "x")}),
        ({"outcome": STATUS}, {"status": " LAP"}, {"outcome": "win"}),
        ({"outcome": STATUS}, {"status": "2.0"}, {"outcome": "loss"}),
        ({"outcome": STATUS}, {"status": "yes"}, {"outcome": "draw"}),
        ({"outcome": STATUS}, {"status": "running", "outcome": "running"}, {}),
        ({"agent": {"from": "p", "values": {1: "v7"}}}, {"p": 2}, {"agent": "2"}),
        ({"extras": ["hp"]}, {"hp": 3, "extras": {"mp": 1}}, {"extras": {"mp": 1}, "extras.hp": 3}),
        ({"extras": {"hp": "unit.health"}}, {"unit": {"health": 3}}, {"extras.hp": 3}),
        ({"extras": "stats"}, {"stats": {"hp": 3}}, {"extras": {"hp": 3}}),
        ({"terminated": "done"}, {"done": "YES"}, {"terminated": True}),
        ({"terminated": "done"}, {"done": 0.0}, {"terminated": False}),
        ({"timestamp": "t"}, {"t": "1970-01-02T00:00:01.5Z"}, {"timestamp": 86401.5}),
        ({"timestamp": "t"}, {"t": "1970-01-01 02:00:00+01:00"}, {"timestamp": 3600}),
        ({"timestamp": "t"}, {"t": "1970-01-01T00:01:00"}, {"timestamp": 60}),
        ({"event_flag": "e"}, {"e": float("nan")}, {}),
        ({"labels": ["map", "n"]}, {"map": "a", "n": 2}, {"labels": {"map": "a", "n": "2"}}),
        ({"labels": {"map": "m.id"}}, {"m": {"id": "a"}}, {"labels": {"map": "a"}}),
        ({"rank": "place", "team": "side"}, {"place": "2", "side": 1}, {"rank": 2, "team": "1"}),
    ],
)
def test_a_record_becomes_a_step(fields, record, step):
    batch = Mapper(fields)(ParsedBatch([record]))
    found = {}
    for name in (*STEP_FIELDS, *batch.extras):
        if cells := batch.cells(name, name):
            (found[name],) = cells.map(READERS.get(name, float)).at(slice(1))
    assert {name: value for name, value in found.items() if value is not None} == step


def test_an_ambiguous_date_is_refused():
    with pytest.raises(BadRecordError, match="ISO 8601"):
        READERS["timestamp"]("01/02/2024")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rewad": "r"}, "Did you mean 'reward'"),
        ({"done": "terminated"}, "`terminated: done`"),
        ({"zzz": ["x"]}, "The step fields are game"),
        ({"reward": ["a", "b"]}, "takes one column"),
        ({"reward": 1.5}, "fields.reward must be a column"),
        ({"outcome": {"from": "s", "value": {}}}, "fields.outcome must be"),
        ({"outcome": {"from": "s", "values": {"win": "lap"}}}, "win, loss or draw"),
        ({"extras": [{"a": 1}]}, "fields.extras"),
        ({"extras": [f"c{n}" for n in range(65)]}, "limit of 64"),
    ],
)
def test_wrong_fields_are_explained(fields, message):
    with pytest.raises(ConfigError, match=message):
        parse_fields(fields)


def test_mapping_loads_no_file_readers():
    code = "import sys, gh_stream.sources.mapping; print({'duckdb', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
