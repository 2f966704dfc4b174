"""Options of the judge that make sense only for finished logs."""

from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gh_stream.cli.options import Command, combine, option

if TYPE_CHECKING:
    from gh_stream.config import Config


def _into_config(command: Command) -> Command:
    @wraps(command)
    def with_settings(
        config: "Config",
        judge_rubric: str | None,
        judge_calls: int | None,
        judge_requests: Path | None,
        judge_replies: Path | None,
        **arguments: Any,
    ) -> Any:
        import msgspec

        given = {
            "rubric": judge_rubric,
            "calls": judge_calls,
            "requests": judge_requests and str(judge_requests),
            "replies": judge_replies and str(judge_replies),
        }
        settings = msgspec.structs.asdict(config.judge)
        settings |= {name: value for name, value in given.items() if value is not None}
        try:
            judge = type(config.judge)(**settings)
        except ValueError as error:
            raise click.UsageError(str(error)) from None
        if (judge_rubric or judge_calls) and not judge.is_on:
            raise click.UsageError(
                "there is no judge: give --judge-url, --judge-requests or --judge-replies"
            )
        return command(config=msgspec.structs.replace(config, judge=judge), **arguments)

    return with_settings


# They go below `config_options`, whose `config` they change.
judge_options = combine(
    option(
        "--judge-rubric",
        metavar="NAME",
        help="Have the judge rank each match's players by this rubric. The built-in one is "
        "werewolf.",
    ),
    option(
        "--judge-calls",
        type=click.IntRange(min=1),
        metavar="N",
        help="Make this many calls to the judge, instead of sampling decisions by the config's "
        "budgets.",
    ),
    option(
        "--judge-requests",
        type=click.Path(dir_okay=False, writable=True, path_type=Path),
        help="Write the judge's requests to this file, in the OpenAI Batch format, instead of "
        "calling a server.",
    ),
    option(
        "--judge-replies",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="Read the judge's answers from this OpenAI Batch output file, instead of calling "
        "a server.",
    ),
    _into_config,
)
