"""`gh-stream serve`."""

import gc
import logging
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gh_stream.cli.http_options import http_options
from gh_stream.cli.kafka_options import plain_reader
from gh_stream.cli.options import config_options, label_options, option

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.runtime.http import Endpoint

logger = logging.getLogger(__name__)

data_dir_option = option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="gh-stream-data",
    help="Use this folder for the store of `serve`.",
)


@click.command()
@http_options
@data_dir_option
@option(
    "--retention-days",
    type=click.FloatRange(0, min_open=True),
    default=7.0,
    help="Keep each match's steps and scores, and rejected records, for this many days.",
)
@option(
    "--retention-mb",
    type=click.FloatRange(0, min_open=True),
    default=1024.0,
    help="Keep at most this many megabytes of matches' steps and scores, and as many again of "
    "rejected records.",
)
@config_options
@label_options
def serve(
    endpoint: "Endpoint",
    config: "Config",
    data_dir: Path,
    retention_days: float,
    retention_mb: float,
    game: str | None,
    agent: str | None,
) -> None:
    """Run the evaluator on one machine, without Kafka.

    It takes steps over HTTP, and serves a live page, JSON reports and Prometheus metrics.

    \b
    Example:
      gh-stream serve --port 8700 --data-dir runs/evaluator
    """
    from gh_stream.runtime.embedded import serving_in_background
    from gh_stream.runtime.embedded.archive import Retention
    from gh_stream.runtime.embedded.database import FILE_NAME
    from gh_stream.runtime.hangup import ignore_hangup

    if not (data_dir / FILE_NAME).exists():
        logger.info("There is no store in %s, so this one starts with no results", data_dir)
    reader = plain_reader(config, game, agent)
    retention = Retention(retention_days, retention_mb)
    gc.freeze()
    # A request needs the interpreter lock many times, and waits this long for it each time.
    sys.setswitchinterval(0.001)
    ignore_hangup()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        serving_in_background(
            config, data_dir, endpoint, reader=reader, retention=retention
        ) as server,
    ):
        logger.info("Listening on %s, with the store in %s", server.url, data_dir)
        server.ended.result()
