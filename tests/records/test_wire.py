"""Frames and plain JSON: what is good arrives whole, and what is bad costs only itself."""

import json
import os
import random
from tempfile import TemporaryFile

import msgspec
import pytest

from gh_stream.errors import NewerFormatError
from gh_stream.records.envelope import ENVELOPE, decode_envelope, encode_envelope
from gh_stream.records.framing import to_envelope
from gh_stream.records.plain import PlainReader
from gh_stream.sources import json_lines
from gh_stream.sources.mapping import Mapper
from tests.support.play import Pipeline, envelope, episode, random_episode

ROUNDS = int(os.environ.get("GH_STREAM_TEST_FUZZ_ROUNDS", 300))
GOOD = {"match_id": "m", "step_id": 1, "reward": 1}
ODD = [
    *(None, True, "", "x", "1", "\ud800", -1, 1.0, 1.5, 1e308, -1e308, 5e-324, 2**63 - 1, -(2**63)),
    *(2**70, 10**400, [10**400], float("nan"), float("inf"), [], [[]], [None], [1, [2]]),
    *([1e308] * 3, ["\ud800"], {}, {"a": None}, {"a": [1]}, {"\ud800": 1}, [{"a": 1}], "win", [0]),
    *("episode_end", "step", "true", "null"),
]


