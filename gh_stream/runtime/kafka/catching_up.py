"""Tell when all that was on the `steps` topic at some moment has reached AGGREGATE."""

import asyncio
from collections.abc import Callable, Sequence

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from gh_stream.runtime.http import NotStoredError
from gh_stream.runtime.kafka.cluster import consuming, partition_counts
from gh_stream.runtime.kafka.topics import Names

_POLL_SECONDS = 0.1


async def end_of_steps(admin: AIOKafkaAdminClient, names: Names) -> list[int]:
    """Where each partition ends now. It is 0 for one that holds no message."""
    try:
        count = (await partition_counts(admin))[names.steps]
        partitions = [TopicPartition(names.steps, number) for number in range(count)]
        async with consuming(names.address) as consumer:
            firsts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
    except (KafkaError, OSError) as error:
        raise NotStoredError(f"Kafka does not answer: {error}") from None
    return [ends[each] if ends[each] > firsts[each] else 0 for each in partitions]


async def catch_up(names: Names, ends: Sequence[int], aggregated: Callable[[], int]) -> None:
    """`aggregated` gives the offset of the next totals that this process will apply.

    SCORE commits an offset only after it has published the totals of all the steps before it.
    """
    totals = TopicPartition(names.totals, 0)
    try:
        async with consuming(names.address, group_id=names.group("score")) as probe:
            for number, end in enumerate(ends):
                while (await probe.committed(TopicPartition(names.steps, number)) or 0) < end:
                    await asyncio.sleep(_POLL_SECONDS)
            published = (await probe.end_offsets([totals]))[totals]
    except (KafkaError, OSError) as error:
        raise NotStoredError(f"Kafka does not answer: {error}") from None
    while aggregated() < published:
        await asyncio.sleep(_POLL_SECONDS)
