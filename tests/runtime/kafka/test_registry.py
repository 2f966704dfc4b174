"""Bytes from Confluent's serializers, with their schemas in a real registry."""

import asyncio
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest
import yaml
from aiokafka import TopicPartition
from click.testing import CliRunner
from confluent_kafka.schema_registry import Schema, SchemaReference

from gh_stream.cli import main
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.envelope import decode_envelope
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.kafka import decoding
from gh_stream.sources.registry import RegistryDownError, open_decoder
from scripts.kafka import free_port
from tests.support import telemetry
from tests.support.files import write_lines
from tests.support.registry import (
    Serializers,
    behind_gateway,
    message_type,
    record_schema,
    running_registry,
)
from tests.support.services import eventually

PASSWORD = "s3cr/t@#:word"
STEP = record_schema("Step", match_id="string", step_id="long", reward="double")
SEAT_PROTO = """
syntax = "proto3";
package studio;
message Seat { string account = 1; string bot = 2; int32 score = 3; optional int32 rank = 4; }
"""
EVENT_PROTO = """
syntax = "proto3";
package studio;
import "google/protobuf/timestamp.proto";
import "seat.proto";
message Unused {}
message Events {
  enum Kind { START = 0; END = 1; }
  message Event {
    Kind kind = 1;
    int64 match_id = 2;
    google.protobuf.Timestamp at = 3;
    repeated Seat seats = 4;
    map<string, double> stats = 5;
    oneof payload { Seat joined = 6; string chat = 7; }
  }
}
"""
TELEMETRY_PROTO = """
syntax = "proto3";
message Event { string id = 1; string type = 2; int64 time = 3; Data data = 4; }
message Seat { string account = 1; string team = 2; string bot = 3; string result = 4; }
message Data {
  string match = 1; string map = 2; string killer = 3; string victim = 4; string account = 5;
  string item = 6; repeated Seat roster = 7; repeated Seat results = 8;
}
"""


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    with running_registry(tmp_path_factory.mktemp("registry")) as url:
        yield url


@pytest.fixture
def serializers(registry):
    return Serializers(registry, uuid.uuid4().hex)


def decoded(url, data):
    return json.loads(open_decoder(url).decode(data))


def sent(kafka):
    envelopes = [decode_envelope(message.value) for message in kafka.read("steps")]
    ids = [n for envelope in envelopes for frame in envelope.frames for n in frame.ids()]
    return sorted(ids), [each.reason for envelope in envelopes for each in envelope.rejections]


def steps(write, ids, **more):
    return [write({"match_id": "m", "step_id": n, "reward": 1.0, **more}) for n in ids]


def test_avro_with_a_reference_unions_and_logical_types(registry, serializers):
    kill = record_schema("studio.Kill", killer="string", weapon=["null", "string"])
    serializers.client.register_schema("kill", Schema(json.dumps(kill), "AVRO"))
    schema = record_schema(
        "studio.Event",
        time={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2},
        side=["null", {"type": "enum", "name": "Side", "symbols": ["RED", "BLUE"]}],
        data=[record_schema("Chat", text="string"), "studio.Kill"],
    )
    write = serializers.avro(schema, [SchemaReference("studio.Kill", "kill", 1)])
    time = datetime(2026, 1, 5, tzinfo=UTC)
    data = write({"time": time, "price": Decimal("1.25"), "side": "RED", "data": {"killer": "a"}})
    assert decoded(registry, data) == {
        "_schema": "Event",
        "time": 1_767_571_200_000,
        "price": 1.25,
        "side": "RED",
        "data": {"_schema": "Kill", "killer": "a", "weapon": None},
    }
    for damaged in (data[:-2], data + b"x", data[:3]):
        with pytest.raises(BadRecordError):
            decoded(registry, damaged)


