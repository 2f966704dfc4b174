import asyncio
import json
import subprocess

from aiokafka import AIOKafkaProducer

from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import decode_envelope
from gh_stream.runtime.kafka.dead_letter_topic import read_dead_letters
from tests.support.play import episode
from tests.support.services import eventually, require_program

FIELDS = {
    "match_id": "race.id",
    "step_id": "tick",
    "reward": "points",
    "outcome": {"from": "status", "values": {"finished": "win", "crashed": "loss"}},
}


def produce(kafka, steps):
    kafka.produce("telemetry", [json.dumps(step).encode() for step in steps], key=b"match")


def sent(kafka):
    return [decode_envelope(message.value) for message in kafka.read("steps")]


def sent_ids(kafka):
    return [n for envelope in sent(kafka) for frame in envelope.frames for n in frame.ids()]


def test_telemetry_from_kcat_reaches_the_report(fleet, kafka):
    lines = ["0|not JSON"]
    for tick in [1, 0, 2, 4, 3]:
        for race in range(40):
            record = {"race": {"id": race}, "tick": tick, "points": tick}
            record |= {"status": "finished" if race < 10 else "crashed"} if tick == 4 else {}
            lines.append(f"{race}|{json.dumps(record)}")
    kafka.create("telemetry", partitions=3)
    kcat = [require_program("kcat"), "-P", "-b", kafka.servers, "-t", kafka.topic("telemetry")]
    for number, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        text = "\n".join(lines[41 * number : 41 * (number + 1)])
        subprocess.run([*kcat, "-K", "|", "-z", codec], input=text, text=True, check=True)

    fleet.configure({"fields": FIELDS})
    tap = fleet.tap("--game", "racing", "--agent", "v7")
    eventually(lambda: "Waiting for the topic" in tap.output)
    report = fleet.worker().ready().report(steps=200, late=0, rejected=1, open=0)
    rows = {(row["game"], row["agent"], row["metric"]): row["mean"] for row in report["rows"]}
    assert (rows["racing", "v7", "win_rate"], rows["racing", "v7", "episode_return"]) == (0.25, 10)
    ((_, letter),) = read_dead_letters(KafkaAddress.parse(kafka.url))
    assert letter.payload == b"not JSON"

    tap.stop()
    group = f"tap-{kafka.topic('telemetry')}"
    assert sum(fleet.committed(group, "telemetry", number) for number in range(3)) == 201


def test_what_a_stopped_tap_held_is_read_again_and_history_is_skipped_once(fleet, kafka):
    kafka.create("telemetry")
    kafka.create("steps")
    produce(kafka, episode("history", first=100, reward=[1]))
    steps = episode("m", reward=[1] * 4)
    tap = fleet.tap("--start", "latest", "--reorder-seconds", 60).ready()
    produce(kafka, [steps[0], steps[2], steps[3]])
    tap.stop()
    assert not sent(kafka)

    produce(kafka, [steps[1]])
    fleet.tap("--start", "latest")
    eventually(lambda: sent_ids(kafka) == [0, 1, 2, 3])


def test_a_step_that_outgrows_a_message_costs_only_itself(fleet, kafka):
    kafka.create("telemetry")
    kafka.create("steps")
    steps = episode("m", reward=[1] * 3)
    vectors = ("state", "action", "optimal_action", "action_prob", "action_logits")
    steps[1] |= {name: [1] * 16_384 for name in vectors}
    steps[1]["event_flag"] = [f"{number:0256}" for number in range(1000)]
    produce(kafka, steps)
    fleet.tap()
    eventually(lambda: sent_ids(kafka) == [0, 2])
    (rejection,) = (each for envelope in sent(kafka) for each in envelope.rejections)
    assert rejection.origin == "match m step 1"


def test_aborted_transactions_are_left_out(fleet, kafka):
    async def produce_all():
        settings = {"bootstrap_servers": kafka.servers, "transactional_id": kafka.prefix}
        async with AIOKafkaProducer(**settings) as producer:
            for step in episode("m", reward=[1] * 4):
                await producer.begin_transaction()
                await producer.send_and_wait(kafka.topic("telemetry"), json.dumps(step).encode())
                aborted = step["step_id"] % 2
                await (producer.abort_transaction() if aborted else producer.commit_transaction())

    kafka.create("telemetry")
    kafka.create("steps")
    fleet.tap()
    asyncio.run(produce_all())
    eventually(lambda: sent_ids(kafka) == [0, 2])


def test_a_topic_that_comes_later_is_read_from_its_start(fleet, kafka):
    kafka.create("steps")
    tap = fleet.tap("--start", "latest")
    eventually(lambda: f"Waiting for the topic {kafka.topic('telemetry')}," in tap.output)
    kafka.create("telemetry")
    produce(kafka, episode("m", reward=[1] * 2))
    eventually(lambda: sent_ids(kafka) == [0, 1])
