"""Kafka clients as the worker and the tap use them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from typing import Any, TypeAlias, TypeVar

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, ConsumerRecord, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError, KafkaTimeoutError

from gh_stream.backoff import backoff_seconds
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress, explain_refusal
from gh_stream.recording.kafka_clients import admin_client, consumer_client
from gh_stream.records.versioned import Format

_log = logging.getLogger(__name__)

T = TypeVar("T")
Message: TypeAlias = ConsumerRecord[bytes, bytes]

FETCH_BYTES = 4 * 2**20  # larger replies cost more in page faults than they save in requests
_CONNECT_SECONDS = 20
_ANSWER_SECONDS = 3
_LONGEST_WAIT_SECONDS = 1.0


def new_consumer(address: KafkaAddress, **settings: Any) -> AIOKafkaConsumer:
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "max_partition_fetch_bytes": FETCH_BYTES,
        "fetch_max_bytes": FETCH_BYTES,
        "fetch_max_wait_ms": 100,  # other requests queue behind a waiting fetch
    }
    return consumer_client(address.client_options(), **defaults | settings)


@asynccontextmanager
async def consuming(address: KafkaAddress, **settings: Any) -> AsyncIterator[AIOKafkaConsumer]:
    """A started consumer. Unlike aiokafka's own block, this closes one that failed to start."""
    consumer = new_consumer(address, **settings)
    try:
        await consumer.start()
        yield consumer
    finally:
        await asyncio.sleep(0)  # stopping fails if the consumer's own tasks have not begun
        await consumer.stop()


def is_passing(error: BaseException) -> bool:
    """Whether an outage explains it, so that the same call may work later."""
    passing = isinstance(error, OSError | KafkaTimeoutError) or type(error) is KafkaError
    return passing or (isinstance(error, KafkaError) and error.retriable)


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call for as long as an outage lasts. The watchdog ends one that lasts too long."""
    waits = backoff_seconds(_LONGEST_WAIT_SECONDS)
    while True:
        try:
            return await call()
        except (KafkaError, OSError) as error:
            if not is_passing(error):
                raise
            _log.debug("Trying again after %r", error)
        await asyncio.sleep(next(waits))


def group_settings(group: str, session_seconds: float) -> dict[str, Any]:
    return {
        "group_id": group,
        "session_timeout_ms": int(session_seconds * 1000),
        "heartbeat_interval_ms": int(min(1, session_seconds / 3) * 1000),
        "rebalance_timeout_ms": int(session_seconds * 2000),
        "request_timeout_ms": int(max(40, session_seconds * 3) * 1000),  # outlasts a rebalance
        # A standby does not poll, and would leave its group for good. The watchdog ends a hang.
        "max_poll_interval_ms": 2**50,
    }


@asynccontextmanager
async def connect(address: KafkaAddress) -> AsyncIterator[AIOKafkaAdminClient]:
    """An admin client, or an error that says what to check."""
    settings = address.client_options()
    admin = admin_client(settings)
    try:
        try:
            await asyncio.wait_for(admin.start(), _CONNECT_SECONDS)
        except (KafkaError, OSError) as error:
            why = "it gave no answer" if isinstance(error, TimeoutError) else explain_refusal(error)
            raise GhStreamError(
                f"can't reach Kafka at {','.join(address.servers)} over "
                f"{settings['security_protocol']} ({why}): check that a broker listens there, and "
                "GH_STREAM_KAFKA_* if it needs TLS or SASL"
            ) from None
        yield admin
    finally:
        await admin.close()


async def partition_counts(admin: AIOKafkaAdminClient) -> dict[str, int]:
    # Asking for all topics, because a broker may create one that is asked for by name.
    topics = await patiently(admin.describe_topics)
    return {topic["topic"]: len(topic["partitions"]) for topic in topics}


async def end_offsets(
    consumer: AIOKafkaConsumer, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, int] | None:
    """Where these partitions end now, or None if the cluster does not say so promptly."""
    try:
        return await asyncio.wait_for(consumer.end_offsets(list(partitions)), _ANSWER_SECONDS)
    except (KafkaError, OSError):
        return None


async def commit(consumer: AIOKafkaConsumer, offsets: dict[TopicPartition, int]) -> None:
    """Commit if the group allows it now. Otherwise some messages come again, which is harmless."""
    try:
        if offsets:
            await asyncio.wait_for(consumer.commit(offsets), _ANSWER_SECONDS)
    except (KafkaError, OSError) as error:
        _log.debug("Offsets were not committed: %r", error)


class OnRevoked(ConsumerRebalanceListener):  # type: ignore[misc]
    """`assignment` numbers the present one, and is None while the group rebalances."""

    def __init__(self, action: Callable[[], Awaitable[None]]) -> None:
        self._action = action
        self._assignments = 0
        self.assignment: int | None = None

    async def on_partitions_revoked(self, revoked: object) -> None:
        self.assignment = None
        await self._action()

    def on_partitions_assigned(self, assigned: object) -> None:
        self._assignments += 1
        self.assignment = self._assignments


async def read_range(
    address: KafkaAddress, partition: TopicPartition, start: int, stop: int
) -> AsyncIterator[list[Message]]:
    """The messages that Kafka still holds from offset `start` up to `stop`, in batches."""
    async with consuming(address) as consumer:
        consumer.assign([partition])
        consumer.seek(partition, start)
        while await consumer.position(partition) < stop:
            fetched = await consumer.getmany(timeout_ms=200, max_records=4096)
            if batch := [
                message for message in fetched.get(partition, ()) if message.offset < stop
            ]:
                yield batch


def origin_of(message: Message) -> str:
    return origin_at(TopicPartition(message.topic, message.partition), message.offset)


def origin_at(source: TopicPartition, offset: int) -> str:
    return f"{source.topic} partition {source.partition} offset {offset}"


def decode_or_skip(encoding: Format[T], message: Message) -> T | None:
    """For topics that only workers write: a stray message there must not stop them for good."""
    try:
        return encoding.decode(message.value or b"")
    except BadRecordError as error:
        _log.warning("Skipping %s: %r", origin_of(message), str(error))
        return None
