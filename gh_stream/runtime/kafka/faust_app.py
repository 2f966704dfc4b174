"""A Faust app for one stage: group membership, delivery, and recovery of the changelog.

Everything that leans on Faust's internals is in this file. docs/kafka.md says why each is needed.
"""

import asyncio
import dataclasses
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import partial
from typing import Any

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.coordinator.protocol import ConsumerProtocol
from aiokafka.errors import KafkaError
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from gh_stream.errors import GhStreamError
from gh_stream.runtime.kafka.checkpoints import partition_of
from gh_stream.runtime.kafka.cluster import Message, commit, group_settings, new_consumer, patiently
from gh_stream.runtime.kafka.topics import Names

Changelogs = dict[int, dict[bytes, bytes]]  # the records of each partition

_QUEUED_FETCHES = 4
_FETCH_MESSAGES = 4096
_FOR_EVER_SECONDS = 1e9

# Faust logs under the module of each subclass, and tells of every start, stop and pause.
# Its crashes are raised by `check`.
logging.getLogger(__name__).setLevel(logging.CRITICAL)


class _Boot(BootStrategy):
    enable_kafka_producer = False  # it is not idempotent, and only logs a failed write


class _AsFetched(faust.Schema[bytes, list[Message]]):
    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class StageApp(faust.App):
    """`on_fetched` gets one partition's input. `on_revoked` is awaited before partitions move."""

    BootStrategy = _Boot

    def __init__(
        self,
        names: Names,
        role: str,
        topic: str,
        *,
        url: str,
        client_id: str,
        session_seconds: float,
        on_fetched: Callable[[list[Message]], Awaitable[None]],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        super().__init__(
            names.group(role),
            env={},  # else it takes APP_VERSION, WEB_PORT and many more for its own settings
            canonical_url=url,
            broker_client_id=client_id,
            broker_request_timeout=_FOR_EVER_SECONDS,  # the watchdog ends a recovery that hangs
            store="memory://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            table_standby_replicas=0,
            stream_buffer_maxsize=_QUEUED_FETCHES,
            stream_recovery_delay=0,
            key_serializer="raw",
            value_serializer="raw",
        )
        self.address = names.address
        self.input_topic = topic
        self.session_seconds = session_seconds
        self.on_revoked = on_revoked
        self._recovered: Changelogs | None = None
        self._table = self.Table(
            "checkpoints",
            key_type=bytes,
            value_type=bytes,
            changelog_topic=self.topic(names.changelog(role), acks=False),
            recovery_buffer_size=16,
            on_recover=self._on_recovered,
        )

        # Without acks Faust commits nothing. Offsets are committed after checkpoints instead.
        @self.agent(self.topic(topic, acks=False, schema=_AsFetched()), name=role)
        async def receive(stream: Any) -> None:
            async for messages in stream:
                await on_fetched(messages)

    def take_recovered(self) -> Changelogs | None:
        """The partitions that are now ours, once after each rebalance."""
        recovered, self._recovered = self._recovered, None
        return recovered

    def check(self) -> None:
        """Raise the errors that Faust would keep to itself while it sat idle."""
        if self.crash_reason:
            raise self.crash_reason
        if consumer := self._group_member():
            try:
                consumer._coordinator.check_errors()
            except KafkaError as error:
                raise GhStreamError(f"Kafka refused the group {self.conf.id}: {error}") from error

    async def commit_offsets(self, offsets: dict[TopicPartition, int]) -> None:
        if consumer := self._group_member():
            loop = self.consumer._thread.thread_loop  # type: ignore[attr-defined]
            committing = asyncio.run_coroutine_threadsafe(commit(consumer, offsets), loop)
            await asyncio.wrap_future(committing)

    def _group_member(self) -> AIOKafkaConsumer | None:
        consumer = self.consumer._thread._consumer  # type: ignore[attr-defined]
        return consumer if consumer and consumer._coordinator else None

    async def _on_recovered(self) -> None:
        active = self.tables.recovery.active_tps  # type: ignore[attr-defined]
        recovered: Changelogs = {tp.partition: {} for tp in active}
        for key, value in self._table.data.items():
            recovered.get(partition_of(key), {})[key] = value
        self._recovered = recovered

    async def on_first_start(self) -> None:
        """Faust would make its data folders here, in the working folder."""

    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)


def owner_url(members: Iterable[dict[str, Any]]) -> str | None:
    """The `url` of the first app that has partitions, among a described group's members."""
    for member in members:
        metadata, assignment = member["member_metadata"], member["member_assignment"]
        if metadata and assignment and ConsumerProtocol.ASSIGNMENT.decode(assignment).partitions():
            return str(json.loads(ConsumerProtocol.METADATA.decode(metadata).user_data)["url"])
    return None


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    app: StageApp

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        return new_consumer(
            self.app.address,
            client_id=self.app.conf.broker_client_id,
            max_poll_records=_FETCH_MESSAGES,
            partition_assignment_strategy=[self.app.assignor],
            **group_settings(self.app.conf.id, self.app.session_seconds),
        )

    # Recovery asks for these two, and would crash if an outage outlasted one request.
    async def highwaters(self, *partitions: TP) -> Mapping[TP, int]:
        return await patiently(partial(super().highwaters, *partitions))

    async def earliest_offsets(self, *partitions: TP) -> Mapping[TP, int]:
        return await patiently(partial(super().earliest_offsets, *partitions))


class _Consumer(driver.Consumer):
    app: StageApp

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.stop_flow()
        self.app.take_recovered()
        try:
            await self.app.on_revoked()
        except Exception as error:  # aiokafka would log it, and carry on
            await self.app.crash(error)
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        # A fetch from before the rebalance would take changelog records and throw them away.
        self.stop_flow()
        await self.wait_for_stopped_flow()
        await super().on_partitions_assigned(assigned, generation_id)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        self.not_waiting_next_records.clear()  # Faust sets it again, and never clears it
        fetched: Any = await super()._getmany(set(active_partitions or ()), min(timeout, 0.5))
        # Faust spends several tasks on each event, so a partition's whole fetch goes as one.
        for partition, messages in fetched.items():
            if partition.topic == self.app.input_topic:
                fetched[partition] = [dataclasses.replace(messages[-1], key=None, value=messages)]
        return fetched

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would pause the partition for a second. The full queue is backpressure enough."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust would log that nothing is being acknowledged."""


class _Transport(driver.Transport):
    Consumer = _Consumer
