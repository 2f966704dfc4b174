"""What one worker can carry: live matches, agents, open episodes, and time."""

import asyncio
import signal
import sys
import time
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from aiokafka import AIOKafkaProducer
from msgspec.structs import replace

from benchmarks.speed import workload
from benchmarks.speed.harness import (
    PARTITIONS,
    Bench,
    Figures,
    Process,
    as_messages,
    await_commits,
    produce,
    read_since,
)
from gh_stream.recording import send
from gh_stream.recording.transports.kafka import partition_of
from gh_stream.records.envelope import Envelope, encode_envelope, split_by_match
from gh_stream.records.frame import Frame
from gh_stream.records.totals import TOTALS
from tests.support.kafka import Kafka
from tests.support.services import eventually

_FOLLOWED = ("gh_stream_steps_total", "gh_stream_lag_messages", "gh_stream_verdict_steps")
_STEPS_A_SECOND = 30
_FRAME_STEPS = 8  # what a recorder has of each match when it flushes, about four times a second


def live(
    bench: Bench,
    matches: int,
    agents: int = 2,
    seconds: int = 32,
    apart: bool = False,
    batched: bool = False,
) -> Figures:
    """Matches at 30 steps a second. With more than 2 agents, their rolling windows start full.

    With `apart`, a second worker scores, and the figures of cores and memory are the aggregator's.
    With `batched`, a message holds a batch, and not a frame for each match.
    """
    period = _FRAME_STEPS / _STEPS_A_SECOND
    with bench.topics() as kafka:
        config = _config(bench, "limits: {agents: 10000}")
        worker = bench.worker(kafka, *["--role", "aggregate"] * apart, config=config).ready()
        if apart:
            bench.worker(kafka, "--role", "score", config=config).ready()
        before = 0
        if agents > 2:
            before = _fill_windows(kafka.url, agents)
            worker.await_steps(before)
            time.sleep(5)
        game = _start_playing(bench, kafka, matches, agents, seconds, int(batched))
        seen, scrapes, cpu, began = [], [], worker.cpu_seconds(), time.time()
        total = int(seconds / period) * matches * _FRAME_STEPS
        while not seen or min(seen[-1][1], seen[-1][3]) < total:
            asked = time.time()
            steps, lag, in_verdicts = worker.metrics(*_FOLLOWED)
            seen.append((time.time(), steps - before, lag, in_verdicts - before))
            scrapes.append(time.time() - asked)
            time.sleep(0.05 if agents == 2 else 0.1)
        load = (worker.cpu_seconds() - cpu) / (time.time() - began)
        game.wait()
        # A step's delay runs from when it was played until a scrape first counts that many steps.
        played = float(game.output.read_text()) + np.arange(0, total, 100) / total * seconds
        times, counts, lags, in_verdicts = np.array(seen).T
        delays, verdict_delays = (
            times[np.searchsorted(each, np.arange(0, total, 100), side="right")] - played
            for each in (counts, in_verdicts)
        )
        quarters = np.array_split(delays, 4)
        return {
            "p50_seconds": float(np.median(delays)),
            "p99_seconds": float(np.quantile(delays, 0.99)),
            "verdict_p99_seconds": float(np.quantile(verdict_delays, 0.99)),
            "first_quarter_mean_seconds": float(quarters[0].mean()),
            "last_quarter_mean_seconds": float(quarters[-1].mean()),
            "most_lag_messages": lags.max(),
            "longest_pause_seconds": _longest_pause(kafka, played[0]),
            "slowest_scrape_seconds": max(scrapes),
            "cores": load,
            "rss_mb": worker.megabytes(),
        }


def _longest_pause(kafka: Kafka, since: float) -> float:
    """The longest time for which steps were waiting, and SCORE published no totals."""
    steps = read_since(kafka, "steps", PARTITIONS, since)
    sent = {(message.partition, message.offset): message.timestamp / 1000 for message in steps}
    longest, published_at, next_offsets = 0.0, since, dict(sorted(sent, reverse=True))
    for message in read_since(kafka, "totals", 1, since):
        if position := TOTALS.decode(message.value).position:
            waiting_since = min(sent.get(each, np.inf) for each in next_offsets.items())
            longest = max(longest, message.timestamp / 1000 - max(published_at, waiting_since))
            published_at = message.timestamp / 1000
            next_offsets[position[0]] = position[1] + 1
    return longest


def open_episodes(bench: Bench, episodes: int) -> Figures:
    """Memory for episodes that are 300 steps in, and the time to take them over after `kill -9`."""
    begun = [match.take(np.arange(300)) for match in workload.matches()]
    frames = (
        replace(workload.renamed(begun[n % len(begun)], str(n)), end=None, outcome=None)
        for n in range(episodes)
    )
    with bench.topics() as kafka:
        worker = bench.worker(kafka, "--session-seconds", 6).ready()
        empty = worker.megabytes()
        produce(kafka, "steps", as_messages(frames))
        worker.await_steps(episodes * 300)
        await_commits(kafka, kafka.topic("score"), kafka.topic("steps"))
        kilobytes = (worker.megabytes() - empty) * 1024 / episodes
        worker.popen.send_signal(signal.SIGKILL)
        time.sleep(7)  # until the group has noticed, which is a setting and not work
        began = time.monotonic()
        successor = bench.worker(kafka).ready()
        successor.await_steps(episodes * 300)
        return {"kb_an_episode": kilobytes, "recovery_seconds": time.monotonic() - began}


