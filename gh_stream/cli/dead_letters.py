"""`gh-stream dead-letters`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.kafka_options import plain_reader
from gh_stream.cli.options import config_options, label_options, option
from gh_stream.cli.serve import data_dir_option

if TYPE_CHECKING:
    from gh_stream.config import Config


@click.command()
@data_dir_option
@option(
    "--kafka",
    metavar="HOST:PORT,...",
    help="Read the workers' dead letters from these Kafka servers, instead of from --data-dir.",
)
@option(
    "--topic-prefix",
    metavar="NAME",
    help="Give the workers' --topic-prefix, if it is not the default, gh-stream.",
)
@click.option(
    "--reason",
    default="",
    metavar="TEXT",
    help="Take only the records whose reason for rejection contains this text.",
)
@click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"]),
    metavar="TIME",
    help="Take only the records rejected since this UTC day or time, such as 2025-03-01 or "
    "2025-03-01T12:00:00Z.",
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "records"], case_sensitive=False),
    default="text",
    show_default=True,
    help="Choose how to list them. `json` writes one object a line, and `records` writes only "
    "the original records, for you to correct and send.",
)
@click.option(
    "--resend",
    metavar="URL",
    help="Read the records again with --config, and send them to the evaluator at this URL.",
)
@config_options
@label_options
def dead_letters(
    config: "Config",
    data_dir: Path,
    kafka: str | None,
    topic_prefix: str | None,
    reason: str,
    since: datetime | None,
    output_format: str,
    resend: str | None,
    game: str | None,
    agent: str | None,
) -> None:
    """List the records that were rejected, with their reasons, or send them again.

    \b
    Example:
      gh-stream dead-letters --data-dir runs/evaluator
      gh-stream dead-letters --config fixed.yaml --resend http://127.0.0.1:8700
    """
    from gh_stream.runtime.resending import send_again, write_letters

    if kafka:
        from gh_stream.recording.kafka_access import KafkaAddress
        from gh_stream.runtime.kafka import dead_letter_topic as topic

        address = KafkaAddress.parse(kafka)
        prefix = topic_prefix or address.prefix
        stored = topic.read_dead_letters(KafkaAddress(address.servers, prefix))
    else:
        from gh_stream.runtime.embedded import archive

        stored = archive.read_dead_letters(data_dir)
    oldest = since.replace(tzinfo=UTC).timestamp() if since else 0.0
    letters = ((at, each) for at, each in stored if at >= oldest and reason in each.reason)

    if not resend:
        count = write_letters(letters, output_format, sys.stdout.buffer)
        click.echo(f"Dead letters: {count}", err=True)
        return

    sent = send_again((letter for _, letter in letters), plain_reader(config, game, agent), resend)
    click.echo(f"Sent {sent.steps} steps and {sent.decisions} decisions.")
    if sent.rejected:
        click.echo(f"Still can't be read, and not sent: {sent.rejected}", err=True)
        sys.exit(1)
