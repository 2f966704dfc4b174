"""The live page: a game, one agent in it, the plays behind one number, or the judge's answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gh_stream.analysis.summary import Drop, Summary
from gh_stream.analysis.timeline import TimelineEntry
from gh_stream.outputs.document import Block, retitled
from gh_stream.outputs.game_view import GameView, Plotted
from gh_stream.outputs.headline import drop_sentence, verdict_line
from gh_stream.outputs.health import Health
from gh_stream.outputs.html import render
from gh_stream.outputs.page_links import LiveLinks
from gh_stream.outputs.plays import (
    DecisionPlays,
    decision_plays,
    latest_judgements,
    latest_reviews,
    means_by_match,
    run_names,
)
from gh_stream.outputs.plots import Chart, Mark, history_chart, line_chart
from gh_stream.outputs.rankings import GameRankings, with_figures_of
from gh_stream.outputs.row_tables import row_blocks
from gh_stream.outputs.slices import slice_blocks
from gh_stream.records.figures import Report, Row
from gh_stream.records.notes import Note
from gh_stream.results import Results, drilldown
from gh_stream.results.history import AgentHistory
from gh_stream.scoring.catalog import Catalog

AGENTS_PLOTTED = 5
TIME_RANGES = {"10m": 600, "1h": 3_600, "1d": 86_400, "7d": 7 * 86_400}


@dataclass
class LivePage:
    report: Report
    summary: Summary
    results: Results
    history: Mapping[tuple[str, str], AgentHistory]
    timeline: Sequence[TimelineEntry]
    catalog: Catalog
    health: Health
    now: float
    query: Mapping[str, str]
    opened: Collection[str]  # ids of the verdicts that the visitor has open
    origin: str  # this evaluator's URL, as the visitor reaches it

    def html(self) -> str:
        if not self.games:
            return render("empty.html", title="No figures yet", page=self)
        if self.missing:
            return render("missing.html", title="Not found", page=self)
        if self.query.get("view") == "judged":
            rows = self.results.judged(self.game)
            judged, reviews = latest_judgements(rows, self.agent), latest_reviews(rows, self.agent)
            title = "The judge's work"
            return render("judged.html", title=title, page=self, judged=judged, reviews=reviews)
        if self._row:
            return self._row_html(self._row)
        title = f"{self.agent} · {self.game}" if self.agent else self.game
        return render("game.html", title=title, page=self)

    @cached_property
    def missing(self) -> str:
        """What the address names that is not here, if anything."""
        if not self.games:
            return ""
        if self.game not in self.games:
            return f"There is no game named {self.game}"
        if self.agent is not None and self.agent not in self.view.rankings.agents:
            return f"{self.game} has no agent named {self.agent}"
        if "metric" in self.query and not self._row:
            name = f"{self.query.get('horizon', '')} {self.query['metric']}".strip()
            return f"{self.agent or 'This page'} has no figure for {name}"
        return ""

    @cached_property
    def games(self) -> list[str]:
        return list(dict.fromkeys(row.game for row in self.report.rows))

    @cached_property
    def game(self) -> str:
        own = (row.game for row in self.report.rows if row.agent == self.agent)
        return self.query.get("game", next(own, self.games[0]))

    @property
    def agent(self) -> str | None:
        return self.query.get("agent")

    @property
    def warnings(self) -> list[Note]:
        """Those about this game, that are not at the top of the page already."""
        notes = (each for each in self.report.notes if str(each) not in self.health.notices)
        return [each for each in notes if not self.games or each.is_about(self.game)]

    @cached_property
    def links(self) -> LiveLinks:
        asked = self.query.get("range", "")
        return LiveLinks(asked if asked in TIME_RANGES else "", self.query.get("search", ""))

    @cached_property
    def view(self) -> GameView:
        rows = [row for row in self.report.rows if row.game == self.game and row.is_overall]
        summary = with_figures_of(rows, self.summary)
        return GameView(
            GameRankings(rows, self.catalog, summary),
            summary,
            self.links,
            arrivals=[agent for game, agent in self.results.versions if game == self.game],
            agent=self.agent,
            sort=self.query.get("sort", ""),
            search=self.query.get("search", ""),
            opened=self.opened,
        )

    @cached_property
    def entries(self) -> list[TimelineEntry]:
        """Of this game or agent, newest first."""
        own = (entry for entry in reversed(self.timeline) if entry.game == self.game)
        return [entry for entry in own if self.agent is None or self.agent in entry.agents]

    def slices(self) -> list[Block]:
        """The chosen agent's, on the metric that ranks it."""
        board = self.view.rankings.board
        asked = board and (self.game, self.agent, board.horizon, board.metric)
        rows = (r for r in self.report.rows if (r.game, r.agent, r.horizon, r.metric) == asked)
        return list(slice_blocks([row for row in rows if row.labels]))

    def time_ranges(self) -> list[tuple[str, str, bool]]:
        """Each with its address, and whether it is the chosen one."""
        query = {name: value for name, value in self.query.items() if name != "range"}
        query["game"] = self.game
        return [
            (name or "all", LiveLinks(name).to(**query), name == self.links.time_range)
            for name in (*TIME_RANGES, "")
        ]

    def plotted(self, rows: Sequence[tuple[int, Row]]) -> Plotted:
        """The chosen agent, those that have dropped, and the best. `rows` have their places."""
        wanted = [self.agent, *(drop.agent for drop in self.view.drops[:2])]
        claims = sorted(range(len(rows)), key=lambda at: rows[at][1].agent not in wanted)
        shown = [rows[at] for at in sorted(claims[:AGENTS_PLOTTED])]
        styles = self._styles([row.agent for _, row in shown])
        first, seconds = rows[0][1], TIME_RANGES.get(self.links.time_range, self.now)
        histories = {
            style: self.history[self.game, agent].points(
                first.horizon, first.metric, self.now - seconds
            )
            for agent, style in styles.items()
        }
        chart = history_chart(histories, self.now, first.unit, self._marks(first, styles))
        is_out_of_range = not chart and bool(self.links.time_range)
        return Plotted(shown, styles, chart, self.links.time_range if is_out_of_range else "")

    def _styles(self, agents: list[str]) -> dict[str, int]:
        """By order of arrival, so that an agent keeps its looks from card to card where it can."""
        styles: dict[str, int] = {}
        for at, agent in enumerate(self.view.arrivals):
            if agent in agents:
                choices = ((at + step) % AGENTS_PLOTTED for step in range(AGENTS_PLOTTED))
                styles[agent] = next(style for style in choices if style not in styles.values())
        return styles

    def _marks(self, row: Row, agents: Collection[str]) -> list[Mark]:
        outcomes = {"match_score", "win_rate"}
        metrics = outcomes if row.metric in outcomes else {row.metric}
        marks = []
        for entry in self.entries:
            if not any(agent in agents for agent in entry.agents):
                continue
            drop, verdict = entry.drop, entry.comparison
            if drop and drop.horizon == row.horizon and drop.metric in metrics:
                marks.append(_drop_mark(entry.time, drop))
            elif verdict and verdict.decided_on == row.horizon and verdict.decided_by in metrics:
                marks.append(Mark(entry.time, verdict_line(verdict)))
        return sorted(marks, key=lambda mark: mark.tone == "bad")  # drops are drawn on top

    @cached_property
    def _own_rows(self) -> list[Row]:
        """The chosen agent's on the chosen metric: the overall row first."""
        asked = self.game, self.agent, self.query.get("horizon"), self.query.get("metric")
        return [r for r in self.report.rows if (r.game, r.agent, r.horizon, r.metric) == asked]

    @property
    def _row(self) -> Row | None:
        return next(iter(self._own_rows), None)

    def _by_match(self, row: Row) -> Chart | None:
        """Unlike the history, this shows a change within a log that was sent all at once."""
        episodes = self.results.episodes(row.game)
        episodes = episodes.take(episodes.agent == row.agent)
        measures = episodes.measures(self.catalog, row.game)
        measure = next((m for m in measures if m[:2] == (row.horizon, row.metric)), None)
        points = means_by_match(episodes, measure, self.catalog.config.seed) if measure else []
        if len(points) < 2:
            return None
        marks = [
            _drop_mark(drop.began_at_match, drop)
            for entry in self.entries
            if (drop := entry.drop) and not drop.fell_from and drop.horizon == row.horizon
            if self.view.rankings.row(row.agent, drop.horizon, drop.metric) == row
        ]
        return line_chart({0: np.array(points)}, "the agent's matches, in groups", row.unit, marks)

    def _row_html(self, row: Row) -> str:
        episodes, label = self.results.rolling(row.game, row.agent)[0], (row.horizon, row.metric)
        measures = [m for m in episodes.measures(self.catalog, row.game) if m[:2] == label]
        horizon = next(h for h in self.view.rankings.horizons if h.name == row.horizon)
        has_windows = measures and horizon.noun in ("window", "episode")
        roles = [own for own in self._own_rows if own.role]
        return render(
            "row.html",
            title=f"{row.metric} · {row.agent}",
            page=self,
            row=row,
            noun=horizon.noun,
            roles=retitled(row_blocks(roles, ["role"]), "windows", f"{horizon.noun}s")
            if roles
            else [],
            slices=list(slice_blocks([own for own in self._own_rows if own.labels])),
            by_match=self._by_match(row),
            runs=run_names(episodes),
            windows=drilldown.worst_windows(episodes, row.game, measures[0]) if has_windows else [],
            plays=decision_plays(episodes, row.game, measures[0])
            if measures
            else DecisionPlays([], [], []),
        )


def _drop_mark(at: float, drop: Drop) -> Mark:
    """A fall in a diagnostic metric raises no alert, and is not drawn as one that does."""
    return (
        Mark(at, drop_sentence(drop)) if drop.diagnostic else Mark(at, drop_sentence(drop), "bad")
    )
