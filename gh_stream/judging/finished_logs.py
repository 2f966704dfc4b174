"""Judging the decisions of finished logs, for someone who waits at a terminal."""

import asyncio
import logging
from collections.abc import Sequence

from rich.console import Console
from rich.progress import Progress

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.judging.failures import GaveUpError
from gh_stream.judging.judge import Judge, all_or_none
from gh_stream.records.judging import Judgement, Review

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 15.0


def judge_all(
    reviews: Sequence[Review], config: JudgeConfig, patience_seconds: float = PATIENCE_SECONDS
) -> list[Judgement]:
    """The verdicts that could be had, in the reviews' order. A wrong key or model raises."""
    return asyncio.run(_judge_all(reviews, config, patience_seconds)) if reviews else []


async def _judge_all(
    reviews: Sequence[Review], config: JudgeConfig, patience_seconds: float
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
                log.warning(
                    "gave up with %d of %d decisions still queued; a second run asks only for "
                    "those. Cause: %s",
                    verdicts.count(None),
                    len(reviews),
                    error,
                )
    return [verdict for verdict in verdicts if verdict is not None]
