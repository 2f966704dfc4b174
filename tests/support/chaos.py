"""Feed workers and two taps on three brokers through seeded faults, and compare with a calm run.

Example:
  python -m tests.support.chaos --faults 200 --steps 2000000
"""

import argparse
import json
import logging
import math
import random
import signal
import tempfile
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml
from aiokafka.errors import InvalidPartitionsError, KafkaError

from gh_stream.config.loading import parse_config
from gh_stream.records.envelope import DEAD_LETTER, Envelope
from gh_stream.records.scores import SCORES
from gh_stream.runtime.offline import run_stages
from gh_stream.scoring.catalog import DEFAULT_HORIZONS
from tests.support import fragile, telemetry
from tests.support.chaos_input import EVENTS_GAME, make_slices
from tests.support.chaos_pulse import Pulse
from tests.support.fake_judge import FakeJudge, scored
from tests.support.fleet import Fleet
from tests.support.kafka import Kafka
from tests.support.network import CLIENTS, Cluster
from tests.support.services import eventually

FAULTS = ["kill score", "kill aggregate", "kill judge", "kill tap", "kill broker"]
FAULTS += ["pause score", "pause aggregate", "pause tap", "terminate", "join or leave"]
FAULTS += ["hang broker", "isolate broker", "split brokers", "split clients"]
FAULTS += ["add partition", "poison step"]
EAGER_COMPACTION = {"cleanup.policy": "compact", "segment.ms": "1000"}
EAGER_COMPACTION |= {"min.cleanable.dirty.ratio": "0", "delete.retention.ms": "2000"}
EAGER_COMPACTION |= {"min.insync.replicas": "2"}


class Chaos:
    """One process for each role. A replacement has a new, empty folder and cache."""

    def __init__(self, fleet, cluster, rng):
        self.fleet, self.cluster, self.rng = fleet, cluster, rng
        self.pulse = Pulse(fleet)
        self.partitions = 4
        self.told = Counter()  # messages on each tap's topic
        self.members = {}
        for role in ("score", "aggregate", "judge", "tap", "events"):
            self.start(role)

    def start(self, role):
        if role == "tap":
            self.members[role] = self.fleet.tap("--reorder-seconds", 2)
        elif role == "events":
            options = "--config", self.fleet.folder / "events.yaml", "--game", EVENTS_GAME
            self.members[role] = self.fleet.tap(*options, topic="events")
        else:
            roles = [] if role == "spare" else ["--role", role]
            seconds = self.rng.choice([0.2, 1, 5])
            self.members[role] = self.fleet.worker(*roles, "--checkpoint-seconds", seconds)

    def inject(self, fault):
        action, _, role = fault.partition(" ")
        if role in ("broker", "brokers", "clients"):
            self.cluster.wait_until_in_sync()
            self.harm_broker(fault, self.rng.choice(sorted(self.cluster.brokers)))
        elif fault == "add partition":
            self.add_partition()
        elif fault == "poison step":
            pass  # it is in the input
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
            for each in ("tap", "events") if role == "tap" else (role,):
                assert self.members[each].process.poll() is None, self.members[each].output
                self.members[each].kill()
                self.start(each)
        else:
            self.pause(self.rng.choice(["tap", "events"]) if role == "tap" else role)

    def harm_broker(self, fault, node):
        """The figures must move again while the harm lasts, wherever Kafka can do without it."""
        broker, peers = self.cluster.brokers[node], self.cluster.brokers.keys() - {node}
        if fault == "kill broker":
            broker.kill()
            self.pulse.wait()
            broker.start()
        elif fault == "hang broker":
            broker.process.send_signal(signal.SIGSTOP)
            self.pulse.wait()
            broker.process.send_signal(signal.SIGCONT)
        elif fault == "split clients":  # Kafka sees nothing wrong, and keeps the broker as leader
            self.cluster.split(node, [CLIENTS])
            time.sleep(self.fleet.session_seconds * 1.5)
        else:
            self.cluster.split(node, peers | {CLIENTS} if fault == "isolate broker" else peers)
            self.pulse.wait()
        self.cluster.heal()

    def add_partition(self):
        def is_tapped(name):
            group = f"tap-{self.fleet.kafka.topic(name)}"
            with suppress(KafkaError):
                return (
                    sum(self.fleet.committed(group, name, n) for n in range(3)) >= self.told[name]
                )

        def grown():
            with suppress(KafkaError):
                with suppress(InvalidPartitionsError):  # an earlier try has worked
                    self.fleet.kafka.grow("steps", self.partitions + 1)
                return True

        eventually(lambda: all(map(is_tapped, self.told)), seconds=180, every=0.5)
        eventually(grown)
        eventually(lambda: self.pulse.partitions > self.partitions)
        self.partitions += 1

    def pause(self, role):
        """Until its group has evicted it, and a successor has worked for a while."""
        zombie = self.members[role].ready()
        zombie.pause()
        self.start(role)
        successor = self.members[role].ready()
        time.sleep(self.rng.uniform(0, 1.5))
        zombie.pause(False)
        time.sleep(self.rng.uniform(0, 1.5))
        assert successor.process.poll() is None, successor.output
        successor.kill()
        self.members[role] = zombie

    def check_members(self):
        """This also fails the run if a process has exited that was not told to."""
        for member in self.members.values():
            member.ready()

    def settle(self):
        self.check_members()
        self.pulse.wait()


