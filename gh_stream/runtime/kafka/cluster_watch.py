"""Follow what changes around a running worker: partitions, topics' settings, and other workers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from prometheus_client import CollectorRegistry, Gauge

from gh_stream.runtime.kafka.members import config_warning, members_of
from gh_stream.runtime.kafka.topics import Names, follow_added_partitions, safety_warning
from gh_stream.runtime.live_results import LiveResults

_log = logging.getLogger(__name__)

_ROUND_SECONDS = 3
_SAFETY_SECONDS = 60
_ANSWER_SECONDS = 10


class ClusterWatch:
    """A warning goes to the log, the report and `gh_stream_cluster_warning`, while it holds."""

    def __init__(
        self,
        admin: AIOKafkaAdminClient,
        names: Names,
        live: LiveResults,
        registry: CollectorRegistry,
    ) -> None:
        self._admin = admin
        self._names = names
        self._live = live
        self._warnings: dict[str, str | None] = {}
        self._gauge = Gauge(
            "gh_stream_cluster_warning",
            "1 while workers' configs differ, a topic is unsafe, or partitions can't be read.",
            ["kind"],
            registry=registry,
        )

    async def run(self) -> None:
        admin, names, safety_at = self._admin, self._names, 0.0
        while True:
            await self._check("unread_partitions", lambda: follow_added_partitions(admin, names))
            await self._check("mixed_configs", self._compare_configs)
            if time.monotonic() >= safety_at:
                await self._check("unsafe_topics", lambda: safety_warning(admin, names))
                safety_at = time.monotonic() + _SAFETY_SECONDS
            await asyncio.sleep(_ROUND_SECONDS)

    async def _compare_configs(self) -> str | None:
        return config_warning(await members_of(self._admin, self._names))

    async def _check(self, kind: str, check: Callable[[], Awaitable[str | None]]) -> None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                warning = await check()
        except (KafkaError, OSError) as error:  # what was last known stands
            _log.debug("Can't check for %s: %r", kind, error)
            return
        if warning and warning != self._warnings.get(kind):
            _log.warning("%s", warning)
        self._warnings[kind] = warning
        self._gauge.labels(kind).set(bool(warning))
        self._live.warnings = tuple(filter(None, self._warnings.values()))
