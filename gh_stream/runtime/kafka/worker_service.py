"""One worker: its roles, and the HTTP server in front of them."""

import asyncio
import logging
import socket
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from prometheus_client import CollectorRegistry
from yarl import URL

from gh_stream.config import Config
from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.records.envelope import Envelope
from gh_stream.records.plain import PlainReader
from gh_stream.records.removal import Removal, Traces
from gh_stream.records.totals import TOTALS, Totals
from gh_stream.runtime.http import Endpoint, NotStoredError, create_app, listening
from gh_stream.runtime.http.forget_routes import add_forget_routes
from gh_stream.runtime.http.match_routes import add_match_routes
from gh_stream.runtime.kafka.aggregate_stage import AggregateStage
from gh_stream.runtime.kafka.catching_up import catch_up, end_of_steps
from gh_stream.runtime.kafka.cluster import connect, patiently
from gh_stream.runtime.kafka.cluster_watch import ClusterWatch
from gh_stream.runtime.kafka.context import Timing, WorkerContext
from gh_stream.runtime.kafka.faust_app import owner_url
from gh_stream.runtime.kafka.judge_stage import JudgeRunner
from gh_stream.runtime.kafka.match_reader import TopicMatches
from gh_stream.runtime.kafka.members import client_id, members_of, of_another_format
from gh_stream.runtime.kafka.publisher import Outgoing, Publisher
from gh_stream.runtime.kafka.retention import keeping_topics
from gh_stream.runtime.kafka.score_stage import BATCH_SECONDS, ScoreStage
from gh_stream.runtime.kafka.stage_runner import StageRunner
from gh_stream.runtime.kafka.topics import Names, create_topics
from gh_stream.runtime.kafka.watchdog import Watchdog
from gh_stream.runtime.live_results import LiveResults

_log = logging.getLogger(__name__)

_ACCEPT_SECONDS = 10
_LOOK_UP_SECONDS = 3
_LOOK_UP_KEPT_SECONDS = 1


@dataclass(frozen=True)
class WorkerSettings:
    address: KafkaAddress
    roles: Collection[str]
    endpoint: Endpoint
    advertise_url: str | None
    partitions: int | None
    replication: int | None
    timing: Timing
    pipeline: str | None = None


async def run_worker(
    settings: WorkerSettings, config: Config, reader: PlainReader, stopping: asyncio.Event
) -> None:
    names = Names(settings.address, config.only_horizons, settings.pipeline)
    registry = CollectorRegistry()
    watchdog = Watchdog(settings.timing.stall_seconds)
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(connect(names.address))
        watchdog.beat("the start")
        await _refuse_other_releases(admin, names)
        await create_topics(admin, names, settings.partitions, settings.replication)
        publisher = await stack.enter_async_context(Publisher(names.address))
        watchdog.dismiss("the start")
        context = WorkerContext(
            names, client_id(config), settings.timing, publisher, watchdog, registry, stopping
        )
        live, driver = LiveResults(config, registry), _Driver(context, admin)
        prefix = names.dead_letters.removesuffix("-dead-letters")
        store = ["--kafka", ",".join(names.address.servers), "--topic-prefix", prefix]
        app = create_app(live, driver, registry, reader, settings.endpoint, store)
        add_match_routes(app, TopicMatches(names, admin, live, reader))
        add_forget_routes(app, driver)
        own_url = await stack.enter_async_context(listening(app, settings.endpoint))
        url = settings.advertise_url or _reachable(own_url)

        runners = driver.runners
        if "score" in settings.roles:
            scoring = partial(ScoreStage, context, config, reader, {})
            runners["score"] = StageRunner(
                context, "score", names.steps, url, scoring, BATCH_SECONDS, may_rewind=True
            )
        if "aggregate" in settings.roles:
            runners["aggregate"] = StageRunner(
                context,
                "aggregate",
                names.totals,
                url,
                lambda _, state, __: AggregateStage(context, live, state),
            )
        if "judge" in settings.roles:
            from gh_stream.judging.judge import Judge  # openai is slow to import

            judge = await stack.enter_async_context(Judge(config.judge, registry=registry))
            runners["judge"] = JudgeRunner(context, judge.verdict, judge.concurrency, judge.trouble)
        _log.info("Running %s on %s, and listening on %s", ", ".join(runners), names.address, url)
        watch = asyncio.create_task(ClusterWatch(admin, names, live, registry).run())
        stack.callback(watch.cancel)
        running: asyncio.Future[Any] = asyncio.gather(
            *(runner.run() for runner in runners.values())
        )
        await next(asyncio.as_completed([running, watch]))  # the watch ends only by an error


