"""`gh-stream init`."""

from pathlib import Path

import click

from gh_stream.cli.options import file_options, option, paths_argument
from gh_stream.errors import GhStreamError


@click.command()
@paths_argument
@option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file for the config, in place of stdout.",
)
@file_options
def init(
    paths: tuple[Path, ...],
    output: Path | None,
    source: str,
    encoding: str | None,
    game: str | None,
    agent: str | None,
) -> None:
    """Write a config from sample files.

    It proposes `fields`, horizons that suit the episodes' lengths, and the state's z-score figures.
    Comments in it say what was guessed.

    \b
    Example:
      gh-stream init logs/ --output gh-stream.yaml
    """
    from gh_stream.outputs.formats import write
    from gh_stream.sources.proposal import propose_config

    if output and output.exists():
        raise GhStreamError(f"{output} exists already: remove it, or choose another --output")
    text = propose_config(paths, source, game, agent, encoding)
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        write(text)
