"""`gh-stream agreement`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.judge_options import judge_options
from gh_stream.cli.options import (
    config_options,
    file_options,
    format_option,
    option,
    paths_argument,
)
from gh_stream.escapes import printable

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.outputs.document import Block
    from gh_stream.records.judging import Review
    from gh_stream.runtime.agreement import Agreements

_SHEET_TITLES = ("id", "label", "kind", "decision", "reasoning", "player_knew", "public_record")


@click.command()
@click.argument("labels", type=click.Path(dir_okay=False, path_type=Path))
@paths_argument
@option(
    "--sample",
    "size",
    type=click.IntRange(min=1),
    metavar="N",
    help="Write N random decisions to LABELS, a new CSV file, for you to label.",
)
@format_option
@file_options
@config_options
@judge_options
def agreement(
    labels: Path,
    paths: tuple[Path, ...],
    size: int | None,
    output_format: str,
    source: str,
    encoding: str | None,
    game: str | None,
    agent: str | None,
    config: "Config",
) -> None:
    """Check the rules and the judge against your own labels.

    LABELS is a CSV file with `id` and `label` (a number, higher is better), or with `agent` and
    `rank` (1 is best), or JSON that maps agents to ranks.

    \b
    Example:
      gh-stream agreement labels.csv logs/ --sample 100
      gh-stream agreement labels.csv logs/
    """
    from gh_stream.outputs.formats import write
    from gh_stream.runtime.agreement import measure, sample
    from gh_stream.sources import Reading, read_paths
    from gh_stream.sources.label_files import read_labels

    def read(own: Sequence[Path]) -> Reading:
        return read_paths(own, source, config, game, agent, encoding=encoding)

    if size and labels.exists():
        raise click.UsageError(f"{labels} exists, and may hold labels: name a new file")
    if size:
        reviews = sample(read(paths), config, size)
        labels.write_text(_sheet(reviews), encoding="utf-8-sig", newline="")
        said = f"Wrote {len(reviews)} decisions to {labels}: fill in `label`."
        click.echo(printable(said), err=True)
    elif not labels.exists():
        raise click.UsageError(f"there is no file {labels}: --sample 100 writes one to label")
    else:
        write(_format(measure(read_labels(labels, encoding), paths, read, config), output_format))


def _sheet(reviews: Sequence["Review"]) -> str:
    """Like the judge, whoever labels sees neither the rule score nor the agent."""
    from gh_stream.outputs.spreadsheet import to_csv

    rows = (
        [
            *(each.decision.id, "", each.decision.metric.removesuffix("_score")),
            *(each.choice, each.reasoning or ""),
            *(" | ".join(each.own_knowledge), " | ".join(each.public_record)),
        ]
        for each in reviews
    )
    return to_csv(_SHEET_TITLES, rows)


def _format(found: "Agreements", output_format: str) -> str:
    from gh_stream.outputs.formats import format_blocks, to_json
    from gh_stream.outputs.spreadsheet import to_csv

    if output_format == "json":
        return to_json(found)
    if output_format != "csv":
        return format_blocks(output_format, "Agreement", list(_blocks(found)))
    for warning in found.warnings:
        click.echo(printable(warning), err=True)
    return to_csv(
        ("labels", "scorer", "metric", "count", "correlation", "ci_low", "ci_high"),
        (
            [one.labels, one.scorer, one.metric, one.count, one.correlation, *(one.ci or ("", ""))]
            for one in found.agreements
        ),
    )


def _blocks(found: "Agreements") -> Iterator["Block"]:
    from gh_stream.outputs.document import Bullets, Heading, Paragraph, Table, TableColumn
    from gh_stream.outputs.numbers import with_interval

    numbers = [TableColumn(title, "number") for title in ("n", "correlation", "95% interval")]
    for name in dict.fromkeys(each.labels for each in found.agreements):
        rows = [
            [one.scorer, one.metric, str(one.count)]
            + (["none", "no variety"] if rho is None else [*with_interval(rho, one.ci)])
            for one in found.agreements
            for rho in [one.correlation]
            if one.labels == name
        ]
        yield Heading(f"Agreement with the labels of {name}")
        yield Table([TableColumn("scorer"), TableColumn("metric"), *numbers], rows)
    yield Paragraph("Spearman's rank correlation: 1 is the same order, 0 no relation.", quiet=True)
    if found.warnings:
        yield Heading("Warnings")
        yield Bullets(list(dict.fromkeys(found.warnings)))
