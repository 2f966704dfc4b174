"""JUDGE in the embedded driver. The queue is in the store, so it outlives a restart."""

import asyncio
from collections.abc import Awaitable, Callable

from gh_stream.judging.panel import make_judgement
from gh_stream.records.judging import Answer, Judgement, Review, Tier
from gh_stream.runtime.embedded.store import Store

MAX_WAITING_REVIEWS = 100_000

_POLL_SECONDS = 0.2


async def keep_judging(
    store: Store,
    verdict: Callable[[Review], Awaitable[Judgement]],
    concurrency: int,
    on_verdict: Callable[[int, Judgement], None],
) -> None:
    """A review stays in the store until a checkpoint holds its verdict."""
    free = asyncio.Semaphore(concurrency)

    async def judge(number: int, review: Review) -> None:
        on_verdict(number, await verdict(review))
        free.release()

    last = 0
    async with asyncio.TaskGroup() as calls:
        while True:
            waiting = await store.reviews(last, concurrency)
            for last, review in waiting:
                await free.acquire()
                calls.create_task(judge(last, review))
            if not waiting:
                await asyncio.sleep(_POLL_SECONDS)


def turned_away(review: Review) -> Judgement:
    return not_asked(review, f"{MAX_WAITING_REVIEWS} decisions were waiting for the judge")


def not_asked(review: Review, why: str) -> Judgement:
    """It counts as failed, like any other decision that was drawn and got no score."""
    failure = f"not asked, as {why}"
    tier: Tier = "match" if review.players else "light"
    return make_judgement(review, [Answer(tier=tier, model="", failure=failure)])
