"""A studio's mixed events through the tap: with no key, on three partitions."""

import asyncio
import json
import random

import pytest

from gh_stream.config.loading import parse_config
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import decode_envelope
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.kafka import tap_service
from gh_stream.runtime.kafka.decoding import MessageDecoder
from gh_stream.runtime.kafka.reordering import ReorderBuffer
from gh_stream.sources.mapping import Mapper
from tests.support import telemetry
from tests.support.services import eventually

MATCHES = 60


def produce(kafka, events):
    """Every other message is a list of three events."""
    rng, events, messages = random.Random(0), list(events), []
    while events:
        size = 3 if len(messages) % 2 else 1
        some, events = events[:size], events[size:]
        value = json.dumps(some if size > 1 else some[0]).encode()
        messages.append((None, value, rng.randrange(3)))
    kafka.produce("telemetry", messages)


def test_a_match_waits_for_a_tap_that_has_died_and_counts_each_event_once(fleet, kafka):
    events = telemetry.events(MATCHES)
    kills = [event for event in events if event["type"] == "kill"]
    kafka.create("telemetry", partitions=3)
    # The workers' own clock would close a match at once; the first tap's never does.
    fleet.configure(telemetry.CONFIG | {"late_seconds": 0})
    worker = fleet.worker().ready()
    fleet.configure(telemetry.CONFIG | {"late_seconds": 3600})
    tap = fleet.tap()
    produce(kafka, [event for event in events if event["type"] != "kill"])
    worker.report(open=MATCHES, episodes=0)
    tap.kill()

    produce(kafka, kills + events[:40])
    fleet.configure(telemetry.CONFIG | {"late_seconds": 0.5})
    fleet.tap()
    report = worker.report(open=0, episodes=4 * MATCHES, rejected=0, late=0, without_agent=0)
    assert telemetry.means(report["rows"]) == pytest.approx(telemetry.expected(events))
    assert report["input"]["unmapped"] >= MATCHES

    def page():
        return worker.request("/match?match_id=m2")

    assert "bot-2" in eventually(lambda: page().status == 200 and page().text)
    envelopes = [decode_envelope(message.value) for message in kafka.read("steps")]
    assert not any(envelope.frames for envelope in envelopes)


def test_what_a_tap_holds_when_its_group_rebalances_is_read_again(kafka, monkeypatch):
    """The rebalance empties the buffer just before the tap looks at how far it has read."""
    events = telemetry.events(5)
    kafka.create("telemetry", partitions=3)
    kafka.create("steps")
    produce(kafka, events)
    buffer = ReorderBuffer(PlainReader(Mapper.of(parse_config(telemetry.CONFIG))), 0.5, 1.0)
    end_offsets, forget = tap_service.end_offsets, tap_service._Tap._forget
    rebalances, stopping = [], asyncio.Event()

    async def rebalance_meanwhile(consumer, partitions):
        ends = await end_offsets(consumer, partitions)
        if not rebalances and not buffer.is_empty:
            await asyncio.sleep(0.6)  # so that it is time to ask what is settled
            rebalances.append(asyncio.Event())
            consumer._coordinator.request_rejoin()
            await rebalances[0].wait()
        return ends

    async def forget_and_linger(tap):
        await forget(tap)
        if rebalances:
            rebalances[0].set()
            await asyncio.sleep(1)

    monkeypatch.setattr(tap_service, "end_offsets", rebalance_meanwhile)
    monkeypatch.setattr(tap_service._Tap, "_forget", forget_and_linger)
    address, topic = KafkaAddress.parse(kafka.url), kafka.topic("telemetry")
    settings = tap_service.TapSettings(address, topic, "earliest", 10, 300, 1)

    def all_have_come():
        envelopes = (decode_envelope(message.value) for message in kafka.read("steps"))
        ids = {row.event_id for each in envelopes for match in each.rows for row in match.rows}
        return ids == {event["id"] for event in events if event["type"] != "purchase"}

    async def run():
        tap = tap_service.run_tap(settings, MessageDecoder(None), buffer, stopping)
        running = asyncio.create_task(tap)
        try:
            await asyncio.to_thread(eventually, all_have_come, 30, 0.5)
        finally:
            stopping.set()
            await running

    asyncio.run(run())
    assert rebalances
