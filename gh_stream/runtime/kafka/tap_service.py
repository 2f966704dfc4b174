"""Read someone's topic, and write its steps to `steps` as frames."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from aiokafka import TopicPartition
from aiokafka.errors import IllegalStateError

from gh_stream.backoff import backoff_seconds
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import Envelope, Rejection, encode_envelope
from gh_stream.records.frame import Frame
from gh_stream.runtime.kafka.cluster import (
    OnRevoked,
    commit,
    connect,
    end_offsets,
    group_settings,
    new_consumer,
    partition_counts,
)
from gh_stream.runtime.kafka.decoding import Fetched, MessageDecoder
from gh_stream.runtime.kafka.process import pause
from gh_stream.runtime.kafka.publisher import Publisher
from gh_stream.runtime.kafka.reordering import ReorderBuffer
from gh_stream.runtime.kafka.settling import Settling
from gh_stream.runtime.kafka.watchdog import Watchdog
from gh_stream.sources.registry import RegistryDownError

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_BATCH_MESSAGES = 16_384
_FEW_MESSAGES = 1_024
_LOG_SECONDS = 60
_LONGEST_WAIT_SECONDS = 2.0
_MOST_UNREADABLE = 1_000  # with no readable message before them, these end the tap


@dataclass(frozen=True)
class TapSettings:
    address: KafkaAddress
    topic: str
    start: str  # where a new group begins: "earliest" or "latest"
    session_seconds: float
    stall_seconds: float
    late_seconds: float

    @property
    def group(self) -> str:
        return self.address.topic(f"tap-{self.topic}")


async def run_tap(
    settings: TapSettings, decoder: MessageDecoder, buffer: ReorderBuffer, stopping: asyncio.Event
) -> None:
    await _prepare(settings, stopping)
    if not stopping.is_set():
        async with Publisher(settings.address) as publisher:
            await _Tap(settings, decoder, buffer, publisher).run(stopping)


async def _prepare(settings: TapSettings, stopping: asyncio.Event) -> None:
    steps = settings.address.topic("steps")
    if settings.topic == steps:
        raise GhStreamError(f"{steps} is what the tap writes: --topic names your own telemetry")
    async with connect(settings.address) as admin:
        topics = await partition_counts(admin)
        if settings.start == "latest" and settings.topic in topics:
            await _skip_history(settings, topics[settings.topic])
        makers = {settings.topic: "your producer", steps: "`gh-stream worker`"}
        for topic, maker in makers.items():
            if topic not in topics:
                _log.warning("Waiting for the topic %s, which %s creates", topic, maker)
        while makers.keys() - (await partition_counts(admin)).keys() and not stopping.is_set():
            await pause(0.5, stopping)


async def _skip_history(settings: TapSettings, count: int) -> None:
    """Commit the topic's ends for a new group, so that a restart does not skip again."""
    partitions = [TopicPartition(settings.topic, number) for number in range(count)]
    async with new_consumer(settings.address, group_id=settings.group) as consumer:
        consumer.assign(partitions)
        if all([await consumer.committed(partition) is None for partition in partitions]):
            await commit(consumer, await consumer.end_offsets(partitions))


