"""Processes, topics and clocks for the speed benchmark. It needs Linux."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRecord, TopicPartition

from benchmarks.speed.workload import CONFIG_PATH
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.recording.transports.kafka import partition_of
from gh_stream.records.envelope import ENVELOPE, Envelope
from gh_stream.records.frame import Frame
from gh_stream.runtime.kafka.cluster import read_range
from scripts.kafka import free_port
from tests.support.kafka import Kafka
from tests.support.serve import Evaluator
from tests.support.services import GH_STREAM, ROOT, eventually

PEERS = Path(__file__).with_name("peers")
PEERS_PYTHON = ROOT / "build" / "peers" / "bin" / "python"
PARTITIONS = 4
LEAST_SECONDS = 10

Figures = dict[str, float]
Runs = Iterator[Figures]  # endless; each has a `rate`, in steps a CPU second
Messages = Iterable[tuple[int, bytes | None, bytes]]  # partition, key and value


class Usage(NamedTuple):
    cpu_seconds: float
    peak_mb: float


class Process:
    def __init__(self, *command: object, folder: Path) -> None:
        self.output, self.log = (folder / f"{uuid.uuid4().hex}.{end}" for end in ("out", "log"))
        with self.output.open("wb") as output, self.log.open("wb") as log:
            self.popen = subprocess.Popen(
                list(map(str, command)),
                stdout=output,
                stderr=log,
                cwd=folder,
                env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"},
            )

    def cpu_seconds(self) -> float:
        """With its children's."""
        stats = (each.rpartition(")")[2].split() for each in self._read_all("stat"))
        return sum(sum(map(int, fields[11:15])) for fields in stats) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, field: str = "VmRSS") -> float:
        """With its children's."""
        sizes = (each.partition(f"{field}:")[2].split()[0] for each in self._read_all("status"))
        return sum(map(int, sizes)) / 1024

    def _read_all(self, name: str) -> list[str]:
        """A file in /proc of the process, and of each of its children."""
        pids = [str(self.popen.pid)]
        for status in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if status.read_text().rpartition(")")[2].split()[1] == pids[0]:
                    pids.append(status.parent.name)
        return [Path("/proc", pid, name).read_text() for pid in pids]

    def wait(self) -> Usage:
        # The kernel's own peak would start from that of this process, which forked it.
        peak = 0.0
        while not (ended := os.wait4(self.popen.pid, os.WNOHANG))[0]:
            with suppress(OSError, IndexError):
                peak = self.megabytes("VmHWM")
            time.sleep(0.02)
        self.popen.returncode = os.waitstatus_to_exitcode(ended[1])
        if self.popen.returncode > 0:
            sys.exit(f"{self.popen.args} failed:\n{self.log.read_text()}")
        return Usage(ended[2].ru_utime + ended[2].ru_stime, peak)

    def stop(self) -> Usage:
        os.kill(self.popen.pid, signal.SIGTERM)
        return self.wait()


class Service(Process):
    """`serve` or `worker`."""

    def __init__(self, *arguments: object, folder: Path, config: Path = CONFIG_PATH) -> None:
        port = free_port()
        super().__init__(*GH_STREAM, *arguments, "--port", port, "--config", config, folder=folder)
        self.http = Evaluator(f"http://127.0.0.1:{port}", self.popen, self.log)

    def ready(self) -> "Service":
        eventually(lambda: self.http.request("/readyz").status == 200, seconds=600)
        return self

    def metrics(self, *names: str) -> list[float]:
        """The sum of each metric's series, from one scrape."""
        text = self.http.metrics()
        return [sum(map(float, re.findall(rf"\n{name}\b\S* (\S+)", text))) for name in names]

    def await_steps(self, steps: int) -> None:
        eventually(
            lambda: self.metrics("gh_stream_steps_total") == [steps], seconds=900, every=0.25
        )


class Bench:
    """A broker and a scratch folder. Whatever it starts ends with `topics`' block."""

    def __init__(self, servers: str, folder: Path) -> None:
        self.servers = servers
        self.folder = folder
        self._processes: list[Process] = []

    @contextmanager
    def topics(self) -> Iterator[Kafka]:
        kafka = Kafka(self.servers, f"bench-{uuid.uuid4().hex[:8]}")
        try:
            yield kafka
        finally:
            for process in self._processes:
                process.popen.kill()
            self._processes.clear()
            own = [name for name in kafka.admin(lambda a: a.list_topics()) if kafka.prefix in name]
            kafka.admin(lambda admin: admin.delete_topics(own))

    def start(self, *command: object) -> Process:
        self._processes.append(Process(*command, folder=self.folder))
        return self._processes[-1]

    def service(self, *arguments: object, config: Path = CONFIG_PATH) -> Service:
        self._processes.append(service := Service(*arguments, folder=self.folder, config=config))
        return service

    def worker(self, kafka: Kafka, *arguments: object, config: Path = CONFIG_PATH) -> Service:
        address = ["--kafka", kafka.servers, "--topic-prefix", kafka.prefix]
        return self.service("worker", *address, *arguments, config=config)


def as_messages(frames: Iterable[Frame]) -> Messages:
    for frame in frames:
        match = frame.episode.match
        yield partition_of(match, PARTITIONS), match.to_bytes(), ENVELOPE.encode(Envelope([frame]))


def produce(kafka: Kafka, name: str, messages: Messages) -> None:
    async def run() -> None:
        settings = {"enable_idempotence": True, "max_batch_size": 2**18}
        async with AIOKafkaProducer(bootstrap_servers=kafka.servers, **settings) as producer:
            await producer.partitions_for(topic)
            batches = [producer.create_batch() for _ in range(PARTITIONS)]
            for partition, key, value in messages:
                while not batches[partition].append(key=key, value=value, timestamp=None):
                    await (
                        await producer.send_batch(batches[partition], topic, partition=partition)
                    )
                    batches[partition] = producer.create_batch()
            for partition, batch in enumerate(batches):
                if batch.record_count():
                    await (await producer.send_batch(batch, topic, partition=partition))

    topic = kafka.topic(name)
    asyncio.run(run())


def read_since(kafka: Kafka, name: str, partitions: int, since: float) -> list[ConsumerRecord]:
    """The messages from this Unix time on."""

    async def run() -> list[ConsumerRecord]:
        async with AIOKafkaConsumer(bootstrap_servers=kafka.servers) as consumer:
            starts = await consumer.offsets_for_times(dict.fromkeys(sources, int(since * 1000)))
            ends = await consumer.end_offsets(sources)
        ranges = (read_range(address, each, starts[each].offset, ends[each]) for each in sources)
        return [message for each in ranges async for batch in each for message in batch]

    sources = [TopicPartition(kafka.topic(name), number) for number in range(partitions)]
    address = KafkaAddress.parse(kafka.url)
    return asyncio.run(run())


def await_commits(kafka: Kafka, group: str, topic: str) -> None:
    """Until the group has committed all of the topic."""

    async def ends() -> int:
        async with AIOKafkaConsumer(bootstrap_servers=kafka.servers) as consumer:
            return sum((await consumer.end_offsets(partitions)).values())

    def committed() -> int:
        offsets = kafka.admin(lambda admin: admin.list_consumer_group_offsets(group))
        return sum(max(offsets[each].offset, 0) for each in partitions if each in offsets)

    partitions = [TopicPartition(topic, number) for number in range(PARTITIONS)]
    end = asyncio.run(ends())
    eventually(lambda: committed() == end, seconds=900, every=0.5)
