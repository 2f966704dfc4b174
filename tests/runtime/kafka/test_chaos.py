"""Three brokers."""

import asyncio

import pytest

from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.runtime.kafka.cluster import connect
from gh_stream.runtime.kafka.topics import Names, create_topics, safety_warning
from tests.support import chaos
from tests.support.kafka import Kafka
from tests.support.services import eventually

SESSION_SECONDS = 3


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with chaos.new_cluster(tmp_path_factory.mktemp("cluster"), SESSION_SECONDS) as cluster:
        yield cluster


@pytest.mark.timeout(900)
def test_one_fault_of_each_kind_changes_no_result(cluster, tmp_path):
    figures = chaos.run(cluster, tmp_path, 0, len(chaos.FAULTS), 100_000, SESSION_SECONDS)
    assert figures["steps"] >= 95_000
    assert (figures["dead letters"], figures["partitions"]) == (1, 5)


def test_topics_are_safe_though_a_broker_is_down_and_unsafe_ones_are_named(cluster):
    kafka = Kafka(cluster.servers, "safety")
    names = Names(KafkaAddress.parse(kafka.url))
    kafka.create("totals", replicas=1)
    kafka.create("scores", settings={"min.insync.replicas": "1"}, replicas=3)
    cluster.brokers[3].kill()
    eventually(lambda: len(kafka.admin(lambda admin: admin.describe_cluster())["brokers"]) == 2)

    async def create():
        async with connect(names.address) as admin:
            await create_topics(admin, names, None, None)

    asyncio.run(create())
    expected = (
        "Kafka may lose accepted steps when one broker fails: min.insync.replicas=1 on "
        "safety-scores; replication factor 1 on safety-totals."
    )
    eventually(lambda: kafka.admin(lambda admin: safety_warning(admin, names)) == expected)
    (steps,) = kafka.admin(lambda admin: admin.describe_topics([names.steps]))
    assert [len(partition["replicas"]) for partition in steps["partitions"]] == [3] * 4
    assert kafka.settings("steps")["min.insync.replicas"] == "2"
