"""A log whose ids may mean something else than ours gets a warning, and its advice works."""

import pytest

from tests.support.files import read, write_lines

pytestmark = pytest.mark.usefixtures("either_way")

APART = [
    "agent,episode_id,outcome",
    *("new,0,win", "new,1,win", "old,0,win", "old,1,loss"),
]
SEEDS = ["seed,episode_id,step_id,reward", "1,0,0,1", "1,0,1,1", "2,0,0,5", "2,0,1,1"]
SEATS = ["match_id,role,step_id,outcome", "1,white,0,", "1,black,1,loss", "1,white,2,win"]
RESULTS = ["step_id,outcome,last", "0,win,0", "1,win,0", "2,win,1", "0,loss,0", "1,loss,1"]


@pytest.mark.parametrize(
    ("lines", "words", "fields", "matches", "episodes"),
    [
        (APART, "in 1 such matches both won", {"run_id": "agent"}, 4, 4),
        (SEEDS, "1 steps have the ids of an earlier step", {"run_id": "seed"}, 2, 2),
        (SEATS, "two roles", {"episode_id": ["match_id", "role"]}, 1, 2),
        (RESULTS, "each such row ends an episode", {"terminated": "last"}, 2, 2),
    ],
)
def test_a_doubt_and_its_cure(tmp_path, caplog, lines, words, fields, matches, episodes):
    path = write_lines(tmp_path / "log.csv", lines)
    read(path)
    assert words in caplog.text

    caplog.clear()
    found = read(path, fields=fields).episodes
    assert (len({each.key.match for each in found}), len(found)) == (matches, episodes)
    assert not caplog.text


@pytest.mark.parametrize(
    "lines",
    [
        ["agent,episode_id,outcome", "a,0,win", "b,0,loss", "a,1,draw", "b,1,draw"],
        ["agent,episode_id,outcome", "a,0,win", "b,0,win", "a,1,loss", "b,1,loss"],
        ["episode_id,step_id,timestamp,reward,lead", "0,0,1,1,", "0,0,2,1,"],
        ["step_id,outcome", "0,win", "0,loss", "0,win"],
        ["step_id,outcome", "0,win", "1,loss", "2,win"],
    ],
    ids=["rivals", "partners", "sent again", "one-step games", "numbered one-step games"],
)
def test_no_doubt(tmp_path, caplog, lines):
    assert read(write_lines(tmp_path / "log.csv", lines)).episodes
    assert not caplog.text
