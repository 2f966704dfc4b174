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
    help="Where other workers reach this one, if not at the address that it listens on.",
)
@option(
    "--pipeline",
    metavar="NAME",
    callback=_check_name,
    help="Score the retained steps again, into results of this name, beside the others.",
)
@option("--partitions", type=click.IntRange(1, 1024), help="Of a new steps topic; else 4.")
@option("--replication", type=click.IntRange(1, 100), help="Of new topics; else up to 3.")
@option(
    "--checkpoint-seconds",
    type=click.FloatRange(0.1, 3600),
    default=5.0,
    help="How much work a crash may make the next worker repeat.",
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
