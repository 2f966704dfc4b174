"""The report of finished logs, in each format."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from gh_stream.analysis import Summary
from gh_stream.analysis.findings.row_details import RowDetails
from gh_stream.analysis.luck_notes import luck_cautions
from gh_stream.outputs import details as parts
from gh_stream.outputs.document import Block, Bullets, Heading, Paragraph
from gh_stream.outputs.findings import findings_of, learning_warnings, summary_findings, warnings_of
from gh_stream.outputs.formats import format_blocks, to_json
from gh_stream.outputs.game_view import AGENTS_IN_DETAIL
from gh_stream.outputs.headline import (
    headline,
    headline_reasons,
    leaderboard_blocks,
    leading_comparison,
)
from gh_stream.outputs.league import league_of, rating_blocks
from gh_stream.outputs.learning import curve_blocks, steady_sentence
from gh_stream.outputs.match.finished import FinishedMatches
from gh_stream.outputs.numbers import counted, first_few
from gh_stream.outputs.provenance import Provenance
from gh_stream.outputs.rankings import GameRankings, with_figures_of
from gh_stream.outputs.risk_table import risk_blocks
from gh_stream.outputs.row_tables import (
    TOO_FEW,
    cascade_sentence,
    input_sentence,
    row_blocks,
    rows_csv,
)
from gh_stream.outputs.slices import slice_blocks
from gh_stream.outputs.stretches import stretch_blocks
from gh_stream.records.figures import Report, Row
from gh_stream.records.notes import Note
from gh_stream.results import Results
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.thresholds import MIN_MATCHES


class Room(NamedTuple):
    """How much is shown of each game. CSV and JSON have everything."""

    places: int
    agents: int  # with tables of their own
    curves: int
    findings: int


_BRIEF = Room(places=10, agents=2, curves=1, findings=5)
_DETAILED = Room(places=100, agents=AGENTS_IN_DETAIL, curves=100, findings=100)


@dataclass
class AgentPart:
    game: str
    agent: str
    rows: list[Row] = field(default_factory=list)
    explained: list[RowDetails] = field(default_factory=list)  # one for each of `rows`
    role_rows: list[Row] = field(default_factory=list)
    slice_rows: list[Row] = field(default_factory=list)

    def shown(self, in_detail: bool) -> list[Row]:
        return [*self.rows, *self.role_rows, *self.slice_rows] if in_detail else self.rows

    def tables(self) -> Iterator[Block]:
        yield from slice_blocks(self.slice_rows)
        if self.role_rows:
            yield Heading("By role", 3)
            yield from row_blocks(self.role_rows, ("role", "horizon", "metric"))
        for part in (parts.early_and_late, parts.correlations, parts.lengths):
            yield from part(self.explained)


class FullReport:
    def __init__(
        self,
        report: Report,
        summary: Summary,
        explained: list[RowDetails],
        provenance: Provenance,
        catalog: Catalog,
        results: Results,
        matches: FinishedMatches,
    ) -> None:
        summary = with_figures_of(report.rows, summary)
        self.summary, self.results, self.matches = summary, results, matches
        self.report, self.explained, self.provenance = report, explained, provenance
        # The opponents of a pool have rows in JSON and CSV, and nothing else is said of each.
        placed = {b.game: {p.agent for p in b.places} for b in summary.leaderboards if b.pooled}

        def is_shown(of: Row | RowDetails) -> bool:
            return of.game not in placed or of.agent in placed[of.game]

        rows_shown, explained = (
            list(filter(is_shown, report.rows)),
            list(filter(is_shown, explained)),
        )
        overall = [row for row in rows_shown if row.is_overall]
        self.games = [
            GameRankings(list(rows), catalog, summary)
            for _, rows in groupby(overall, attrgetter("game"))
        ]
        noted = {note for comparison in summary.comparisons for note in comparison.notes}
        of_luck = [note for each in summary.luck for note in luck_cautions(each.checks)]
        of_figures = [*warnings_of(overall, explained, catalog), *learning_warnings(summary)]
        of_figures += [f"{w.game}: {w.text}" for w in summary.win_chances if not w.has_skill]
        self.notes = [*report.notes, *of_luck, *(Note(text, kind="figures") for text in of_figures)]
        self.warnings = list(map(str, self.notes))
        # A verdict says by itself what is wrong with its agents' luck.
        self.cautions = [str(n) for n in self.notes if n.is_caution and str(n) not in noted]
        agents = {(row.game, row.agent): AgentPart(row.game, row.agent) for row in overall}
        for row in rows_shown:
            part = agents[row.game, row.agent]
            (part.role_rows if row.role else part.slice_rows if row.labels else part.rows).append(
                row
            )
        for details in explained:
            agents[details.game, details.agent].explained.append(details)
        self.agents = list(agents.values())
        self.findings = [finding for game in self.games for finding in game.reversals]
        self.findings += [one for part in self.agents for one in findings_of(part.explained)]

    def format(self, output_format: str, in_detail: bool) -> str:
        report = self.report
        if output_format == "csv":
            return rows_csv(report.rows, report.cascade)
        if output_format == "json":
            fixed = {"rows": report.rows, "input": report.input, "cascade": report.cascade}
            summary = self.summary
            findings = [*summary_findings(summary), *self.findings]
            said: dict[str, object] = {
                "warnings": self.warnings,
                "notes": self.notes,
                "findings": findings,
            }
            said |= {"curves": summary.curves, "weak_slices": summary.weak_slices}
            said |= {"leaderboards": summary.leaderboards, "comparisons": summary.comparisons}
            said |= {
                "drops": summary.drops,
                "earlier_drops": summary.earlier_drops,
                "shifts": summary.shifts,
                "shares": summary.shares,
                "imbalances": summary.imbalances,
                "self_play": summary.self_play,
            }
            said |= {"win_chances": summary.win_chances, "luck": summary.luck}
            return to_json(fixed | said | {"details": self.explained, "reproduce": self.provenance})
        if output_format == "html":
            from gh_stream.outputs.report_page import ReportPage

            return ReportPage(self).html()
        in_detail = in_detail or output_format == "markdown"
        return format_blocks(output_format, "Report", list(self._blocks(in_detail)))

    def finding_sentences(self, said: Collection[str] = ()) -> list[str]:
        several = len(self.games) > 1
        findings = [*summary_findings(self.summary), *self.findings]
        own = (one for one in findings if one.text not in said)
        return [f"{one.game}: {one.text}" if several else one.text for one in own]

    def fade_sentence(self) -> str:
        """What was tested, where no agent fades: silence could mean that nothing was."""
        if any(finding.kind == "fade" for finding in self.findings):
            return ""
        if tested := sum(details.fade is not None for details in self.explained):
            return (
                f"Late play was not found worse than early play ({counted(tested, 'row')} tested)."
            )
        if any(details.curve for details in self.explained):
            return (
                f"Late play was not tested against early play: that needs {MIN_MATCHES} matches of "
                "three windows' length, and a metric with a better direction."
            )
        return ""

    def input_sentence(self) -> str:
        return (
            f"{input_sentence(self.report.input)} {cascade_sentence(self.report.cascade)}".strip()
        )

    def reproduction(self) -> list[str]:
        made = self.provenance
        options = " ".join(f"--{name} {value}".strip() for name, value in made.options.items())
        return [
            f"{counted(made.files, 'file')}, {options}, seed {made.seed}",
            f"input  {made.input_sha256}",
            f"config {made.config_sha256}",
            ", ".join(f"{name} {version}" for name, version in made.versions.items()),
        ]

    def _decides(self, row: Row) -> bool:
        """Whether it has the metric of its game's leaderboard, if there is one."""
        boards = (board for board in self.summary.leaderboards if board.game == row.game)
        return all((board.horizon, board.metric) == (row.horizon, row.metric) for board in boards)

    def _leaders(self, room: Room) -> Iterator[Block]:
        summary = self.summary
        for board in summary.leaderboards:
            yield Heading(f"{board.game}: {headline(summary, board.game)}")
            if reasons := headline_reasons(summary, board.game):
                yield Bullets(reasons)
            if league := league_of(summary, board.game):
                yield from rating_blocks(league, room.curves, room is _DETAILED)
            if len(board.places) > 1:
                yield from leaderboard_blocks(board, league, room.places)
            if room is _BRIEF:
                continue
            skilled = [w for w in summary.win_chances if w.has_skill and w.game == board.game]
            if found := leading_comparison(summary, board.game):
                yield from stretch_blocks(found, skilled)
            else:
                yield from (Paragraph(each.text, quiet=True) for each in skilled)

    def _blocks(self, in_detail: bool) -> Iterator[Block]:
        yield from map(Paragraph, self.cautions)
        room = _DETAILED if in_detail else _BRIEF
        yield from self._leaders(room)
        moved = [curve for curve in self.summary.curves if curve.events]
        shown = sorted(moved, key=lambda curve: not curve.main)[: room.curves]
        yield from curve_blocks(shown)
        foremost = {
            (game.game, agent) for game in self.games for agent in game.foremost(room.agents)
        }
        agents = [part for part in self.agents if (part.game, part.agent) in foremost]
        for part in agents:
            yield Heading(f"{part.game} / {part.agent}")
            yield from row_blocks(part.rows)
            yield from slice_blocks([row for row in part.slice_rows if self._decides(row)])
            wide = parts.wide_intervals if in_detail else parts.wide_intervals_in_brief
            yield from wide(part.explained)
        if any(row.ci is None for part in agents for row in part.shown(in_detail)):
            yield Paragraph(TOO_FEW, quiet=True)
        if in_detail and any(each.wide_interval for part in agents for each in part.explained):
            yield Paragraph(parts.NARROWING, quiet=True)
        said = {f"{headline(self.summary, game.game)}." for game in self.games}
        said.update(*(headline_reasons(self.summary, game.game) for game in self.games))
        if findings := [
            *self.finding_sentences(said),
            *filter(None, [steady_sentence(self.summary.curves), self.fade_sentence()]),
        ]:
            yield from (Heading("Findings"), Bullets(first_few(findings, room.findings, "finding")))
        if others := [text for text in self.warnings if text not in self.cautions]:
            yield from (Heading("Warnings"), Bullets(others))
        yield from (
            Heading("Input"),
            Paragraph(self.input_sentence()),
            Bullets(self.reproduction()),
        )
        if more := len(self.agents) - len(agents):
            yield Paragraph(
                f"The rows of {counted(more, 'more agent')} are left out: use --where agent=NAME "
                "for one, or --format csv for all.",
                quiet=True,
            )
        if not in_detail:
            yield Paragraph(
                "--details adds more agents, curves, slices, stretches, roles and plays.", True
            )
            return
        yield from curve_blocks([c for c in self.summary.curves if c not in shown][: room.curves])
        for part in agents:
            yield Heading(f"{part.game} / {part.agent} in detail")
            yield from part.tables()
            yield from risk_blocks(self.report.cascade.risk_rates, part.game, part.agent)
            for row, details in zip(part.rows, part.explained, strict=True):
                yield from parts.row_details(row, details)