def test_protobuf_from_a_descriptor_and_from_the_text_of_its_files(registry, serializers):
    event = message_type("studio.Events.Event", EVENT_PROTO, {"seat.proto": SEAT_PROTO})
    seats = [{"account": "a"}, {"bot": "v7", "score": 2, "rank": 0}]
    record = {"match_id": 2**60 + 1, "at": {"seconds": 60}, "stats": {"hp": 0.5}, "chat": "gg"}
    data = serializers.protobuf(event)(record | {"seats": seats})
    expected = record | {
        "_schema": "Event",
        "kind": "START",
        "at": "1970-01-01T00:01:00Z",
        "seats": [{"account": "a", "score": 0}, seats[1]],
        "payload": "chat",
    }
    assert decoded(registry, data) == expected

    register = serializers.client.register_schema
    register("seat-text", Schema(SEAT_PROTO, "PROTOBUF"))
    references = [SchemaReference("seat.proto", "seat-text", 1)]
    as_text = register("event-text", Schema(EVENT_PROTO, "PROTOBUF", references))
    assert decoded(registry, b"\0" + as_text.to_bytes(4) + data[5:]) == expected
    with pytest.raises(BadRecordError, match="does not fit its schema"):
        decoded(registry, data[:5] + b"\x02\x08")


def test_a_guid_in_a_header_and_a_schema_that_a_replica_gets_late(
    registry, serializers, monkeypatch
):
    (data,), guid = steps(serializers.avro(STEP), [7]), uuid.uuid4()
    headers = [("__value_schema_id", b"\1" + guid.bytes)]
    message = SimpleNamespace(offset=3, timestamp=0, value=data[5:], headers=headers)
    source = TopicPartition("telemetry", 0)
    with behind_gateway(registry, "tap:pass") as gateway:
        decoder = decoding.MessageDecoder(open_decoder(gateway.url.replace("//", "//tap:pass@")))
        gateway.aliases[f"/schemas/guids/{guid}"] = "/schemas/ids/999999"
        monkeypatch.setattr(decoding, "_LAG_SECONDS", 1e6)
        with pytest.raises(RegistryDownError, match=f"no schema {guid} yet"):
            asyncio.run(decoder.decode({source: [message]}))

        gateway.aliases[f"/schemas/guids/{guid}"] = f"/schemas/ids/{int.from_bytes(data[1:5])}"
        monkeypatch.setattr(decoding, "_LAG_SECONDS", 0)
        unknown = SimpleNamespace(offset=4, timestamp=0, value=b"\0\0\1\0\0", headers=[])
        fetched = {source: [message, unknown]}
        (rejection,) = asyncio.run(decoder.decode(fetched))
    assert json.loads(fetched[source][0].value)["step_id"] == 7
    assert (rejection.origin, rejection.payload) == (
        "telemetry partition 0 offset 4",
        unknown.value,
    )
    assert "has no schema 65536" in rejection.reason


def test_no_error_shows_the_password(registry):
    with behind_gateway(registry, "tap:another") as gateway:
        host = gateway.url.removeprefix("http://")
        causes = {
            f"http://tap:{PASSWORD}@{host}": "refuses the login",
            f"http://tap:{PASSWORD}@127.0.0.1:{free_port()}": "gives no answer",
            f"http://tap:another@{host}/elsewhere": "must be the URL",
            f"tap:{PASSWORD}@{host}": "must be one URL",
            f"http://tap:{PASSWORD}{host}": "must be one URL",
        }
        for url, cause in causes.items():
            with pytest.raises(GhStreamError, match=cause) as raised:
                decoded(url, b"\0\0\0\0\1")
            assert not any(part in str(raised.value) for part in ("s3cr", "another", "Basic"))


