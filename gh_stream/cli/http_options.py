"""Options of the commands that listen for HTTP."""

from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from gh_stream.cli.options import Command, combine, option

if TYPE_CHECKING:
    from gh_stream.runtime.http import Endpoint


def endpoint_of(host: str, port: int, no_token: bool, allow_host: tuple[str, ...]) -> "Endpoint":
    from gh_stream.recording.http_access import read_token
    from gh_stream.runtime.http import Endpoint

    return Endpoint(host, port, read_token(), no_token, allow_host)


def _pass_endpoint(command: Command) -> Command:
    @wraps(command)
    def with_endpoint(
        host: str, port: int, no_token: bool, allow_host: tuple[str, ...], **arguments: Any
    ) -> Any:
        return command(endpoint=endpoint_of(host, port, no_token, allow_host), **arguments)

    return with_endpoint


listening_options = combine(
    option(
        "--host",
        default="127.0.0.1",
        metavar="ADDRESS",
        help="Where to listen. Off loopback, set GH_STREAM_TOKEN.",
    ),
    option("--port", type=click.IntRange(0, 65535), default=8700, help="0 takes any free one."),
    option("--no-token", is_flag=True, help="Listen off loopback without a token."),
    option(
        "--allow-host",
        multiple=True,
        metavar="NAME",
        help="A DNS name of this server. Only one without a token needs it.",
    ),
)

# The command receives them as one `endpoint`.
http_options = combine(listening_options, _pass_endpoint)
