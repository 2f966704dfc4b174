"""Run a stage on the partitions that its group gives this worker, exactly once.

A partition's checkpoint says which message comes next. What Faust delivers twice is skipped, and
what it leaves out is read directly, so no result depends on its commits or its queues.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from gh_stream.errors import GhStreamError
from gh_stream.runtime.kafka.checkpoints import Checkpoints
from gh_stream.runtime.kafka.cluster import (
    Message,
    consuming,
    end_offsets,
    is_passing,
    origin_of,
    patiently,
    read_range,
)
from gh_stream.runtime.kafka.context import WorkerContext
from gh_stream.runtime.kafka.faust_app import StageApp
from gh_stream.runtime.kafka.inflow import Inflow
from gh_stream.runtime.kafka.publisher import Outgoing
from gh_stream.runtime.quarantine import RewindError
from gh_stream.scoring.open_matches import LONGEST_TICK_SECONDS
from gh_stream.state import State

_log = logging.getLogger(__name__)

_SAVING_SECONDS = 0.05  # further partitions' checkpoints then wait a turn, so that input goes on
_TICK_SECONDS = 1.0
_MOST_UNSERVED_TICKS = 3
_DOUBTED_SESSIONS = 3  # a broker that is cut off from the others answers, wrongly, for a while


class Stage(Protocol):
    """One partition's stage. A call returns once all that it has to publish is stored."""

    @property
    def batch_bytes(self) -> int:
        """How much of a backlog it would like at a time, where the usual is too little."""

    async def apply(self, messages: list[Message]) -> None: ...

    async def pass_time(self, seconds: float) -> None: ...

    def note_caught_up(self) -> None:
        """It has had all that the partition held when it took over."""

    def close(self) -> None: ...


@dataclass
class _Partition:
    source: TopicPartition
    records: dict[bytes, bytes]  # of the changelog
    checkpoints: Checkpoints
    stage: Stage
    offset: int  # of the next message
    saved_offset: int
    first_end: int  # where the partition ended when it was taken over
    wanted: int = 0  # up to here it is read directly, if Faust does not deliver it
    unsaved: bool = False
    saved_at: float = field(default_factory=time.monotonic)
    end: int | None = None  # where the partition ended a tick ago
    unserved_ticks: int = 0  # since Faust last delivered, while there was something to deliver


