"""`gh-stream tap`: a telemetry topic into frames."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.kafka_options import kafka_options, plain_reader
from gh_stream.cli.options import label_options, option

if TYPE_CHECKING:
    from gh_stream.recording.kafka_access import KafkaAddress


registry_option = option(
    "--schema-registry",
    metavar="URL",
    help="Read Avro, Protobuf and JSON Schema by the schemas of this registry. For a login, set "
    "GH_STREAM_SCHEMA_REGISTRY_USERNAME and GH_STREAM_SCHEMA_REGISTRY_PASSWORD.",
)


@click.command()
@kafka_options
@option("--topic", required=True, metavar="NAME", help="Read your telemetry from this topic.")
@registry_option
@option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    help="Read the messages by the `fields` or `mappings` of this YAML file.",
)
@label_options
@option(
    "--sample",
    type=click.FloatRange(0, 1, min_open=True),
    default=1.0,
    help="Keep this share of the matches. The same ones are kept in every run.",
)
@option(
    "--reorder-seconds",
    type=click.FloatRange(0, 60),
    default=0.5,
    help="Wait this many seconds for a step that arrives out of order.",
)
@option(
    "--start",
    type=click.Choice(["earliest", "latest"]),
    default="earliest",
    help="Begin at the topic's earliest or latest message. This applies only the first time; "
    "later runs resume where the tap stopped.",
)
def tap(
    address: "KafkaAddress",
    session_seconds: float,
    stall_seconds: float,
    topic: str,
    schema_registry: str | None,
    config_path: Path | None,
    game: str | None,
    agent: str | None,
    sample: float,
    reorder_seconds: float,
    start: str,
) -> None:
    """Feed your own Kafka topic to the workers.

    It reads in a consumer group of its own, so the topic's other readers notice nothing.

    \b
    Example:
      gh-stream tap --kafka 127.0.0.1:9092 --topic telemetry --config fields.yaml
    """
    from gh_stream.config.loading import load_config
    from gh_stream.recording.kafka_clients import keep_records_bare
    from gh_stream.runtime.kafka.decoding import MessageDecoder
    from gh_stream.runtime.kafka.process import run_service
    from gh_stream.runtime.kafka.reordering import ReorderBuffer
    from gh_stream.runtime.kafka.tap_service import TapSettings, run_tap
    from gh_stream.sources.registry import open_decoder

    config = load_config(config_path)
    reader = plain_reader(config, game, agent)
    settings = TapSettings(
        address, topic, start, session_seconds, stall_seconds, config.late_seconds
    )
    decoder = MessageDecoder(open_decoder(schema_registry) if schema_registry else None)
    keep_records_bare()
    run_service(partial(run_tap, settings, decoder, ReorderBuffer(reader, reorder_seconds, sample)))
