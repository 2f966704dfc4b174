"""A field that is mapped to null is as if no record had it."""

import pytest

import gh_stream
from gh_stream.records.step import JOIN_FIELDS
from tests.support.files import write_lines

SIDES = [{"fields": {"agent": side, "score": f"{side}_goals"}} for side in ("home", "away")]


def means(result, metric):
    rows = (row for row in result.rows.to_pylist() if row["metric"] == metric)
    return {row["agent"]: (row["mean"], row["matches"]) for row in rows}


@pytest.mark.parametrize("name", ["match_id", "episode_id"])
def test_with_an_id_left_out_each_record_is_still_a_match(tmp_path, name):
    match = {"home": "a", "away": "b", "home_goals": 2, "away_goals": 1, name: "the season"}
    path = write_lines(tmp_path / "log.jsonl", [match | {"id": n // 2} for n in range(8)])
    config = {"fields": {name: None, "event_id": "id"}, "mappings": SIDES}
    assert means(gh_stream.evaluate(path, config=config), "win_rate") == {"a": (1, 4), "b": (0, 4)}


@pytest.mark.parametrize("name", JOIN_FIELDS)
def test_a_field_that_is_left_out_changes_nothing(tmp_path, name):
    steps = [
        {"match_id": 1, "reward": 1, "terminated": step == 2} for _ in range(4) for step in range(3)
    ]
    plain = gh_stream.evaluate(write_lines(tmp_path / "plain.jsonl", steps))
    path = write_lines(tmp_path / "log.jsonl", [step | {name: 7} for step in steps])
    result = gh_stream.evaluate(path, config={"fields": {name: None}})
    assert means(result, "episode_return") == means(plain, "episode_return") != {}


@pytest.mark.parametrize("name", ["player", "luck"])
def test_a_column_with_the_name_of_a_field_can_be_sliced_by(tmp_path, name):
    steps = [{"match_id": n, "step_id": 0, "reward": n % 2, name: n % 2} for n in range(8)]
    rows = gh_stream.evaluate(
        write_lines(tmp_path / "log.jsonl", steps), by=[name]
    ).full.report.rows
    sliced = {r.labels[name]: r.mean for r in rows if r.labels and r.metric == "episode_return"}
    assert sliced == {"0": 0, "1": 1}
