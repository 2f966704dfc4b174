"""Run a stage on the partitions that its group gives this worker, exactly once.

A partition's checkpoint says which message comes next. What Faust delivers twice is skipped, and
what it leaves out is read directly, so no result depends on its commits or its queues.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaTimeoutError

from gh_stream.errors import GhStreamError
from gh_stream.runtime.kafka.checkpoints import Checkpoints
from gh_stream.runtime.kafka.cluster import Message, end_offsets, new_consumer, read_range
from gh_stream.runtime.kafka.context import WorkerContext
from gh_stream.runtime.kafka.faust_app import StageApp
from gh_stream.runtime.kafka.process import pause
from gh_stream.runtime.kafka.publisher import Outgoing
from gh_stream.state import State

_log = logging.getLogger(__name__)

_BATCH_SECONDS = 0.1
_BATCH_BYTES = 8 * 2**20
_MESSAGE_BYTES = 2048  # what a waiting message is taken to cost beside its value
_TICK_SECONDS = 1.0
_LONGEST_TICK_SECONDS = 2.0
_MOST_UNSERVED_TICKS = 3


class Stage(Protocol):
    """One partition's stage. A call returns once all that it has to publish is stored."""

    async def apply(self, messages: list[Message]) -> None: ...

    async def pass_time(self, seconds: float) -> None: ...

    def close(self) -> None: ...


@dataclass
class _Partition:
    source: TopicPartition
    checkpoints: Checkpoints
    stage: Stage
    offset: int  # of the next message
    unsaved: bool = False
    end: int | None = None  # where the partition ended a tick ago
    unserved_ticks: int = 0  # since Faust last delivered, while there was something to deliver


