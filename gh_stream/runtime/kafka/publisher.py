"""Write to Kafka in order, and know that it is stored."""

import asyncio
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self

from aiokafka.errors import (
    InvalidTimestampError,
    KafkaError,
    KafkaTimeoutError,
    UnknownTopicOrPartitionError,
)
from aiokafka.producer.message_accumulator import BatchBuilder

from gh_stream.backoff import backoff_seconds
from gh_stream.errors import GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.recording.kafka_clients import discard_producer, producer_client
from gh_stream.recording.transports.kafka import partition_of
from gh_stream.records.envelope import ENVELOPE, Envelope, encode_envelope, split_by_match
from gh_stream.runtime.kafka.cluster import patiently

_log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 1.0


class Outgoing(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int | None = None


class Publisher:
    def __init__(self, address: KafkaAddress) -> None:
        self._steps = address.topic("steps")
        self._producer = producer_client(address.client_options(), max_batch_size=2**18)

    async def __aenter__(self) -> Self:
        await patiently(self._producer.start)
        return self

    async def __aexit__(self, error_type: object, *_: object) -> None:
        if error_type is None:  # stopping waits for delivery, which may be what has failed
            await self._producer.stop()
        else:
            await discard_producer(self._producer)

    async def publish(self, messages: Iterable[Outgoing]) -> None:
        """Returns once the cluster has acknowledged every message."""
        with _explaining_refusals():
            await asyncio.gather(*[await self._enqueue(message) for message in messages])

    async def publish_many(self, topic: str, messages: Iterable[tuple[bytes, bytes]]) -> None:
        """Keys and values for a topic's one partition. Each costs far less than in `publish`."""
        with _explaining_refusals():
            deliveries = []
            for batch in self._batches(messages):
                send = partial(self._producer.send_batch, batch, topic, partition=0)
                deliveries.append(await patiently(send))
            await asyncio.gather(*deliveries)

    def _batches(self, messages: Iterable[tuple[bytes, bytes]]) -> Iterator[BatchBuilder]:
        batch = self._producer.create_batch()
        for key, value in messages:
            while batch.append(key=key, value=value, timestamp=None) is None:  # it is full
                yield batch
                batch = self._producer.create_batch()
        if batch.record_count():
            yield batch

    async def publish_steps(self, envelope: Envelope) -> None:
        """Send each match to its partition. If one record is too large, nothing is sent."""
        count = len(await patiently(lambda: self._producer.partitions_for(self._steps)))
        parts = split_by_match(envelope, lambda match: partition_of(match, count))
        messages = [
            Outgoing(self._steps, value, partition=partition)
            for partition, part in parts.items()
            for value in encode_envelope(part)
        ]
        await self.publish(messages)

    async def publish_to_all(self, envelope: Envelope) -> None:
        """Send a small envelope to every partition of `steps`."""
        partitions = await patiently(lambda: self._producer.partitions_for(self._steps))
        value = ENVELOPE.encode(envelope)
        await self.publish(Outgoing(self._steps, value, partition=each) for each in partitions)

    async def _enqueue(self, message: Outgoing) -> "asyncio.Future[object]":
        while True:
            try:
                if message.partition is not None:
                    await self._learn_of(message.topic, message.partition)
                delivery: asyncio.Future[object] = await self._producer.send(*message)
                return delivery
            except (KafkaTimeoutError, UnknownTopicOrPartitionError):  # both come of an outage
                _log.warning("Still waiting to write to %s", message.topic)

    async def _learn_of(self, topic: str, partition: int) -> None:
        """A consumer can hear of an added partition before this producer does."""
        waits = backoff_seconds(_LONGEST_WAIT_SECONDS)
        while partition not in await self._producer.partitions_for(topic):
            await asyncio.sleep(next(waits))
            await self._producer.client.force_metadata_update()


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    try:
        yield
    except InvalidTimestampError as error:
        raise GhStreamError(
            "Kafka refused a message, as this machine's clock is far from its own: set the "
            "clock, or message.timestamp.type=LogAppendTime on our topics"
        ) from error
    except KafkaError as error:
        raise GhStreamError(f"Kafka refused a message: {error}") from error
