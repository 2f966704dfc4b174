"""The plays behind a row: the worst window, or decision, of each episode."""

import heapq

import msgspec
import numpy as np

from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure


class WorstWindow(msgspec.Struct, frozen=True):
    episode: EpisodeKey
    opponent: str
    role: str
    seed: str
    first_step: int
    last_step: int
    value: float


class JudgedDecision(msgspec.Struct, frozen=True):
    decision: ScoredDecision
    verdict: Judgement | None


def worst_windows(
    episodes: Episodes, game: str, measure: Measure, count: int = 10
) -> list[WorstWindow]:
    """Worst first; for a metric with no better direction, lowest first."""
    sums = episodes.scores[measure.definition]
    rows = np.flatnonzero(sums[:, Sum.WEIGHT])
    rows = rows[np.argsort((measure.merit or 1) * sums[rows, Sum.WORST_VALUE], kind="stable")]
    return [
        WorstWindow(
            episodes.key(game, row),
            episodes.opponent[row],
            episodes.role[row],
            episodes.seed[row],
            first_step=int(sums[row].view(np.int64)[Sum.WORST_FIRST_STEP]),
            last_step=int(sums[row].view(np.int64)[Sum.WORST_LAST_STEP]),
            value=float(sums[row, Sum.WORST_VALUE]),
        )
        for row in rows[:count].tolist()
    ]


def worst_decisions(episodes: Episodes, metric: str, count: int = 10) -> list[JudgedDecision]:
    """The lowest rule scores, with the judges' answer where there is one."""
    found = [
        JudgedDecision(worst, next((j for j in judged if j.decision.id == worst.id), None))
        for player, judged in zip(episodes.decisions, episodes.judgements, strict=True)
        if player and metric in player.sums and (worst := player.sums[metric].worst)
    ]
    return heapq.nsmallest(count, found, key=lambda judged: judged.decision.score.overall)


def latest_judgements(episodes: Episodes, metric: str, count: int = 10) -> list[Judgement]:
    judgements = [each for own in episodes.judgements for each in own]
    return [each for each in reversed(judgements) if each.decision.metric == metric][:count]
