"""Ways to deliver records: HTTP, Kafka, or a file."""

import re
from os import PathLike
from pathlib import Path

from gh_stream.errors import ConfigError
from gh_stream.recording.kafka_access import KafkaAddress
from gh_stream.recording.transports.file import FileTransport
from gh_stream.recording.transports.http import HttpTransport
from gh_stream.recording.transports.transport import Transport


def open_url(url: str) -> Transport:
    """The transport to a running evaluator. Nothing is connected until the first delivery."""
    if url.startswith("kafka://"):
        from gh_stream.recording.transports.kafka import KafkaTransport

        return KafkaTransport(KafkaAddress.parse(url))
    if url.lower().startswith(("http://", "https://")):
        return HttpTransport(url)
    raise ConfigError(
        "an evaluator's address starts with http://, https:// or kafka://, "
        "as in http://127.0.0.1:8700"
    )


def open_destination(destination: str | PathLike[str]) -> Transport:
    # "localhost:8700" is a URL that lacks its scheme far more often than it is a file's name.
    if isinstance(destination, str) and re.search(r"://|^[^/\\]+:\d+/?$", destination):
        return open_url(destination)
    return FileTransport(Path(destination))