async def _refuse_other_releases(admin: AIOKafkaAdminClient, names: Names) -> None:
    """Before anything is written, since neither release could read what the other writes."""
    if hosts := of_another_format(await patiently(partial(members_of, admin, names))):
        raise GhStreamError(
            f"workers of another release are running on these topics, on {', '.join(hosts)}. The "
            "two can't share topics: stop all of those, and then start this one"
        )


def _reachable(url: str) -> str:
    if URL(url).host not in ("0.0.0.0", "::"):
        return url
    try:
        return str(URL(url).with_host(socket.gethostbyname(socket.gethostname())))
    except OSError:
        raise GhStreamError("can't tell this machine's address: pass --advertise-url") from None


class _Driver:
    """What the HTTP routes ask of a worker."""

    def __init__(self, context: WorkerContext, admin: AIOKafkaAdminClient) -> None:
        self.runners: dict[str, StageRunner | JudgeRunner] = {}
        self._context = context
        self._admin = admin
        self._aggregator_url: str | None = None
        self._looked_up_at = -float("inf")

    async def accept(self, envelope: Envelope) -> None:
        await self._store(lambda: self._context.publisher.publish_steps(envelope))

    async def forget(self, removal: Removal) -> None:
        """It has its place among the totals, so that a replay forgets the same rows."""
        message = Outgoing(self._context.names.totals, TOTALS.encode(Totals(removals=[removal])))
        await self._store(lambda: self._context.publisher.publish([message]))

    async def traces(self, removal: Removal) -> Traces:
        try:
            asking = keeping_topics(self._admin, self._context.names)
            return Traces(topics=await asyncio.wait_for(asking, _ACCEPT_SECONDS))
        except (KafkaError, OSError) as error:
            raise GhStreamError(f"can't ask Kafka how long it keeps messages: {error!r}") from None

    async def _store(self, publish: Callable[[], Awaitable[None]]) -> None:
        try:
            await asyncio.wait_for(publish(), _ACCEPT_SECONDS)
        except BadRecordError:
            raise
        except (GhStreamError, KafkaError, TimeoutError) as error:
            raise NotStoredError(str(error) or "Kafka does not answer") from None

    def unhealthy(self) -> str | None:
        return self._context.watchdog.trouble()

    def unready(self) -> str | None:
        if self._context.stopping.is_set():
            return "stopping"
        if not self.runners:
            return "starting"
        waiting = [role for role, runner in self.runners.items() if not runner.ready]
        return f"waiting for partitions: {', '.join(waiting)}" if waiting else None

    def lag(self) -> int:
        reviews = self._context.names.reviews
        return sum(lag for source, lag in self._context.lags.items() if source.topic != reviews)

    async def input_position(self) -> list[int]:
        return await end_of_steps(self._admin, self._context.names)

    async def catch_up(self, position: Sequence[int]) -> None:
        runner = self.runners["aggregate"]
        assert isinstance(runner, StageRunner)
        await catch_up(self._context.names, position, lambda: max(runner.offsets, default=0))

    async def aggregator_url(self) -> str | None:
        if time.monotonic() - self._looked_up_at > _LOOK_UP_KEPT_SECONDS:
            asking = members_of(self._admin, self._context.names, ["aggregate"])
            try:
                self._aggregator_url = owner_url(await asyncio.wait_for(asking, _LOOK_UP_SECONDS))
            except (KafkaError, OSError) as error:  # the last one known may still answer
                _log.debug("Can't ask for the aggregator: %r", error)
            self._looked_up_at = time.monotonic()
        return self._aggregator_url
