"""The live page: a game, one agent in it, or the plays behind one number."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gh_stream.analysis.summary import Comparison, Matchup, Rating, SelfPlay, Summary
from gh_stream.outputs.health import Health
from gh_stream.outputs.html import render
from gh_stream.outputs.numbers import counted, number
from gh_stream.outputs.plots import Chart, history_chart
from gh_stream.outputs.rankings import GameRankings
from gh_stream.outputs.row_tables import row_blocks
from gh_stream.records.figures import Report, Row
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.results import Results, drilldown
from gh_stream.results.history import AgentHistory
from gh_stream.scoring.catalog import Catalog

AGENTS_PLOTTED = 5
_AGENTS_IN_MATRIX = 10
_COMPARISONS = 8
_ALERTS = 5


@dataclass
class LivePage:
    """`query` may name a game, an agent, a horizon and a metric. Unknown names are ignored."""

    report: Report
    summary: Summary
    results: Results
    history: Mapping[tuple[str, str], AgentHistory]
    catalog: Catalog
    health: Health
    now: float
    query: Mapping[str, str]
    origin: str  # this evaluator's URL, as the visitor reaches it

    def html(self) -> str:
        if not self.games:
            return render("empty.html", title="No figures yet", page=self)
        if row := self._chosen_row():
            return self._row_html(row)
        title = f"{self.agent} · {self.game}" if self.agent else self.game
        return render("game.html", title=title, page=self)

    @cached_property
    def games(self) -> list[str]:
        return list(dict.fromkeys(row.game for row in self.report.rows))

    @cached_property
    def game(self) -> str:
        if (asked := self.query.get("game")) in self.games:
            return asked
        own = (row.game for row in self.report.rows if row.agent == self.query.get("agent"))
        return next(own, self.games[0])

    @cached_property
    def agent(self) -> str | None:
        return asked if (asked := self.query.get("agent")) in self.standings.agents else None

    @cached_property
    def standings(self) -> GameRankings:
        rows = [row for row in self.report.rows if row.game == self.game and row.is_overall]
        ratings = self._league.ratings if self._league else []
        return GameRankings(rows, self.catalog, self._of_game, ratings)

    @cached_property
    def styles(self) -> dict[str, int]:
        """The agents that are plotted. They are numbered by name, so that they keep their looks."""
        main = self.standings.main
        wanted = [self.agent] if self.agent else []
        wanted += [c.baseline for c in self._of_game if c.agent == self.agent][:2]
        wanted += [row.agent for row in main.ranking[:2]] if main else []
        # The newest, which hold still while agents play in turn.
        wanted += [
            agent for game, agent in reversed(list(self.results.versions)) if game == self.game
        ]
        known = [agent for agent in dict.fromkeys(wanted) if agent in self.standings.agents]
        return {agent: style for style, agent in enumerate(sorted(known[:AGENTS_PLOTTED]))}

    def chart(self, rows: Sequence[Row]) -> Chart | None:
        histories = {
            self.styles[row.agent]: self.history[row.game, row.agent].points(
                row.horizon, row.metric
            )
            for row in rows
        }
        return history_chart(histories, self.now, rows[0].unit)

    def comparisons(self) -> tuple[list[Comparison], int]:
        """The most pressing, and how many more there are."""
        own = [c for c in self._of_game if self.agent in (None, c.agent, c.baseline)]
        own.sort(key=lambda c: (not c.configured, c.agent not in self.styles))
        return own[:_COMPARISONS], max(len(own) - _COMPARISONS, 0)

    def alerts(self) -> list[str]:
        found = list(self._alerts())
        more = [f"And {len(found) - _ALERTS:,} more."] if len(found) > _ALERTS else []
        return found[:_ALERTS] + more

    def league(self) -> tuple[list[Rating], dict[tuple[str, str], Matchup], int]:
        """The ratings shown, every matchup, and the number of agents that are rated."""
        if (league := self._league) is None:
            return [], {}, 0
        by_claim = sorted(league.ratings, key=lambda rating: rating.agent not in self.styles)
        shown = {rating.agent for rating in by_claim[:_AGENTS_IN_MATRIX]}
        ratings = [rating for rating in league.ratings if rating.agent in shown]
        return ratings, {(m.agent, m.opponent): m for m in league.matchups}, len(league.ratings)

    def all_agents(self) -> list[tuple[str, list[Row | None]]]:
        """Every agent, with its row on each lead's metric."""
        standings = self.standings
        cells = {
            (row.agent, row.horizon, row.metric): row
            for horizon in standings.horizons
            for rows in horizon.metrics
            for row in rows
        }
        columns = [(lead.ranking[0].horizon, lead.ranking[0].metric) for lead in standings.leads]
        ranked = [row.agent for row in standings.main.ranking] if standings.main else []
        return [
            (agent, [cells.get((agent, *column)) for column in columns])
            for agent in dict.fromkeys(ranked + standings.agents)
        ]

    @cached_property
    def _of_game(self) -> list[Comparison]:
        return [one for one in self.summary.comparisons if one.game == self.game]

    @cached_property
    def _league(self) -> SelfPlay | None:
        return next((one for one in self.summary.self_play if one.game == self.game), None)

    def _alerts(self) -> Iterator[str]:
        for one in self._of_game:
            if one.configured and one.verdict == "worse" and self.agent in (None, one.agent):
                yield f"{one.agent} is worse than its baseline, {one.baseline}."
        for drop in self.summary.drops:
            if drop.game == self.game and drop.first and self.agent in (None, drop.agent):
                yield (
                    f"{drop.agent} got worse: {drop.horizon} {drop.metric} went from about "
                    f"{number(drop.before)} to {number(drop.after)} near its match "
                    f"{drop.began_at_match:,}."
                )
        for cycle in self._league.cycles if self._league else ():
            if self.agent is None or self.agent in cycle:
                yield f"A cycle, which no rating can show: {' beats '.join([*cycle, cycle[0]])}."
        for lapse in self._league.forgetting if self._league else ():
            if self.agent in (None, lapse.agent):
                over = counted(lapse.matches, "match")
                yield f"{lapse.agent} loses to the older {lapse.loses_to} ({over})."

    def _chosen_row(self) -> Row | None:
        asked = self.query.get("horizon"), self.query.get("metric")
        return next((r for r in self._own_rows if (r.horizon, r.metric) == asked), None)

    @cached_property
    def _own_rows(self) -> list[Row]:
        """The chosen agent's: overall rows first, then each role's."""
        return [row for row in self.report.rows if (row.game, row.agent) == (self.game, self.agent)]

    def _row_html(self, row: Row) -> str:
        episodes, label = self.results.rolling(row.game, row.agent)[0], (row.horizon, row.metric)
        measures = [m for m in episodes.measures(self.catalog, row.game) if m[:2] == label]
        roles = [own for own in self._own_rows if own.role and (own.horizon, own.metric) == label]
        is_decision = row.horizon == DECISION_HORIZON
        return render(
            "row.html",
            title=f"{row.metric} · {row.agent}",
            page=self,
            row=row,
            roles=row_blocks(roles, ["role"]) if roles else [],
            windows=[]
            if is_decision or not measures
            else drilldown.worst_windows(episodes, row.game, measures[0]),
            decisions=drilldown.worst_decisions(episodes, row.metric) if is_decision else [],
            verdicts=drilldown.latest_judgements(episodes, row.metric) if is_decision else [],
        )
