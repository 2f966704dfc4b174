"""What the roles of one worker share."""

import asyncio
from dataclasses import dataclass

from aiokafka import TopicPartition
from prometheus_client import CollectorRegistry, Counter

from gh_stream.outputs.prometheus import lag_gauge
from gh_stream.runtime.kafka.publisher import Publisher
from gh_stream.runtime.kafka.topics import Names
from gh_stream.runtime.kafka.watchdog import Watchdog


@dataclass(frozen=True)
class Timing:
    session_seconds: float
    checkpoint_seconds: float
    stall_seconds: float


class WorkerContext:
    def __init__(
        self,
        names: Names,
        client_id: str,
        timing: Timing,
        publisher: Publisher,
        watchdog: Watchdog,
        registry: CollectorRegistry,
        stopping: asyncio.Event,
    ) -> None:
        self.names = names
        self.client_id = client_id
        self.timing = timing
        self.publisher = publisher
        self.watchdog = watchdog
        self.stopping = stopping
        self.expired = Counter(
            "gh_stream_expired_messages",
            "Messages that Kafka deleted before this worker could read them.",
            ["topic"],
            registry=registry,
        )
        for topic in (names.steps, names.totals):
            self.expired.labels(topic)  # an alert on an increase needs the zero before it
        self._lag_gauge = lag_gauge(registry)
        self.lags: dict[TopicPartition, int] = {}

    def note_lag(self, source: TopicPartition, messages: int) -> None:
        self.lags[source] = max(0, messages)
        self._lag_gauge.labels(*source).set(self.lags[source])

    def forget_lag(self, source: TopicPartition) -> None:
        if self.lags.pop(source, None) is not None:
            self._lag_gauge.remove(*source)
