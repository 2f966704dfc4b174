"""One game's rows, arranged as the HTML report and the live page show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from gh_stream.analysis.leads import Lead, best_first, leads_of
from gh_stream.analysis.summary import Comparison, Rating
from gh_stream.outputs.findings import Finding, reversals
from gh_stream.records.figures import Row
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.scoring.catalog import Catalog, Horizon


@dataclass(frozen=True)
class HorizonRows:
    name: str
    caption: str
    metrics: list[list[Row]]  # each best first, where a direction is better


class GameRankings:
    def __init__(
        self,
        rows: Sequence[Row],
        catalog: Catalog,
        comparisons: Sequence[Comparison] = (),
        ratings: Sequence[Rating] = (),
    ) -> None:
        """`rows` are the overall rows of one game."""
        self.game = rows[0].game
        self.agents = list(dict.fromkeys(row.agent for row in rows))
        longest_first = sorted(
            catalog.horizons, key=lambda h: (not h.config.is_whole_episode, -(h.length or inf))
        )
        grouped: dict[str, dict[str, list[Row]]] = {
            horizon.name: {metric.name: [] for metric in horizon.metrics}
            for horizon in longest_first
        }
        for row in rows:
            grouped.setdefault(row.horizon, {}).setdefault(row.metric, []).append(row)
        captions = {horizon.name: _caption(horizon) for horizon in catalog.horizons}
        captions[DECISION_HORIZON] = "single decisions"
        self.horizons = [
            HorizonRows(name, captions[name], [_ordered(own) for own in metrics.values() if own])
            for name, metrics in grouped.items()
            if any(metrics.values())
        ]
        in_order = [row for metrics in grouped.values() for own in metrics.values() for row in own]
        self.leads = leads_of(in_order, comparisons, ratings)
        self.main: Lead | None = next(iter(self.leads), None)
        self.reversals: list[Finding] = list(reversals(self.leads, self.main)) if self.main else []

    def headline(self) -> str:
        if len(self.agents) == 1:
            return f"{self.agents[0]} is the only agent"
        if self.main is None or self.main.sureness == "alone":
            return "No shared metric says who is ahead"
        words = {
            "decided": "{} is ahead of {}",
            "apart": "{} looks ahead of {}",
            "close": "Too close to call between {} and {}",
            "equivalent": "{} and {} are level",
            "too few": "Too early to say who is ahead",
        }
        return words[self.main.sureness].format(*(row.agent for row in self.main.ranking[:2]))


def _ordered(rows: list[Row]) -> list[Row]:
    return best_first(rows) if rows[0].better else rows


def _caption(horizon: Horizon) -> str:
    if horizon.config.is_whole_episode:
        return "whole episodes"
    return f"windows of up to {horizon.length:,} steps" if horizon.length else "one window an event"