def split(bench: Bench, rounds: int = 40) -> Figures:
    """Two scoring workers and an aggregator, each its own process: on a backlog, then live."""
    with bench.topics() as kafka:
        aggregator = bench.worker(kafka, "--role", "aggregate").ready()
        scorers = [bench.worker(kafka, "--role", "score") for _ in range(2)]
        time.sleep(10)  # for the second to take its share of the partitions
        workers = [aggregator, *(scorer.ready() for scorer in scorers)]
        before = np.array([worker.cpu_seconds() for worker in workers])
        produce(kafka, "steps", as_messages(workload.frames(rounds)))
        aggregator.await_steps(steps := rounds * workload.ROUND_STEPS)
        aggregating, *scoring = np.array([worker.cpu_seconds() for worker in workers]) - before
        game = _start_playing(bench, kafka, 1000, 2, 32, 0)
        cpu, began = aggregator.cpu_seconds(), time.time()
        game.wait()
        live_cores = (aggregator.cpu_seconds() - cpu) / (time.time() - began)
        return {
            "partitions": PARTITIONS,
            "busier_scorers_share": max(scoring) / sum(scoring),
            "scoring_us_a_step": sum(scoring) / steps * 1e6,
            "aggregating_us_a_step": aggregating / steps * 1e6,
            "aggregating_cores_for_1000_live_matches": live_cores,
        }


def flat_memory(bench: Bench) -> Figures:
    """`serve` after 20,000 episodes and up to ten times as many; and along one endless episode.

    Input comes in portions, so that no backlog is counted, and the memory of ids starts full.
    """
    figures, config = {}, _config(bench, "limits: {finished_episodes: 10000}")
    match = replace(workload.matches()[0], end=None, outcome=None)

    def episodes(first: int, stop: int) -> Iterator[Frame]:
        short = replace(match.take(np.arange(32)), end="terminated", outcome="win")
        return (workload.renamed(short, str(n)) for n in range(first, stop))

    def endless(first: int, stop: int) -> Iterator[Frame]:
        starts = range(first * match.size, stop * match.size, match.size)
        return (replace(match, step_ids=(match.ids() + start).tobytes()) for start in starts)

    for name, frames, size, portion, marks in [
        ("episodes", episodes, 32, 2000, (10, 30, 100)),
        ("endless", endless, 1024, 200, (25, 50, 100)),  # the rolling window is full at the first
    ]:
        with bench.topics():
            server = bench.service("serve", "--data-dir", bench.folder / name, config=config)
            url, megabytes = server.ready().http.url, []
            for first, stop in pairwise(range(0, marks[-1] * portion + 1, portion)):
                send(_envelopes(frames(first, stop), 8192 // size), url)
                server.await_steps(stop * size)
                megabytes.append(server.megabytes())
                if len(megabytes) in marks:
                    figures[f"{name}_{stop * size}_steps_mb"] = float(np.median(megabytes[-5:]))
    return figures


def _envelopes(frames: Iterator[Frame], each: int) -> Iterator[Envelope]:
    while some := list(islice(frames, each)):
        yield Envelope(some)


def _config(bench: Bench, more: str) -> Path:
    path = bench.folder / "config.yaml"
    path.write_text(f"{workload.CONFIG_PATH.read_text()}{more}\n")
    return path


def _fill_windows(url: str, agents: int, steps: int = 32) -> int:
    short = [match.take(np.arange(steps)) for match in workload.matches()]
    total = agents * workload.CONFIG.rolling_matches
    frames = (workload.renamed(short[n % 61], f"old-{n}", f"v{n % agents}") for n in range(total))
    send(_envelopes(frames, 1000), url)
    return total * steps


def _start_playing(bench: Bench, kafka: Kafka, *sizes: int) -> Process:
    game = bench.start(sys.executable, "-m", __name__, kafka.servers, kafka.topic("steps"), *sizes)
    eventually(game.output.read_text, seconds=300)
    return game


def _play(servers: str, topic: str, matches: int, agents: int, seconds: int, batched: int) -> None:
    """Send each match's steps as recorders would, on time. Prints when the first was played.

    The messages are made beforehand, since recorders would not share the worker's two cores.
    """
    pieces = [workload.pieces(match, _FRAME_STEPS) for match in workload.matches()]
    period, length = _FRAME_STEPS / _STEPS_A_SECOND, len(pieces[0])

    def messages(tick: int) -> list[tuple[int, bytes]]:
        frames = []
        for slot in range(matches):  # staggered, so that some match is always ending
            game, place = divmod(tick + slot, length)
            frame = pieces[slot % len(pieces)][place]
            if game == slot // length:  # it joins its first match midway, and counts from 0
                frame = replace(frame, step_ids=pieces[0][tick].step_ids)
            frames.append(workload.renamed(frame, f"{slot}-{game}", f"v{slot % agents}"))
        parts = split_by_match(Envelope(frames), lambda match: partition_of(match, PARTITIONS))
        if batched:
            parts = {at: Envelope(batches=[workload.as_batch(p.frames)]) for at, p in parts.items()}
        return [(at, value) for at, part in parts.items() for value in encode_envelope(part)]

    async def play(ticks: list[list[tuple[int, bytes]]]) -> None:
        async with AIOKafkaProducer(bootstrap_servers=servers, enable_idempotence=True) as producer:
            print(began := time.time(), flush=True)
            for tick, own in enumerate(ticks, 1):
                await asyncio.sleep(began + tick * period - time.time())
                for partition, value in own:
                    await producer.send(topic, value, partition=partition)

    asyncio.run(play([messages(tick) for tick in range(int(seconds / period))]))


if __name__ == "__main__":
    _play(*sys.argv[1:3], *map(int, sys.argv[3:]))
