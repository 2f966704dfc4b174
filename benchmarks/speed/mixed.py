"""A studio's topic of mixed events, with no key: the join's speed, and its memory."""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import orjson
import yaml

from benchmarks.speed.harness import (
    LEAST_SECONDS,
    PARTITIONS,
    PEERS,
    PEERS_PYTHON,
    Bench,
    Figures,
    Process,
    Runs,
    Service,
    await_commits,
    produce,
)
from benchmarks.speed.streams import our_windows
from tests.support import telemetry
from tests.support.kafka import Kafka
from tests.support.services import GH_STREAM, eventually

Events = list[dict[str, Any]]
Contestant = Callable[[Bench, Kafka, Events], float]  # it gives its CPU seconds
_SEATS = 4
_FEW = 4


def rate(bench: Bench, contestant: Contestant, matches: int) -> Runs:
    """In events a CPU second, without the cost of starting."""

    def cpu_seconds(events: Events) -> float:
        with bench.topics() as kafka:
            kafka.create("telemetry", PARTITIONS)
            _send(kafka, events)
            return contestant(bench, kafka, events)

    starting = cpu_seconds(telemetry.events(_FEW))
    while True:
        events = telemetry.events(matches)
        seconds = cpu_seconds(events) - starting
        if seconds >= LEAST_SECONDS:
            yield {"rate": len(events) / seconds}
        else:
            matches = math.ceil(matches * 1.2 * LEAST_SECONDS / max(seconds, 1))


def tap_and_worker(bench: Bench, kafka: Kafka, events: Events) -> float:
    """The worker also keeps the table of results, and works out intervals and verdicts."""
    tap, worker = _start(bench, kafka)
    _await_episodes(worker, _SEATS * len({event["data"]["match"] for event in events}))
    seconds = tap.stop().cpu_seconds + worker.stop().cpu_seconds
    _check("the tap", events, our_windows(kafka))
    return seconds


def quix(bench: Bench, kafka: Kafka, events: Events) -> float:
    kafka.create("scores", PARTITIONS)
    source, target = kafka.topic("telemetry"), kafka.topic("scores")
    arguments = kafka.servers, source, target, bench.folder / target
    peer = bench.start(PEERS_PYTHON, PEERS / "quix_events.py", *arguments)
    await_commits(kafka, target, source)
    topics = kafka.admin(lambda admin: admin.list_topics())
    (regrouped,) = (name for name in topics if name.startswith(f"repartition__{target}"))
    await_commits(kafka, target, regrouped)
    seconds = peer.stop().cpu_seconds
    results = (orjson.loads(message.value) for message in kafka.read("scores"))
    latest = {(each["match"], each["player"]): each for each in results}.values()
    sums = (
        (each["agent"], metric, each[count], 1 if metric == "win_rate" else each["minutes"])
        for each in latest
        for metric, count in zip(telemetry.METRICS, ("won", "kills", "deaths"), strict=True)
    )
    _check("Quix", events, sums)
    return seconds


def many_players(bench: Bench, players: int = 1_000_000, waves: int = 10) -> Figures:
    """The memory of the tap and a worker after each wave of matches, whose people are all new."""
    matches, rng, sizes = players // (_SEATS - 1) // waves + 1, random.Random(0), []
    with bench.topics() as kafka:
        kafka.create("telemetry", PARTITIONS)
        tap, worker = _start(bench, kafka)
        for wave in range(waves):
            numbers = range(wave * matches, (wave + 1) * matches)
            _send(kafka, [e for n in numbers for e in telemetry.match_events(n, rng, people=None)])
            _await_episodes(worker, _SEATS * numbers.stop)
            sizes.append(tap.megabytes() + worker.megabytes())
        series = sum(not line.startswith("#") for line in worker.http.metrics().splitlines())
    half = sizes[waves // 2 - 1]
    return {"half_mb": half, "last_mb": sizes[-1], "growth": sizes[-1] / half, "series": series}


def _send(kafka: Kafka, events: Events) -> None:
    rng = random.Random(0)
    messages = ((rng.randrange(PARTITIONS), None, orjson.dumps(event)) for event in events)
    produce(kafka, "telemetry", messages)


def _start(bench: Bench, kafka: Kafka) -> tuple[Process, Service]:
    config = bench.folder / "mixed.yaml"
    config.write_text(yaml.safe_dump(telemetry.CONFIG | {"late_seconds": 2}))
    worker = bench.worker(kafka, config=config).ready()
    address = ["--kafka", kafka.servers, "--topic-prefix", kafka.prefix]
    topic = ["--topic", kafka.topic("telemetry")]
    return bench.start(*GH_STREAM, "tap", *address, *topic, "--config", config), worker


def _await_episodes(worker: Service, count: int) -> None:
    eventually(lambda: worker.metrics("gh_stream_episodes_total") == [count], 900, every=0.5)


def _check(name: str, events: Events, sums: Iterable[tuple[str, str, float, float]]) -> None:
    totals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
    for agent, metric, total, weight in sums:
        totals[agent, metric] += total, weight
    for key, right in telemetry.expected(events).items():
        if not math.isclose(found := totals[key][0] / totals[key][1], right, rel_tol=1e-9):
            raise SystemExit(f"{name} gave {found} for {key}, and not {right}")
