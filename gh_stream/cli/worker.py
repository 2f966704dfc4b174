"""`gh-stream worker`: the evaluator on Kafka."""

import re
from functools import partial
from typing import TYPE_CHECKING

import click

from gh_stream.cli.http_options import http_options
from gh_stream.cli.kafka_options import kafka_options, plain_reader
from gh_stream.cli.options import config_options, label_options, option

if TYPE_CHECKING:
    from gh_stream.config import Config
    from gh_stream.recording.kafka_access import KafkaAddress
    from gh_stream.runtime.http import Endpoint


def _check_url(_: click.Context, __: click.Parameter, url: str | None) -> str | None:
    if url is not None and not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url):
        raise click.BadParameter("it must look like http://10.0.0.5:8700")
    return url


def _check_name(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", name):
        raise click.BadParameter("it must be up to 40 letters, digits, '_' and '-'")
    return name


@click.command()
@kafka_options
@option(
    "--role",
    "roles",
    type=click.Choice(["score", "judge", "aggregate"]),
    multiple=True,
    help="Run only this stage. It may be repeated.",
)
@http_options
@option(
    "--advertise-url",
    metavar="URL",
    callback=_check_url,
    help="Tell other workers to reach this one at this URL, instead of at the address that it "
    "listens on.",
)
@option(
    "--pipeline",
    metavar="NAME",
    callback=_check_name,
    help="Score the steps that Kafka still holds again, as a separate set of results with this "
    "name. Use it to try a new config.",
)
@option(
    "--partitions",
    type=click.IntRange(1, 1024),
    help="Create the steps topic with this many partitions, which is the most workers that can "
    "score at once. The default is 4.",
)
@option(
    "--replication",
    type=click.IntRange(1, 100),
    help="Create topics with this many replicas. The default is 3, or the number of brokers if "
    "there are fewer.",
)
@option(
    "--checkpoint-seconds",
    type=click.FloatRange(0.1, 3600),
    default=5.0,
    help="Save the state at this interval. After a crash, the next worker repeats the work "
    "since the last save.",
)
@label_options
@config_options
def worker(
    address: "KafkaAddress",
    session_seconds: float,
    stall_seconds: float,
    roles: tuple[str, ...],
    endpoint: "Endpoint",
    advertise_url: str | None,
    pipeline: str | None,
    partitions: int | None,
    replication: int | None,
    checkpoint_seconds: float,
    game: str | None,
    agent: str | None,
    config: "Config",
) -> None:
    """Run the evaluator on Kafka.

    It creates its topics. Start more workers, with the same config, to share the work or to take
    over when one dies. Any of them serves the report and the live page.

    \b
    Example:
      gh-stream worker --kafka 127.0.0.1:9092 --port 8700
    """
    from gh_stream.runtime.kafka.context import Timing
    from gh_stream.runtime.kafka.process import import_faust, run_service

    import_faust()
    from gh_stream.runtime.kafka.worker_service import WorkerSettings, run_worker

    if "judge" in roles and not config.judge.url:
        raise click.UsageError("--role judge needs --judge-url and --judge-model, or `judge.url`")
    roles = roles or ("score", "aggregate", *(["judge"] if config.judge.url else []))
    timing = Timing(session_seconds, checkpoint_seconds, stall_seconds)
    settings = WorkerSettings(
        address, roles, endpoint, advertise_url, partitions, replication, timing, pipeline
    )
    run_service(partial(run_worker, settings, config, plain_reader(config, game, agent)))
