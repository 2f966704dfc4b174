"""Who is ahead on each horizon, and how sure that is."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gh_stream.analysis.summary import Comparison, ComparisonRow, Rating
from gh_stream.records.figures import Row
from gh_stream.stats.estimate import MIN_MATCHES

Sureness = Literal["decided", "apart", "close", "equivalent", "too few", "alone"]

_OUTCOMES = ("match_score", "win_rate")
# What best stands for a horizon, where the config names no primary metric.
_TELLING = (
    *(*_OUTCOMES, "episode_return", "goal_rate", "resource_efficiency"),
    *("action_deviation", "action_delay", "reward_rate", "vote_score"),
)


class Lead(NamedTuple):
    ranking: list[Row]  # one metric's rows, best first
    sureness: Sureness  # of first against second
    unranked: int = 0  # agents left out for want of an interval
    by_rating: bool = False  # and not by mean


def leads_of(
    rows: Sequence[Row], comparisons: Sequence[Comparison] = (), ratings: Sequence[Rating] = ()
) -> list[Lead]:
    """One for each horizon that has a metric with a better direction. All are of one game."""
    horizons: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        if row.better and row.is_overall:
            horizons.setdefault(row.horizon, {}).setdefault(row.metric, []).append(row)
    primary = {(r.horizon, r.metric) for one in comparisons for r in one.rows if r.primary}

    def claim(own: list[Row]) -> tuple[bool, bool, bool, int]:
        horizon, metric = own[0].horizon, own[0].metric
        is_level = len({row.mean for row in own}) == 1
        place = _TELLING.index(metric) if metric in _TELLING else len(_TELLING)
        return (horizon, metric) not in primary, len(own) == 1, is_level, place

    return [
        _lead(min(metrics.values(), key=claim), comparisons, ratings)
        for metrics in horizons.values()
    ]


def best_first(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.mean if row.better == "lower" else -row.mean)


def is_clear_of(one: Row, other: Row) -> bool:
    """Whether all of one's interval is better than all of the other's."""
    high, low = (other.ci, one.ci) if one.better == "lower" else (one.ci, other.ci)
    return bool(high and low and high[0] > low[1])


def _lead(rows: list[Row], comparisons: Sequence[Comparison], ratings: Sequence[Rating]) -> Lead:
    measured = [row for row in rows if row.ci]
    ranking = best_first(measured if len(measured) > 1 else rows)
    if len(ranking) == 1:
        return Lead(ranking, "alone")
    first, second = ranking[:2]
    sureness: Sureness = "apart" if is_clear_of(first, second) else "close"
    lead = Lead(
        ranking, sureness if first.ci and second.ci else "too few", len(rows) - len(ranking)
    )
    lead = _by_rating(rows, first, ratings) or lead
    # A verdict compares on common ground, so it outranks means over different opponents.
    first, second, *others = lead.ranking
    agent, duel = _duel(first, second, comparisons)
    if duel and duel.verdict in ("better", "worse"):
        agrees = (agent == first.agent) == (duel.verdict == "better")
        ranking = lead.ranking if agrees else [second, first, *others]
        return lead._replace(ranking=ranking, sureness="decided")
    return lead._replace(sureness="equivalent") if duel and duel.verdict == "equivalent" else lead


def _by_rating(rows: list[Row], best_mean: Row, ratings: Sequence[Rating]) -> Lead | None:
    """On a ladder every checkpoint wins about half, and only ratings tell them apart."""
    own = {row.agent: row for row in rows}
    rated = [one for one in ratings if one.agent in own and one.matches >= MIN_MATCHES]
    if best_mean.metric not in _OUTCOMES or len(rated) < 2 or rated[0].agent == best_mean.agent:
        return None
    if any(one.group != rated[0].group for one in rated):
        return None
    sureness: Sureness = "apart" if rated[0].ci[0] > rated[1].ci[1] else "close"
    return Lead([own[one.agent] for one in rated], sureness, by_rating=True)


def _duel(
    one: Row, other: Row, comparisons: Sequence[Comparison]
) -> tuple[str, ComparisonRow | None]:
    for comparison in comparisons:
        if {comparison.agent, comparison.baseline} == {one.agent, other.agent}:
            for row in comparison.rows:
                if (row.horizon, row.metric) == (one.horizon, one.metric):
                    return comparison.agent, row
    return "", None
