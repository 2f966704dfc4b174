"""A studio's mixed events through the tap: with no key, on three partitions."""

import json
import random

import pytest

from gh_stream.records.envelope import decode_envelope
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
