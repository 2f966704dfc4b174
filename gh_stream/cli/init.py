"""`gh-stream init`."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from gh_stream.cli.options import file_options, option
from gh_stream.cli.tap import registry_option
from gh_stream.errors import GhStreamError


@click.command()
@click.argument(
    "paths", nargs=-1, metavar="[PATH]...", type=click.Path(exists=True, path_type=Path)
)
@option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the config to this new file, instead of printing it.",
)
@file_options
@option("--kafka", metavar="HOST:PORT,...", help="Read --topic from these Kafka bootstrap servers.")
@option("--topic", metavar="NAME", help="Read this topic's latest messages in place of files.")
@registry_option
def init(
    paths: tuple[Path, ...],
    output: Path | None,
    source: str,
    encoding: str | None,
    game: str | None,
    agent: str | None,
    kafka: str | None,
    topic: str | None,
    schema_registry: str | None,
) -> None:
    """Write a config from sample files, or from a topic.

    It proposes `fields` for a log of steps, and `mappings` for a table with two sides in a row or
    for mixed events. Comments in it say what was guessed.

    \b
    Example:
      gh-stream init logs/ --output gh-stream.yaml
      gh-stream init --kafka 127.0.0.1:9092 --topic telemetry --output gh-stream.yaml
    """
    from gh_stream.outputs.formats import write
    from gh_stream.sources.proposal import propose_config

    if output and output.exists():
        raise GhStreamError(f"{output} exists already: remove it, or choose another --output")
    if paths:
        text = propose_config(paths, source, game, agent, encoding)
    elif kafka and topic:
        text = _propose_for_topic(kafka, topic, schema_registry, game, agent)
    else:
        raise click.UsageError("Give the paths of sample files, or --kafka and --topic.")
    if output:
        output.write_text(text, encoding="utf-8")
    else:
        write(text)


def _propose_for_topic(
    kafka: str, topic: str, registry: str | None, game: str | None, agent: str | None
) -> str:
    from gh_stream.recording.kafka_access import KafkaAddress
    from gh_stream.runtime.kafka.decoding import MessageDecoder
    from gh_stream.runtime.kafka.topic_sample import save_sample
    from gh_stream.sources.proposal import propose_config
    from gh_stream.sources.registry import open_decoder

    address = KafkaAddress.parse(kafka)
    tap = ["gh-stream", "tap", "--kafka", ",".join(address.servers), "--topic", topic]
    tap += ["--schema-registry", "URL"] if registry else []  # the real one may hold a password
    with TemporaryDirectory() as folder:
        sample = Path(folder) / "messages.jsonl"
        save_sample(
            address, topic, MessageDecoder(open_decoder(registry) if registry else None), sample
        )
        return propose_config([sample], "table", game, agent, next_command=shlex.join(tap))
