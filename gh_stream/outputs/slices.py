"""Slices in words and tables."""

from collections.abc import Iterator, Mapping, Sequence

from gh_stream.analysis.sliced_comparison import SliceComparison
from gh_stream.analysis.summary import WeakSlice
from gh_stream.outputs.document import Block, Heading, Paragraph, Table, TableColumn
from gh_stream.outputs.numbers import counted, number, with_interval
from gh_stream.records.figures import Row


def slice_name(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels.items())


def weak_sentence(weak: WeakSlice) -> str:
    mean, ci = with_interval(weak.mean, weak.ci)
    return (
        f"{weak.agent} is weak on {slice_name(weak.labels)}: {weak.metric} is {mean} there (95% "
        f"interval {ci}, {counted(weak.matches, 'match')}), against {number(weak.elsewhere)} "
        "elsewhere."
    )


def slice_blocks(rows: Sequence[Row]) -> Iterator[Block]:
    """Of one agent's slice rows: a table for each metric, with its worst slice first."""
    by_metric: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        by_metric.setdefault((row.horizon, row.metric), []).append(row)
    for (horizon, metric), own in by_metric.items():
        if better := own[0].better:
            own.sort(key=lambda row: row.mean, reverse=better == "lower")
        yield Heading(f"{horizon} {metric} by {', '.join(own[0].labels)}", 3)
        numbers = (TableColumn(title, "number") for title in ("mean", "95% interval", "matches"))
        yield Table(
            [*map(TableColumn, own[0].labels), *numbers],
            [[*r.labels.values(), *with_interval(r.mean, r.ci), f"{r.matches:,}"] for r in own],
        )


def compared_slice_blocks(slices: Sequence[SliceComparison]) -> Iterator[Block]:
    """Of one game: a line for each slice, on the metric that decided there."""
    if not slices:
        return
    lines = []
    for labels, each in slices:
        row, figures = each.deciding_row, ["", "", "", ""]
        if row and row.difference is not None:
            means = f"{number(row.agent_mean)} / {number(row.baseline_mean)}"
            figures = [row.metric, means, *with_interval(row.difference, row.ci, signed=True)]
        verdict = each.verdict if all(each.units) else "no common ground"
        lines.append([*labels.values(), *figures, f"{min(each.units):,}", verdict])
    labels, first = slices[0]
    columns = [
        *map(TableColumn, (*labels, "metric")),
        TableColumn(f"{first.agent} / {first.baseline}", "number", optional=True),
        *(TableColumn(title, "number") for title in ("difference", "95% interval", "samples")),
        TableColumn("verdict", "prose"),
    ]
    yield from (Heading(f"By {', '.join(labels)}", 3), Table(columns, lines))
    rate = f"{100 * first.error_rate * len(slices):g}%"
    yield Paragraph(f"The slices share an error rate of {rate}.", quiet=True)
