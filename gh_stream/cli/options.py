"""Options that several commands share. Each also reads a `GH_STREAM_*` variable."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gh_stream.config import Config

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def option(flag: str, *names: str, **settings: Any) -> Decorator:
    variable = "GH_STREAM_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, show_default=True, **settings)


def combine(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _pass_config(command: Command) -> Command:
    @wraps(command)
    def with_config(
        config_path: Path | None,
        horizons: str | None,
        judge_url: str | None,
        judge_model: str | None,
        **arguments: Any,
    ) -> Any:
        from gh_stream.config.loading import load_config
        from gh_stream.scoring.catalog import Catalog

        only = [name.strip() for name in horizons.split(",")] if horizons else None
        config: Config = load_config(config_path, only, judge_url, judge_model)
        Catalog(config)  # a wrong metric is refused before anything starts
        return command(config=config, **arguments)

    return with_config


# The command receives them as one `config`.
config_options = combine(
    option(
        "--config",
        "config_path",
        type=click.Path(path_type=Path),
        help="Read settings from this YAML file. The `init` command writes one to start from.",
    ),
    option("--horizons", metavar="NAME,...", help="Score only these horizons, such as short,long."),
    option(
        "--judge-url",
        metavar="URL",
        help="Use this OpenAI-compatible server as the LLM judge, such as "
        "http://127.0.0.1:8080/v1. Put its key in GH_STREAM_JUDGE_API_KEY.",
    ),
    option("--judge-model", metavar="NAME", help="Use this model as the LLM judge."),
    _pass_config,
)

label_options = combine(
    option(
        "--game", metavar="NAME", help="Use this as the game's name for records that have none."
    ),
    option(
        "--agent", metavar="NAME", help="Use this as the agent's name for records that have none."
    ),
)

paths_argument = click.argument(
    "paths",
    nargs=-1,
    required=True,
    metavar="PATH...",
    type=click.Path(exists=True, path_type=Path),
)


def _source_name(context: click.Context, parameter: click.Parameter, name: str) -> str:
    from gh_stream.errors import GhStreamError
    from gh_stream.sources.source import BUILT_IN, find_source

    try:
        find_source(name)
    except GhStreamError as error:
        raise click.BadParameter(str(error)) from None
    return name.lower() if name.lower() in BUILT_IN else name


file_options = combine(
    option(
        "--source",
        callback=_source_name,
        metavar="NAME",
        default="table",
        help="Read the files as table (JSON, CSV or Parquet), pgn, kaggle, aiwolf, rllib or "
        "sb3, or with a plug-in given as module:name.",
    ),
    option(
        "--encoding",
        metavar="NAME",
        help="Read text files in this encoding, such as cp1252 or utf-16. The default is UTF-8.",
    ),
    label_options,
)

_TIME = "a date, an ISO 8601 time, Unix seconds, or an age such as 7d"
# The command receives them as keyword arguments, which it passes on.
selection_options = combine(
    option("--since", metavar="TIME", help=f"Count only matches from this time on: {_TIME}."),
    option("--until", metavar="TIME", help="Count only matches that began before this time."),
    option(
        "--where",
        metavar="LABEL=VALUE",
        multiple=True,
        help="Count only episodes with this label, such as map=dust. It may be repeated.",
    ),
    option(
        "--in-order",
        is_flag=True,
        help="Assume that records without timestamps are in the order of play, so that changes "
        "over time can be found.",
    ),
)

format_option = option(
    "--format",
    "output_format",
    type=click.Choice(["table", "markdown", "html", "csv", "json"], case_sensitive=False),
    default="table",
    help="Write the results in this format.",
)
