"""Options that `worker` and `tap` share."""

from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from gh_stream.cli.options import Command, combine, option

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.records.plain import PlainReader


def plain_reader(config: "Config", game: str | None, agent: str | None) -> "PlainReader":
    from gh_stream.records.identity import DEFAULT_NAME, as_name
    from gh_stream.records.plain import PlainReader
    from gh_stream.sources.mapping import Mapper

    return PlainReader(
        Mapper.of(config),
        as_name(game, "--game") or DEFAULT_NAME,
        as_name(agent, "--agent") or DEFAULT_NAME,
    )


def _pass_address(command: Command) -> Command:
    @wraps(command)
    def with_address(kafka: str, topic_prefix: str | None, **arguments: Any) -> Any:
        from gh_stream.recording.kafka_access import KafkaAddress

        address = KafkaAddress.parse(kafka)
        if topic_prefix:
            address = KafkaAddress.parse(f"{','.join(address.servers)}/{topic_prefix}")
        return command(address=address, **arguments)

    return with_address


# The command receives `address`, `session_seconds` and `stall_seconds`.
kafka_options = combine(
    option(
        "--kafka",
        required=True,
        metavar="HOST:PORT,...",
        help="Connect to these Kafka bootstrap servers.",
    ),
    option(
        "--topic-prefix",
        metavar="NAME",
        help="Begin the names of gh-stream's topics and consumer groups with this, so that "
        "several evaluators can share a cluster. The default is gh-stream.",
    ),
    option(
        "--session-seconds",
        type=click.FloatRange(0.1, 300),
        default=10.0,
        help="Let Kafka give this process's partitions to another after this many seconds "
        "without a heartbeat.",
    ),
    option(
        "--stall-seconds",
        type=click.FloatRange(min=5),
        default=120.0,
        help="Exit after this many seconds without progress, so that a supervisor can restart "
        "the process.",
    ),
    _pass_address,
)