def feed(kafka, topic, messages, rounds):
    for number in range(rounds):
        some = messages[len(messages) * number // rounds : len(messages) * (number + 1) // rounds]
        feed_once(kafka, topic, some)
        time.sleep(0.2)


def feed_once(kafka, topic, messages):
    while True:
        try:
            return kafka.produce(topic, messages)
        except (KafkaError, AssertionError):  # a broker has not heard of a new partition yet
            time.sleep(0.5)


def feed_events(kafka, events, rng):
    """With no key. Ends are written last, or an outage could make an event later than allowed."""
    for are_ends in (False, True):
        some = [event for event in events if (event["type"] == "match_end") == are_ends]
        messages = [(None, json.dumps(event).encode(), rng.randrange(3)) for event in some]
        feed_once(kafka, "events", messages)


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


def new_cluster(folder, session_seconds=None):
    """`session_seconds` is how long Kafka waits for a silent worker or broker; else the usual."""
    session = {"broker.session.timeout.ms": (session_seconds or 9) * 1000}
    return Cluster(folder, {"log.cleaner.backoff.ms": 500, **session})


def run(cluster, folder, seed, fault_count, steps, session_seconds=None):
    rng = random.Random(seed)
    faults = [
        f for _ in range(0, fault_count, len(FAULTS)) for f in rng.sample(FAULTS, len(FAULTS))
    ]
    faults = faults[:fault_count]
    slices = make_slices(seed, faults, steps, folder)
    with FakeJudge(lambda request: scored(zlib.crc32(request.prompt.encode()) % 101)) as llm:
        judge = {"url": llm.url, "model": "m", "budget": 0.3, "panel_budget": 0.1}
        horizons = [*msgspec.to_builtins(DEFAULT_HORIZONS), fragile.HORIZON]
        config = {"rolling_matches": 10**6, "judge": judge, "horizons": horizons}
        config["abandon_after_seconds"] = 10**6  # a match may have no step in many slices
        config["block_steps"] = 10**6  # the pulse is one long episode
        config["event_rates"] = dict(sorted(telemetry.CONFIG["event_rates"].items()))
        (folder / "events.yaml").write_text(yaml.safe_dump(telemetry.CONFIG | {"late_seconds": 1}))
        kafka = Kafka(cluster.servers, "chaos")
        with Fleet(kafka, folder, config, session_seconds=session_seconds or 10) as fleet:
            kafka.create("telemetry", 2, replicas=3)
            kafka.create("events", 3, replicas=3)
            kafka.create("score-changelog", 4, EAGER_COMPACTION, replicas=3)
            kafka.create("aggregate-changelog", 1, EAGER_COMPACTION, replicas=3)
            chaos = Chaos(fleet, cluster, rng)
            freezes = disturb(chaos, faults, slices)
            judge["cache"] = str(folder / "undisturbed.sqlite")
            figures = compare(chaos, parse_config(config), slices)
    return {"faults": dict(Counter(faults)), **figures, **freezes}


def disturb(chaos, faults, slices):
    """The longest freeze of each kind: of the faults that overlapped no other, and of all."""
    kafka, rng, alone, overall = chaos.fleet.kafka, chaos.rng, {}, {}
    places = {}  # each match stays on its partition, as a Recorder's does
    chaos.settle()
    with chaos.pulse, ThreadPoolExecutor(1) as feeder:
        eventually(lambda: chaos.pulse.partitions)
        chaos.settle()
        was_calm = True
        for number, (fault, each) in enumerate(zip(faults, slices, strict=True), 1):
            print(f"{time.strftime('%X')} fault {number}: {fault}", end="", flush=True)
            feed(kafka, "telemetry", each.telemetry, rounds=1)
            feed_events(kafka, each.events, rng)
            chaos.told.update(telemetry=len(each.telemetry), events=len(each.events))
            placed = [
                (key, value, places.setdefault(key, zlib.crc32(key) % chaos.partitions))
                for key, value in each.steps
            ]
            feeding = feeder.submit(feed, kafka, "steps", placed, rounds=5)
            time.sleep(rng.uniform(0, 1.2))
            chaos.inject(fault)
            feeding.result()
            if is_calm := rng.random() < 0.7:  # otherwise the next fault strikes in the recovery
                chaos.settle()
            freeze = round(chaos.pulse.take_longest_freeze(), 1)
            print(f", {freeze} s", flush=True)
            for longest in (overall, alone) if was_calm and is_calm else (overall,):
                longest[fault] = max(longest.get(fault, 0), freeze)
            was_calm = is_calm
    return {"longest freeze, alone": alone, "longest freeze, overlaps included": overall}


def compare(chaos, config, slices):
    kafka, undisturbed = chaos.fleet.kafka, []
    clean = [
        *(each.clean for each in slices),
        Envelope([f for e in chaos.pulse.sent for f in e.frames]),
    ]
    expected = msgspec.to_builtins(run_stages(clean, config, undisturbed.append).report)
    # The counts of repeated steps describe delivery, and may differ.
    del expected["input"]["duplicates"], expected["input"]["late"], expected["input"]["unmapped"]
    events = [event for each in slices for event in each.events]
    joined, right = telemetry.means(expected["rows"], EVENTS_GAME), telemetry.expected(events)
    assert joined.keys() == right.keys()
    assert_same([joined[key] for key in right], list(right.values()))

    def same_report():
        report = chaos.members["score"].get("/v1/report")
        assert_same({name: report["input"][name] for name in expected["input"]}, expected["input"])
        assert_same(report["cascade"], expected["cascade"])
        assert_same(report["rows"], expected["rows"])
        return report

    chaos.check_members()
    report = eventually(same_report, seconds=180, every=1)
    chaos.check_members()
    chaos.cluster.wait_until_in_sync()
    published, repeats = by_id(SCORES.decode(message.value) for message in kafka.read("scores"))
    wanted, _ = by_id(undisturbed)
    assert published.keys() == wanted.keys()
    for key, entry in wanted.items():
        assert_same(published[key], entry)
    for member in chaos.fleet.members:
        output = member.output
        assert output.count("Traceback") == output.count("goes to the dead letters"), member.log
    letters = {DEAD_LETTER.decode(message.value).origin for message in kafka.read("dead-letters")}
    assert len(letters) == expected["input"]["rejected"]
    assert not chaos.pulse.resets, f"a counter stepped backwards: {chaos.pulse.resets}"
    assert not [warning for warning in report["warnings"] if "Kafka may lose" in warning]
    changelog = kafka.read("aggregate-changelog")
    assert len(changelog) <= changelog[-1].offset, "the changelog was never compacted"
    assert report["cascade"]["light"] and report["input"]["duplicates"]
    return {
        "steps": report["input"]["steps"],
        "repeated steps": report["input"]["duplicates"],
        "late steps": report["input"]["late"],
        "episodes": report["input"]["episodes"],
        "mixed events": len(events),
        "decisions": report["cascade"]["decisions"],
        "verdicts": report["cascade"]["light"],
        "dead letters": len(letters),
        "partitions": chaos.partitions,
        "rows": len(report["rows"]),
        "windows and decisions": len(wanted),
        "published again": repeats,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--steps", type=int, default=2_000_000)
    parser.add_argument("--session-seconds", type=int, help="of workers and brokers; else 10 and 9")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    logging.disable()  # the feeder's client reports every retry
    with tempfile.TemporaryDirectory() as scratch:
        (place := (options.keep or Path(scratch)).resolve()).mkdir(exist_ok=True)
        seconds = options.session_seconds
        with new_cluster(place, seconds) as brokers:
            figures = run(brokers, place, options.seed, options.faults, options.steps, seconds)
        for name, figure in figures.items():
            print(f"{name}: {figure}")
    print("Nothing was missing, wrong or counted twice.")
