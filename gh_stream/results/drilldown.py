"""The plays behind a row: the worst window, or decision, of each episode."""

import msgspec
import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DECISION_HORIZON, Judgement, ScoredDecision
from gh_stream.records.totals_batch import Sum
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


def worst_first(measure: Measure, values: Floats, order: Ints) -> Ints:
    """Indexes of `values`, with the latest of equals first. The best possible is never listed.

    For a metric with no better direction, the lowest come first.

    >>> wins = Measure("long", "win_rate", "")
    >>> worst_first(wins, np.array([0.0, 1.0, 0.0]), np.arange(3))
    array([2, 0])
    """
    ranked = np.lexsort((-order, (measure.merit or 1) * values))
    best = measure.bounds[measure.merit > 0] if measure.merit else np.nan
    return np.compress(values[ranked] != best, ranked)


def worst_windows(
    episodes: Episodes, game: str, measure: Measure, count: int = 10
) -> list[WorstWindow]:
    sums = episodes.scores[measure.definition]
    rows = np.flatnonzero(sums[:, Sum.WEIGHT])
    rows = rows[worst_first(measure, sums[rows, Sum.WORST_VALUE], episodes.order[rows])]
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
    found, order = [], []
    for row, player in enumerate(episodes.decisions):
        if player and metric in player.sums and (worst := player.sums[metric].worst):
            judged = (each for each in episodes.judgements[row] if each.decision.id == worst.id)
            found.append(JudgedDecision(worst, next(judged, None)))
            order.append(episodes.order[row])
    scores = np.array([judged.decision.score.overall for judged in found])
    ranked = worst_first(Measure(DECISION_HORIZON, metric, ""), scores, np.array(order, np.int64))
    return [found[at] for at in ranked[:count].tolist()]


def latest_judgements(episodes: Episodes, metric: str, count: int = 10) -> list[Judgement]:
    judgements = [each for own in episodes.judgements for each in own]
    return [each for each in reversed(judgements) if each.decision.metric == metric][:count]
