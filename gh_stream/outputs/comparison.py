"""The result of `compare`, in each format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gh_stream.analysis.sliced_comparison import SliceComparison
from gh_stream.analysis.suite import Suite
from gh_stream.analysis.summary import Comparison, ComparisonRow, SelfPlay, Summary, Verdict
from gh_stream.outputs.document import Block, Bullets, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.formats import Shown, format_blocks, to_json
from gh_stream.outputs.headline import (
    drop_sentence,
    seat_sentences,
    shift_sentences,
    verdict_line,
    verdict_reason,
)
from gh_stream.outputs.league import league_of, ring_words
from gh_stream.outputs.numbers import counted, first_few, number, with_interval
from gh_stream.outputs.row_tables import input_losses, with_label_titles
from gh_stream.outputs.slices import compared_slice_blocks
from gh_stream.outputs.spreadsheet import Cell, to_csv
from gh_stream.outputs.stretches import stretch_blocks
from gh_stream.outputs.suite import suite_blocks
from gh_stream.records.feedback import Feedback
from gh_stream.records.figures import InputCounts
from gh_stream.records.notes import Note

if TYPE_CHECKING:
    import pyarrow as pa

    from gh_stream.outputs.full_report import FullReport

_CSV_TITLES = (
    *("game", "agent", "baseline", "horizon", "metric", "difference", "ci_low", "ci_high"),
    *("paired", "intervals_overlap", "verdict", "decided_after", "matches_needed", "matches"),
    *("agent_mean", "baseline_mean", "margin", "error_rate", "unit", "better", "primary", "notes"),
)
_PLAIN_TITLES = ("plain_difference", "plain_agent_mean", "plain_baseline_mean", "times_the_matches")
_OF_PLAIN = ("difference", "agent_mean", "baseline_mean", "times_the_matches")
_GAME_KEYS = (
    *("game", "verdict", "doubts", "decided_by", "unit", "units", "waiting", "elo", "notes"),
    *("where", "split_metric", "stretches", "events"),
)
_MATCHUPS = 7
_METHOD = (
    "Intervals describe these matches. Verdicts come from confidence sequences, which stay valid "
    "however often you look, and so ask for more evidence than an interval that excludes 0."
)


@dataclass(frozen=True, repr=False)
class ComparisonReport(Shown):
    """`summary` compares the same two agents, on one game or more."""

    summary: Summary
    input: InputCounts
    input_notes: list[Note]
    full_report: Callable[[], "FullReport"]  # of the two agents, made only for a page
    slices: Sequence[SliceComparison] = ()
    suite: Suite | None = None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """By game."""
        return {each.game: each.verdict for each in self.summary.comparisons}

    @property
    def verdict(self) -> Verdict:
        """That of the one game, or of all games where they agree, or else that of the suite."""
        first, *others = set(self.verdicts.values())
        if not others:
            return first
        return self.suite.verdict if self.suite else "undecided"

    @property
    def rows(self) -> "pa.Table":
        """The difference on each metric, overall and in each slice."""
        from gh_stream.outputs.arrow_tables import comparison_table

        return comparison_table([row for each in self._comparisons() for row in each.rows])

    @property
    def warnings(self) -> list[str]:
        """All that was left out or is in doubt."""
        comparisons = self.summary.comparisons
        several = len(comparisons) > 1
        notes = (
            f"{c.game}: {note}" if several else note for c in comparisons for note in c.remarks
        )
        return [*map(str, self._of_input()), *notes]

    def format(self, output_format: str) -> str:
        summary = self.summary
        agent, baseline = summary.comparisons[0].agent, summary.comparisons[0].baseline
        if output_format == "csv":
            labels = list(self.slices[0].labels) if self.slices else []
            rows = (_cells(one, row, labels) for one in self._comparisons() for row in one.rows)
            return to_csv([*with_label_titles(_CSV_TITLES, labels), *_PLAIN_TITLES], rows)
        if output_format == "json":
            return to_json(
                {
                    "agent": agent,
                    "baseline": baseline,
                    "games": [{k: getattr(c, k) for k in _GAME_KEYS} for c in summary.comparisons],
                    "warnings": self.warnings,
                    "rows": [row for one in self._comparisons() for row in one.rows],
                    "drops": summary.drops,
                    "shifts": summary.shifts,
                    "shares": summary.shares,
                    "self_play": summary.self_play,
                    "feedback": summary.feedback,
                    "win_chances": summary.win_chances,
                    "slices": [
                        {"labels": labels} | {k: getattr(c, k) for k in _GAME_KEYS}
                        for labels, c in self.slices
                    ],
                }
                | ({"suite": self.suite} if self.suite else {})
            )
        blocks = list(suite_blocks(self.suite)) if self.suite else []
        if output_format == "html":
            return self._html(f"{agent} against {baseline}", blocks)
        for comparison in summary.comparisons:
            blocks.append(Heading(f"{comparison.game}: {verdict_line(comparison)}"))
            blocks += map(Paragraph, _rings_of_both(comparison, summary))
            blocks += _verdict_blocks(comparison)
            blocks += stretch_blocks(comparison, summary.win_chances)
            blocks += _further_blocks(comparison, summary, self.slices)
        blocks[:0] = (Paragraph(str(note)) for note in self.input_notes if note.is_caution)
        if warnings := [note.text for note in self._of_input() if not note.is_caution]:
            blocks += Heading("Warnings"), Bullets(warnings)
        blocks.append(Paragraph(_METHOD, quiet=True))
        return format_blocks(output_format, f"{agent} against {baseline}", blocks)

    def _html(self, title: str, suite: list[Block]) -> str:
        from gh_stream.outputs.report_page import ReportPage

        page, comparisons = ReportPage(self.full_report()), self.summary.comparisons
        views = {view.game: view for view in page.views}
        games = [
            (each, views.get(each.game), list(_further_blocks(each, self.summary, self.slices)))
            for each in comparisons
        ]
        return page.html("compare.html", title, suite=suite, games=games, method=_METHOD)

    def _of_input(self) -> list[Note]:
        return [*map(Note, input_losses(self.input)), *self.input_notes]

    def _comparisons(self) -> list[Comparison]:
        return [*self.summary.comparisons, *(each.comparison for each in self.slices)]


def _cells(comparison: Comparison, row: ComparisonRow, labels: list[str]) -> list[Cell]:
    return [
        *(row.game, comparison.agent, comparison.baseline, row.horizon, row.metric, row.difference),
        *(row.ci or (None, None)),
        *(row.paired, row.intervals_overlap, row.verdict, row.decided_after, row.matches_needed),
        *(row.matches, row.agent_mean, row.baseline_mean, row.margin, row.error_rate),
        *(row.unit, row.better, row.primary, "; ".join(row.notes + comparison.remarks)),
        *map((row.labels or {}).get, labels),
        *(getattr(row.plain, name, None) for name in _OF_PLAIN),
    ]


def _further_blocks(
    comparison: Comparison, summary: Summary, slices: Sequence[SliceComparison]
) -> Iterator[Block]:
    """What follows the verdict on one game."""
    game, names = comparison.game, (comparison.agent, comparison.baseline)
    yield from compared_slice_blocks([each for each in slices if each.comparison.game == game])
    if drops := [drop_sentence(drop) for drop in summary.drops if drop.game == game]:
        yield from (Heading("Drops", 3), Bullets(drops))
    if shifts := shift_sentences(summary, game):
        yield from (Heading("Shifts", 3), Bullets(shifts))
    for feedback in summary.feedback:
        if feedback.game == game:
            yield from _feedback_blocks(feedback)
    for league in summary.self_play:
        if league.game == game:
            yield from _league_blocks(league, names)


def _rings_of_both(comparison: Comparison, summary: Summary) -> Iterator[str]:
    league = league_of(summary, comparison.game)
    for ring in league.cycles if league else ():
        if comparison.agent in ring and comparison.baseline in ring:
            yield f"They are in a ring, so it depends on the opponent: {ring_words(ring)}."


def _verdict_blocks(comparison: Comparison) -> Iterator[Block]:
    if reason := verdict_reason(comparison):
        yield Paragraph(reason)
    yield from (Paragraph(doubt.text) for doubt in comparison.doubts)
    if comparison.where:
        yield Paragraph(comparison.where)
    if comparison.notes:
        yield Bullets(comparison.notes)
    if rows := comparison.rows:
        columns = [
            *(TableColumn("horizon"), TableColumn("metric")),
            TableColumn(f"{comparison.agent} / {comparison.baseline}", "number", optional=True),
            *(TableColumn("difference", "number"), TableColumn("95% interval", "number")),
            *(TableColumn("overlap", optional=True), TableColumn("verdict", "prose")),
        ]
        yield Table(columns, [_row_cells(row) for row in rows])
    if any(row.matches for row in rows):
        paired = "paired by seed or match" if any(row.paired for row in rows) else "not paired"
        share = f"The metrics share an error rate of {100 * comparison.error_rate:g}%."
        yield Paragraph(f"The matches are {paired}. {share}", quiet=True)


def _row_cells(row: ComparisonRow) -> list[str]:
    figures = (
        ("", "") if row.difference is None else with_interval(row.difference, row.ci, signed=True)
    )
    return [
        row.horizon,
        row.metric + (" (primary)" if row.primary else "") + (" (adjusted)" if row.plain else ""),
        f"{number(row.agent_mean)} / {number(row.baseline_mean)}",
        *figures,
        {True: "yes", False: "no", None: ""}[row.intervals_overlap],
        _verdict_words(row),
    ]


def _verdict_words(row: ComparisonRow) -> str:
    if row.decided_after:
        return f"{row.verdict} after {row.decided_after:,}"
    if row.verdict == "equivalent" and row.margin:
        return f"equivalent within {number(row.margin)}"
    if row.matches_needed:
        return f"undecided, about {row.matches_needed:,} more"
    return ": ".join([row.verdict, *row.notes])


def _feedback_blocks(feedback: Feedback) -> Iterator[Block]:
    if len(feedback.horizons) < 2:
        return  # there is nothing to weigh
    yield Heading(f"Standing, where 0.5 is level with {feedback.baseline}", 3)
    numbers = (
        TableColumn(title, "number") for title in ("standing", "95% interval", "loss weight")
    )
    rows = [
        [one.horizon, *with_interval(one.standing, one.ci), number(one.loss_weight)]
        for one in feedback.horizons
    ]
    rows.append(["composite", *with_interval(feedback.composite, feedback.ci), ""])
    yield Table([TableColumn("horizon"), *numbers], rows)


def _league_blocks(league: SelfPlay, names: tuple[str, str]) -> Iterator[Block]:
    yield Heading("Ratings and matchups" + (f", by {league.metric}" if league.metric else ""), 3)
    columns = [
        TableColumn("agent"),
        *(TableColumn(t, "number") for t in ("Elo", "95% interval", "matches")),
    ]
    if any(rating.group for rating in league.ratings):
        columns.append(TableColumn("compares within group", "number"))
    ratings = [
        [one.agent, *with_interval(one.elo, one.ci), f"{one.matches:,}", str(one.group + 1)]
        for one in league.ratings
        if one.agent in names
    ]
    if ratings:
        yield Table(columns, [row[: len(columns)] for row in ratings])
    numbers = (TableColumn(t, "number") for t in ("score", "95% interval", "won", "drawn", "lost"))
    own = [m for m in league.matchups if m.agent in names and (m.opponent, m.agent) != names]
    own.sort(key=lambda m: (m.opponent not in names, -m.matches))
    matchups = [
        [m.agent, m.opponent, *with_interval(m.score, m.ci)]
        + [f"{count:,}" for count in (m.wins, m.draws, m.losses)]
        for m in own[:_MATCHUPS]
    ]
    if matchups:
        yield Table([TableColumn("agent"), TableColumn("opponent"), *numbers], matchups)
    if more := len(own) - len(matchups):
        yield Paragraph(f"And {counted(more, 'more matchup')}, in --format json.", quiet=True)
    flags = [f"Cycle: {ring_words(cycle)}." for cycle in league.cycles] + [
        f"Forgetting: {one.agent} loses to the older {one.loses_to}." for one in league.forgetting
    ]
    if flags := [*seat_sentences(league), *first_few(flags, _MATCHUPS, "finding")]:
        yield Bullets(flags)
