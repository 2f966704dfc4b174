"""`gh-stream gate`: promote a candidate, reject it, or play on."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gh_stream.cli.options import (
    config_options,
    file_options,
    option,
    paths_argument,
    selection_options,
)

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.stats.gate import EloModel

_EXIT_STATUS = {"promote": 0, "reject": 1, "continue": 3}  # 2 is an error, as in every command


@click.command()
@click.argument("candidate", metavar="A")
@click.argument("baseline", metavar="B")
@paths_argument
@option("--primary", metavar="METRIC", help="Decide by this metric, such as episode_return.")
@option("--elo0", default=0.0, help="Reject A if its true lead over B is this many Elo or fewer.")
@option("--elo1", default=10.0, help="Promote A if its true lead over B is this many Elo or more.")
@option(
    "--model",
    type=click.Choice(["logistic", "normalized"], case_sensitive=False),
    default="logistic",
    help="Choose the Elo scale of --elo0 and --elo1. Use normalized for bounds from fishtest or "
    "fastchess.",
)
@option(
    "--alpha",
    default=0.05,
    help="Accept this chance of wrongly promoting A when its true lead is --elo0.",
)
@option(
    "--beta",
    default=0.05,
    help="Accept this chance of wrongly rejecting A when its true lead is --elo1.",
)
@option(
    "--format",
    "output_format",
    type=click.Choice(["table", "markdown", "json"], case_sensitive=False),
    default="table",
    help="Write the result in this format.",
)
@selection_options
@file_options
@config_options
def gate(
    candidate: str,
    baseline: str,
    paths: tuple[Path, ...],
    primary: str | None,
    elo0: float,
    elo1: float,
    model: "EloModel",
    alpha: float,
    beta: float,
    output_format: str,
    source: str,
    game: str | None,
    agent: str | None,
    config: "Config",
    **selection: Any,
) -> None:
    """Decide whether A should replace B, by a sequential test on their games against each other.

    It exits with 0 to promote A, 1 to reject it, and 3 if more games are needed.

    \b
    Example:
      gh-stream gate v8 v7 games/ --elo0 0 --elo1 10
    """
    from gh_stream import api
    from gh_stream.outputs.formats import write
    from gh_stream.stats.gate import Gate

    test = Gate(elo0, elo1, alpha, beta, model)
    found = api.run_gate(
        test,
        candidate,
        baseline,
        paths,
        config,
        source,
        game=game,
        agent=agent,
        primary=primary,
        **selection,
    )
    write(found.format(output_format))
    sys.exit(_EXIT_STATUS[found.result.decision])
