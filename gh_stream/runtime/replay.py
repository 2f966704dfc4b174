"""Score a few matches again, for their pages. SCORE gives the same windows in any batching."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping

from gh_stream.analysis.summary import Luck, Summary
from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.outputs.match.finished import FinishedMatches
from gh_stream.records.envelope import Envelope, split_by_match
from gh_stream.records.identity import MatchKey
from gh_stream.records.match_log import MAX_STEPS_SHOWN, MatchLog, for_display
from gh_stream.records.scores import Scores
from gh_stream.results import Results
from gh_stream.scoring import Scorer
from gh_stream.scoring.foresight import with_foresight
from gh_stream.scoring.holding import REORDER_SECONDS
from gh_stream.state import State
from gh_stream.stats.win_chance_model import WinChanceModel

logger = logging.getLogger(__name__)


def finished_matches(
    read: Callable[[], Iterable[Envelope]], config: Config, results: Results, summary: Summary
) -> FinishedMatches:
    """For a static page. `read` gives the logs again, and is called only if a page is made."""

    def logs(wanted: Mapping[MatchKey, Collection[int]]) -> dict[MatchKey, MatchLog]:
        scorer = Scorer(config, State())
        try:
            return replay(with_foresight(read(), scorer.models), scorer, wanted)
        except (GhStreamError, OSError) as error:  # the figures are still worth having
            logger.warning("The report has no steps, as the logs can't be read again: %s", error)
            return {match: MatchLog(match) for match in wanted}

    return FinishedMatches(results, logs, models_of(summary), luck_of(summary))


def models_of(summary: Summary) -> dict[str, WinChanceModel]:
    """By game, where win chance is fitted from `lead` and has skill."""
    return {each.game: each.model for each in summary.win_chances if each.model}


def luck_of(summary: Summary) -> dict[str, Luck]:
    """By game, where any is logged."""
    return {each.game: each for each in summary.luck}


def replay(
    envelopes: Iterable[Envelope],
    scorer: Scorer,
    wanted: Mapping[MatchKey, Collection[int] | None],
    is_over: bool = True,
) -> dict[MatchKey, MatchLog]:
    """`wanted` has the step ids that matter in each match, or None to keep it however long."""
    logs = {match: MatchLog(match) for match in wanted}
    room = dict.fromkeys(wanted, MAX_STEPS_SHOWN)

    def take(scores: Scores) -> None:
        for batch in scores.windows:
            for window in batch.windows():
                logs[window.episode.match].windows.append(window)
        for decision in scores.decisions:
            logs[decision.episode.match].decisions.append(decision)

    for envelope in envelopes:
        split = split_by_match(envelope, lambda match: match if match in logs else None)
        parts = {match: part for match, part in split.items() if match}
        take(scorer.apply(parts.values()).scores)
        for match, part in parts.items():
            part.frames, part.batches = for_display(part.all_frames()), []
            logs[match].add_input(part)
            room[match] -= part.steps
            if room[match] < 0 and (steps := wanted[match]) is not None:
                logs[match].narrow(steps)
                room[match] = MAX_STEPS_SHOWN
    take((scorer.finish() if is_over else scorer.pass_time(REORDER_SECONDS)).scores)
    return logs
