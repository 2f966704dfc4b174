"""The plays behind a row: the worst window, or decision, of each episode."""

from operator import attrgetter

import msgspec
import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import DECISION_HORIZON, INVALID_METRIC, Judgement, ScoredDecision
from gh_stream.records.totals import PlayerTotals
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


class WorstMatch(msgspec.Struct, frozen=True):
    episode: EpisodeKey
    role: str
    value: float
    review: Judgement | None  # this player's part of the judge's review of the match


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
    """Those that did the metric most harm, with the judges' answer where there is one."""
    found, values, order = [], [], []
    for row, player in enumerate(episodes.decisions):
        if worst := player and _worst_of(player, metric):
            decision, value = worst
            judged = (each for each in episodes.judgements[row] if each.decision.id == decision.id)
            found.append(JudgedDecision(decision, next(judged, None)))
            values.append(value)
            order.append(episodes.order[row])
    measure = Measure(DECISION_HORIZON, metric, "")
    ranked = worst_first(measure, np.array(values), np.array(order, np.int64))
    return [found[at] for at in ranked[:count].tolist()]


def _worst_of(player: PlayerTotals, metric: str) -> tuple[ScoredDecision, float] | None:
    """One player's worst decision on the metric, and a value that is lower the worse it is."""
    if metric == INVALID_METRIC:
        invalid = [sums.first_invalid for sums in player.sums.values() if sums.first_invalid]
        first = min(invalid, key=attrgetter("sequence"), default=None)
        return (first, -player.tallies.get(metric, (0.0, 0))[0]) if first else None
    if metric.endswith("_skill"):
        sums = player.sums.get(metric.removesuffix("_skill") + "_score")
        least = sums.least_skilled if sums else None
        return (least, least.score.skill or 0.0) if least else None
    worst = player.sums[metric].worst if metric in player.sums else None
    return (worst, worst.score.overall) if worst else None


def worst_matches(
    episodes: Episodes, game: str, measure: Measure, count: int = 10
) -> list[WorstMatch]:
    """By each player's mean in the match. It serves a metric that keeps no single decision."""
    sums = episodes.scores[measure.definition]
    rows = np.flatnonzero(sums[:, Sum.WEIGHT])
    means = sums[rows, Sum.WEIGHTED_VALUE] / sums[rows, Sum.WEIGHT]
    ranked = worst_first(measure, means, episodes.order[rows])[:count]
    return [
        WorstMatch(episodes.key(game, row), episodes.role[row], mean, _review(episodes, row))
        for row, mean in zip(rows[ranked].tolist(), means[ranked].tolist(), strict=True)
    ]


def _review(episodes: Episodes, row: int) -> Judgement | None:
    return next((each for each in episodes.judgements[row] if each.ranks), None)


def latest_judgements(episodes: Episodes, metric: str, count: int = 10) -> list[Judgement]:
    """Of single decisions."""
    judgements = [each for own in episodes.judgements for each in own if not each.ranks]
    return [each for each in reversed(judgements) if each.decision.metric == metric][:count]
