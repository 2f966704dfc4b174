"""Whatever the decoder lets through, the stages take, store and report."""

import json
import random
from math import inf, nan

import msgspec
import numpy as np
import pytest

from gh_stream.analysis import Summarizer
from gh_stream.errors import BadRecordError
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, Player, Roles
from gh_stream.records.envelope import ENVELOPE, Envelope, decode_envelope, is_envelope
from gh_stream.records.frame import SCALAR_COLUMNS, VECTOR_COLUMNS, Column, Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.scores import SCORES
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring import Scorer
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State
from tests.support.matches import summary_of
from tests.support.play import Pipeline

NUMBERS = [0, -0.0, 1, -1, 0.5, 7, 5e-324, 1e-160, 1.7e9, 2**63, 9e99, -9e99, 1e308, inf, -inf, nan]
IDS = [-(2**63), -1, 0, 1, 2, 40, 2**53, 2**63 - 30, 2**63 - 1]
NAMES = ["", "a", "b", "a" * 256, "\x00", "狼", "ckpt-1", "ckpt-" + "9" * 30]
FLAGS = ["win", "hit", "goal_start", "goal_reached", ""]
ROLES = ["werewolf", "seer", "villager", "witch", "hunter", "guard"]
COLUMNS = sorted([*SCALAR_COLUMNS, *VECTOR_COLUMNS, "extras.x"])
EVENTS = {"name": "e", "strategy": "event", "events": {"start": ["hit"], "end": ["win"]}}
CONFIGS = [
    {},
    {"block_steps": 3, "rolling_matches": 2, "limits": {"kept_matches": 3, "agents": 4}},
    {"zscore": {"g": {"mean": [0], "sd": [1e-300]}}, "limits": {"open_episodes": 5}},
    {"horizons": [EVENTS | {"metrics": ["win_chance_added", "decision_latency", "goal_rate"]}]},
]


def frame(rng, matches):
    def sometimes(values, otherwise=None):
        return rng.choice(values) if rng.random() < 0.3 else otherwise

    size, first, stride = rng.choice([0, 1, 2, 5, 25]), sometimes(IDS, 0), sometimes([0, -1, 3], 1)
    ids = [min(max(sometimes(IDS[2:6], first + i * stride), IDS[0]), IDS[-1]) for i in range(size)]
    columns, buffers = [], []
    for name in rng.choices(COLUMNS, k=rng.choice([0, 2, 20])):
        width = rng.choice([1, 2, 3]) if name in VECTOR_COLUMNS else 1
        columns.append(Column(name, rng.choice(["<f4", "<f8", "<f8"]), width))
        pool = rng.sample(NUMBERS, rng.choice([1, 2, 8]))
        with np.errstate(over="ignore"):
            buffers.append(np.array(rng.choices(pool, k=size * width), columns[-1].dtype).tobytes())
    return Frame(
        EpisodeKey("g", sometimes(NAMES, ""), str(rng.randrange(matches)), name_of(rng), ""),
        np.array(ids if rng.random() < 0.5 else range(size), "<i8").tobytes(),
        tuple(columns),
        tuple(buffers),
        {flag: rng.choices(range(size), k=min(size, 3)) for flag in rng.sample(FLAGS, 2)},
        *(sometimes(NAMES, "") for _ in range(3)),
        outcome=rng.choice(["win", "loss", "draw", None]),
        end=rng.choice(["terminated", "terminated", "truncated", "abandoned", None, None]),
        episode_return=sometimes(list(map(float, NUMBERS))),
        episode_length=sometimes([0, 1, 2**63 - 1, 2**64 - 1]),
        team=sometimes(NAMES, ""),
        labels=sometimes([{name_of(rng): name_of(rng)}], {}),
        training_step=sometimes([0, 5, 2**53]),
        rank=sometimes([1, 2, 2**31]),
    )


def name_of(rng):
    return rng.choice(NAMES if rng.random() < 0.2 else "ab")


def match_record(rng):
    of = {"game": "w", "match_id": str(rng.randrange(4))}
    at = {"sequence": rng.choice([*range(30), 2**63 - 1]), "day": rng.choice([0, 1, 2, 10**6])}
    players = [Player(player=p, agent=name_of(rng), role=rng.choice(ROLES)) for p in "abc"]
    decision = Decision(
        **of | at,
        kind=rng.choice(["vote", "speech", "night", "vote", "speech", ""]),
        player=name_of(rng),
        action=rng.choice(["attack", "check", "poison", "save", ""]),
        target=name_of(rng),
        text=rng.choice(["", "I am the seer, and b is a wolf?", "狼" * 500]),
        seconds_taken=float(rng.choice(NUMBERS)),
        time_limit_seconds=float(rng.choice(NUMBERS)),
    )
    event = GameEvent(**of | at, name=rng.choice(["executed", "killed", ""]), player=name_of(rng))
    roles = Roles(**of, players=players[: rng.randint(1, 3)])
    return rng.choices([decision, event, roles, MatchEnd(**of)], [12, 3, 3, 1])[0]


def envelopes(rng, count):
    matches = rng.choice([3, 30, 100])
    for _ in range(count):
        envelope = Envelope(
            [frame(rng, matches) for _ in range(rng.choice([0, 1, 20]))],
            [match_record(rng) for _ in range(rng.choice([0, 4]))],
            dropped={name_of(rng): rng.choice([1, 2**48])},
            recorded_at=float(rng.choice(NUMBERS)),
        )
        try:
            yield decode_envelope(ENVELOPE.encode(envelope))
        except BadRecordError:
            continue


def assert_finite(figures):
    json.dumps(msgspec.to_builtins(figures), allow_nan=False)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_no_input_breaks_a_stage(seed):
    rng = random.Random(seed)
    pipeline = Pipeline(rng.choice([0, 3]), **CONFIGS[seed % len(CONFIGS)])
    sent = list(envelopes(rng, 24))
    for envelope in sent:
        pipeline.deliver(envelope).wait(rng.choice([0, 0, 1, 5, 400]))
        if rng.random() < 0.2:
            pipeline.restart()
    report = pipeline.wait(5).restart().report()
    counts = report.input
    assert counts.steps and report.rows
    letters = [each.payload for each in pipeline.dead_letters if is_envelope(each.payload)]
    refused = sum(decode_envelope(letter).steps for letter in letters)
    assert counts.steps + refused <= sum(envelope.steps for envelope in sent)
    assert_finite(report)
    assert_finite(summary_of(pipeline.aggregator))

    SCORES.decode(SCORES.encode(Scorer(pipeline.config, State()).apply(sent).scores))
    report, results = run_stages(sent, pipeline.config)
    assert_finite(report)
    assert_finite(Summarizer(Catalog(pipeline.config), is_live=False).summarize_leaders(results))
