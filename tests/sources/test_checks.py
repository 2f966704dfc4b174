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
HEROES = ["match_id,gold,hero,outcome", "1,5,x,win", "1,6,y,loss", "2,7,x,win", "2,8,y,loss"]
TURNS = ["match_id,Seat,reward", "1,0,1", "1,1,1", "1,0,1"]
UNREAD = ["episode,reward,done", "1,1,0", "1,1,1", "2,1,1"]
TICKS = ["match_id,timestamp,reward", "1,0,1", "1,50,1", "1,100,1"]
RESULTS = ["step_id,outcome,last", "0,win,0", "1,win,0", "2,win,1", "0,loss,0", "1,loss,1"]


@pytest.mark.parametrize(
    ("lines", "words", "fields", "matches", "episodes"),
    [
        (APART, "in 1 such matches both won", {"run_id": "agent"}, 4, 4),
        (SEEDS, "1 step with the ids of an earlier step", {"run_id": "seed"}, 2, 2),
        (SEATS, "differ in 'role'", {"episode_id": ["match_id", "role"]}, 1, 2),
        (HEROES, "differ in 'hero'", {"episode_id": ["match_id", "hero"]}, 2, 4),
        (HEROES, "results differ in 2 episodes", {"agent": "hero"}, 2, 4),
        (TURNS, "differ in 'Seat'", {"agent": "Seat"}, 1, 2),
        (UNREAD, "'episode' as `episode_id`, 'done' as", {"episode_id": "episode"}, 2, 2),
        (TICKS, "50 s between", {"timestamp": {"from": "timestamp", "unit": "ms"}}, 1, 1),
        (RESULTS, "each such row ends an episode", {"terminated": "last"}, 2, 2),
    ],
)
def test_a_doubt_and_its_cure(tmp_path, lines, words, fields, matches, episodes):
    path = write_lines(tmp_path / "log.csv", lines)
    assert words in read(path).said

    log = read(path, fields=fields)
    found = log.episodes
    assert (len({each.key.match for each in found}), len(found)) == (matches, episodes)
    assert not log.warnings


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
def test_no_doubt(tmp_path, lines):
    assert read(write_lines(tmp_path / "log.csv", lines)).warnings == []


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["match_id,agent,reward", "1,bob,1", "1,BOB,1"], "'BOB' and 'bob' are spelled alike"),
        (["match_id,agent,reward", "1,Zo\xeb,1", "1,Zoe\u0308,1"], "count as two agents"),
        (["match_id,agent,reward", "1,bob,1", "1,,1"], "`default` in 1 row"),
        (["match_id,timestamp", "1,45355.41678", "1,45355.41680"], "spreadsheet's day numbers"),
    ],
)
def test_slips_of_a_hand_or_a_spreadsheet(tmp_path, lines, words):
    assert words in read(write_lines(tmp_path / "log.csv", lines)).said


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
def test_a_unix_clock_is_read_in_any_unit(tmp_path, ticks):
    steps = [{"match_id": 1, "timestamp": (1_760_000_000 + 2 * n) * ticks} for n in range(3)]
    log = read(write_lines(tmp_path / "a.jsonl", steps))
    assert log.episodes[0]["timestamp"] == pytest.approx([1.76e9 + n for n in (0, 2, 4)], abs=1e-6)
    assert ("Unix times in" in log.said) == (ticks > 1)


def test_a_stated_unit_is_applied(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"match_id": 1, "t": t} for t in (0, "50", 100)])
    log = read(path, fields={"timestamp": {"from": "t", "unit": "ms"}})
    assert log.episodes[0]["timestamp"] == [0, 0.05, 0.1]


@pytest.mark.parametrize(
    ("mark", "is_noticed"),
    [
        (lambda n, at: {"timestamp": n / 10}, True),
        (lambda n, at: {"uuid": f"e{n}", "timestamp": at / 10}, True),
        (lambda n, at: {"event_id": n % 2, "timestamp": n // 5}, False),
        (lambda n, at: {}, False),
    ],
    ids=["the same time", "the same id", "kinds of event and a coarse clock", "nothing to go by"],
)
def test_events_sent_twice(tmp_path, mark, is_noticed):
    order = [0, 1, 2, 2, 3, 4, 5, 6, 4, 7, 8, 9]
    steps = [{"match_id": 1, "reward": 1} | mark(n, at) for at, n in enumerate(order)]
    assert (
        "sent twice: 2 rows" in read(write_lines(tmp_path / "a.jsonl", steps)).said
    ) == is_noticed


def game(match, length, **last):
    return [{"match_id": match, "reward": 1} | marks for marks in [{}] * (length - 1) + [last]]


@pytest.mark.parametrize("has_step_ids", [True, False])
def test_workers_that_each_number_their_own_matches(tmp_path, has_step_ids):
    for worker, length in enumerate((3, 5)):
        steps = game(0, length, terminated=True)
        steps = [step | {"step_id": n} if has_step_ids else step for n, step in enumerate(steps)]
        write_lines(tmp_path / f"{worker}.jsonl", steps)
    assert "More than one file has an end for 1 episode" in read(tmp_path).said
    log = read(tmp_path, fields={"episode_id": "match_id", "match_id": None})
    assert ([len(episode.ids) for episode in log.episodes], log.warnings) == ([3, 5], [])


@pytest.mark.parametrize(
    ("mark", "unended", "end", "words"),
    [
        ({"terminated": True}, [2], "abandoned", "1 of 4 episodes stop without"),
        ({"outcome": "loss"}, [1, 2], "abandoned", "lean short"),
        ({"terminated": True}, [9, 9], "truncated", ""),
        ({"outcome": "win"}, [1, 2], "truncated", "count as finished"),
        ({"terminated": True}, [1, 2, 3, 4], "truncated", "count as finished"),
        ({}, [2], "truncated", ""),
    ],
    ids=["a crash", "a vector loop", "a time limit", "only wins", "most lack one", "no marks"],
)
def test_an_episode_without_the_end_mark_of_the_others(tmp_path, mark, unended, end, words):
    steps = [step for match in range(3) for step in game(match, 5, **mark)]
    steps += [step for n, length in enumerate(unended) for step in game(f"open {n}", length)]
    log = read(write_lines(tmp_path / "a.jsonl", steps))
    assert [episode.end for episode in log.episodes[3:]] == [end] * len(unended)
    assert words in log.said if words else not log.warnings
