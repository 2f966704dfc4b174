"""What a step may hold, and how an episode ends."""

import enum
import json
import math
import subprocess
import sys
import time
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_VECTOR_WIDTH
from gh_stream.recording import Recorder
from gh_stream.records.plain import PlainReader
from tests.support.recording import Sink, episodes_of, read_recording


class Tensor:
    """Converts as a PyTorch tensor that needs a gradient does: only once detached."""

    def __init__(self, values, detached=False):
        self.values, self.detached = values, detached

    def detach(self):
        return Tensor(self.values, detached=True)

    def cpu(self):
        return self

    def __array__(self, dtype=None, copy=None):
        if not self.detached:
            raise RuntimeError("can't call numpy() on a tensor that requires grad")
        return np.asarray(self.values, "f4")


class Move(enum.IntEnum):
    LEFT = 1


class Flag(enum.Enum):
    HIT = enum.auto()


def test_every_field_arrives(recorder, recorded, sink):
    labels = {"opponent": "v6", "role": "white", "seed": 3, "match_id": 7, "episode_id": "e"}
    with recorder.episode(agent="v7", **labels) as episode:
        episode.step(
            step_id=10,
            timestamp=1.5,
            state=np.array([[1, 2], [3, 4]], "f4"),
            action=1,
            action_prob=np.array([0.25, 0.75]),
            action_logits=[0, -math.inf],
            optimal_action=0,
            reward=2,
            potential_reward=0.5,
            lead=-1,
            resources=9,
            extras={"hp": np.int64(5)},
            event_flag=["hit", "low"],
        )
        episode.end("win")
    (got,) = recorded()
    assert (got.key.game, got.key.match_id, got.key.agent, got.key.episode_id) == (
        "g",
        "7",
        "v7",
        "e",
    )
    assert (got.labels, got.end, got.outcome) == (("v6", "white", "3"), "terminated", "win")
    assert got.steps == [
        {"step_id": 10, "timestamp": 1.5, "state": [1, 2, 3, 4], "action": 1, "reward": 2}
        | {"action_prob": [0.25, 0.75], "action_logits": [0, -math.inf], "optimal_action": 0}
        | {"potential_reward": 0.5, "lead": -1, "resources": 9, "extras.hp": 5}
        | {"flags": ["hit", "low"]}
    ]
    assert abs(sink.envelopes[0].recorded_at - time.time()) < 300


@pytest.mark.parametrize(
    ("fields", "column", "expected"),
    [
        ({"state": Tensor([1, 2])}, "state", [1, 2]),
        ({"state": {"b": np.array([2, 3]), "a": (1,)}}, "state", [1, 2, 3]),
        ({"state": np.arange(6, dtype="f4").reshape(2, 3).T}, "state", [0, 3, 1, 4, 2, 5]),
        ({"state": np.array([1, 2], ">f4")}, "state", [1, 2]),
        ({"state": np.array([1, 2], "f2")}, "state", [1, 2]),
        ({"state": np.array([1, 2], object)}, "state", [1, 2]),
        ({"state": array("i", [1, 2])}, "state", [1, 2]),
        ({"state": np.int64(4)}, "state", [4]),
        ({"state": np.array([1, np.nan], "f4")}, "state", [1, math.inf]),
        ({"action": np.array(2)}, "action", 2),
        ({"action": Tensor(2)}, "action", 2),
        ({"action": Move.LEFT}, "action", 1),
        ({"action": np.array([0.5, 1], "f4")}, "action_vector", [0.5, 1]),
        ({"action_prob": np.float32(0.5)}, "chosen_prob", 0.5),
        ({"action_prob": np.array(0.5, "f4")}, "chosen_prob", 0.5),
        ({"action": "up", "action_prob": {"up": 3, "down": 1}}, "chosen_prob", 0.75),
        ({"action": np.int64(2), "action_prob": {2: 3, 5: 1}}, "chosen_prob", 0.75),
        ({"reward": np.array([[1.5]])}, "reward", 1.5),
        ({"reward": Tensor([1.5])}, "reward", 1.5),
        ({"reward": math.nan}, "reward", math.inf),
        ({"event_flag": Flag.HIT}, "flags", ["HIT"]),
        ({"event_flag": np.array(["b", "a"])}, "flags", ["a", "b"]),
        ({"event_flag": {"a"}}, "flags", ["a"]),
        ({"event_flag": 0}, "flags", []),
        ({"timestamp": None}, "timestamp", None),
    ],
)
def test_values_are_taken_as_they_come(recorder, recorded, fields, column, expected):
    with recorder.episode() as episode:
        episode.step(**fields)
    assert recorded()[0][column] == [expected]


