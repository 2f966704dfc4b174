"""`gh-stream report`."""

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

if TYPE_CHECKING:
    from gh_stream.config import Config


@click.command()
@paths_argument
@format_option
@option("--details", is_flag=True, help="Add roles, curves, correlations and plays to a table.")
@file_options
@config_options
@judge_options
def report(
    paths: tuple[Path, ...],
    output_format: str,
    details: bool,
    source: str,
    game: str | None,
    agent: str | None,
    config: "Config",
) -> None:
    """Evaluate files or folders.

    \b
    Example:
      gh-stream report logs/ --format html > report.html
    """
    from gh_stream.api import evaluate
    from gh_stream.outputs.document import printable
    from gh_stream.outputs.formats import write

    full = evaluate(paths, config, source, game, agent)
    write(full.format(output_format, details))
    if not full.report.rows:
        click.echo("No metric has a value: see the warnings.", err=True)
    if output_format == "csv":  # which has room only for rows
        for line in (*full.finding_sentences(), *full.warnings, full.input_sentence()):
            click.echo(printable(line), err=True)
