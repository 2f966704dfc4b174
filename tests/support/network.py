"""Three brokers that are reached through loopback proxies, so that a test can split the network."""

import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from scripts.kafka import Broker, free_port
from tests.support.kafka import Kafka, start_brokers
from tests.support.services import eventually

CLIENTS = 0  # in place of a node's number

# A broker names itself in the client id of its first request.
_NODE = re.compile(rb"(?:raft-client-|broker-)?([0-9]+)(?:-.*)?")


class Cluster:
    """A context manager. `brokers` are numbered from 1."""

    def __init__(self, folder, settings=None):
        self._cut = set()
        self._loop = asyncio.new_event_loop()
        self._ending = asyncio.Event()
        self._routes = {}  # from a proxy's port to a node and its port
        nodes = (1, 2, 3)
        plain, controller = ({node: self._route(node) for node in nodes} for _ in range(2))
        self.servers = ",".join(f"127.0.0.1:{port}" for port, _ in plain.values())
        voters = ",".join(f"{node}@127.0.0.1:{port}" for node, (port, _) in controller.items())
        addresses = "PLAINTEXT://127.0.0.1:{},CONTROLLER://127.0.0.1:{}".format
        self.brokers = {
            node: Broker(
                folder / f"broker-{node}",
                settings={
                    "node.id": node,
                    "controller.quorum.voters": voters,
                    "advertised.listeners": addresses(plain[node][0], controller[node][0]),
                    "listeners": addresses(plain[node][1], controller[node][1]),
                    "auto.create.topics.enable": "false",
                    "offsets.topic.replication.factor": 3,
                    "offsets.topic.num.partitions": 3,
                    "leader.imbalance.check.interval.seconds": 20,  # so that all lead some
                    **(settings or {}),
                },
            )
            for node in nodes
        }

    def __enter__(self):
        self._thread = threading.Thread(target=self._proxy, daemon=True)
        self._thread.start()
        try:
            start_brokers(self.brokers.values(), self.servers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with ThreadPoolExecutor() as pool:
            list(pool.map(Broker.kill, self.brokers.values()))
        self._loop.call_soon_threadsafe(self._ending.set)
        self._thread.join()

    def split(self, node, others):
        """Nothing passes between `node` and `others`, and no connection is closed."""
        self._cut = {frozenset((node, other)) for other in others}

    def heal(self):
        self._cut = set()

    def wait_until_in_sync(self):
        def in_sync():
            topics = Kafka(self.servers, "").admin(lambda admin: admin.describe_topics())
            return all(len(each["isr"]) == 3 for topic in topics for each in topic["partitions"])

        eventually(in_sync, seconds=180, every=0.5)

    def _route(self, node):
        outer, inner = free_port(), free_port()
        self._routes[outer] = node, inner
        return outer, inner

    def _proxy(self):
        async def serve():
            servers = [
                await asyncio.start_server(partial(self._connect, *target), "127.0.0.1", port)
                for port, target in self._routes.items()
            ]
            await self._ending.wait()
            for server in servers:
                server.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _connect(self, node, port, reader, writer):
        with suppress(OSError, EOFError, asyncio.CancelledError):
            header = await reader.readexactly(14)
            client_id = await reader.readexactly(max(int.from_bytes(header[12:], signed=True), 0))
            peer = _NODE.fullmatch(client_id)
            link = frozenset((node, int(peer[1]) if peer else CLIENTS))
            await self._wait_for(link)
            replies, requests = await asyncio.open_connection("127.0.0.1", port)
            requests.write(header + client_id)
            await asyncio.gather(
                self._pass(link, reader, requests), self._pass(link, replies, writer)
            )
        writer.close()

    async def _pass(self, link, reader, writer):
        try:
            with suppress(OSError):
                while data := await reader.read(2**18):
                    await self._wait_for(link)
                    writer.write(data)
                    await writer.drain()
            await self._wait_for(link)
        finally:
            writer.close()

    async def _wait_for(self, link):
        while link in self._cut:
            await asyncio.sleep(0.1)
