"""`gh-stream send`: files into a running evaluator."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.options import config_options, file_options, option, paths_argument

if TYPE_CHECKING:
    from gh_stream.config import Config


@click.command()
@paths_argument
@option(
    "--to",
    "url",
    required=True,
    metavar="URL",
    help="Send to the evaluator at this address, http://HOST:PORT or kafka://HOST:PORT.",
)
@file_options
@config_options
def send(
    paths: tuple[Path, ...],
    url: str,
    source: str,
    encoding: str | None,
    game: str | None,
    agent: str | None,
    config: "Config",
) -> None:
    """Send files to a running evaluator.

    It goes at the evaluator's pace, waits through a restart, and succeeds only once everything is
    stored. Sending the same files again changes no score. The config's `fields` say how to read
    the files; the evaluator scores by its own config.

    \b
    Example:
      gh-stream send logs/ --to http://127.0.0.1:8700 --game racing --agent v7
    """
    from gh_stream import recording
    from gh_stream.outputs.document import printable
    from gh_stream.sources import read_paths

    reading = read_paths(
        list(paths), source, config, game, agent, names_runs=False, encoding=encoding
    )
    sent = recording.send(reading, url)
    for warning in reading.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    click.echo(
        f"Sent {sent.steps:,} steps, {sent.episodes:,} episodes and {sent.decisions:,} decisions; "
        f"{sent.rejected:,} records were rejected."
    )
    if sent.rejected:
        click.echo("`gh-stream dead-letters` lists the rejected records.", err=True)
