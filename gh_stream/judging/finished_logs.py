"""Judging the decisions of finished logs, for someone who waits at a terminal."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import Progress

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.judging.call_files import judge_by_files
from gh_stream.judging.failures import GaveUpError
from gh_stream.judging.judge import Judge, all_or_none
from gh_stream.records.judging import Judgement, Review

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15.0


def judge_all(
    reviews: Sequence[Review],
    config: JudgeConfig,
    patience_seconds: float = PATIENCE_SECONDS,
    on_trouble: Callable[[str], None] = lambda _: None,
) -> list[Judgement]:
    """The judgements that could be had, in the reviews' order. A wrong key or model raises."""
    if config.requests or config.replies:
        return judge_by_files(reviews, config, on_trouble)
    if not reviews:
        return []
    work = _judge_all(reviews, config, patience_seconds, on_trouble)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:  # a notebook's thread runs a loop already
        return thread.submit(asyncio.run, work).result()


async def _judge_all(
    reviews: Sequence[Review],
    config: JudgeConfig,
    patience_seconds: float,
    on_trouble: Callable[[str], None],
) -> list[Judgement]:
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    async with Judge(config, patience_seconds=patience_seconds) as judge:
        verdicts = [judge.stored_verdict(review) for review in reviews]
        due = [index for index, verdict in enumerate(verdicts) if verdict is None]
        calls = judge.calls_needed(reviews[index] for index in due)
        console.print(
            f"The judge will make {calls} {'call' if calls == 1 else 'calls'} to {config.url} "
            f"(decisions drawn: {len(reviews)}, of which already judged: {len(reviews) - len(due)})"
        )
        queue = iter(due)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Judging", total=len(due))

            async def work() -> None:
                for index in queue:
                    verdicts[index] = await judge.verdict(reviews[index])
                    progress.advance(bar)

            try:
                await all_or_none(work() for _ in range(judge.concurrency))
            except GaveUpError as error:
                on_trouble(str(error))
                log.warning(
                    "gave up with %d of %d decisions still queued; a second run asks only for "
                    "those. Cause: %s",
                    verdicts.count(None),
                    len(reviews),
                    error,
                )
    return [verdict for verdict in verdicts if verdict is not None]
