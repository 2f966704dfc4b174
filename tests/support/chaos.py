"""Feed workers and a tap through seeded faults, and compare them with an undisturbed run.

Example:
  python -m tests.support.chaos --faults 50 --steps 2000000
"""

import argparse
import logging
import math
import random
import signal
import tempfile
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from aiokafka.errors import KafkaError

from gh_stream.config.loading import parse_config
from gh_stream.records.scores import SCORES
from gh_stream.runtime.offline import run_stages
from tests.support.chaos_input import make_slices
from tests.support.fake_judge import FakeJudge, scored
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka, start_broker
from tests.support.services import eventually

FAULTS = ["kill score", "kill aggregate", "kill judge", "kill tap", "kill broker"]
FAULTS += ["pause score", "pause aggregate", "pause tap", "terminate", "join or leave"]
EAGER_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "1000"}
EAGER_COMPACTION |= {"min.cleanable.dirty.ratio": "0", "delete.retention.ms": "2000"}


class Chaos:
    """One process for each role. A replacement has a new, empty folder and cache."""

    def __init__(self, fleet, broker, rng):
        self.fleet, self.broker, self.rng = fleet, broker, rng
        self.members = {}
        for role in ("score", "aggregate", "judge", "tap"):
            self.start(role)

    def start(self, role):
        if role == "tap":
            self.members[role] = self.fleet.tap("--reorder-seconds", 2)
        else:
            roles = [] if role == "spare" else ["--role", role]
            seconds = self.rng.choice([0.2, 1, 5])
            self.members[role] = self.fleet.worker(*roles, "--checkpoint-seconds", seconds)

    def inject(self, fault):
        action, _, role = fault.partition(" ")
        if fault == "kill broker":
            self.settle()  # a process that is just starting would rightly refuse to wait for it
            self.broker.kill()
            self.broker.start()
        elif fault == "join or leave":
            if spare := self.members.pop("spare", None):
                spare.ready().stop()
            else:
                self.start("spare")
        elif action == "terminate":
            role = self.rng.choice(sorted(self.members))
            self.members[role].ready().stop()
            self.start(role)
        elif action == "kill":
            self.members[role].kill()
            self.start(role)
        else:
            self.pause(role)

    def pause(self, role):
        """Until its group has evicted it, and a successor has worked for a while."""
        zombie = self.members[role].ready()
        zombie.process.send_signal(signal.SIGSTOP)
        self.start(role)
        successor = self.members[role].ready()
        time.sleep(self.rng.uniform(0, 1.5))
        zombie.process.send_signal(signal.SIGCONT)
        time.sleep(self.rng.uniform(0, 1.5))
        successor.kill()
        self.members[role] = zombie

    def settle(self):
        """This also fails the run if a process has exited that was not told to."""
        for member in self.members.values():
            member.ready()


def feed(kafka, topic, messages, rounds):
    for number in range(rounds):
        some = messages[len(messages) * number // rounds : len(messages) * (number + 1) // rounds]
        while True:
            try:
                kafka.produce(topic, some)
                break
            except KafkaError:  # the broker is down; what is sent twice must not matter
                time.sleep(0.5)
        time.sleep(0.2)


def by_id(all_scores):
    """Windows and decisions by id, and how many came again. One that does must be the same."""
    found, repeats = {}, 0
    for scores in all_scores:
        windows = (window for some in scores.windows for window in some.windows())
        entries = [((w.episode, w.horizon, w.start), w) for w in windows]
        for key, entry in entries + [((d.episode, d.id), d) for d in scores.decisions]:
            repeats += key in found
            assert_same(found.setdefault(key, entry), entry)
    return found, repeats


def assert_same(actual, expected, path=()):
    """Sums may be added up in another order, and so differ in their last bits."""
    if actual == expected:
        return
    actual, expected = msgspec.to_builtins(actual), msgspec.to_builtins(expected)
    failure = f"at {path}: {str(actual)[:500]}, not {str(expected)[:500]}"
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), failure
        for key, value in expected.items():
            assert_same(actual[key], value, (*path, key))
    elif isinstance(expected, list | tuple):
        assert len(actual or ()) == len(expected), failure
        for index, value in enumerate(expected):
            assert_same(actual[index], value, (*path, index))
    else:
        assert isinstance(actual, float) and isinstance(expected, float), failure
        assert math.isclose(actual, expected, rel_tol=1e-9, abs_tol=1e-12), failure


