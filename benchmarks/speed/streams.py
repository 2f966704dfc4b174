"""Steps a CPU second through Kafka. A run on next to no input gives the cost of starting, which is
taken off for every contestant. The published windows are read back and checked."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from zlib import crc32

import numpy as np
import orjson

from benchmarks.speed import workload
from benchmarks.speed.harness import (
    LEAST_SECONDS,
    PARTITIONS,
    PEERS,
    PEERS_PYTHON,
    Bench,
    Messages,
    Runs,
    as_messages,
    await_commits,
    produce,
)
from gh_stream.records.scores import SCORES
from tests.support.kafka import Kafka
from tests.support.services import GH_STREAM

# Runs on this many rounds of the workload, or 0 for a few messages, and gives its CPU seconds.
Contestant = Callable[[Bench, Kafka, int], float]
_FEW = 16
_FIELDS = {"match_id": "session", "step_id": "tick", "state": "obs", "action_prob": "policy"}


def rate(bench: Bench, contestant: Contestant, rounds: int) -> Runs:
    def cpu_seconds(rounds: int) -> float:
        with bench.topics() as kafka:
            return contestant(bench, kafka, rounds)

    starting = cpu_seconds(0)
    while True:
        seconds = cpu_seconds(rounds) - starting
        if seconds >= LEAST_SECONDS:
            yield {"rate": rounds * workload.ROUND_STEPS / seconds}
        else:
            rounds = math.ceil(rounds * 1.2 * LEAST_SECONDS / max(seconds, 1))


def worker_on_frames(bench: Bench, kafka: Kafka, rounds: int) -> float:
    _fill(kafka, "steps", _frames(rounds), rounds)
    worker = bench.worker(kafka).ready()
    worker.await_steps(rounds * workload.ROUND_STEPS or _FEW * 256)
    seconds = worker.stop().cpu_seconds
    _check("the worker", rounds, our_windows(kafka))
    return seconds


def tap_and_worker(bench: Bench, kafka: Kafka, rounds: int) -> float:
    """The steps have names of their own, as a real tap's do, which `fields` maps to ours."""
    theirs = ((partition, key, _respelled(step)) for partition, key, step in _json(rounds))
    _fill(kafka, "telemetry", theirs, rounds)
    config = bench.folder / "tap.yaml"
    config.write_text(f"fields: {json.dumps(_FIELDS)}")
    worker = bench.worker(kafka).ready()
    address = ["--kafka", kafka.servers, "--topic-prefix", kafka.prefix]
    tap = bench.start(
        *GH_STREAM, "tap", *address, "--config", config, "--topic", kafka.topic("telemetry")
    )
    worker.await_steps(rounds * workload.ROUND_STEPS or _FEW)
    seconds = tap.stop().cpu_seconds + worker.stop().cpu_seconds
    _check("the tap", rounds, our_windows(kafka))
    return seconds


def quix_on_steps(bench: Bench, kafka: Kafka, rounds: int) -> float:
    seconds = _peer(bench, kafka, PEERS_PYTHON, "quix_steps.py", _json(rounds), rounds)
    _check("Quix", rounds, _json_windows(kafka))
    return seconds


def quix_on_frames(bench: Bench, kafka: Kafka, rounds: int) -> float:
    seconds = _peer(bench, kafka, PEERS_PYTHON, "quix_frames.py", _frames(rounds), rounds)
    _check("Quix on frames", rounds, our_windows(kafka))
    return seconds


def faust_on_steps(bench: Bench, kafka: Kafka, rounds: int) -> float:
    seconds = _peer(bench, kafka, sys.executable, "faust_steps.py", _json(rounds), rounds)
    _check("plain Faust", rounds, _json_windows(kafka))
    return seconds


def fetch_only(bench: Bench, rounds: int = 40) -> Runs:
    while True:
        with bench.topics() as kafka:
            _fill(kafka, "steps", _frames(rounds), rounds)
            arguments = kafka.servers, kafka.topic("steps"), rounds * workload.ROUND_STEPS
            reader = bench.start(
                sys.executable, PEERS / "fetch_frames.py", *arguments, LEAST_SECONDS
            )
            reader.wait()
        yield {"rate": float(reader.output.read_text())}


def _peer(
    bench: Bench, kafka: Kafka, python: object, script: str, messages: Messages, rounds: int
) -> float:
    _fill(kafka, "input", messages, rounds)
    kafka.create("scores", PARTITIONS)
    source, target = kafka.topic("input"), kafka.topic("scores")
    peer = bench.start(python, PEERS / script, kafka.servers, source, target, bench.folder / target)
    await_commits(kafka, target, source)
    return peer.stop().cpu_seconds


def _fill(kafka: Kafka, name: str, messages: Messages, rounds: int) -> None:
    kafka.create(name, PARTITIONS)
    produce(kafka, name, messages if rounds else islice(messages, _FEW))


def _frames(rounds: int) -> Messages:
    return as_messages(workload.frames(rounds or 1))


def _json(rounds: int) -> Messages:
    return ((crc32(key) % PARTITIONS, key, step) for key, step in workload.json_steps(rounds or 1))


def _respelled(step: bytes) -> bytes:
    for ours, theirs in _FIELDS.items():
        step = step.replace(f'"{ours}"'.encode(), f'"{theirs}"'.encode())
    return step


def our_windows(kafka: Kafka) -> Iterable[tuple[str, str, float, float]]:
    for message in kafka.read("scores"):
        for scores in SCORES.decode(message.value).windows:
            places, values, weights = scores.arrays()
            agents = np.array([episode.agent for episode in scores.episodes])[places[:, 0]]
            for agent in set(agents.tolist()):
                sums = np.nansum((values * weights)[agents == agent], axis=0)
                totals = zip(
                    scores.metrics, sums, weights[agents == agent].sum(axis=0), strict=True
                )
                yield from ((agent, *total) for total in totals)


def _json_windows(kafka: Kafka) -> Iterable[tuple[str, str, float, float]]:
    for message in kafka.read("scores"):
        window = orjson.loads(message.value)
        for metric, (value, weight) in window["scores"].items():
            yield window["agent"], metric, value * weight, weight


def _check(name: str, rounds: int, windows: Iterable[tuple[str, str, float, float]]) -> None:
    if rounds:
        totals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
        for agent, metric, weighted_sum, weight in windows:
            totals[agent, metric] += weighted_sum, weight
        workload.check(name, {key: total / weight for key, (total, weight) in totals.items()})
