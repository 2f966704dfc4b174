"""`gh-stream demo`: real games, scored while they are played."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.http_options import endpoint_of, listening_options
from gh_stream.cli.options import config_options, option

if TYPE_CHECKING:
    from gh_stream.config import Config


@click.command()
# Not from GH_STREAM_GAME, which labels the user's own game.
@click.option(
    "--game",
    type=click.Choice(["connect-four", "werewolf", "league"], case_sensitive=False),
    default="connect-four",
    show_default=True,
    help="Choose the game to play.",
)
@option(
    "--seconds",
    type=click.FloatRange(0),
    help="Stop after this many seconds. By default the demo runs until Ctrl-C.",
)
@option("--to", metavar="URL", help="Play into a running evaluator, or into a .jsonl file.")
@option("--kafka", metavar="HOST:PORT[/PREFIX]", help="Play into the workers on this Kafka.")
@listening_options
@option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep the evaluator's store in this folder. By default it is deleted when the demo ends.",
)
@config_options
def demo(
    game: str,
    seconds: float | None,
    to: str | None,
    kafka: str | None,
    host: str,
    port: int,
    no_token: bool,
    allow_host: tuple[str, ...],
    data_dir: Path | None,
    config: "Config",
) -> None:
    """Play real games into an evaluator, and watch the scores.

    In Connect Four a strong, a greedy and a random policy play one another. In Werewolf, scripted
    players talk and vote. In the league, a learner of tic-tac-toe trains against its snapshots.
    Without --to or --kafka the demo starts an evaluator of its own, serves the live page, and ends
    with the table of results.

    \b
    Example:
      gh-stream demo --seconds 30
      gh-stream demo --game werewolf --kafka 127.0.0.1:9092
    """
    if to and kafka:
        raise click.UsageError("give --to or --kafka, not both")

    from gh_stream.demo.games import load_game
    from gh_stream.demo.running import play_embedded, play_into
    from gh_stream.recording.kafka_access import KafkaAddress

    if destination := str(KafkaAddress.parse(kafka)) if kafka else to:
        play_into(load_game(game), destination, seconds)
    else:
        # Only now: a demo that plays into another evaluator listens nowhere, and needs no token.
        endpoint = endpoint_of(host, port, no_token, allow_host)
        play_embedded(load_game(game), config, endpoint, data_dir, seconds)
