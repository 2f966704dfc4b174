"""One game's agents in order: by strength, and on each metric."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from gh_stream.analysis.leads import best_first, reversals, telling_rows
from gh_stream.analysis.summary import Leaderboard, Place, Summary
from gh_stream.outputs.decision_order import telling_first
from gh_stream.outputs.findings import Finding, reversal_finding
from gh_stream.outputs.numbers import shared_decimals
from gh_stream.records.figures import Row
from gh_stream.records.frame import Range
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.scoring.catalog import Catalog, Horizon

_ELO = "elo"
_TWINS = ("match_score", "win_rate")  # the same figure where there are no draws
_OUTCOMES = ("rank", *_TWINS)


@dataclass(frozen=True)
class MetricRows:
    rows: list[Row]  # best first
    twin: str  # a metric that is left out, as it has the same rows
    by_strength: bool  # in the order of the leaderboard, and not of the means

    @cached_property
    def placed(self) -> list[tuple[int, Row]]:
        means = range(len(self.rows)) if self.by_strength else [row.mean for row in self.rows]
        return list(zip(places_of(means), self.rows, strict=True))


@dataclass(frozen=True)
class HorizonRows:
    name: str
    caption: str
    noun: str  # what one of its windows is
    metrics: list[MetricRows]


class Figure(NamedTuple):
    mean: float
    ci: Range | None
    matches: int
    row: Row | None = None


@dataclass(frozen=True)
class RankingColumn:
    key: str
    title: str
    caption: str
    figures: dict[str, Figure]  # by agent, best first

    @cached_property
    def decimals(self) -> int:
        estimates = ((figure.mean, figure.ci) for figure in self.figures.values())
        return 0 if self.key == _ELO else shared_decimals(estimates)


def with_figures_of(rows: Sequence[Row], summary: Summary) -> Summary:
    """The summary with each agent's row in its place on a leaderboard, so that it has one figure.

    A place that leaves out mirror games keeps its own figure, and `order_sentence` says so.
    """
    by_name = {(r.game, r.agent, r.horizon, r.metric): r for r in rows if r.is_overall}

    def shown(board: Leaderboard, place: Place) -> Place:
        row = by_name.get((board.game, place.agent, board.horizon, board.metric))
        if row is None or place.mirror_games:
            return place
        return replace(place, mean=row.mean, ci=row.ci, matches=row.matches)

    boards = [replace(b, places=[shown(b, p) for p in b.places]) for b in summary.leaderboards]
    return replace(summary, leaderboards=boards)


class GameRankings:
    def __init__(self, rows: Sequence[Row], catalog: Catalog, summary: Summary) -> None:
        """`rows` are the overall rows of one game."""
        self.game = game = rows[0].game
        self.catalog = catalog
        self.board = next((b for b in summary.leaderboards if b.game == game and b.places), None)
        self.league = next((each for each in summary.self_play if each.game == game), None)
        names = sorted({row.agent for row in rows}, key=lambda name: (name.casefold(), name))
        ranked = [place.agent for place in self.board.places] if self.board else []
        self.places = {agent: at for at, agent in enumerate(ranked, 1)}
        self.agents = sorted(names, key=lambda agent: self.places.get(agent, inf))
        self.horizons = self._horizons(rows)
        in_order = [row for h in self.horizons for metric in h.metrics for row in metric.rows]
        has_skill = any(each.has_skill for each in summary.win_chances if each.game == game)
        self.telling = telling_rows(in_order, self.board, catalog, has_skill) if self.board else []

    @property
    def reversals(self) -> list[Finding]:
        return list(map(reversal_finding, reversals(self.telling, self.agents[0])))

    def foremost(self, count: int) -> list[str]:
        """So many agents, in order: those that the data are about, and the best of the others."""
        subjects = self.board.subjects if self.board else ()
        chosen = set(sorted(self.agents, key=lambda agent: agent not in subjects)[:count])
        return [agent for agent in self.agents if agent in chosen]

    def is_twin(self, horizon: str, metric: str) -> bool:
        return any(m.twin == metric for h in self.horizons if h.name == horizon for m in h.metrics)

    def row(self, agent: str, horizon: str, metric: str) -> Row | None:
        """The one that is shown for this metric, which may be its twin's."""
        metrics = (m for each in self.horizons if each.name == horizon for m in each.metrics)
        rows = (row for m in metrics if metric in (m.twin, m.rows[0].metric) for row in m.rows)
        return next((row for row in rows if row.agent == agent), None)

    @cached_property
    def columns(self) -> list[RankingColumn]:
        """Of the table of all agents. First what the leaderboard goes by, then each horizon's."""
        metrics = [metric for horizon in self.horizons for metric in horizon.metrics]
        telling = {(rows[0].horizon, rows[0].metric) for rows in self.telling}

        def claim(metric: MetricRows) -> tuple[bool, bool, bool]:
            first, is_level = metric.rows[0], len({row.mean for row in metric.rows}) == 1
            return (
                not self._decides(metric.rows),
                (first.horizon, first.metric) not in telling,
                is_level,
            )

        columns = list(map(self._column, sorted(metrics, key=claim)))
        if self.league and self.league.ratings:
            elo = {r.agent: Figure(r.elo, r.ci, r.matches) for r in self.league.ratings}
            groups = len({rating.group for rating in self.league.ratings})
            caption = "rating" if groups == 1 else f"in {groups} groups that never met"
            by_rating = bool(self.board and self.board.by_rating)
            columns.insert(0 if by_rating else 1, RankingColumn(_ELO, "Elo", caption, elo))
        return columns

    def _column(self, metric: MetricRows) -> RankingColumn:
        first = metric.rows[0]
        figures = {row.agent: Figure(row.mean, row.ci, row.matches, row) for row in metric.rows}
        if self.board and self._decides(metric.rows):
            for place in self.board.places:
                if own := figures.get(place.agent):
                    figures[place.agent] = Figure(place.mean, place.ci, place.matches, own.row)
        sign = 1 if first.better == "lower" else -1
        figures = dict(sorted(figures.items(), key=lambda pair: sign * pair[1].mean))
        caption = f"= {metric.twin}" if metric.twin else first.horizon
        return RankingColumn(f"{first.horizon}.{first.metric}", first.metric, caption, figures)

    def _decides(self, rows: list[Row]) -> bool:
        board = self.board
        return bool(board and (board.horizon, board.metric) == (rows[0].horizon, rows[0].metric))

    def _horizons(self, rows: Sequence[Row]) -> list[HorizonRows]:
        longest_first = sorted(
            self.catalog.horizons,
            key=lambda h: (not h.config.is_whole_episode, -(h.length or inf)),
        )
        grouped: dict[str, dict[str, list[Row]]] = {
            horizon.name: {metric.name: [] for metric in horizon.metrics}
            for horizon in longest_first
        }
        for row in sorted(rows, key=lambda row: self.places.get(row.agent, inf)):  # for ties
            grouped.setdefault(row.horizon, {}).setdefault(row.metric, []).append(row)
        words = {horizon.name: _words(horizon) for horizon in longest_first}
        words[DECISION_HORIZON] = "single decisions", "decision"
        return [
            HorizonRows(name, *words[name], self._metrics(metrics))
            for name, metrics in grouped.items()
            if any(metrics.values())
        ]

    def _metrics(self, metrics: dict[str, list[Row]]) -> list[MetricRows]:
        kept, twin = _TWINS[::-1] if self.board and self.board.metric == _TWINS[1] else _TWINS
        means = [{row.agent: row.mean for row in metrics.get(name, ())} for name in _TWINS]
        left_out = twin if means[0] == means[1] else ""
        by_rating = bool(self.board and self.board.by_rating)
        found = []
        for name, rows in metrics.items():
            if rows and name != left_out:
                ordered = by_mean = best_first(rows)
                are_placed = all(row.agent in self.places for row in rows)
                if (are_placed and self._decides(rows)) or (by_rating and name in _OUTCOMES):
                    ordered = sorted(by_mean, key=lambda row: self.places.get(row.agent, inf))
                found.append(MetricRows(ordered, left_out * (name == kept), ordered != by_mean))
        found.sort(key=lambda metric: telling_first(metric.rows[0]))
        return sorted(found, key=lambda metric: not self._decides(metric.rows))


def places_of(best_first: Sequence[float]) -> list[int]:
    """
    >>> places_of([0.9, 0.5, 0.5, 0.1])
    [1, 2, 2, 4]
    """
    first: dict[float, int] = {}
    return [first.setdefault(value, at) for at, value in enumerate(best_first, 1)]


def _words(horizon: Horizon) -> tuple[str, str]:
    if horizon.config.is_whole_episode:
        return "whole episodes", "episode"
    if horizon.length:
        return f"windows of up to {horizon.length:,} steps", "window"
    return "one window an event", "window"
