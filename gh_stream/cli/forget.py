"""`gh-stream forget`: erase an agent, a player or a run from a running evaluator."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import click

from gh_stream.cli.options import option
from gh_stream.escapes import printable

if TYPE_CHECKING:
    from gh_stream.records.removal import AgentLoss, KeepingTopic, RemovalPreview

_ERASING_SECONDS = 900.0  # `serve` reads and rewrites its whole store
_LAST_DATE = 2**37


@click.command()
@option(
    "--url",
    default="http://127.0.0.1:8700",
    metavar="URL",
    help="Erase from the evaluator at this address, which is that of `serve` or of any worker.",
)
# These read no variable: GH_STREAM_AGENT labels the user's play, and must not choose what goes.
@click.option("--agent", metavar="NAME", help="Erase this agent's episodes.")
@click.option(
    "--player", metavar="ID", help="Erase the episodes of this player, such as an account id."
)
@click.option("--run", "run_id", metavar="ID", help="Erase this run's episodes.")
@click.option("--game", metavar="NAME", help="Erase only within this game.")
@click.option(
    "--whole-matches",
    is_flag=True,
    help="Also erase the other players' episodes in the same matches.",
)
@click.option("--dry-run", is_flag=True, help="List what would be erased, and erase nothing.")
@click.option("--yes", is_flag=True, help="Erase without asking for confirmation.")
def forget(
    url: str,
    agent: str | None,
    player: str | None,
    run_id: str | None,
    game: str | None,
    whole_matches: bool,
    dry_run: bool,
    yes: bool,
) -> None:
    """Erase an agent, a player or a run from a running evaluator.

    It says what it will remove, and asks. On Kafka it also says how long the topics still hold it.
    Matches that begin later count as usual. It sends GH_STREAM_TOKEN, if that is set.

    \b
    Example:
      gh-stream forget --agent v7-broken --whole-matches
      gh-stream forget --run smoke-test --url http://10.0.0.5:8700 --yes
    """
    import msgspec

    from gh_stream.errors import GhStreamError
    from gh_stream.recording.transports.http import HttpTransport
    from gh_stream.records.removal import Removal, RemovalPreview

    if player == "" or agent is player is run_id is None:
        raise click.UsageError("give --agent or --run, or a name with --player")
    if not url.startswith(("http://", "https://")):
        raise click.UsageError("--url is the http:// address of `serve`, or of any worker")
    evaluator = HttpTransport(url, _ERASING_SECONDS)
    removal = Removal(game, agent, run_id, whole_matches, player)
    route = f"/v1/forget?{urlencode(msgspec.to_builtins(removal))}"
    try:
        preview = msgspec.json.decode(evaluator.ask("GET", route), type=RemovalPreview)
    except msgspec.DecodeError:
        raise GhStreamError(f"{evaluator.name} is not a gh-stream evaluator") from None
    if not (preview.removed or preview.episodes_of_others or preview.traces.are_stored):
        lines = [f"{evaluator.name} has no such episodes.", *_topic_lines(preview)]
        raise GhStreamError("\n".join(lines))

    click.echo(f"This removes from {evaluator.name}:")
    for line in (*_loss_lines(preview), *_topic_lines(preview)):
        click.echo(printable(line))
    if dry_run:
        return
    if not yes:
        click.confirm("It can't be undone. Go on?", abort=True)
    evaluator.ask("POST", route)
    if preview.traces.topics:
        click.echo("Forgotten. The figures follow in a few seconds.")
    else:
        click.echo("Forgotten, and erased from the store.")


def _loss_lines(preview: "RemovalPreview") -> Iterator[str]:
    yield from (f"  {_describe(loss)}" for loss in preview.removed)
    if preview.traces.are_stored:
        yield "  its steps, scores and dead letters, and the transcripts of its matches"
    if preview.episodes_of_others:
        yield (
            f"Other agents' episodes with or against it stay ({preview.episodes_of_others:,}), and "
            "no longer name it as their opponent. --whole-matches removes those too."
        )


def _topic_lines(preview: "RemovalPreview") -> Iterator[str]:
    if preview.traces.topics:
        yield (
            "Kafka can't erase single messages. These topics may still hold it, and the page of a "
            "match and `dead-letters` show what they hold:"
        )
    yield from (f"  {topic.name}: {_how_long(topic)}" for topic in preview.traces.topics)


def _how_long(topic: "KeepingTopic") -> str:
    if topic.is_compacted:
        return "until later checkpoints have replaced it, and Kafka has compacted the topic"
    if topic.until is None or topic.until > _LAST_DATE:
        return "with no end that this worker can see, so look at its retention.ms"
    return time.strftime("until %Y-%m-%d %H:%M UTC at the latest", time.gmtime(topic.until))


def _describe(loss: "AgentLoss") -> str:
    def count(number: int, one: str, many: str) -> str:
        return f"{number:,} {one if number == 1 else many}"

    running = f" ({loss.running:,} still running)" if loss.running else ""
    return (
        f"{loss.game}/{loss.agent}: {count(loss.episodes, 'episode', 'episodes')}{running} in "
        f"{count(loss.matches, 'match', 'matches')} of {count(loss.runs, 'run', 'runs')}, which "
        f"leaves it {loss.episodes_left or 'none'}"
    )