def test_the_recorders_clock_never_follows_a_games_own(recorder, recorded):
    with recorder.episode() as episode:
        episode.step(timestamp=1.5)
        episode.step()
        episode.step(timestamp=2.5)
    assert recorded()[0]["timestamp"] == [1.5, None, 2.5]


def test_a_game_may_reuse_its_objects(recorder, recorded):
    state, probabilities, nested, flags = (
        np.zeros(2, "f4"),
        [1.0, 0],
        {"x": np.zeros(1, int)},
        ["a"],
    )
    with recorder.episode() as episode:
        episode.step(state=state, action_prob=probabilities, action=nested, event_flag=flags)
        state += 1
        probabilities[0] = nested["x"][0] = 7
        flags.append("b")
    (step,) = recorded()[0].steps
    assert (step["state"], step["action_prob"]) == ([0, 0], [1, 0])
    assert (step["action_vector"], step["flags"]) == ([0], ["a"])


def _loop():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    "bad",
    [
        {"reward": "much"},
        {"reward": [1, 2]},
        {"reward": 10**400},
        {"state": ["a", "b"]},
        {"state": np.array([1j, 2])},
        {"state": _loop()},
        {"action": object()},
        {"action": b"12345678"},
        {"action_prob": np.ones(MAX_VECTOR_WIDTH + 1, "f4")},
        {"event_flag": "x" * 1000},
        {"extras": [1]},
        {"step_id": "next"},
        {"step_id": 2**70},
        {"win_chance": "even"},
        {"labels": ["dust"]},
        {"labels": dict.fromkeys(range(17), "x")},
        {"training_step": -1},
        {"rank": 1.5},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_value_costs_its_field_and_one_warning(recorder, sink, caplog, bad):
    with recorder.episode() as episode:
        episode.step(reward=1)
        episode.step(**{"reward": 5, "lead": 1} | bad)
        episode.step(reward=2)
        episode.step(**{"reward": 5, "lead": 2} | bad, outcome="win")
    recorder.flush(30)
    (got,) = sink.episodes
    kept = None if "reward" in bad else 5
    assert (got["reward"], got["lead"]) == ([1, kept, 2, kept], [None, 1, None, 2])
    assert (got["step_id"], got.outcome) == ([0, 1, 2, 3], "win")
    assert [next(iter(bad)) in reason for reason in sink.reasons] == [True]
    assert len(caplog.records) == 1


def test_what_belongs_to_the_episode_arrives_in_frames_and_in_a_file(sink, tmp_path):
    for destination in sink.url, tmp_path / "a.jsonl":
        with Recorder(destination) as recorder, recorder.match() as match:
            red = match.episode(team="red", labels={"map": "dust"}, training_step=np.int64(0))
            red.step(win_chance=0.25)
            recorder.flush(30)
            red.step(win_chance=np.float32(0.5), labels={"map": "later", "patch": 7.0})
            red.end("loss", rank=3)
            red.end(rank=1)
            match.episode().step(team=2, training_step=1e6, rank=1, outcome="win")
    for envelopes in sink.envelopes, [read_recording(tmp_path / "a.jsonl")]:
        red, blue = (got.facts for got in episodes_of(envelopes))
        assert (red["team"], red["training_step"], red["rank"]) == ("red", 0, 3)
        assert red["labels"] == {"map": "dust", "patch": "7"}
        assert (blue["team"], blue["training_step"], blue["rank"]) == ("2", 10**6, 1)
        assert episodes_of(envelopes)[0]["win_chance"] == [0.25, 0.5]


def test_players_of_one_agent_in_one_match_are_episodes_of_their_own(recorder, recorded):
    for player, reward in ("ann", 1), ("bob", 2):
        recorder.episode(match_id="m", player=player).step(reward=reward, terminated=True)
    assert [(got.facts["player"], got["reward"]) for got in recorded()] == [
        *(("ann", [1]), ("bob", [2]))
    ]


def test_an_image_is_left_out_and_its_steps_are_kept(recorder, recorded, caplog):
    with recorder.episode() as episode:
        for _ in range(3):
            episode.step(state=np.zeros((210, 160, 3), "u1"), reward=1)
    (got,) = recorded()
    assert (got["reward"], got["state"]) == ([1, 1, 1], [None] * 3)
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("last_step", "then", "expected"),
    [
        ({}, None, ("terminated", None)),
        ({}, {"outcome": "Draw", "truncated": True}, ("truncated", "draw")),
        ({"truncated": np.True_}, None, ("truncated", None)),
        ({"terminated": True, "truncated": True}, None, ("terminated", None)),
        ({"terminated": True}, {"outcome": "win"}, ("terminated", "win")),
        ({"event_flag": "loss"}, None, ("terminated", "loss")),
        ({"event_flag": "win", "terminated": False}, {"truncated": True}, ("truncated", "win")),
        ({"outcome": "win"}, {"outcome": "loss"}, ("terminated", "win")),
    ],
)
def test_endings(recorder, recorded, last_step, then, expected):
    with recorder.episode() as episode:
        episode.step(**last_step)
        recorder.flush(30)
        if then:
            episode.end(**then)
    (got,) = recorded()
    assert (got.end, got.outcome) == expected


