"""The driver for finished logs: all three stages in memory."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.decisions.budget import drawing_all, spend
from gh_stream.errors import GhStreamError
from gh_stream.escapes import printable
from gh_stream.records.envelope import Envelope
from gh_stream.records.figures import Report
from gh_stream.records.judging import Review
from gh_stream.records.notes import Note, are_many, cautions_first, is_much
from gh_stream.records.scores import Scores
from gh_stream.records.totals import Progress, Totals
from gh_stream.results import Aggregator, Reporter, Results
from gh_stream.results.selection import Selection
from gh_stream.scoring import Scored, Scorer
from gh_stream.scoring.foresight import with_foresight
from gh_stream.sources import Reading
from gh_stream.state import State

logger = logging.getLogger(__name__)

_REJECTIONS_SHOWN = 10


class Evaluated(NamedTuple):
    report: Report
    results: Results


def run_stages(
    envelopes: Iterable[Envelope],
    config: Config,
    on_scores: Callable[[Scores], None] | None = None,
    selection: Selection | None = None,
) -> Evaluated:
    """Rows over every selected match. `on_scores` sees each window and decision once."""
    judge = drawing_all(config.judge) if config.judge.calls else config.judge
    scorer = Scorer(replace(config, judge=judge), State())
    aggregator = Aggregator(config, State(), is_live=False)
    reviews: list[Review] = []
    first_rejections: list[str] = []
    rejected = 0

    def take(scored: Scored) -> None:
        nonlocal rejected
        aggregator.apply(scored.totals)
        reviews.extend(scored.reviews)
        if on_scores:
            on_scores(scored.scores)
        for letter in scored.dead_letters[: max(_REJECTIONS_SHOWN - rejected, 0)]:
            first_rejections.append(f"{letter.origin or 'a record'}: {letter.reason}")
            logger.warning("Rejected %s", printable(first_rejections[-1]))
        rejected += len(scored.dead_letters)

    for envelope in with_foresight(envelopes, scorer.models):
        take(scorer.apply([envelope]))
    take(scorer.finish())
    if rejected > _REJECTIONS_SHOWN:
        logger.warning("Rejected %d more records", rejected - _REJECTIONS_SHOWN)
    if config.judge.is_on:
        _judge(reviews, config.judge, aggregator)
    aggregator.is_in_order = not isinstance(envelopes, Reading) or envelopes.is_in_order
    everything = aggregator.results()
    results = everything.selected(selection)
    if selection and everything.games and not results.games:
        raise GhStreamError(selection.why_nothing(map(everything.episodes, everything.games)))
    report = Reporter(config).report(results)
    said = envelopes.notes if isinstance(envelopes, Reading) else []
    if rejected:
        counts = report.input
        total = rejected + max(counts.steps, counts.episodes) + report.cascade.decisions
        # Each may have been a result, or have spoiled an episode's return.
        is_grave = is_much(rejected, total) or are_many(rejected, counts.episodes or total)
        text = (
            f"{rejected:,} of {total:,} records were rejected. The first is {first_rejections[0]}"
        )
        said.insert(0, Note(text, is_grave))
    if selection:
        chosen, read = (
            sum(len(each.episodes(game).last_blocks()) for game in each.games)
            for each in (results, everything)
        )
        said.append(Note(f"The figures are of the {chosen:,} selected episodes, of {read:,} read."))
    return Evaluated(report.with_notes(cautions_first(said)), results)


def _judge(drawn: list[Review], config: JudgeConfig, aggregator: Aggregator) -> None:
    from gh_stream.judging.finished_logs import judge_all  # openai is slow to import

    reviews = spend(drawn, config.calls) if config.calls else drawn
    troubles: list[str] = []
    judgements = judge_all(reviews, config, on_trouble=troubles.append)
    passed_over = Progress("judge", counts={"drawn": len(reviews) - len(drawn)})
    aggregator.apply(Totals(verdicts=judgements, judge_trouble="".join(troubles[-1:])))
    if config.calls:
        aggregator.apply(Totals(progress=passed_over))
