"""The HTML report: one file, with no script, made of the live page's parts."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gh_stream.analysis.findings.row_details import RowDetails
from gh_stream.outputs.document import Block, retitled
from gh_stream.outputs.game_view import GameView, Plotted
from gh_stream.outputs.health import judge_warning
from gh_stream.outputs.match.review import MatchReview
from gh_stream.outputs.match.static import render_with_matches
from gh_stream.outputs.numbers import counted
from gh_stream.outputs.page_links import FileLinks
from gh_stream.outputs.plays import latest_judgements, latest_reviews, match_count
from gh_stream.records.figures import Row
from gh_stream.records.judging import Judgement
from gh_stream.results.episodes import Episodes

if TYPE_CHECKING:
    from gh_stream.outputs.full_report import AgentPart, FullReport

_BEST = 5  # on each metric, beside the agents that have a part


class AgentScore(NamedTuple):
    row: Row
    details: RowDetails
    noun: str  # what one of its windows is
    place: str


class ReportPage:
    def __init__(self, full: "FullReport") -> None:
        self._full, self.cascade = full, full.report.cascade
        self.judge_warning = judge_warning(full.report)
        self.views = [GameView(game, full.summary, FileLinks()) for game in full.games]
        tables = ((full.results.episodes(game.game), game.agents) for game in full.games)
        self._tables = [_of_agents(own, set(agents)) for own, agents in tables]

    def html(self, template: str = "report.html", title: str = "", **values: object) -> str:
        title = title or ", ".join(view.game for view in self.views) or "Report"
        values |= {"title": title, "page": self, "full": self._full}
        return render_with_matches(template, self._full.matches, **values)

    def input_sentence(self) -> str:
        matches = counted(sum(map(match_count, self._tables)), "match")
        agents = counted(len({part.agent for part in self._full.agents}), "agent")
        made = self._full.provenance
        more = made.files - len(made.first_files)
        files = ", ".join(made.first_files) + f" and {counted(more, 'more file')}" * (more > 0)
        source = f", from {files}" if files else ""
        return f"{matches} of {agents}{source}. {self._full.input_sentence()}"

    def plotted(self, rows: list[tuple[int, Row]]) -> Plotted:
        linked = next(view.linked for view in self.views if view.game == rows[0][1].game)
        shown = [each for at, each in enumerate(rows) if at < _BEST or each[1].agent in linked]
        return Plotted(shown, {}, None)

    def parts_of(self, view: GameView) -> list["AgentPart"]:
        """Strongest first."""
        parts = {part.agent: part for part in self._full.agents if part.game == view.game}
        return [parts[agent] for agent in view.rankings.agents if agent in view.linked]

    def scores_of(self, view: GameView, part: "AgentPart") -> list[AgentScore]:
        details = {(each.horizon, each.metric): each for each in part.explained}
        return [
            AgentScore(
                row,
                details[row.horizon, row.metric],
                horizon.noun,
                f"place {at} of {len(metric.rows)}" if row.better and metric.rows[1:] else "",
            )
            for horizon in view.rankings.horizons
            for metric in horizon.metrics
            for at, row in metric.placed
            if row.agent == part.agent
        ]

    def tables_of(self, view: GameView, part: "AgentPart") -> list[Block]:
        is_twin = view.rankings.is_twin
        explained = [each for each in part.explained if not is_twin(each.horizon, each.metric)]
        roles = [row for row in part.role_rows if not is_twin(row.horizon, row.metric)]
        # The table by role counts episodes and decisions beside windows.
        return retitled(
            replace(part, explained=explained, role_rows=roles).tables(), "windows", "scored"
        )

    def judged(self) -> list[Judgement]:
        return [each for table in self._tables for each in latest_judgements(table)]

    def reviews(self) -> list[MatchReview]:
        return [each for table in self._tables for each in latest_reviews(table)]


def _of_agents(episodes: Episodes, agents: set[str]) -> Episodes:
    return episodes.take(np.array([agent in agents for agent in episodes.agent], np.bool_))
