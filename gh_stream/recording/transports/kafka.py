"""Deliver to the `steps` topic, each match to its own partition."""

import asyncio
import logging
import selectors
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVarTuple, cast

from aiokafka import AIOKafkaProducer, errors
from aiokafka.partitioner import DefaultPartitioner

from gh_stream.errors import GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.recording.kafka_clients import discard_producer, producer_client
from gh_stream.recording.transports.transport import (
    BusyError,
    DeniedError,
    RefusedError,
    Transport,
    UnavailableError,
)
from gh_stream.records.envelope import Envelope, decode_envelope, encode_envelope, split_by_match
from gh_stream.records.identity import MatchKey

_log = logging.getLogger(__name__)

Ts = TypeVarTuple("Ts")

_CONNECT_SECONDS = 10.0
_DELIVER_SECONDS = 15.0
_NO_TIMESTAMP = -1
_DENIALS = (
    errors.TopicAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.SaslAuthenticationFailed,
    errors.UnsupportedSaslMechanismError,
)
_REFUSALS = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


class _OwnLoop(asyncio.SelectorEventLoop):
    """A loop that still works while the interpreter exits, and shares nothing with a fork."""

    def __init__(self) -> None:
        # A child that collected an inherited epoll object would unregister our sockets.
        super().__init__(getattr(selectors, "PollSelector", selectors.SelectSelector)())
        self.complaint = ""  # the last that aiokafka logged here

    def run_in_executor(self, executor: Any, func: Callable[[*Ts], Any], *args: *Ts) -> Any:
        """Look up hosts and log in on this thread: thread pools are shut before the last flush."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def _hold_complaint(record: logging.LogRecord) -> bool:
    """Keep aiokafka's 40 lines a second about an outage out of a game's log.

    The last one goes into our own error, since its exceptions don't say why a connection failed.
    """
    with suppress(RuntimeError):
        if isinstance(loop := asyncio.get_running_loop(), _OwnLoop):
            if record.levelno < logging.WARNING:
                return True
            loop.complaint = record.getMessage()
            return False
    return True


for _name in ("aiokafka", "aiokafka.conn", "aiokafka.cluster", "aiokafka.producer.sender"):
    logging.getLogger(_name).addFilter(_hold_complaint)


@lru_cache(maxsize=2**14)
def partition_of(match: MatchKey, partitions: int) -> int:
    """Where Kafka's Java client would put this key."""
    return int(DefaultPartitioner()(match.to_bytes(), range(partitions), ()))


class KafkaTransport(Transport):
    def __init__(self, address: KafkaAddress) -> None:
        self.name = str(address)
        self._topic = address.topic("steps")
        self._options = address.client_options()
        self._runner = asyncio.Runner(loop_factory=_OwnLoop)
        self._producer: AIOKafkaProducer | None = None
        # Kept through outages and added partitions, so that no running match changes partition.
        self._partitions = 0
        self._timestamp: int | None = None  # None is this machine's time

    def deliver(self, message: bytes) -> None:
        try:
            envelope = decode_envelope(message)
        except GhStreamError as error:  # a spool's file was damaged
            raise RefusedError(str(error)) from None
        loop = cast(_OwnLoop, self._runner.get_loop())
        loop.complaint = ""
        try:
            self._runner.run(self._send(envelope))
        except _REFUSALS as error:
            raise RefusedError(f"{self.name} refused a message: {error!r}") from None
        except BusyError:
            self._runner.run(self._disconnect())
            raise
        except errors.InvalidTimestampError:
            self._runner.run(self._disconnect())
            if self._timestamp is not None:
                raise UnavailableError(f"{self.name} refuses our messages' times") from None
            _log.warning(
                "This machine's clock is far from that of %s, so messages go without a time. Set "
                "the clock, or message.timestamp.type=LogAppendTime on %s",
                self.name,
                self._topic,
            )
            self._timestamp = _NO_TIMESTAMP
            self.deliver(message)
        except (errors.KafkaError, OSError) as error:
            why = f"{error!r} {loop.complaint}".strip()
            # An idempotent producer that has failed may be beyond repair; a new one is not.
            self._runner.run(self._disconnect())
            if isinstance(error, _DENIALS):
                raise DeniedError(f"{self.name} denied access: {why}") from None
            raise UnavailableError(f"can't reach {self.name}: {why}") from None

    def close(self) -> None:
        with self._runner:
            self._runner.run(self._disconnect())

    async def _send(self, envelope: Envelope) -> None:
        async with asyncio.timeout(_CONNECT_SECONDS):
            producer = self._producer or await self._connect()
        parts = split_by_match(envelope, lambda match: partition_of(match, self._partitions))
        async with asyncio.timeout(_DELIVER_SECONDS):
            receipts = [
                await producer.send(self._topic, message, None, partition, self._timestamp)
                for partition, part in parts.items()
                for message in encode_envelope(part)
            ]
            await asyncio.gather(*receipts)

    async def _connect(self) -> AIOKafkaProducer:
        self._producer = producer_client(self._options)
        await self._producer.start()
        # Asking for the topic by name, as `send` does, lets a broker create it with its own
        # default number of partitions. Listing all topics does not.
        cluster = await self._producer.client.fetch_all_metadata()
        if not (count := len(cluster.partitions_for_topic(self._topic) or ())):
            raise BusyError(
                f"{self.name} has no topic {self._topic} that we may see: "
                "`gh-stream worker` creates it"
            )
        self._partitions = min(self._partitions or count, count)
        return self._producer

    async def _disconnect(self) -> None:
        producer, self._producer = self._producer, None
        if producer is None:
            return
        await discard_producer(producer)
        while leftovers := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in leftovers:
                task.cancel()
            await asyncio.gather(*leftovers, return_exceptions=True)
