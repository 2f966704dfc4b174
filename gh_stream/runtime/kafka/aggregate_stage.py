"""AGGREGATE on the one partition of `totals`. It sends each ended episode on to `results`."""

import asyncio

from gh_stream.records.totals import TOTALS
from gh_stream.results.ended_episodes import NewResults
from gh_stream.runtime.kafka.cluster import Message, decode_or_skip
from gh_stream.runtime.kafka.context import WorkerContext
from gh_stream.runtime.live_results import LiveResults
from gh_stream.state import State


class AggregateStage:
    batch_bytes = 0

    def __init__(self, context: WorkerContext, live: LiveResults, state: State) -> None:
        self._context = context
        self._new = NewResults(live.catalog)
        self._live = live
        # Whoever had the figures before was ahead of this checkpoint, and counters must not fall.
        live.open(state, is_behind=True, new=self._new)

    async def apply(self, messages: list[Message]) -> None:
        for message in messages:
            if totals := decode_or_skip(TOTALS, message):
                self._live.apply(totals)
                await asyncio.sleep(0)  # a backlog must not hold up scrapes and scoring
        # A checkpoint comes only after this, so a crash sends results again and loses none.
        await self._context.publisher.publish_many(self._context.names.results, self._new.take())

    async def pass_time(self, seconds: float) -> None:
        self._live.pass_time(seconds)

    def note_caught_up(self) -> None:
        self._live.note_caught_up()

    def close(self) -> None:
        self._live.close()
