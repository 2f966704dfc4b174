"""The steps that every contestant gets: one seeded round of matches, played again under new ids."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import msgspec
import numpy as np
import orjson

from gh_stream.config.loading import load_config
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame, pack_columns
from gh_stream.records.frame_batch import NO_EPISODE, FrameBatch
from gh_stream.records.identity import EpisodeKey
from gh_stream.runtime.offline import run_stages

CONFIG_PATH = Path(__file__).with_name("config.yaml")
CONFIG = load_config(CONFIG_PATH)

MATCHES, MATCH_STEPS = 64, 1024
ROUND_STEPS = MATCHES * MATCH_STEPS
FLAG_RATES = {"hit": 0.005, "goal_start": 0.003, "goal_reached": 0.002}

Means = dict[tuple[str, str], float]  # by agent and metric


@cache
def matches() -> list[Frame]:
    rng = np.random.default_rng(0)
    return [_match(rng, number) for number in range(MATCHES)]


def _match(rng: np.random.Generator, number: int) -> Frame:
    def rounded(values: np.ndarray) -> np.ndarray:  # so that JSON and frames hold the same numbers
        return values.round(5).astype(np.float32)

    steps = np.arange(MATCH_STEPS)
    last_change = np.maximum.accumulate(np.where(rng.random(MATCH_STEPS) < 0.25, steps, 0))
    columns = {
        "timestamp": (steps / 30).round(4),
        "state": rounded(rng.normal(size=(MATCH_STEPS, 16))),
        "action": rng.integers(8, size=MATCH_STEPS)[last_change],
        "action_prob": rounded(rng.dirichlet(np.ones(8), MATCH_STEPS)),
        "reward": rng.integers(-8, 9, MATCH_STEPS) / 8,
    }
    rates = list(FLAG_RATES.values())
    drawn = rng.choice(len(rates) + 1, MATCH_STEPS, p=[*rates, 1 - sum(rates)])
    flags = {name: np.flatnonzero(drawn == i).tolist() for i, name in enumerate(FLAG_RATES)}
    return Frame(
        EpisodeKey("arena", "", str(number), f"v{number % 2}", str(number)),
        steps.tobytes(),
        *pack_columns(columns),
        flags=flags,
        outcome="win" if rng.random() < 0.5 else "loss",
        end="terminated",
    )


def pieces(match: Frame, size: int) -> list[Frame]:
    starts = range(0, MATCH_STEPS, size)
    cut = [match.take(np.arange(start, min(start + size, MATCH_STEPS))) for start in starts]
    return [msgspec.structs.replace(f, end=None, outcome=None) for f in cut[:-1]] + cut[-1:]


def renamed(frame: Frame, match_id: str, agent: str = "") -> Frame:
    key = EpisodeKey("arena", "", match_id, agent or frame.episode.agent, match_id)
    return msgspec.structs.replace(frame, episode=key)


def as_batch(frames: list[Frame]) -> FrameBatch:
    """Of frames with the same columns."""
    flags, start = {name: [] for name in FLAG_RATES}, 0
    for frame in frames:
        for name, rows in frame.flags.items():
            flags[name] += [start + row for row in rows]
        start += frame.size
    buffers = tuple(map(b"".join, zip(*(frame.buffers for frame in frames), strict=True)))
    step_ids = b"".join(frame.step_ids for frame in frames)
    return FrameBatch(
        [frame.episode for frame in frames],
        [frame.size for frame in frames],
        Frame(NO_EPISODE, step_ids, frames[0].columns, buffers, flags),
        outcome=[frame.outcome for frame in frames],
        end=[frame.end for frame in frames],
    )


def frames(rounds: int, size: int = 256) -> Iterator[Frame]:
    """A round's matches are all live at once, and take turns."""
    turns = list(zip(*(pieces(match, size) for match in matches()), strict=True))
    for round_ in range(rounds):
        for turn in turns:
            yield from (renamed(frame, f"{round_}-{frame.episode.match_id}") for frame in turn)


def json_steps(rounds: int) -> Iterator[tuple[bytes, bytes]]:
    """Each step's match id, and the step."""
    turns = list(zip(*map(_json_without_id, matches()), strict=True))
    for round_ in range(rounds):
        ids = [f"{round_}-{number}".encode() for number in range(MATCHES)]
        for turn in turns:
            for match_id, rest in zip(ids, turn, strict=True):
                yield match_id, b'{"match_id":"%s",%s' % (match_id, rest)


def _json_without_id(match: Frame) -> list[bytes]:
    columns = match.arrays()
    columns["action"] = columns["action"].astype(np.int64)
    flags = {row: name for name, rows in match.flags.items() for row in rows}
    steps = [
        {"game": "arena", "agent": match.episode.agent, "step_id": row}
        | {name: values[row] for name, values in columns.items()}
        | ({"event_flag": flags[row]} if row in flags else {})
        for row in range(MATCH_STEPS)
    ]
    steps[-1] |= {"terminated": True, "outcome": match.outcome}
    return [orjson.dumps(step, option=orjson.OPT_SERIALIZE_NUMPY)[1:] for step in steps]


@cache
def right_means() -> Means:
    """The same for any number of whole rounds."""
    rows = run_stages([Envelope(matches())], CONFIG).report.rows
    return {(row.agent, row.metric): row.mean for row in rows}


def check(name: str, means: Means) -> None:
    right = right_means()
    if means.keys() != right.keys() or any(abs(means[k] - right[k]) > 1e-6 for k in right):
        raise SystemExit(f"{name} gave other answers:\n{means}\nand not\n{right}")