def test_a_crash_abandons_the_episode(recorder, recorded):
    with pytest.raises(ZeroDivisionError), recorder.episode() as episode:
        episode.step(reward=1, outcome="win", terminated=False)
        episode.step(reward=1 / 0)
    (got,) = recorded()
    assert (got.end, got.outcome, got["reward"]) == ("abandoned", None, [1])


def test_episodes_without_a_block_end_when_dropped_or_closed(recorder, recorded, sink):
    recorder.episode().step(terminated=True)
    recorder.episode().step()
    kept = recorder.episode()
    kept.step()
    assert [got.end for got in recorded()] == ["terminated", "abandoned", None]
    recorder.close()
    assert sink.episodes[-1].end == "abandoned"


def test_a_step_after_the_end_and_a_wrong_outcome_are_rejected(recorder, sink):
    episode = recorder.episode()
    episode.step(reward=1)
    episode.end("victory")
    episode.step(reward=2)
    recorder.flush(30)
    (got,) = sink.episodes
    assert (got["reward"], got.end, got.outcome) == ([1], "terminated", None)
    assert "win, loss or draw" in sink.reasons[0]
    assert "already ended" in sink.reasons[1]


def test_one_agent_may_hold_both_seats_of_a_match(recorder, recorded):
    with recorder.episode(match_id=1) as first, recorder.episode(match_id=1) as second:
        first.step(reward=1)
        second.step(reward=-1)
    for role in ("white", "black"):
        with recorder.episode(match_id=2, role=role) as episode:
            episode.step(reward=0)
    assert [got.key.match_id for got in recorded()] == ["1", "1", "2", "2"]


def test_a_restart_is_no_replay_unless_the_run_is_the_same(sink):
    for settings_, ids in [({}, {"episode_id": 0}), ({"run_id": "r"}, {})] * 2:
        with Recorder(sink.url, **settings_) as recorder, recorder.episode(**ids) as episode:
            episode.step()
    assert len(sink.episodes) == 4
    for _ in range(2):
        with Recorder(sink.url, run_id="r") as recorder, recorder.episode(episode_id=0) as episode:
            episode.step()
    assert sink.envelopes[-1].frames[0].episode == sink.envelopes[-2].frames[0].episode