def run(folder, seed, fault_count, steps):
    rng = random.Random(seed)
    faults = [
        f for _ in range(0, fault_count, len(FAULTS)) for f in rng.sample(FAULTS, len(FAULTS))
    ]
    faults = faults[:fault_count]
    slices = make_slices(seed, fault_count, steps, folder)
    broker = start_broker(folder / "broker", settings={"log.cleaner.backoff.ms": 500})
    try:
        with FakeJudge(lambda request: scored(zlib.crc32(request.prompt.encode()) % 101)) as llm:
            judge = {"url": llm.url, "model": "m", "budget": 0.3, "panel_budget": 0.1}
            config = {"rolling_matches": 10**6, "judge": judge}
            with Fleet(Kafka(broker.servers, "chaos"), folder, config) as fleet:
                chaos = disturb(fleet, broker, rng, faults, slices)
                judge["cache"] = str(folder / "undisturbed.sqlite")
                figures = compare(chaos, parse_config(config), slices)
    finally:
        broker.kill()
    return {"faults": dict(Counter(faults)), **figures}


def disturb(fleet, broker, rng, faults, slices):
    kafka = fleet.kafka
    kafka.create("telemetry", 2)
    kafka.create("score-changelog", 4, EAGER_COMPACTION)
    kafka.create("aggregate-changelog", 1, EAGER_COMPACTION)
    chaos = Chaos(fleet, broker, rng)
    chaos.settle()
    with ThreadPoolExecutor(1) as feeder:
        for number, (fault, each) in enumerate(zip(faults, slices, strict=True), 1):
            print(f"{time.strftime('%X')} fault {number}: {fault}", flush=True)
            feed(kafka, "telemetry", each.telemetry, rounds=1)
            feeding = feeder.submit(feed, kafka, "steps", each.steps, rounds=10)
            time.sleep(rng.uniform(0, 2.5))
            chaos.inject(fault)
            feeding.result()
            if rng.random() < 0.5:  # otherwise the next fault strikes during the recovery
                chaos.settle()
    return chaos


def compare(chaos, config, slices):
    kafka, undisturbed = chaos.fleet.kafka, []
    clean = (each.clean for each in slices)
    expected = msgspec.to_builtins(run_stages(clean, config, undisturbed.append).report)
    # The counts of repeated steps describe delivery, and may differ.
    del expected["input"]["duplicates"], expected["input"]["late"]

    def same_report():
        report = chaos.members["score"].get("/v1/report")
        assert_same({name: report["input"][name] for name in expected["input"]}, expected["input"])
        assert_same(report["cascade"], expected["cascade"])
        assert_same(report["rows"], expected["rows"])
        return report

    chaos.settle()
    report = eventually(same_report, seconds=120, every=1)
    chaos.settle()
    published, repeats = by_id(SCORES.decode(message.value) for message in kafka.read("scores"))
    wanted, _ = by_id(undisturbed)
    assert published.keys() == wanted.keys()
    for key, entry in wanted.items():
        assert_same(published[key], entry)
    for member in chaos.fleet.members:
        assert "Traceback" not in member.output, member.log
    changelog = kafka.read("aggregate-changelog")
    assert len(changelog) <= changelog[-1].offset, "the changelog was never compacted"
    assert report["cascade"]["light"] and report["input"]["duplicates"]
    return {
        "steps": report["input"]["steps"],
        "repeated steps": report["input"]["duplicates"],
        "late steps": report["input"]["late"],
        "episodes": report["input"]["episodes"],
        "decisions": report["cascade"]["decisions"],
        "verdicts": report["cascade"]["light"],
        "rows": len(report["rows"]),
        "windows and decisions": len(wanted),
        "published again": repeats,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    logging.disable()  # the feeder's client reports every retry
    with tempfile.TemporaryDirectory() as scratch:
        (place := (options.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        for name, figure in run(place, options.seed, options.faults, options.steps).items():
            print(f"{name}: {figure}")
    print("Nothing was missing, wrong or counted twice.")
