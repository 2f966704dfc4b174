"""`gh-stream compare`: two agents, head to head."""

import sys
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
from gh_stream.errors import GhStreamError

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.config.comparisons import Unit

_FAILING = {"worse": {"worse"}, "not-better": {"worse", "different", "equivalent", "undecided"}}


@click.command()
@click.argument("candidate", metavar="A")
@click.argument("baseline", metavar="B")
@paths_argument
@option("--primary", metavar="METRIC", help="Decide by this metric, such as win_rate.")
@option(
    "--guardrails",
    metavar="METRIC,...",
    help="Call A worse if it is worse on any of these metrics, whatever the primary one says.",
)
@option(
    "--unit",
    type=click.Choice(["match", "run"]),
    help="Treat each match, or each whole run, as one independent sample. By default the "
    "unit is chosen from the data, and the output names it.",
)
@option(
    "--by",
    default="",
    metavar="LABEL,...",
    help="Also compare for each value of these labels, such as each map.",
)
@option(
    "--fail-if",
    type=click.Choice(list(_FAILING)),
    help="Exit with status 1 if A is worse than B (worse), or unless A is shown to be better "
    "(not-better).",
)
@format_option
@selection_options
@file_options
@config_options
@judge_options
def compare(
    candidate: str,
    baseline: str,
    paths: tuple[Path, ...],
    primary: str | None,
    guardrails: str | None,
    unit: "Unit | None",
    by: str,
    fail_if: str | None,
    output_format: str,
    source: str,
    game: str | None,
    agent: str | None,
    config: "Config",
    **selection: Any,
) -> None:
    """Is agent A better than agent B? Differences are A minus B.

    With no primary metric, the result decides: rank or match_score, or else episode_return.

    \b
    Example:
      gh-stream compare v8 v7 logs/ --primary win_rate --fail-if worse
    """
    from gh_stream import api
    from gh_stream.outputs.document import printable
    from gh_stream.outputs.formats import write

    found = api.compare(
        candidate,
        baseline,
        paths,
        config,
        source,
        by,
        game=game,
        agent=agent,
        primary=primary,
        guardrails=guardrails or (),
        unit=unit,
        **selection,
    )
    write(found.format(output_format))
    if output_format == "csv":  # which has room only for rows
        for line in found.warnings:
            click.echo(printable(line), err=True)
    if not fail_if:
        return
    for comparison in found.summary.comparisons:
        if comparison.primary and not any(row.primary for row in comparison.rows):
            raise GhStreamError(f"--fail-if can't decide: an agent has no {comparison.primary}")
        if comparison.verdict in _FAILING[fail_if]:
            click.echo(f"Failed on {comparison.game!r}: {comparison.verdict}.", err=True)
            sys.exit(1)