def nested(depth):
    return json.loads("[" * depth + "1" + "]" * depth)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"{", "not JSON"),
        (b"\xff\xfe\xfd", "not JSON"),
        (b"[1]", "one JSON object"),
        (b"[" * 100_000, "nested"),
        (b" " * 900_000 + b"{}", "limit"),
        ({"match_id": None}, "match_id or an episode_id"),
        ({"step_id": None}, "step_id"),
        ({"step_id": 1.5}, "step_id"),
        ({"step_id": 2**63}, "step_id"),
        ({"reward": "much"}, "reward"),
        ({"reward": [1, 2]}, "one number"),
        ({"reward": 10**400}, "reward"),
        ({"agent": "x" * 300}, "limit"),
        ({"outcome": "victory"}, "win, loss or draw"),
        ({"record": "vote"}, "record"),
        ({"gh_stream": 2}, "upgrade"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_record_is_rejected_with_its_reason_and_its_neighbours_are_kept(line, words):
    line = line if isinstance(line, bytes) else json.dumps(GOOD | line).encode()
    before, after = (json.dumps(GOOD | {"step_id": i}).encode() for i in (0, 2))
    read = PlainReader().read_lines([before, line, after])
    (rejection,) = read.rejections
    assert words in rejection.reason
    assert (rejection.origin, read.steps) == ("line 2", 2)
    assert line.startswith(rejection.payload)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("state", ["a"], "could not convert"),
        ("state", ["x" * 100_000] + [0] * 16_000, "could not convert"),
        ("state", [0] * 20_000, "limit"),
        ("state", nested(40), "nested"),
        ("extras", {str(i): 1 for i in range(100)}, "limit"),
        ("timestamp", "noon", "ISO 8601"),
        ("role", ["a"], "text or a number"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_field_is_reported_and_the_rest_of_its_step_is_kept(field, value, words):
    read = envelope([GOOD | {"step_id": 0}, GOOD | {field: value, "outcome": "win"}])
    ((frame,), (rejection,)) = read.frames, read.rejections
    assert (frame.arrays()["reward"].tolist(), frame.outcome) == ([1, 1], "win")
    assert rejection.reason.startswith(f"can't read {field}: ")
    assert words in rejection.reason


def test_orders_for_several_units_are_one_named_action():
    orders = [{"a": "north", "b": "spawn"}, {"b": "spawn", "a": "north"}, {"a": "south"}]
    (frame,) = envelope(episode("m", action=orders)).frames
    first, same, other = frame.arrays()["action"]
    assert first == same != other


def test_one_wide_step_does_not_pad_its_neighbours_into_a_huge_frame():
    read = envelope(episode("m", reward=[1] * 1000, state=[[0] * 16_000] + [None] * 999))
    assert (read.steps, read.rejections) == (1000, [])
    assert len(ENVELOPE.encode(read)) < 20 * 16_000 * 8


def test_messages_read_together_give_what_each_gives_alone():
    rng = random.Random(0)
    steps = [step for match in range(20) for step in random_episode(rng, match % 3, 8)]
    for step in rng.sample(steps, 40):
        step[rng.choice(["state", "action", "reward", "role", "record"])] = rng.choice(ODD)
    lines = [*map(json.dumps, steps), "", "{", '{"record": "match_end", "match_id": 1}']
    rng.shuffle(lines)
    bodies = {f"offset {n}": "\n".join(lines[n : n + n % 4]).encode() for n in range(len(lines))}
    bodies["frames"] = ENVELOPE.encode(envelope([GOOD]))
    reader = PlainReader()
    assert reader.read_each(bodies) == [reader.read(body, at) for at, body in bodies.items()]


def test_ids_are_the_same_as_numbers_and_as_text():
    steps = [GOOD | {"match_id": name, "step_id": i} for i, name in enumerate([7, 7.0, "7"])]
    assert [frame.size for frame in envelope(steps).frames] == [3]


def test_ids_past_64_bits_stay_apart():
    ids = [2**127 + 1, 2**127 + 2]
    for more in ({}, {"reward": float("nan")}, {"record": "episode_end"}):
        frames = envelope([GOOD | {"match_id": n, "seed": n} | more for n in ids]).frames
        assert [(f.episode.match_id, f.seed) for f in frames] == [(str(n), str(n)) for n in ids]


@pytest.mark.slow
@pytest.mark.parametrize("field", ["match_id", "step_id", "state", "action", "reward", "record"])
def test_a_line_means_the_same_alone_or_parsed_as_columns(field, monkeypatch):
    def meaning(line, least_for_columns):
        monkeypatch.setattr(json_lines, "MIN_COLUMNAR_ROWS", least_for_columns)
        lines = [line, json.dumps(GOOD | {"step_id": 2, "role": "r"}).encode()]
        texts = json_lines.JsonTexts.of(lines, lambda rows: [""] * len(rows))
        with TemporaryFile() as scratch:
            (batch,) = json_lines.json_batches(texts, Mapper({}), scratch)
        return to_envelope(PlainReader().table(batch))

    for value in [*ODD, " ", " a ", "Win", [" LOSS "]]:
        line = json.dumps(GOOD | {field: value}).encode()
        if b"0" * 400 not in line:  # past any float: infinite to one, unreadable to the other
            assert meaning(line, 1) == meaning(line, 3), line


@pytest.mark.parametrize(
    "last",
    [
        {"event_flag": "Win"},
        {"event_flag": float("nan"), "outcome": "WIN", "role": float("nan"), "terminated": 1.0},
        {"event_flag": [" win "], "outcome": float("nan"), "terminated": "Yes", "match_id": " m"},
    ],
)
def test_live_steps_may_be_spelled_as_in_files(last):
    (frame,) = envelope([GOOD | {"terminated": 0.0}, GOOD | {"step_id": 2} | last]).frames
    assert (frame.size, frame.outcome, frame.end, frame.role) == (2, "win", "terminated", "")
    assert set(frame.flags) <= {"win"}


def test_an_envelope_too_large_for_a_message_is_split_without_changing_a_result():
    rng = random.Random(3)
    whole = envelope([step for m in range(4) for step in random_episode(rng, m, 150)])
    messages = list(encode_envelope(whole, max_bytes=4000))
    assert max(map(len, messages)) <= 4000 < len(ENVELOPE.encode(whole)) / 10
    pieces = Pipeline()
    for message in messages:
        pieces.deliver(decode_envelope(message))
    assert pieces.report() == Pipeline().deliver(whole).report()


def test_a_newer_frame_is_refused_clearly():
    with pytest.raises(NewerFormatError, match="upgrade"):
        decode_envelope(msgspec.msgpack.encode(["steps", 99, {"anything": 1}]))


def survives(pipeline, body):
    """Whatever is read must go through both stages, their storage and the report."""
    read = PlainReader().read(body)
    for message in encode_envelope(read):
        pipeline.deliver(decode_envelope(message))
    return not read.rejections


def assert_sound(pipeline):
    report = pipeline.wait(1000).restart().report()
    assert report.input.steps
    json.dumps(msgspec.to_builtins(report), allow_nan=False)


@pytest.mark.slow
def test_damaged_frames_never_crash_the_stages():
    rng, pipeline, accepted = random.Random(0), Pipeline(), 0
    for match in range(ROUNDS):
        body = bytearray(ENVELOPE.encode(envelope(random_episode(rng, match, 4))))
        for _ in range(rng.choice([1, 1, 3])):
            body[rng.randrange(1, len(body))] = rng.choice([0, 0x7F, 0xFF, rng.randrange(256)])
        accepted += survives(pipeline, bytes(body[: rng.choice([None] * 9 + [60])]))
    assert 0 < accepted < ROUNDS
    assert_sound(pipeline)


@pytest.mark.slow
def test_odd_values_in_steps_never_crash_the_stages():
    fields = [*random_episode(random.Random(1), "m", 1)[0], "extras", "action_logits", "record"]
    fields += ["lead", "role", "seed", "opponent", "game", "event_flag", "action_prob"]
    rng, pipeline, accepted = random.Random(0), Pipeline(), 0
    for match in range(ROUNDS):
        steps = random_episode(rng, match, 2) if match % 2 else episode(match, reward=[1, 2, 3])
        for step in rng.sample(steps, rng.choice([1, 2])):
            step[rng.choice(fields)] = rng.choice(ODD)
        accepted += survives(pipeline, "\n".join(map(json.dumps, steps)).encode())
    assert 0 < accepted < ROUNDS
    assert_sound(pipeline)
