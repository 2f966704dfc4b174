"""The ways in which a plain Faust app loses or repeats input. docs/kafka.md lists them."""

import asyncio
import signal

import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from gh_stream.records.envelope import DEAD_LETTER
from tests.support import fragile
from tests.support.play import episode
from tests.support.prometheus import samples
from tests.support.serve import json_lines, means
from tests.support.services import eventually


@pytest.fixture(autouse=True)
def one_partition(kafka):
    kafka.create("steps")


def play(kafka, first, last=False):
    """The next 10 steps, each with a reward of 1, of three episodes. A message each."""
    matches = (episode(match, last, first=first, reward=[1] * 10) for match in range(3))
    kafka.produce("steps", [json_lines(steps) for steps in matches])


def assert_counted_once(worker, length):
    report = worker.ready().report(steps=3 * length, open=0)
    (row,) = (row for row in report["rows"] if row["metric"] == "episode_return")
    assert (row["mean"], row["matches"]) == (length, 3)
    assert (report["input"]["duplicates"], report["input"]["abandoned"]) == (0, 0)


def checkpointed(fleet, offset):
    eventually(lambda: fleet.committed("score", "steps") == offset)


def set_topic(kafka, name, settings):
    resource = ConfigResource(ConfigResourceType.TOPIC, kafka.topic(name), settings)
    kafka.admin(lambda admin: admin.alter_configs([resource]))
    eventually(lambda: settings.items() <= kafka.settings(name).items())


def expire(kafka, offset):
    before = {TopicPartition(kafka.topic("steps"), 0): RecordsToDelete(offset)}
    kafka.admin(lambda admin: admin.delete_records(before))


def force_commit(kafka, offset):
    async def run():
        settings = {"bootstrap_servers": kafka.servers, "enable_auto_commit": False}
        async with AIOKafkaConsumer(group_id=kafka.topic("score"), **settings) as consumer:
            consumer.assign([source := TopicPartition(kafka.topic("steps"), 0)])
            await consumer.commit({source: offset})

    asyncio.run(run())


def test_a_kill_on_either_side_of_a_checkpoint_counts_nothing_twice(fleet, kafka):
    worker = fleet.worker()
    for number in range(2):  # the second changes, in place, episodes that are stored already
        play(kafka, 10 * number)
        checkpointed(fleet, 3 * (number + 1))
    worker.stop()
    force_commit(kafka, 1)  # as if it had died between a checkpoint and its commit

    worker = fleet.worker("--checkpoint-seconds", 3600)
    play(kafka, 20)
    worker.ready().report(steps=90)
    worker.kill()  # between its results and their checkpoint
    play(kafka, 30, last=True)
    assert_counted_once(fleet.worker(), 40)


def test_a_failed_changelog_write_ends_the_worker_and_commits_nothing(fleet, kafka):
    worker = fleet.worker("--checkpoint-seconds", 3600).ready()
    play(kafka, 0)
    worker.report(steps=30)
    set_topic(kafka, "score-changelog", {"cleanup.policy": "compact", "max.message.bytes": "99"})
    successor = fleet.worker("--role", "aggregate")  # it can't start on such a topic either
    worker.process.terminate()
    assert (worker.exit_code(), successor.exit_code()) == (2, 2)
    assert "Kafka refused a message" in worker.output
    assert fleet.committed("score", "steps") == 0

    set_topic(
        kafka, "score-changelog", {"cleanup.policy": "compact", "max.message.bytes": "1048588"}
    )
    play(kafka, 10, last=True)
    assert_counted_once(fleet.worker(), 20)


