"""The metric that stands for each horizon, and horizons that put agents in another order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gh_stream.analysis.deciding import has_a_say, named_metrics
from gh_stream.analysis.leaderboard import TELLING
from gh_stream.analysis.summary import Leaderboard
from gh_stream.analysis.win_chance import STANDS_FOR_HORIZON
from gh_stream.records.figures import Row
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.scoring.catalog import Catalog, Measure, decision_definition


class Reversal(NamedTuple):
    """A rival is clearly ahead of the leader on one horizon, and clearly behind on the result."""

    rival: Row
    leader: Row  # on the leaderboard's metric


def telling_rows(
    rows: Sequence[Row], board: Leaderboard, catalog: Catalog, has_win_chance: bool = False
) -> list[list[Row]]:
    """For each horizon, one metric's rows, best first. The leaderboard's metric comes first."""
    named, diagnostic = named_metrics(catalog.config), _diagnostic(rows, catalog)
    standing_in = STANDS_FOR_HORIZON if has_win_chance else ()
    order = (*standing_in, *TELLING)
    horizons: dict[str, dict[str, list[Row]]] = {board.horizon: {}}
    for row in rows:
        label = row.horizon, row.metric
        measure = Measure(*label, "", better=row.better, diagnostic=label in diagnostic)
        if row.metric in standing_in or has_a_say(measure, named) or row.metric == board.metric:
            horizons.setdefault(row.horizon, {}).setdefault(row.metric, []).append(row)

    def claim(own: list[Row]) -> tuple[bool, bool, int]:
        metric, is_level = own[0].metric, len({row.mean for row in own}) == 1
        place = order.index(metric) if metric in order else len(order)
        return (own[0].horizon, metric) != (board.horizon, board.metric), is_level, place

    return [best_first(min(own.values(), key=claim)) for own in horizons.values() if own]


def _diagnostic(rows: Sequence[Row], catalog: Catalog) -> set[tuple[str, str]]:
    of_decisions = {row.metric for row in rows if row.horizon == DECISION_HORIZON}
    scored = {decision_definition(metric, catalog.decisions.rules) for metric in of_decisions}
    found = {m[:2] for m in catalog.measures(rows[0].game, scored, ()) if m.diagnostic}
    return found | {(h.name, m.name) for h in catalog.horizons for m in h.metrics if m.diagnostic}


def reversals(telling: Sequence[Sequence[Row]], leader: str) -> Iterator[Reversal]:
    """`telling` is as `telling_rows` gives it."""
    on_result = {row.agent: row for row in telling[0]} if telling else {}
    for rows in telling[1:]:
        rival = next((row for row in rows if row.ci), rows[0])
        behind = next((row for row in rows if row.agent == leader), None)
        ahead, beaten = on_result.get(leader), on_result.get(rival.agent)
        if ahead and _is_clear_of(rival, behind) and _is_clear_of(ahead, beaten):
            yield Reversal(rival, ahead)


def best_first(rows: Sequence[Row]) -> list[Row]:
    """Where no direction is better, highest first."""
    return sorted(rows, key=lambda row: row.mean if row.better == "lower" else -row.mean)


def _is_clear_of(one: Row, other: Row | None) -> bool:
    """Whether all of one's interval is better than all of the other's."""
    if not (other and one.ci and other.ci):
        return False
    return one.ci[1] < other.ci[0] if one.better == "lower" else one.ci[0] > other.ci[1]
