"""JSON arrays, a document a match, and logs of results alone."""

import json

import pytest

from tests.support.files import read, write_lines

STEPS = [{"match_id": 1, "step_id": n, "reward": n, "note": "], {"} for n in range(60)]
TURNS = [{"reward": 1}, {"reward": 2}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(STEPS),
        "\ufeff" + json.dumps(STEPS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(step, indent=1) for step in STEPS),
        json.dumps({"version": 3, "data": STEPS}, indent=1),
    ],
    ids=["one line", "indented", "objects in a row", "wrapped"],
)
def test_an_array_is_read_as_lines_are(tmp_path, small_blocks, text):
    (tmp_path / "a.json").write_bytes(text.encode())
    assert read(tmp_path / "a.json") == read(write_lines(tmp_path / "b.jsonl", STEPS))


def test_damage_in_an_array_costs_one_object_and_names_its_line(tmp_path):
    text = json.dumps(STEPS[:4], indent=2).replace('"reward": 1', '"reward": oops')[:-20]
    (tmp_path / "a.json").write_text(text)
    log = read(tmp_path / "a.json")
    assert (log.episodes[0].ids, log.rejected_at) == ([0, 2], [8, 20])


@pytest.mark.parametrize("ids", [({}, {}), ({"match_id": "x"}, {"match_id": "y"})])
def test_steps_inherit_from_their_document(tmp_path, ids):
    matches = [{"agent": "a", "outcome": "win", "reward": 3, "steps": TURNS} | i for i in ids]
    for path in (
        write_lines(tmp_path / "a.jsonl", matches),
        write_lines(tmp_path / "b.json", [{"matches": matches}]),
    ):
        log = read(path)
        assert [(e.key.agent, e["reward"], e.outcome) for e in log.episodes] == [
            ("a", [1, 2], "win")
        ] * 2
        assert not log.warnings


@pytest.mark.parametrize("ids", [{}, {"match_id": "x"}])
def test_the_players_of_a_document_share_its_match(tmp_path, ids):
    players = [{"name": name, "rank": n, "turns": TURNS} for n, name in enumerate("ab", 1)]
    path = write_lines(tmp_path / "a.json", [ids | {"map": "dust", "players": players}])
    a, b = read(path, fields={"agent": "name", "labels": ["map"]}).episodes
    assert (a.key.match, a.key.agent, b.key.agent) == (b.key.match, "a", "b")
    assert (b["reward"], b.frames[0].rank, b.frames[0].labels) == ([1, 2], 2, {"map": "dust"})


def test_a_step_that_lists_players_is_still_a_step(tmp_path):
    steps = [{"match_id": 1, "reward": 1, "players": [{"team": 1}, {"team": 2}]}]
    assert read(write_lines(tmp_path / "a.jsonl", steps)).episodes[0]["reward"] == [1]


def test_results_alone_need_no_steps(tmp_path):
    lines = ["agent,opponent,outcome,points", "a,b,win,3", "a,b,win,3", "a,b,,", "a,c,loss,0.5"]
    log = read(write_lines(tmp_path / "a.csv", lines), fields={"episode_return": "points"})
    assert [(e.ids, e.outcome, e.frames[0].episode_return) for e in log.episodes] == [
        ([], "win", 3),
        ([], "win", 3),
        ([], None, None),
        ([], "loss", 0.5),
    ]
    assert log.episodes[3].frames[0].origin == f"{tmp_path / 'a.csv'} line 5"


@pytest.mark.parametrize(("start", "order"), [(1.7e9, "0123"), (0, "0213")])
@pytest.mark.parametrize("step", [{}, {"reward": 1}])
def test_files_are_merged_by_unix_time(tmp_path, start, order, step):
    for worker in range(2):
        rows = [{"match_id": n, "timestamp": start + n, "rank": 1} for n in (worker, worker + 2)]
        write_lines(tmp_path / f"{worker}.jsonl", [row | step for row in rows])
    assert "".join(episode.key.match_id for episode in read(tmp_path).episodes) == order
