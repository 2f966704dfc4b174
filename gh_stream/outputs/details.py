"""What lies behind an agent's rows, as blocks."""

from collections.abc import Iterator, Sequence

from gh_stream.analysis.findings.row_details import Example, RowDetails
from gh_stream.outputs.document import Block, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.match_links import match_link
from gh_stream.outputs.numbers import counted, number, percent, span, with_interval
from gh_stream.records.figures import Row

NARROWING = (
    "Variance within matches: lengthen the window to steady its score, and play longer or more "
    "matches to narrow the interval. Between matches: play more of them, or pair agents by seed."
)
_FADES = "A fade is a sizeable fall, beyond chance, that is not just the way in which games end."
_READINGS = "A reading allows for the number of pairs tried, so it asks for more than an interval."


def _numbers(*titles: str) -> list[TableColumn]:
    return [TableColumn(title, "number") for title in titles]


def _titled(title: str, columns: list[TableColumn], rows: list[list[str]]) -> list[Block]:
    return [Heading(title, 3), Table(columns, rows)] if rows else []


def wide_intervals(explained: Sequence[RowDetails]) -> list[Block]:
    rows = []
    for details in explained:
        if wide := details.wide_interval:
            source = "not known"
            if wide.variance and wide.between_share is not None:
                share = max(wide.between_share, 1 - wide.between_share)
                source = f"{percent(round(share, 1))} {wide.variance.split()[0]}"
            widths = (f"±{number(width)}" for width in (wide.half_width, wide.target))
            rows.append(
                [details.horizon, details.metric, source, *widths, f"{wide.more_matches:,}"]
            )
    columns = [TableColumn("horizon"), TableColumn("metric"), TableColumn("variance")]
    return _titled("Wide intervals", columns + _numbers("now", "aim", "more matches"), rows)


def wide_intervals_in_brief(explained: Sequence[RowDetails]) -> list[Block]:
    """One sentence, on the row that needs the most matches."""
    wide = [(each.metric, each.wide_interval) for each in explained if each.wide_interval]
    if not wide:
        return []
    metric, found = max(wide, key=lambda pair: pair[1].more_matches)
    more = counted(found.more_matches, "more match")
    return [Paragraph(f"Wide interval: {metric} needs {more} for ±{number(found.target)}.", True)]


def early_and_late(explained: Sequence[RowDetails]) -> list[Block]:
    rows = [
        [
            *(details.horizon, details.metric, number(fade.early), number(fade.late)),
            *(span(fade.ci, signed=True), f"{fade.matches:,}", "yes" if fade.fades else "no"),
        ]
        for details in explained
        if (fade := details.fade)
    ]
    columns = [TableColumn("horizon"), TableColumn("metric")]
    columns += *_numbers("early", "late", "change, 95%", "matches"), TableColumn("fades")
    table = _titled("Early and late in the same episodes", columns, rows)
    return [*table, Paragraph(_FADES, quiet=True)] if table else []


def correlations(explained: Sequence[RowDetails]) -> list[Block]:
    tables: dict[tuple[str, str], list[list[str]]] = {}
    for details in explained:
        for link in details.correlations:
            figures = f"{link.value:+z.2f}", span(link.ci, 2, signed=True), f"{link.matches:,}"
            row = [details.metric, link.metric, *figures, link.reading]
            tables.setdefault((details.horizon, link.horizon), []).append(row)
    figure_columns = [*_numbers("r", "95% interval", "matches"), TableColumn("reading")]
    blocks: list[Block] = []
    for (part, whole), rows in tables.items():
        title = f"Rank correlations of {part} with {whole}, over episodes"
        blocks += _titled(title, [TableColumn(part), TableColumn(whole), *figure_columns], rows)
    return [*blocks, Paragraph(_READINGS, quiet=True)] if blocks else []


def lengths(explained: Sequence[RowDetails]) -> list[Block]:
    rows = [
        [details.horizon, details.metric, *(f"{steps:,}" for steps in details.lengths.quartiles)]
        for details in explained
        if details.lengths
    ]
    columns = [
        TableColumn("horizon"),
        TableColumn("metric"),
        *_numbers("least", "25%", "median", "75%", "most"),
    ]
    return _titled("Window lengths, in steps", columns, rows)


def curve_table(details: RowDetails) -> Table:
    columns = _numbers("windows from step", "mean", "95% interval", "windows", "matches")
    rows = [
        [span(p.starts, 0), *with_interval(p.mean, p.ci), f"{p.windows:,}", f"{p.matches:,}"]
        for p in details.curve
    ]
    return Table(columns, rows)


def replay_table(row: Row, details: RowDetails) -> Table:
    listed = [("worst" if row.better else "lowest", example) for example in details.worst]
    listed += [("typical", example) for example in details.typical]
    cells = [
        [kind, one.run_id, _link(row, one), _episode(one), _steps(one), number(one.value)]
        for kind, one in listed
    ]
    columns = [
        *map(TableColumn, ("kind", "run", "match", "episode")),
        *_numbers("steps", "score"),
    ]
    used = [at for at in range(len(columns)) if any(line[at] for line in cells)]
    return Table([columns[at] for at in used], [[line[at] for at in used] for line in cells])


def row_details(row: Row, details: RowDetails) -> Iterator[Block]:
    name = f"{row.horizon} {row.metric}"
    if details.curve:
        yield from (Heading(f"{name}: along the episode", 3), curve_table(details))
    if details.worst:
        yield from (Heading(f"{name}: windows to replay", 3), replay_table(row, details))
    if details.sampled_windows:
        yield Paragraph(sampling_note(row, details), quiet=True)
    if details.worst_decisions:
        yield from (Heading(f"{name}: worst decisions", 3), _decision_table(details))


def sampling_note(row: Row, details: RowDetails) -> str:
    return (
        f"The curve, the lengths and the typical windows come from a random "
        f"{details.sampled_windows:,} of the {row.windows:,} windows."
    )


def _link(row: Row, example: Example) -> str:
    place = row.game, example.run_id, example.match_id, row.agent, example.episode_id
    return match_link(*place, step=example.first_step, last_step=example.last_step)


def _episode(example: Example) -> str:
    return "" if example.episode_id == example.match_id else example.episode_id


def _steps(example: Example) -> str:
    """With no separators, to be pasted into a query."""
    return "" if example.first_step is None else f"{example.first_step} to {example.last_step}"


def _decision_table(details: RowDetails) -> Table:
    rows = []
    for judged in details.worst_decisions:
        decision, verdict = judged.decision, judged.verdict
        words = [
            f"Day {decision.day}, {decision.role}: {decision.summary}",
            *decision.score.reasons,
        ]
        if verdict and verdict.light_score is not None:
            words.append(f"judge {number(verdict.light_score)}")
        if verdict and verdict.panel_score is not None:
            words.append(f"panel {number(verdict.panel_score)}")
        place = decision.episode.match_id, decision.episode.episode_id
        rows.append([*place, number(decision.score.overall), " / ".join(words)])
    columns = [TableColumn("match"), TableColumn("player"), *_numbers("rules")]
    return Table([*columns, TableColumn("decision and reasons", "prose")], rows)
