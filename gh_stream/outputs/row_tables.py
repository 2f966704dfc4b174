"""A report's rows and counts, as blocks and as CSV."""

from collections.abc import Iterator, Sequence

from gh_stream.outputs.document import Block, Paragraph, Table, TableColumn
from gh_stream.outputs.numbers import NO_INTERVAL, counted, with_interval
from gh_stream.outputs.spreadsheet import Cell, to_csv
from gh_stream.records.figures import CascadeCounts, InputCounts, Row, WindowLengths
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.stats.thresholds import MIN_MATCHES, MIN_WINDOWS

TOO_FEW = (
    f'"{NO_INTERVAL}": an interval needs {MIN_WINDOWS} windows (or decisions) '
    f"and {MIN_MATCHES} matches."
)

_CSV_TITLES = (
    *("game", "agent", "role", "horizon", "metric", "mean", "ci_low", "ci_high", "windows"),
    *("matches", "unit", "better", "method", "length_min", "length_mean", "length_max", "notes"),
)
_TROUBLES = {
    "rejected": "rejected",
    "dropped": "dropped by recorders",
    "late": "late",
    "duplicates": "repeated",
    "unmapped": "that fit no mapping",
    "without_agent": "with no agent",
    "non_finite": "not finite",
    "clock_reversals": "with a clock that ran backwards",
}


def row_blocks(rows: Sequence[Row], labels: Sequence[str] = ("horizon", "metric")) -> list[Block]:
    """A table and its notes. `labels` are the fields of a row that tell these rows apart."""
    units = "decisions" if all(row.horizon == DECISION_HORIZON for row in rows) else "windows"
    columns = [
        *map(TableColumn, labels),
        *(TableColumn(title, "number") for title in ("mean", "95% interval", units, "matches")),
    ]
    cells = [
        [
            *(getattr(row, label) for label in labels),
            *with_interval(row.mean, row.ci),
            f"{row.windows:,}",
            f"{row.matches:,}",
            window_lengths(row.window_lengths),
        ]
        for row in rows
    ]
    if any(row.window_lengths for row in rows):
        columns.append(TableColumn("window steps", "number", optional=True))
    table = Table(columns, [row[: len(columns)] for row in cells])
    return [table, *(Paragraph(note, quiet=True) for note in row_notes(rows, labels[-1]))]


def row_notes(rows: Sequence[Row], label: str) -> Iterator[str]:
    """Each note once, with that field of the rows that it is about.

    Why a row has no interval is left to `TOO_FEW`.
    """
    about: dict[str, dict[str, None]] = {}
    for row in rows:
        for note in row.notes if row.ci else row.notes[:-1]:
            about.setdefault(note, {})[getattr(row, label)] = None
    for note, names in about.items():
        yield f"{', '.join(names)}: {note}."


def window_lengths(lengths: WindowLengths | None) -> str:
    if lengths is None:
        return ""
    if lengths.min == lengths.max:
        return f"{lengths.min:,}"
    return f"{lengths.min:,} to {lengths.max:,}, mean {lengths.mean:,.1f}"


def input_sentence(counts: InputCounts) -> str:
    """
    >>> input_sentence(InputCounts(steps=1320, episodes=12, late=2))
    '1,320 steps in 12 episodes. Records: 2 late.'
    """
    parts = []
    if counts.steps:
        parts.append(f"{counted(counts.steps, 'step')} in {counted(counts.episodes, 'episode')}.")
    elif counts.episodes:
        parts.append(f"{counted(counts.episodes, 'episode')}.")
    if counts.abandoned:
        parts.append(f"{counted(counts.abandoned, 'episode')} never ended.")
    found = [f"{n:,} {words}" for name, words in _TROUBLES.items() if (n := getattr(counts, name))]
    return " ".join([*parts, f"Records: {', '.join(found)}."] if found else parts)


def input_losses(counts: InputCounts) -> list[str]:
    """The input's sentence as a warning, if anything was lost."""
    has_lost = counts.rejected or counts.dropped or counts.late or counts.abandoned
    return [input_sentence(counts)] if has_lost else []


def cascade_sentence(cascade: CascadeCounts) -> str:
    """Empty where there were no decisions."""
    if not (cascade.decisions or cascade.unscored or cascade.matches_reviewed or cascade.queued):
        return ""
    parts = [f"{cascade.ambiguous:,} ambiguous"]
    if cascade.mode == "rules and judge":
        parts += f"{cascade.light:,} judged", f"{cascade.panel:,} by the panel"
        parts += f"{cascade.failed:,} failed", f"{cascade.queued:,} waiting"
    if cascade.unscored:
        parts.append(f"{cascade.unscored:,} unscored for want of roles")
    said = [f"{counted(cascade.decisions, 'decision')}, {cascade.mode}: {', '.join(parts)}."]
    if cascade.matches_reviewed:
        said.append(f"The judge reviewed {counted(cascade.matches_reviewed, 'match')}.")
    if cascade.prompt_tokens:
        said.append(
            f"The judge read {cascade.prompt_tokens:,} tokens and wrote "
            f"{cascade.completion_tokens:,}."
        )
    return " ".join(said)


def with_label_titles(titles: Sequence[str], labels: Sequence[str]) -> list[str]:
    return [*titles, *(f"labels.{name}" if name in titles else name for name in labels)]


def rows_csv(rows: Sequence[Row], cascade: CascadeCounts) -> str:
    """Slices add a column for each label."""
    labels = list(dict.fromkeys(name for row in rows for name in row.labels))

    def cells(row: Row) -> list[Cell]:
        lengths = row.window_lengths
        is_by_rules = row.horizon == DECISION_HORIZON and cascade.mode == "rules only"
        return [
            *(row.game, row.agent, row.role, row.horizon, row.metric, row.mean),
            *(row.ci or (None, None)),
            *(row.windows, row.matches, row.unit, row.better, row.method),
            *((lengths.min, lengths.mean, lengths.max) if lengths else (None, None, None)),
            "; ".join([cascade.mode, *row.notes] if is_by_rules else row.notes),
            *map(row.labels.get, labels),
        ]

    return to_csv(with_label_titles(_CSV_TITLES, labels), map(cells, rows))