def test_a_closed_recorder_says_so(recorder, caplog):
    episode = recorder.episode()
    recorder.close()
    episode.step()
    assert "closed" in caplog.text
    with pytest.raises(GhStreamError, match="closed"):
        recorder.episode()


_numbers = st.floats(width=32) | st.integers(-5, 5)
_lists = st.lists(st.floats(width=32), min_size=3, max_size=3)
_vectors = _lists | _lists.map(np.array) | _lists.map(lambda values: np.array(values, "f4"))
_FIELDS = {
    "timestamp": st.floats(0, 9),
    "state": _vectors,
    "action": st.integers(0, 2) | st.sampled_from(["up", "null"]) | _vectors,
    "action_prob": _vectors | st.floats(0, 1),
    "action_logits": _vectors,
    "reward": _numbers | _numbers.map(np.float32),
    "lead": _numbers,
    "event_flag": st.sampled_from(["hit", "win", ["hit", "low"]]),
    "extras": st.dictionaries(st.sampled_from("ab"), _numbers),
}


@pytest.mark.slow
def test_frames_a_recording_and_plain_json_agree(tmp_path):
    path = tmp_path / "steps.jsonl"

    @settings(max_examples=60, deadline=None, derandomize=True, database=None)
    @given(
        st.lists(st.fixed_dictionaries({}, optional=_FIELDS), min_size=1, max_size=4), st.booleans()
    )
    def check(steps, regular):
        steps = [{"timestamp": None, "terminated": False} | step for step in steps]
        steps = steps[:1] * 3 if regular else steps
        path.write_bytes(b"")
        sink.envelopes.clear()
        for destination in (sink.url, path):
            with Recorder(destination, run_id="") as recorder, recorder.episode(match_id=1) as each:
                for step in steps:
                    each.step(**step)
        records = [{"match_id": 1, "step_id": i} | step for i, step in enumerate(steps)]
        records.append({"record": "episode_end", "match_id": 1})
        lines = [
            json.dumps(each, default=lambda value: value.tolist()).encode() for each in records
        ]
        expected = episodes_of([PlainReader().read_lines(lines)])
        assert len(expected[0].steps) == len(steps)
        assert sink.episodes == expected
        assert episodes_of([read_recording(path)]) == expected

    with Sink() as sink:
        check()


def test_importing_is_light():
    heavy = ("faust", "scipy", "openai", "duckdb", "aiokafka", "aiohttp", "gymnasium")
    script = (
        "import sys, gh_stream.recording as r; r.Recorder('http://127.0.0.1:1');"
        f"print([name for name in {heavy} if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


@pytest.mark.parametrize(
    "names",
    [
        enum.Enum("Numbered", {"UP": 0, "DOWN": 1, "WIN": 2}),
        enum.Enum("Named", {"UP": "u", "DOWN": "d", "WIN": "w"}),
        enum.Enum("Text", {"UP": "up", "DOWN": "down", "WIN": "win"}, type=str),
    ],
)
def test_an_enum_means_the_same_wherever_it_is_given(recorder, recorded, names):
    episode = recorder.episode(role=names.UP)
    episode.step(action=names.UP, action_prob={names.UP: 0.75, names.DOWN: 0.25})
    episode.step(event_flag=names.WIN)
    recorder.episode().end(names.WIN)
    by_flag, by_outcome = recorded()
    assert (by_flag["chosen_prob"][0], by_flag.labels[1].lower()) == (0.75, "up")
    assert by_flag.outcome == by_outcome.outcome == "win"


def test_a_text_enum_is_its_text(recorder, recorded):
    moves = enum.Enum("Moves", {"GO_UP": "up"}, type=str)
    with recorder.episode() as episode:
        episode.step(action=moves.GO_UP, optimal_action="up", event_flag=moves.GO_UP)
    (got,) = recorded()
    assert (got["action"], got["flags"]) == (got["optimal_action"], [["up"]])
