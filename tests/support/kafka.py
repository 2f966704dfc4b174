"""A real Kafka broker for tests: their own, or the one that GH_STREAM_TEST_KAFKA names."""

import asyncio
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.admin import NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError

from gh_stream.recording.kafka_clients import admin_client, discard_producer, producer_client
from gh_stream.runtime.kafka.cluster import patiently
from scripts.kafka import Broker, BrokerError, fetch
from tests.support.services import eventually, unavailable


@dataclass(frozen=True)
class Kafka:
    """A broker, and a topic prefix that is one test's own. Topics are named without the prefix."""

    servers: str
    prefix: str

    @property
    def url(self):
        return f"kafka://{self.servers}/{self.prefix}"

    def topic(self, name):
        return f"{self.prefix}-{name}"

    def admin(self, action):
        async def run():
            client = admin_client({"bootstrap_servers": self.servers})
            await client.start()
            try:
                return await asyncio.wait_for(patiently(lambda: action(client)), 120)
            finally:
                await client.close()

        return asyncio.run(run())

    def create(self, name, partitions=1, settings=None, replicas=1):
        topic = NewTopic(self.topic(name), partitions, replicas, topic_configs=settings)
        self.admin(lambda client: client.create_topics([topic]))

    def settings(self, name):
        resource = ConfigResource(ConfigResourceType.TOPIC, self.topic(name))
        (response,) = self.admin(lambda client: client.describe_configs([resource]))
        return {entry[0]: entry[1] for entry in response.resources[0][-1]}

    def grow(self, name, partitions):
        wanted = {self.topic(name): NewPartitions(partitions)}
        self.admin(lambda client: client.create_partitions(wanted))

    def produce(self, name, values, key=None, partition=None):
        """Each of `values` is bytes, or a key and bytes, or these and a partition."""

        async def run():
            producer = producer_client({"bootstrap_servers": self.servers}, linger_ms=5)
            try:
                await producer.start()
                sent = []
                for each in values:
                    own_key, value, *own = each if isinstance(each, tuple) else (key, each)
                    sent.append(
                        await producer.send(self.topic(name), value, own_key, *own or [partition])
                    )
                await asyncio.gather(*sent)
            finally:
                await discard_producer(producer)

        asyncio.run(run())

    def read(self, name):
        """Every message that the topic holds now, in order within each partition."""

        async def run():
            async with AIOKafkaConsumer(
                bootstrap_servers=self.servers, auto_offset_reset="earliest", fetch_max_wait_ms=50
            ) as consumer:
                consumer.assign(partitions)
                ends = await consumer.end_offsets(partitions)
                messages = []
                for partition, end in ends.items():
                    while await consumer.position(partition) < end:
                        batch = await consumer.getmany(partition, timeout_ms=200)
                        messages += batch.get(partition, [])
                return messages

        (found,) = self.admin(lambda client: client.describe_topics([self.topic(name)]))
        partitions = [TopicPartition(found["topic"], p["partition"]) for p in found["partitions"]]
        return asyncio.run(run()) if partitions else []


def start_broker(folder, listeners=None, settings=None, logins=()):
    """It creates no topic by itself, so that a test sees who does."""
    settings = {"auto.create.topics.enable": "false", **(settings or {})}
    broker = Broker(folder, listeners=listeners, settings=settings, logins=logins)
    start_brokers([broker], broker.servers)
    return broker


def start_brokers(brokers, servers):
    """Together, since none is ready until most of them run."""
    try:
        fetch()
        with ThreadPoolExecutor() as pool:
            list(pool.map(Broker.start, brokers))
    except BrokerError as error:
        unavailable(str(error))
    eventually(lambda: _knows_groups(Kafka(servers, "probe")))


def _knows_groups(kafka):
    """A new broker makes its topic of offsets when first asked, and refuses until that loads."""
    with suppress(KafkaError):
        return kafka.admin(lambda client: client.list_consumer_group_offsets(kafka.prefix)) == {}


@pytest.fixture(scope="session")
def kafka_servers(tmp_path_factory):
    if servers := os.environ.get("GH_STREAM_TEST_KAFKA"):
        yield servers
        return
    broker = start_broker(tmp_path_factory.mktemp("kafka"))
    yield broker.servers
    broker.kill()


@pytest.fixture
def kafka(kafka_servers):
    return Kafka(kafka_servers, f"test-{uuid.uuid4().hex[:8]}")