def test_an_outage_and_new_schemas_in_mid_stream_lose_nothing(fleet, kafka, registry, serializers):
    kafka.create("telemetry", partitions=2)
    kafka.create("steps")
    kafka.produce("telemetry", steps(serializers.avro(STEP), range(4)))
    with behind_gateway(registry, f"tap:{PASSWORD}") as gateway:
        refused = fleet.tap("--schema-registry", gateway.url.replace("//", "//tap:s3cr3t@"))
        assert refused.exit_code() == 2
        assert "GH_STREAM_SCHEMA_REGISTRY_PASSWORD" in refused.output

        login = {"USERNAME": "tap", "PASSWORD": PASSWORD}
        fleet.env = {f"GH_STREAM_SCHEMA_REGISTRY_{name}": text for name, text in login.items()}
        tap = fleet.tap("--schema-registry", gateway.url)
        eventually(lambda: sent(kafka) == ([0, 1, 2, 3], []))

        gateway.status, gateway.refused = 503, 0
        newer = STEP | {"fields": [*STEP["fields"], {"name": "lead", "type": "int", "default": 0}]}
        later = steps(serializers.avro(newer), [4, 5], lead=1)
        later += steps(serializers.json({"title": "Step", "type": "object"}), [6, 7])
        later += steps(lambda step: json.dumps(step).encode(), [8])
        kafka.produce("telemetry", [*later, later[0][:-3]])
        eventually(lambda: gateway.refused >= 3)
        gateway.status = None
        eventually(lambda: sent(kafka)[0] == list(range(9)))
    (reason,) = eventually(lambda: sent(kafka)[1])
    assert "does not fit its schema" in reason
    assert "answers 503" in tap.output
    assert "s3cr" not in refused.output + tap.output


def test_a_tap_that_lacks_the_option_names_it_and_skips_nothing(fleet, kafka, serializers):
    kafka.create("telemetry")
    kafka.create("steps")
    messages = steps(serializers.avro(STEP), range(1_000))
    kafka.produce("telemetry", messages)
    tap = fleet.tap()
    assert tap.exit_code() == 2
    assert "--schema-registry" in tap.output.splitlines()[-1]
    assert fleet.committed(f"tap-{kafka.topic('telemetry')}", "telemetry") == 0
    (rejection,) = PlainReader().read(messages[0]).rejections
    assert "--schema-registry" in rejection.reason


def telemetry_schema():
    def list_of(record):
        return {"type": "array", "items": record}

    seat = record_schema("Seat", account="string", team="string", bot=["null", "string"])
    result = record_schema("Result", account="string", result="string")
    payloads = [
        record_schema("Start", match="string", map="string", roster=list_of(seat)),
        record_schema("Kill", match="string", killer="string", victim="string"),
        record_schema("Purchase", match="string", account="string", item="string"),
        record_schema("End", match="string", results=list_of(result)),
    ]
    time = {"type": "long", "logicalType": "timestamp-millis"}
    return record_schema("Event", id="string", type="string", time=time, data=payloads)


def test_mixed_events_on_three_partitions_give_the_figures_of_the_file(
    fleet, kafka, registry, serializers, tmp_path
):
    def run(*arguments):
        result = CliRunner().invoke(main, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result.stdout

    events = telemetry.events(60)
    writers = {
        "avro": serializers.avro(telemetry_schema()),
        "protobuf": serializers.protobuf(message_type("Event", TELEMETRY_PROTO)),
    }
    for name, write in writers.items():
        kafka.create(name, partitions=3)
        kafka.produce(name, [(None, write(event), at % 3) for at, event in enumerate(events)])
        topic = ["--kafka", kafka.servers, "--topic", kafka.topic(name)]
        proposed = yaml.safe_load(run("init", *topic, "--schema-registry", registry))
        assert proposed["fields"] == telemetry.CONFIG["fields"]
        assert all(mapping in proposed["mappings"] for mapping in telemetry.CONFIG["mappings"])
    assert "--schema-registry" in CliRunner().invoke(main, ["init", *topic]).output

    fleet.configure(telemetry.CONFIG | {"late_seconds": 1})
    worker = fleet.worker()
    for name in writers:
        fleet.tap("--topic", kafka.topic(name), "--game", name, "--schema-registry", registry)
    log = write_lines(tmp_path / "log.jsonl", events)
    of_file = json.loads(run("report", log, "--config", fleet.config, "--format", "json"))
    assert telemetry.means(of_file["rows"]) == pytest.approx(telemetry.expected(events))
    counts = {name: 2 * of_file["input"][name] for name in ("episodes", "steps", "duplicates")}
    live = worker.ready().report(**counts, rejected=0, open=0)
    for name in writers:
        assert telemetry.means(live["rows"], name) == pytest.approx(
            telemetry.means(of_file["rows"])
        )
