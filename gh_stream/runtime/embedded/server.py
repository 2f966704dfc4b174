"""Put the embedded evaluator together, and run it in a thread."""

import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from prometheus_client import CollectorRegistry

from gh_stream.config import Config
from gh_stream.judging import cache
from gh_stream.outputs.prometheus import lag_gauge
from gh_stream.records.plain import PlainReader
from gh_stream.runtime.embedded.archive import Retention, StoredMatches
from gh_stream.runtime.embedded.database import owning
from gh_stream.runtime.embedded.inbox import Inbox
from gh_stream.runtime.embedded.pipeline import Pipeline
from gh_stream.runtime.embedded.reviews import keep_judging
from gh_stream.runtime.embedded.store import Store
from gh_stream.runtime.http import Endpoint, create_app, listening
from gh_stream.runtime.http.forget_routes import add_forget_routes
from gh_stream.runtime.http.match_routes import add_match_routes
from gh_stream.runtime.live_results import LiveResults
from gh_stream.sources.mapping import Mapper

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Server:
    url: str
    live: LiveResults
    ended: Future[None]  # done before the block ends only if the evaluator has failed


@contextmanager
def serving_in_background(
    config: Config,
    data_dir: Path,
    endpoint: Endpoint,
    *,
    reader: PlainReader | None = None,
    retention: Retention | None = None,
) -> Iterator[Server]:
    """A server that has its first figures. Leaving the block answers all requests and saves."""
    evaluator = _Evaluator(
        config,
        data_dir,
        endpoint,
        reader or PlainReader(Mapper.of(config)),
        retention or Retention(),
    )
    ended: Future[None] = Future()

    def run() -> None:
        try:
            ended.set_result(asyncio.run(evaluator.run()))
        except BaseException as error:
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            ended.set_exception(error)

    threading.Thread(target=run, name="evaluator", daemon=True).start()
    try:
        either: list[Future[Any]] = [evaluator.url, ended]
        wait(either, return_when="FIRST_COMPLETED")
        if ended.done():
            ended.result()
        yield Server(evaluator.url.result(), evaluator.live, ended)
    finally:
        evaluator.stop.set()
        ended.result()


class _Evaluator:
    def __init__(
        self,
        config: Config,
        folder: Path,
        endpoint: Endpoint,
        reader: PlainReader,
        retention: Retention,
    ) -> None:
        self._config = config
        self._folder = folder
        self._endpoint = endpoint
        self._reader = reader
        self._retention = retention
        self._registry = CollectorRegistry()
        self.live = LiveResults(config, self._registry)
        self.url: Future[str] = Future()
        self.stop = threading.Event()

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            db = stack.enter_context(owning(self._folder))
            store_thread = stack.enter_context(ThreadPoolExecutor(1, "store"))
            stage_thread = stack.enter_context(ThreadPoolExecutor(1, "stages"))
            stack.callback(self.live.close)
            store = Store(db, store_thread, self._retention)
            inbox = await Inbox.open(store)
            pipeline = Pipeline(self.live, store, inbox, stage_thread)
            await pipeline.recover()

            judging = await self._judging(stack, store, pipeline)
            stopping = asyncio.Event()
            async with asyncio.TaskGroup() as tasks:
                endless = [tasks.create_task(work()) for work in (inbox.keep_writing, *judging)]
                tasks.create_task(pipeline.run(stopping))
                async with listening(self._app(pipeline), self._endpoint) as url:
                    self.url.set_result(url)
                    while not self.stop.is_set():
                        await asyncio.sleep(_POLL_SECONDS)
                for task in endless:
                    task.cancel()
                stopping.set()

    async def _judging(
        self, stack: AsyncExitStack, store: Store, pipeline: Pipeline
    ) -> list[Callable[[], Coroutine[None, None, None]]]:
        if not self._config.judge.url:
            if waiting := pipeline.waiting_reviews:
                logger.warning("%d decisions wait for a judge, and none is configured", waiting)
            return []
        from gh_stream.judging.judge import Judge  # openai is slow to import

        judge = Judge(self._config.judge, self._folder / cache.FILE_NAME, self._registry)
        await stack.enter_async_context(judge)
        pipeline.judge_trouble = judge.trouble
        return [
            partial(keep_judging, store, judge.verdict, judge.concurrency, pipeline.add_verdict)
        ]

    def _app(self, pipeline: Pipeline) -> web.Application:
        lag = lag_gauge(self._registry)
        lag.labels("steps", "0").set_function(pipeline.lag)
        store = ["--data-dir", str(self._folder.resolve())]
        app = create_app(self.live, pipeline, self._registry, self._reader, self._endpoint, store)
        add_match_routes(app, StoredMatches(self._folder, self._retention))
        add_forget_routes(app, pipeline)
        return app