class StageRunner:
    def __init__(
        self,
        context: WorkerContext,
        role: str,
        topic: str,
        url: str,
        new_stage: Callable[[int, State, int], Stage],
        batch_seconds: float = 0.0,
        may_rewind: bool = False,
    ) -> None:
        """`new_stage` gets a partition, its state, and the offset that the state reflects.

        `batch_seconds` is as in `Inflow`. A stage that `may_rewind` costs a copy of its last
        checkpoint in memory.
        """
        self._context = context
        self._role = role
        self._topic = topic
        self._new_stage, self._may_rewind = new_stage, may_rewind
        self._partitions: list[_Partition] | None = None  # None until a rebalance is over
        self._lock = asyncio.Lock()
        self._inflow = Inflow(batch_seconds)
        self._app = StageApp(
            context.names,
            role,
            topic,
            url=url,
            client_id=context.client_id,
            session_seconds=context.timing.session_seconds,
            on_fetched=self._inflow.add,
            on_revoked=self._on_revoked,
        )

    @property
    def ready(self) -> bool:
        return self._partitions is not None

    @property
    def offsets(self) -> list[int]:
        """Of the next message of each partition that it has."""
        return [partition.offset for partition in self._partitions or ()]

    async def run(self) -> None:
        """Until the worker stops. Then it checkpoints and leaves the group."""
        self._context.watchdog.beat(self._role)
        starting = asyncio.create_task(self._app.start())
        ticked = time.monotonic()
        group = self._context.names.group(self._role)
        # It asks for offsets, and never joins the group.
        async with consuming(self._context.names.address, group_id=group) as probe:
            while not self._context.stopping.is_set():
                await self._inflow.wait()
                if starting.done():
                    starting.result()
                self._app.check()
                async with self._exclusive():
                    await self._load(probe)
                    await self._apply_waiting()
                    if (now := time.monotonic()) - ticked >= _TICK_SECONDS:
                        await self._tick(probe, min(now - ticked, LONGEST_TICK_SECONDS))
                        ticked = now
                    await self._save(self._due())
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

    async def _on_revoked(self) -> None:
        async with self._exclusive():
            await self._release()
            self._inflow.take()

    async def _release(self) -> None:
        await self._save(self._partitions or ())
        for partition in self._partitions or ():
            partition.stage.close()
            self._context.forget_lag(partition.source)
        self._partitions = None

    async def _load(self, probe: AIOKafkaConsumer) -> None:
        if (changelogs := self._app.take_recovered()) is None:
            if self._partitions is None:
                self._inflow.take()
            return
        await self._release()
        self._partitions = [await self._restore(probe, *each) for each in changelogs.items()]
        offsets = {each.source.partition: each.offset for each in self._partitions}
        _log.info("%s has these partitions, at these offsets: %s", self._role, offsets)

    async def _restore(
        self, probe: AIOKafkaConsumer, number: int, records: dict[bytes, bytes]
    ) -> _Partition:
        source = TopicPartition(self._topic, number)
        doubt_until = time.monotonic() + _DOUBTED_SESSIONS * self._context.timing.session_seconds
        while True:
            checkpoints = self._checkpoints(number, records)
            offset = checkpoints.offset
            first, end = await patiently(partial(_extent, probe, source))
            committed = await patiently(partial(probe.committed, source)) or 0
            if not (loss := self._loss(source, offset, range(first, end), committed)):
                break
            if time.monotonic() > doubt_until:
                raise GhStreamError(loss)
            await asyncio.sleep(_TICK_SECONDS)
            records = await patiently(partial(self._read_changelog, probe, number))
        if offset < committed:
            _log.warning(
                "The checkpoint of %s partition %d is behind: replaying from offset %d",
                *source,
                offset,
            )
        if not records:
            offset = first  # a new pipeline has missed nothing
        stage = self._new_stage(number, checkpoints.state, offset)
        return _Partition(source, records, checkpoints, stage, offset, offset, end)

    def _loss(self, source: TopicPartition, offset: int, held: range, committed: int) -> str | None:
        """Why a checkpoint at `offset` can't be carried on from, if it can't."""
        changelog = self._context.names.changelog(self._role)
        place = f"{source.topic} partition {source.partition}"
        if offset > held.stop:
            loss = f"{place} ends before offset {offset}, which {changelog} has seen"
        elif offset < min(held.start, committed):
            loss = (
                f"{changelog} has lost the state of {place} up to offset {committed}, and those "
                "messages have expired"
            )
        else:
            return None
        return (
            f"{loss}. Nothing was changed. If a broker is down or cut off, bring it back and start "
            "again. If a topic was deleted, see `Lost topics` in docs/alerts.md"
        )

    async def _read_changelog(self, probe: AIOKafkaConsumer, number: int) -> dict[bytes, bytes]:
        names = self._context.names
        changelog = TopicPartition(names.changelog(self._role), number)
        records: dict[bytes, bytes] = {}
        async for batch in read_range(names.address, changelog, *await _extent(probe, changelog)):
            _update(records, {message.key: message.value for message in batch})
        return records

    def _checkpoints(self, number: int, records: dict[bytes, bytes]) -> Checkpoints:
        """`records` is kept up to date with what is written, for a rewind."""
        changelog = self._context.names.changelog(self._role)

        async def write(changes: Mapping[bytes, bytes | None]) -> None:
            messages = (Outgoing(changelog, value, key, number) for key, value in changes.items())
            await self._context.publisher.publish(messages)
            if self._may_rewind:
                _update(records, changes)

        return Checkpoints(number, records, write)

    async def _apply_waiting(self) -> None:
        waiting = self._inflow.take()
        for partition in self._partitions or ():
            try:
                await self._advance(partition, waiting.get(partition.source.partition, []))
            except RewindError as error:
                await self._rewind(partition, error)
            if partition.offset >= partition.first_end:
                partition.stage.note_caught_up()
        self._inflow.aim_for(sum(each.stage.batch_bytes for each in self._partitions or ()))

    async def _advance(self, partition: _Partition, delivered: list[Message]) -> None:
        batch: list[Message] = []
        for message in delivered:
            partition.unserved_ticks = 0
            partition.wanted = max(partition.wanted, message.offset + 1)
            if message.offset == partition.offset + len(batch):
                batch.append(message)
        if batch:
            await self._apply(partition, batch)
        await self._read_directly(partition, partition.wanted)

    async def _rewind(self, partition: _Partition, failure: RewindError) -> None:
        """It stops short of the trouble, so that other partitions and checkpoints get a turn."""
        partition.wanted = max(partition.wanted, partition.offset)
        while True:
            stop = partition.offset if failure.number is None else failure.number
            partition.stage.close()
            number, partition.offset = partition.source.partition, partition.saved_offset
            partition.checkpoints = self._checkpoints(number, partition.records)
            partition.stage = self._new_stage(number, partition.checkpoints.state, partition.offset)
            try:
                return await self._read_directly(partition, stop)
            except RewindError as error:
                failure = error

    async def _apply(self, partition: _Partition, batch: list[Message]) -> None:
        try:
            await partition.stage.apply(batch)
        except Exception as error:
            error.add_note(f"in {origin_of(batch[0])} to {batch[-1].offset}")
            raise
        partition.offset, partition.unsaved = batch[-1].offset + 1, True
        self._context.watchdog.beat(self._role)

    async def _read_directly(self, partition: _Partition, stop: int) -> None:
        address, source = self._context.names.address, partition.source
        if partition.offset >= stop:
            return
        try:
            async with consuming(address) as consumer:
                first = min(stop, (await consumer.beginning_offsets([source]))[source])
            if (expired := first - partition.offset) > 0:
                _log.error("%d messages of %s partition %d expired unread", expired, *source)
                self._context.expired.labels(source.topic).inc(expired)
                partition.offset = first
            async for batch in read_range(address, source, partition.offset, stop):
                await self._apply(partition, batch)
                if self._context.stopping.is_set() or self._app.rebalancing:
                    return
        except (KafkaError, TimeoutError) as error:
            if not is_passing(error):
                raise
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
                try:
                    await partition.stage.pass_time(seconds)
                except RewindError as error:
                    await self._rewind(partition, error)
                partition.unsaved = True
            elif partition.end is not None:
                partition.unserved_ticks += 1
                if partition.unserved_ticks > _MOST_UNSERVED_TICKS:
                    partition.wanted = max(partition.wanted, partition.end)
            partition.end = ends[partition.source]
            self._context.note_lag(partition.source, partition.end - partition.offset)

    def _due(self) -> Iterator[_Partition]:
        now, interval = time.monotonic(), self._context.timing.checkpoint_seconds
        for partition in sorted(self._partitions or (), key=lambda each: each.saved_at):
            has_waited = time.monotonic() - now > _SAVING_SECONDS
            if now - partition.saved_at >= interval * (2 if has_waited else 1):
                yield partition

    async def _save(self, partitions: Iterable[_Partition]) -> None:
        offsets = {}
        for partition in partitions:
            if partition.unsaved:
                await partition.checkpoints.save(partition.offset)
                partition.saved_offset, partition.unsaved = partition.offset, False
                offsets[partition.source] = partition.offset
            partition.saved_at = time.monotonic()
        if offsets:
            await self._app.commit_offsets(offsets)


async def _extent(probe: AIOKafkaConsumer, source: TopicPartition) -> tuple[int, int]:
    first = (await probe.beginning_offsets([source]))[source]
    return first, (await probe.end_offsets([source]))[source]


def _update(records: dict[bytes, bytes], changes: Mapping[bytes, bytes | None]) -> None:
    for key, value in changes.items():
        if value is None:
            records.pop(key, None)
        else:
            records[key] = value
