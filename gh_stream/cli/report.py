"""`gh-stream report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gh_stream.cli.judge_options import judge_options
from gh_stream.cli.options import (
    config_options,
    file_options,
    format_option,
    option,
    paths_argument,
    selection_options,
)

if TYPE_CHECKING:
    from gh_stream.config import Config


@click.command()
@paths_argument
@format_option
@option(
    "--details",
    is_flag=True,
    help="With --format table, also show every learning curve, slice, role and play.",
)
@option(
    "--by",
    default="",
    metavar="LABEL,...",
    help="Add rows for each value of these labels, such as each map.",
)
@option(
    "--export",
    metavar="FOLDER",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write rows, episodes, windows, decisions and curves to this folder, as Parquet "
    "files.",
)
@selection_options
@file_options
@config_options
@judge_options
def report(
    paths: tuple[Path, ...],
    output_format: str,
    details: bool,
    by: str,
    export: Path | None,
    source: str,
    game: str | None,
    agent: str | None,
    config: "Config",
    **selection: Any,
) -> None:
    """Evaluate files or folders.

    \b
    Example:
      gh-stream report logs/ --format html > report.html
    """
    from gh_stream.api import evaluate
    from gh_stream.outputs.document import printable
    from gh_stream.outputs.formats import write

    found = evaluate(
        paths, config, source, by, game=game, agent=agent, keep_windows=bool(export), **selection
    )
    if export:
        found.export(export)
    full = found.full
    write(full.format(output_format, details))
    if not full.report.rows:
        click.echo("No metric has a value: see the warnings.", err=True)
    if output_format == "csv":  # which has room only for rows
        for line in (*full.finding_sentences(), *full.warnings, full.input_sentence()):
            click.echo(printable(line), err=True)