class _Tap:
    """What the buffer holds is never flushed early: it is read again, with what follows it."""

    def __init__(
        self,
        settings: TapSettings,
        decoder: MessageDecoder,
        buffer: ReorderBuffer,
        publisher: Publisher,
    ) -> None:
        self._settings = settings
        self._decoder = decoder
        self._buffer = buffer
        self._publisher = publisher
        self._watchdog = Watchdog(settings.stall_seconds)
        self._consumer = new_consumer(
            settings.address,
            isolation_level="read_committed",
            max_partition_fetch_bytes=2**20,
            fetch_max_wait_ms=20,
            **group_settings(settings.group, settings.session_seconds),
        )
        self._settling = Settling(self._consumer, settings.topic, settings.late_seconds)
        if buffer.makes_rows:
            self._settling.expect_rows()
        self._lock = asyncio.Lock()  # a rebalance waits for the delivery that is under way
        self._listener = OnRevoked(self._forget)
        self._steps = self._rejected = 0
        self._logged_at = -float("inf")
        self._has_read = False  # whether any message so far could be decoded
        self._registry_waits: Iterator[float] | None = None  # while the registry is down

    async def run(self, stopping: asyncio.Event) -> None:
        self._watchdog.beat("tap")
        self._consumer.subscribe([self._settings.topic], listener=self._listener)
        async with self._consumer:
            _log.info("Tapping %s", self._settings.topic)
            while not stopping.is_set():
                fetched = await self._consumer.getmany(
                    timeout_ms=_POLL_SECONDS * 1000, max_records=_BATCH_MESSAGES
                )
                if fetched:
                    self._settling.note_fetched(fetched)
                    await self._take(fetched)
                    if self._registry_waits:
                        await pause(next(self._registry_waits), stopping)
                    if sum(map(len, fetched.values())) < _FEW_MESSAGES:
                        await asyncio.sleep(_POLL_SECONDS)  # fewer, fuller frames
                # The partitions went to another member in the meantime.
                with suppress(IllegalStateError):
                    await self._deliver()
        _log.info("Sent %d steps, and rejected %d records", self._steps, self._rejected)

    async def _take(self, fetched: Fetched) -> None:
        async with self._lock:
            try:
                rejections = await self._decoder.decode(fetched)
            except RegistryDownError as error:
                self._read_again(fetched, error)
                return
            if self._registry_waits:
                _log.info("No longer waiting for the schema registry")
                self._registry_waits = None
            if rejections:
                rejected = Envelope(rejections=rejections)
                await self._publisher.publish_steps(rejected)
                self._count(rejected)
            # Until a message is read, the options may be at fault, and so no offset is committed.
            if not self._has_read:
                self._has_read = any(each.value for some in fetched.values() for each in some)
            if self._has_read or not self._rejected:
                self._buffer.add(fetched, time.monotonic())
            elif rejections and self._rejected >= _MOST_UNREADABLE:
                raise GhStreamError(
                    f"none of the first {self._rejected} messages can be read, and the next tap "
                    f"will begin with them. The last one: {rejections[-1].reason}"
                )

    def _read_again(self, fetched: Fetched, error: RegistryDownError) -> None:
        if not self._registry_waits:
            _log.warning("Waiting, as %s. The messages stay in the topic", error)
            self._registry_waits = backoff_seconds(_LONGEST_WAIT_SECONDS)
        for partition, messages in fetched.items():
            with suppress(IllegalStateError):  # its next owner begins at the last commit
                self._consumer.seek(partition, messages[0].offset)

    async def _deliver(self) -> None:
        assigned, assignment = self._consumer.assignment(), self._listener.assignment
        asked_at = time.monotonic()
        if (ends := await end_offsets(self._consumer, assigned)) is None:
            return
        positions = {partition: await self._consumer.position(partition) for partition in assigned}
        async with self._lock:
            # A rebalance empties the buffer, so the positions lie past messages that never left.
            if assignment is None or assignment != self._listener.assignment:
                return
            self._buffer.note_ends(ends, asked_at)
            envelope, offsets = self._buffer.release(positions)
            if offsets:
                try:
                    await self._publisher.publish_steps(envelope)
                except BadRecordError:
                    _reject_oversized(envelope)
                    await self._publisher.publish_steps(envelope)
                await commit(self._consumer, offsets)
                self._count(envelope)
            if envelope.rows:
                self._settling.expect_rows()
            is_finished = self._buffer.is_empty and (self._has_read or not self._rejected)
        self._settling.keep_level(positions, ends)
        if settled := await self._settling.settled_before(positions if is_finished else {}):
            await self._publisher.publish_to_all(Envelope(settled_before=settled))
        self._watchdog.beat("tap")

    async def _forget(self) -> None:
        async with self._lock:
            self._buffer.clear()
            if self._buffer.makes_rows:
                self._settling.expect_rows()

    def _count(self, envelope: Envelope) -> None:
        self._steps += envelope.steps + sum(len(match.rows) for match in envelope.rows)
        self._rejected += len(envelope.rejections)
        if envelope.rejections and time.monotonic() - self._logged_at >= _LOG_SECONDS:
            self._logged_at = time.monotonic()
            last = envelope.rejections[-1]
            _log.warning("Rejected %d so far; %s: %r", self._rejected, last.origin, last.reason)


def _reject_oversized(envelope: Envelope) -> None:
    """Take out the steps that grew past a message's limit as columns: they would stop the tap."""

    def fitting(frame: Frame) -> Iterator[Frame]:
        try:
            list(encode_envelope(Envelope([frame], recorded_at=envelope.recorded_at)))
            yield frame
        except BadRecordError as error:
            if frame.size > 1:
                for half in frame.split(frame.size // 2):
                    yield from fitting(half)
            else:
                origin = f"match {frame.episode.match_id} step {frame.ids()[0]}"
                envelope.rejections.append(Rejection.of(error, origin=origin))
                yield Frame(frame.episode, outcome=frame.outcome, end=frame.end)

    for match in envelope.rows:
        for row in match.rows:
            if row.values and sum(map(len, row.values.buffers)) > MAX_RECORD_BYTES:
                reason = f"its values are over the limit of {MAX_RECORD_BYTES} bytes"
                envelope.rejections.append(Rejection.of(reason, origin=match.origin))
                row.values = None
    envelope.frames = [part for frame in envelope.frames for part in fitting(frame)]
