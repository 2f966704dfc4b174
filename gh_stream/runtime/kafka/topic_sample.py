"""A topic's latest messages as a file of JSON Lines, for `init`."""

import asyncio
import logging
from pathlib import Path

from aiokafka import TopicPartition

from gh_stream.errors import GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import Rejection
from gh_stream.runtime.kafka.cluster import connect, consuming, partition_counts, read_range
from gh_stream.runtime.kafka.decoding import MessageDecoder

_MESSAGES = 50_000
_LONGEST_SECONDS = 120


def save_sample(address: KafkaAddress, topic: str, decoder: MessageDecoder, path: Path) -> None:
    """It joins no consumer group, and commits nothing."""
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        asyncio.run(asyncio.wait_for(_save(address, topic, decoder, path), _LONGEST_SECONDS))
    except TimeoutError:
        raise GhStreamError(f"{topic} could not be read in {_LONGEST_SECONDS} s") from None


async def _save(address: KafkaAddress, topic: str, decoder: MessageDecoder, path: Path) -> None:
    async with connect(address) as admin:
        count = (await partition_counts(admin)).get(topic)
    if not count:
        raise GhStreamError(f"Kafka at {','.join(address.servers)} has no topic {topic}")
    partitions = [TopicPartition(topic, number) for number in range(count)]
    async with consuming(address) as consumer:
        firsts = await consumer.beginning_offsets(partitions)
        ends = await consumer.end_offsets(partitions)
    rejections: list[Rejection] = []
    with path.open("wb") as file:
        for partition, end in ends.items():
            start = max(firsts[partition], end - _MESSAGES // count)
            async for messages in read_range(address, partition, start, end):
                rejections += (await decoder.decode({partition: messages}))[:1]
                values = filter(None, (message.value for message in messages))
                file.writelines(b" ".join(value.splitlines()) + b"\n" for value in values)
    if not path.stat().st_size:
        why = (
            f"no message that can be read: {rejections[0].reason}" if rejections else "no messages"
        )
        raise GhStreamError(f"{topic} has {why}")
