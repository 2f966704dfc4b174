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
        help="Listen on this address. For one that other machines can reach, set "
        "GH_STREAM_TOKEN to a secret that clients must send.",
    ),
    option(
        "--port",
        type=click.IntRange(0, 65535),
        default=8700,
        help="Listen on this port, or give 0 for any free one.",
    ),
    option(
        "--no-token",
        is_flag=True,
        help="Let other machines connect without a token. Anyone who can reach the port then "
        "has full access.",
    ),
    option(
        "--allow-host",
        multiple=True,
        metavar="NAME",
        help="Accept requests that address this server by this DNS name. Only a server without "
        "a token needs this. It may be repeated.",
    ),
)

# The command receives them as one `endpoint`.
http_options = combine(listening_options, _pass_endpoint)
