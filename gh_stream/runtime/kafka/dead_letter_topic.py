"""The records that workers have rejected."""

import asyncio
from collections.abc import AsyncGenerator, Iterator

from aiokafka import TopicPartition

from gh_stream.errors import GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import DEAD_LETTER, Rejection
from gh_stream.runtime.kafka.cluster import (
    connect,
    decode_or_skip,
    new_consumer,
    partition_counts,
    read_range,
)
from gh_stream.runtime.kafka.topics import Names


def read_dead_letters(address: KafkaAddress) -> Iterator[tuple[float, Rejection]]:
    """Each rejection with its Unix time, oldest first. One that a replay repeated comes once."""
    with asyncio.Runner() as runner:
        letters = _read(address)
        try:
            while letter := runner.get_loop().run_until_complete(anext(letters, None)):
                yield letter
        finally:
            runner.run(letters.aclose())


async def _read(address: KafkaAddress) -> AsyncGenerator[tuple[float, Rejection]]:
    source = TopicPartition(Names(address).dead_letters, 0)
    async with connect(address) as admin:
        if source.topic not in await partition_counts(admin):
            raise GhStreamError(f"there is no topic {source.topic}: no worker has used this prefix")
    async with new_consumer(address) as consumer:
        end = (await consumer.end_offsets([source]))[source]
    seen: set[int] = set()
    async for batch in read_range(address, source, 0, end):
        for message in batch:
            if (digest := hash(message.value)) not in seen:
                seen.add(digest)
                if rejection := decode_or_skip(DEAD_LETTER, message):
                    yield message.timestamp / 1000, rejection
