"""Score a few matches again, for their pages. SCORE gives the same windows in any batching."""

from collections.abc import Collection, Iterable, Mapping

from gh_stream.config import Config
from gh_stream.records.envelope import Envelope, split_by_match
from gh_stream.records.identity import MatchKey
from gh_stream.records.match_log import MAX_STEPS_SHOWN, MatchLog, for_display
from gh_stream.records.scores import Scores
from gh_stream.scoring import Scorer
from gh_stream.state import State


def replay(
    envelopes: Iterable[Envelope],
    config: Config,
    wanted: Mapping[MatchKey, Collection[int] | None],
    is_over: bool = True,
) -> dict[MatchKey, MatchLog]:
    """`wanted` has the step ids that matter in each match, or None to keep it however long."""
    logs = {match: MatchLog(match) for match in wanted}
    room = dict.fromkeys(wanted, MAX_STEPS_SHOWN)
    scorer = Scorer(config, State())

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
            part.frames = for_display(part.frames)
            logs[match].add_input(part)
            room[match] -= part.steps
            if room[match] < 0 and (steps := wanted[match]) is not None:
                logs[match].narrow(steps)
                room[match] = MAX_STEPS_SHOWN
    if is_over:
        take(scorer.finish().scores)
    return logs
