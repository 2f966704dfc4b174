"""`gh-stream forget`: take an agent or a run out of a running evaluator."""

from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from gh_stream.cli.options import option

if TYPE_CHECKING:
    from gh_stream.records.removal import AgentLoss


@click.command()
@option("--url", default="http://127.0.0.1:8700", metavar="URL", help="Of `serve`, or any worker.")
# These read no variable: GH_STREAM_AGENT labels the user's play, and must not choose what goes.
@click.option("--agent", metavar="NAME", help="The agent whose episodes go.")
@click.option("--run", "run_id", metavar="ID", help="The run whose episodes go.")
@click.option("--game", metavar="NAME", help="Only in this game.")
@click.option("--whole-matches", is_flag=True, help="Also the other players' episodes with it.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("--yes", is_flag=True, help="Don't ask first.")
def forget(
    url: str,
    agent: str | None,
    run_id: str | None,
    game: str | None,
    whole_matches: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Take an agent or a run out of a running evaluator's results, for good.

    It says what it will remove, and asks. Matches that begin later count as usual. It sends
    GH_STREAM_TOKEN, if that is set.

    \b
    Example:
      gh-stream forget --agent v7-broken --whole-matches
      gh-stream forget --run smoke-test --url http://10.0.0.5:8700 --yes
    """
    import msgspec

    from gh_stream.errors import GhStreamError
    from gh_stream.recording.transports.http import HttpTransport
    from gh_stream.records.removal import Removal, RemovalPreview

    if agent is None and run_id is None:
        raise click.UsageError("give --agent or --run")
    if not url.startswith(("http://", "https://")):
        raise click.UsageError("--url is the http:// address of `serve`, or of any worker")
    evaluator = HttpTransport(url)
    removal = Removal(game, agent, run_id, whole_matches)
    route = f"/v1/forget?{urlencode(msgspec.to_builtins(removal))}"
    try:
        preview = msgspec.json.decode(evaluator.ask("GET", route), type=RemovalPreview)
    except msgspec.DecodeError:
        raise GhStreamError(f"{evaluator.name} is not a gh-stream evaluator") from None
    if not preview.removed:
        is_opponent = preview.episodes_of_others > 0
        hint = " Others name it as their opponent: see --whole-matches." if is_opponent else ""
        raise GhStreamError(f"{evaluator.name} has no such episodes.{hint}")

    click.echo(f"This removes from {evaluator.name}:")
    for loss in preview.removed:
        click.echo(f"  {_describe(loss)}")
    if others := preview.episodes_of_others:
        click.echo(
            f"Other agents' episodes with or against it stay ({others:,}), and may name it as "
            "an opponent. --whole-matches removes those too."
        )
    if dry_run:
        return
    if not yes:
        click.confirm("It can't be undone. Go on?", abort=True)
    evaluator.ask("POST", route)
    click.echo("Forgotten. The figures follow in a few seconds.")


def _describe(loss: "AgentLoss") -> str:
    def count(number: int, one: str, many: str) -> str:
        return f"{number:,} {one if number == 1 else many}"

    running = f" ({loss.running:,} still running)" if loss.running else ""
    return (
        f"{loss.game}/{loss.agent}: {count(loss.episodes, 'episode', 'episodes')}{running} in "
        f"{count(loss.matches, 'match', 'matches')} of {count(loss.runs, 'run', 'runs')}, which "
        f"leaves it {loss.episodes_left or 'none'}"
    )