def test_an_exception_makes_a_dead_letter_that_names_its_offset(fleet, kafka):
    fleet.configure(
        [fragile.HORIZON | {"metrics": [*fragile.HORIZON["metrics"], "episode_return"]}]
    )
    play(kafka, 0)
    worker = fleet.worker()
    checkpointed(fleet, 3)
    beside_good_steps = fragile.poison("a") + episode(0, False, first=10, reward=[1] * 10)
    out_of_order = [step | {"step_id": step["step_id"] + 5} for step in fragile.poison("c")]
    bad = [beside_good_steps, fragile.poison("b"), out_of_order]
    kafka.produce("steps", [json_lines(steps) for steps in bad])
    kafka.produce(
        "steps", [json_lines(episode(n, False, first=10, reward=[1] * 10)) for n in (1, 2)]
    )
    worker.report(steps=60, rejected=3)
    letters = {DEAD_LETTER.decode(message.value).origin for message in kafka.read("dead-letters")}
    assert letters == {f"{kafka.topic('steps')} partition 0 offset {n}" for n in (3, 4, 5)}
    assert "offset 3 can't be scored" in worker.output
    assert "a bug in a plug-in" in worker.output

    play(kafka, 20, last=True)
    report = worker.report(steps=90, rejected=3, duplicates=0)
    assert means(report, "episode_return") == {"a": 30}


def test_a_commit_ahead_of_the_checkpoint_skips_nothing(fleet, kafka):
    play(kafka, 0)
    play(kafka, 10, last=True)
    force_commit(kafka, 6)
    worker = fleet.worker()
    assert_counted_once(worker, 20)
    assert "replaying from offset 0" in worker.output


def test_lost_state_that_cannot_be_rebuilt_is_refused(fleet, kafka):
    play(kafka, 0)
    force_commit(kafka, 3)
    expire(kafka, 2)
    worker = fleet.worker("--session-seconds", 1)
    assert worker.exit_code() == 2
    assert "has lost the state" in worker.output
    assert "prefix" not in worker.output


def test_input_that_expired_unread_is_counted(fleet, kafka):
    worker = fleet.worker()
    play(kafka, 0)
    worker.ready().report(steps=30)
    worker.stop()
    play(kafka, 10)
    play(kafka, 20, last=True)
    expire(kafka, 6)
    worker = fleet.worker().ready()
    worker.report(steps=60, open=0)
    lost = samples(worker.metrics(), "gh_stream_expired_messages_total", topic=kafka.topic("steps"))
    assert lost == [3]
    assert "3 messages of" in worker.output


def test_the_gaps_that_transactions_leave_are_crossed(fleet, kafka):
    async def produce():
        settings = {"bootstrap_servers": kafka.servers, "transactional_id": kafka.prefix}
        async with AIOKafkaProducer(**settings) as producer:
            for match in range(3):
                async with producer.transaction():
                    value = json_lines(episode(match, reward=[1] * 10))
                    await producer.send(kafka.topic("steps"), value)

    worker = fleet.worker()
    asyncio.run(produce())
    assert_counted_once(worker, 10)
    checkpointed(fleet, 6)


def test_state_and_results_far_over_a_megabyte(fleet, kafka):
    def half(first, end):
        matches = (f"{number:0200}" for number in range(4000))
        return [step for m in matches for step in episode(m, end, first=first, reward=[1] * 2)]

    fleet.configure({"rolling_matches": 4000})
    worker = fleet.worker().ready()
    worker.post(half(0, end=False))
    worker.report(steps=8000)
    worker.stop()
    for role in ("score", "aggregate"):
        assert any(m.key.endswith(b"/1") for m in kafka.read(f"{role}-changelog"))
    worker = fleet.worker().ready()
    worker.post(half(2, end=True))
    report = worker.report(steps=16_000, open=0)
    (row,) = (row for row in report["rows"] if row["metric"] == "episode_return")
    assert (row["mean"], row["matches"]) == (4, 4000)


def test_a_paused_worker_that_wakes_does_not_set_its_successor_back(fleet, kafka):
    fleet.configure({"abandon_after_seconds": 60})
    zombie = fleet.worker("--checkpoint-seconds", 3600)  # it writes when it wakes, and not before
    play(kafka, 0)
    zombie.ready().report(steps=30)
    zombie.process.send_signal(signal.SIGSTOP)
    successor = fleet.worker()
    play(kafka, 10)
    successor.ready().report(steps=60)
    successor.stop()
    expire(kafka, 6)  # now only the successor's checkpoint has those steps

    zombie.process.send_signal(signal.SIGCONT)
    play(kafka, 20, last=True)
    assert_counted_once(zombie, 30)


def test_a_fatal_group_error_ends_the_worker(fleet):
    worker = fleet.worker("--session-seconds", 0.5)  # below the broker's minimum
    assert worker.exit_code() == 2
    assert "InvalidSessionTimeout" in worker.output
