"""JUDGE on Kafka: a consumer of `reviews` in a group of its own, so that it holds up no scoring."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from aiokafka import TopicPartition

from gh_stream.records.judging import REVIEW, Judgement, Review
from gh_stream.records.totals import Totals
from gh_stream.runtime.kafka.cluster import (
    Message,
    OnRevoked,
    commit,
    decode_or_skip,
    end_offsets,
    group_settings,
    new_consumer,
)
from gh_stream.runtime.kafka.context import WorkerContext
from gh_stream.runtime.kafka.messages import totals_messages
from gh_stream.runtime.kafka.publisher import Outgoing

_POLL_SECONDS = 0.2
_TICK_SECONDS = 1.0


class JudgeRunner:
    """A review is committed once its verdict, and that of every review before it, is stored."""

    def __init__(
        self,
        context: WorkerContext,
        verdict: Callable[[Review], Awaitable[Judgement]],
        concurrency: int,
        trouble: Callable[[], str] = lambda: "",
    ) -> None:
        self._trouble, self._told = trouble, ""
        self._context = context
        self._verdict = verdict
        self._concurrency = concurrency
        self._consumer = new_consumer(
            context.names.address,
            client_id=context.client_id,
            **group_settings(context.names.group("judge"), context.timing.session_seconds),
        )
        self._open: dict[asyncio.Task[None], Message] = {}
        self._read: dict[TopicPartition, int] = {}  # the offset after the last review taken
        self.ready = False

    async def run(self) -> None:
        self._context.watchdog.beat("judge")
        self._consumer.subscribe([self._context.names.reviews], listener=OnRevoked(self._release))
        async with self._consumer:
            self.ready = True
            ticked = time.monotonic()
            while not self._context.stopping.is_set():
                await self._take_reviews()
                if time.monotonic() - ticked >= _TICK_SECONDS:
                    await self._tick()
                    ticked = time.monotonic()
            await self._release()

    async def _take_reviews(self) -> None:
        for task in [task for task in self._open if task.done()]:
            task.result()
            del self._open[task]
        if not (room := self._concurrency - len(self._open)):
            await asyncio.wait(self._open, timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
            return
        fetched = await self._consumer.getmany(timeout_ms=_POLL_SECONDS * 1000, max_records=room)
        for partition, messages in fetched.items():
            self._read[partition] = messages[-1].offset + 1
            for message in messages:
                self._open[asyncio.create_task(self._judge(message))] = message

    async def _judge(self, message: Message) -> None:
        if review := decode_or_skip(REVIEW, message):
            await self._tell(Totals(verdicts=[await self._verdict(review)]))

    async def _tell(self, totals: Totals) -> None:
        await self._context.publisher.publish(
            Outgoing(self._context.names.totals, value, partition=0)
            for value in totals_messages(totals)
        )

    def _answered(self) -> dict[TopicPartition, int]:
        offsets = dict(self._read)
        for message in self._open.values():
            partition = TopicPartition(message.topic, message.partition)
            offsets[partition] = min(offsets[partition], message.offset)
        return offsets

    async def _tick(self) -> None:
        await commit(self._consumer, self._answered())
        sources = list(self._read) or [TopicPartition(self._context.names.reviews, 0)]
        if (ends := await end_offsets(self._consumer, sources)) is not None:
            self._context.watchdog.beat("judge")  # an LLM server that is down is no reason to exit
            if (trouble := self._trouble()) or self._told:  # each tick, for a new aggregator
                await self._tell(Totals(judge_trouble=trouble))
                self._told = trouble
            for partition, offset in self._answered().items():
                self._context.note_lag(partition, ends.get(partition, 0) - offset)

    async def _release(self) -> None:
        """Calls under way are dropped, because a rebalance must not wait for an LLM."""
        answered = self._answered()
        for task in self._open:
            task.cancel()
        for partition in self._read:
            self._context.forget_lag(partition)
        self._open, self._read = {}, {}
        await commit(self._consumer, answered)
