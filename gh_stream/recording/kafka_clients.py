"""aiokafka's clients, changed so that one hung broker does not hold up the others.

aiokafka waits 40 s for a broker that has stopped answering, also for the metadata that would tell
it to go elsewhere, and opens no other connection meanwhile. A shorter timeout would fail on a slow
link, so these clients ask another broker, and leave a broker as soon as the cluster has dropped it.
All that leans on aiokafka's internals is in this file.
"""

import asyncio
import math
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Coroutine, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.client import AIOKafkaClient, ConnectionGroup
from aiokafka.conn import AIOKafkaConnection, CloseReason, collect_hosts, create_conn
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.protocol.metadata import MetadataRequest

from gh_stream.recording.kafka_access import explain_refusal

T = TypeVar("T")

_METADATA_AGE_MS = 3_000  # how soon a dropped broker or an added partition is noticed
_HEAD_START_SECONDS = 0.5
_CONNECT_SECONDS = 8
_METADATA_SECONDS = 10
_READ_BYTES = 2**22

_random = random.SystemRandom()  # the module's own generator belongs to the game


def admin_client(options: dict[str, Any]) -> AIOKafkaAdminClient:
    """`options` are those of `KafkaAddress.client_options`."""
    admin = AIOKafkaAdminClient(**options, metadata_max_age_ms=_METADATA_AGE_MS)
    _Client.adopt(admin._client, options)
    return admin


def consumer_client(options: dict[str, Any], **settings: Any) -> AIOKafkaConsumer:
    consumer = AIOKafkaConsumer(**options, **settings, metadata_max_age_ms=_METADATA_AGE_MS)
    _Client.adopt(consumer._client, options)
    consumer._client._fetches = True
    return consumer


def producer_client(options: dict[str, Any], **settings: Any) -> AIOKafkaProducer:
    """It is idempotent: it waits through an outage, and a retry keeps its place in line."""
    producer = AIOKafkaProducer(
        **options, **settings, enable_idempotence=True, metadata_max_age_ms=_METADATA_AGE_MS
    )
    _Client.adopt(producer.client, options)
    producer._message_accumulator._batch_ttl = math.inf  # else 40 s with no leader fail a write
    return producer


async def discard_producer(producer: AIOKafkaProducer) -> None:
    """Close it without waiting for unsent messages, which never leave while Kafka is down."""
    producer._closed = True
    producer._message_accumulator.fail_all(KafkaConnectionError("the producer was closed"))
    if sender := producer._sender.sender_task:
        sender.cancel()
    await producer.client.close()


class _Client(AIOKafkaClient):  # type: ignore[misc]
    _get_conn_lock = nullcontext()  # aiokafka has one for all brokers
    _connecting: defaultdict[tuple[int, int], asyncio.Lock]
    _login: dict[str, Any]
    _answering: int | None = None  # the broker that last gave metadata
    _fetches = False

    @classmethod
    def adopt(cls, client: AIOKafkaClient, options: dict[str, Any]) -> None:
        """Consumers and producers make their own client, and take no class for it."""
        client.__class__ = cls
        client._connecting = defaultdict(asyncio.Lock)
        client._login = {key: options[key] for key in options.keys() - {"bootstrap_servers"}}

    async def bootstrap(self) -> None:
        try:
            metadata = await _first_answer(self._ask_bootstrap_servers(MetadataRequest([])))
        except (KafkaError, OSError) as error:
            raise KafkaConnectionError(explain_refusal(error)) from error
        self.cluster.update_metadata(metadata)
        self._sync_task: Any = self._sync_task or asyncio.create_task(self._md_synchronizer())

    def get_random_node(self) -> Any:
        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        return self._answering if self._answering in nodes else _random.choice(nodes)

    async def _get_conn(
        self, node_id: int, *, group: int = ConnectionGroup.DEFAULT, **_: object
    ) -> AIOKafkaConnection | None:
        if (connection := self._conns.get((node_id, group))) and connection.connected():
            return connection
        try:
            async with asyncio.timeout(_CONNECT_SECONDS), self._connecting[node_id, group]:
                connection = await super()._get_conn(node_id, group=group)
        except TimeoutError:
            return None
        if self._fetches and connection and connection.connected():
            # Otherwise a fetch comes 256 KiB at a time, and each piece interrupts scoring.
            connection._writer.transport.max_size = connection._reader._limit = _READ_BYTES
        return connection

    async def _metadata_update(self, cluster_metadata: Any, topics: Collection[str] | None) -> bool:
        request = MetadataRequest(None if topics is None else list(topics))

        async def ask(node: int) -> Any:
            metadata = _with_brokers(await self.send(node, request))
            self._answering = node
            return metadata

        nodes = [broker.nodeId for broker in self.cluster.brokers()]
        _random.shuffle(nodes)
        # The bootstrap servers come last: all the brokers that we know of may have gone since.
        asks: list[Callable[[], Any]] = [partial(ask, node) for node in nodes]
        asks += self._ask_bootstrap_servers(request)
        try:
            async with asyncio.timeout(_METADATA_SECONDS):
                cluster_metadata.update_metadata(await _first_answer(asks))
        except (KafkaError, OSError):
            cluster_metadata.failed_update(None)
            return False
        for (node, _), connection in list(self._conns.items()):
            if cluster_metadata.broker_metadata(node) is None:
                connection.close(CloseReason.SHUTDOWN)  # its requests fail, and are sent elsewhere
        return True

    def _ask_bootstrap_servers(self, request: MetadataRequest) -> list[Callable[[], Any]]:
        async def ask(host: str, port: int) -> Any:
            connection = await create_conn(host, port, **self._login)
            try:
                return _with_brokers(await connection.send(request))
            except KafkaConnectionError:
                # aiokafka takes a refused token for a login, and the broker then hangs up.
                if self._sasl_mechanism == "OAUTHBEARER":
                    raise KafkaConnectionError("the broker refused the OAuth token") from None
                raise
            finally:
                connection.close()

        hosts = collect_hosts(self._bootstrap_servers, randomize=False)
        return [partial(ask, host, port) for host, port, _ in _random.sample(hosts, len(hosts))]


def _with_brokers(metadata: Any) -> Any:
    if not metadata.brokers:
        raise KafkaConnectionError("no broker is ready")
    return metadata


async def _first_answer(asks: Iterable[Callable[[], Coroutine[Any, Any, T]]]) -> T:
    """Start each call when the one before has failed or is slow. If all fail, raise the last."""
    unasked, running = iter(asks), set[asyncio.Task[T]]()
    error: BaseException = KafkaConnectionError("no broker is known")
    try:
        while (ask := next(unasked, None)) or running:
            if ask:
                running.add(asyncio.create_task(ask()))
            done, running = await asyncio.wait(
                running, timeout=_HEAD_START_SECONDS, return_when="FIRST_COMPLETED"
            )
            errors = {task: task.exception() for task in done}
            for task, failure in errors.items():
                if failure is None:
                    return task.result()
                error = failure
        raise error
    finally:
        for task in running:
            task.cancel()
            task.add_done_callback(lambda task: task.cancelled() or task.exception())


def keep_records_bare() -> None:
    """Have this process's consumers give records as parsed, with no topic, partition or sizes.

    aiokafka's wrapper for each is a seventh of the tap's work.
    """
    PartitionRecords._consumer_record = lambda self, partition, record: record