class StageRunner:
    def __init__(
        self,
        context: WorkerContext,
        role: str,
        topic: str,
        url: str,
        new_stage: Callable[[int, State], Stage],
    ) -> None:
        self._context = context
        self._role = role
        self._topic = topic
        self._new_stage = new_stage
        self._partitions: list[_Partition] | None = None  # None until a rebalance is over
        self._lock = asyncio.Lock()
        self._waiting: dict[int, list[Message]] = defaultdict(list)
        self._waiting_bytes = 0
        self._full, self._taken = asyncio.Event(), asyncio.Event()
        self._app = StageApp(
            context.names,
            role,
            topic,
            url=url,
            session_seconds=context.timing.session_seconds,
            on_fetched=self._on_fetched,
            on_revoked=self._on_revoked,
        )

    @property
    def ready(self) -> bool:
        return self._partitions is not None

    async def run(self) -> None:
        """Until the worker stops. Then it checkpoints and leaves the group."""
        self._context.watchdog.beat(self._role)
        starting = asyncio.create_task(self._app.start())
        ticked = saved = time.monotonic()
        group = self._context.names.group(self._role)
        # It asks for offsets, and never joins the group.
        async with new_consumer(self._context.names.address, group_id=group) as probe:
            while not self._context.stopping.is_set():
                await pause(_BATCH_SECONDS, self._full)
                if starting.done():
                    starting.result()
                self._app.check()
                async with self._exclusive():
                    await self._load(probe)
                    await self._apply_waiting()
                    if (now := time.monotonic()) - ticked >= _TICK_SECONDS:
                        await self._tick(probe, min(now - ticked, _LONGEST_TICK_SECONDS))
                        ticked = now
                    if now - saved >= self._context.timing.checkpoint_seconds:
                        await self._save()
                        saved = time.monotonic()
        await self._on_revoked()
        await self._app.stop()

    @asynccontextmanager
    async def _exclusive(self) -> AsyncIterator[None]:
        async with self._lock:
            try:
                yield
            except BaseException:
                self._partitions = None  # state may be ahead of its offset: never save it
                raise

    async def _on_fetched(self, messages: list[Message]) -> None:
        self._waiting[messages[0].partition] += messages
        self._waiting_bytes += sum(len(each.value or b"") + _MESSAGE_BYTES for each in messages)
        if self._waiting_bytes >= _BATCH_BYTES:
            self._taken.clear()
            self._full.set()
            await self._taken.wait()

    def _take_waiting(self) -> dict[int, list[Message]]:
        waiting, self._waiting, self._waiting_bytes = self._waiting, defaultdict(list), 0
        self._full.clear()
        self._taken.set()
        return waiting

    async def _on_revoked(self) -> None:
        async with self._exclusive():
            await self._release()
            self._take_waiting()

    async def _release(self) -> None:
        await self._save()
        for partition in self._partitions or ():
            partition.stage.close()
            self._context.forget_lag(partition.source)
        self._partitions = None

    async def _load(self, probe: AIOKafkaConsumer) -> None:
        if (changelogs := self._app.take_recovered()) is None:
            if self._partitions is None:
                self._take_waiting()
            return
        await self._release()
        self._partitions = [await self._restore(probe, *each) for each in changelogs.items()]
        offsets = {each.source.partition: each.offset for each in self._partitions}
        _log.info("%s has these partitions, at these offsets: %s", self._role, offsets)

    async def _restore(
        self, probe: AIOKafkaConsumer, number: int, records: dict[bytes, bytes]
    ) -> _Partition:
        source = TopicPartition(self._topic, number)
        changelog = self._context.names.changelog(self._role)

        async def write(changes: Mapping[bytes, bytes | None]) -> None:
            messages = (Outgoing(changelog, value, key, number) for key, value in changes.items())
            await self._context.publisher.publish(messages)

        checkpoints = Checkpoints(number, records, write)
        offset = checkpoints.offset
        first = (await probe.beginning_offsets([source]))[source]
        committed = await probe.committed(source) or 0
        place = f"{source.topic} partition {number}"
        if offset > (await probe.end_offsets([source]))[source]:
            raise GhStreamError(
                f"{place} ends before offset {offset}, which {changelog} has seen: the topic was "
                "deleted or cut short. Start afresh with a new --topic-prefix"
            )
        if offset < min(first, committed):
            raise GhStreamError(
                f"{changelog} has lost the state of {place} up to offset {committed}, and those "
                "messages have expired. Restore it, or start afresh with a new --topic-prefix"
            )
        if offset < committed:
            _log.warning("%s is behind on %s: replaying from offset %d", changelog, place, offset)
        if not records:
            offset = first  # a new pipeline has missed nothing
        return _Partition(source, checkpoints, self._new_stage(number, checkpoints.state), offset)

    async def _apply_waiting(self) -> None:
        waiting = self._take_waiting()
        for partition in self._partitions or ():
            if not (delivered := waiting.get(partition.source.partition)):
                continue
            partition.unserved_ticks = 0
            batch: list[Message] = []
            for message in delivered:
                if message.offset == partition.offset + len(batch):
                    batch.append(message)
            if batch:
                await self._apply(partition, batch)
            if (stop := max(each.offset for each in delivered) + 1) > partition.offset:
                await self._read_directly(partition, stop)

    async def _apply(self, partition: _Partition, batch: list[Message]) -> None:
        await partition.stage.apply(batch)
        partition.offset, partition.unsaved = batch[-1].offset + 1, True
        self._context.watchdog.beat(self._role)

    async def _read_directly(self, partition: _Partition, stop: int) -> None:
        address, source = self._context.names.address, partition.source
        try:
            async with new_consumer(address) as consumer:
                first = min(stop, (await consumer.beginning_offsets([source]))[source])
            if (expired := first - partition.offset) > 0:
                _log.error("%d messages of %s partition %d expired unread", expired, *source)
                self._context.expired.labels(source.topic).inc(expired)
                partition.offset = first
            async for batch in read_range(address, source, partition.offset, stop):
                await self._apply(partition, batch)
                if self._context.stopping.is_set() or self._app.rebalancing:
                    return
        except (KafkaConnectionError, KafkaTimeoutError):
            return  # the gap is still there when the broker is back
        partition.offset, partition.unsaved = stop, True  # a transaction's markers are no messages

    async def _tick(self, probe: AIOKafkaConsumer, seconds: float) -> None:
        """Let time pass where nothing is waiting to be read, so that silence is the game's own."""
        if self._partitions is None:
            return
        sources = [each.source for each in self._partitions] or [TopicPartition(self._topic, 0)]
        if (ends := await end_offsets(probe, sources)) is None:
            return
        self._context.watchdog.beat(self._role)
        for partition in self._partitions:
            if partition.end is not None and partition.offset >= partition.end:
                await partition.stage.pass_time(seconds)
                partition.unsaved = True
            elif partition.end is not None:
                partition.unserved_ticks += 1
                if partition.unserved_ticks > _MOST_UNSERVED_TICKS:
                    await self._read_directly(partition, partition.end)
            partition.end = ends[partition.source]
            self._context.note_lag(partition.source, partition.end - partition.offset)

    async def _save(self) -> None:
        unsaved = [partition for partition in self._partitions or () if partition.unsaved]
        for partition in unsaved:
            await partition.checkpoints.save(partition.offset)
            partition.unsaved = False
        await self._app.commit_offsets({each.source: each.offset for each in unsaved})
