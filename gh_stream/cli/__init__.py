"""The `gh-stream` command. A subcommand's module is imported only when it is asked for."""

import gc
import logging
import os
import signal
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from gh_stream.errors import GhStreamError
from gh_stream.escapes import PrintableFormatter, printable_lines

COMMANDS = {
    "demo": "Play real games into an evaluator, and watch the scores.",
    "serve": "Run the evaluator on one machine, without Kafka.",
    "worker": "Run the evaluator on Kafka.",
    "tap": "Feed your own Kafka topic to the workers.",
    "send": "Send files to a running evaluator.",
    "report": "Evaluate files or folders.",
    "compare": "Compare two agents, head to head.",
    "gate": "Promote a candidate, reject it, or play on.",
    "agreement": "Check the rules and the judge against your own labels.",
    "init": "Write a config from sample files, or from a topic.",
    "dead-letters": "List rejected records, or send them again.",
    "forget": "Erase an agent, a player or a run from a running evaluator.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"gh_stream.cli.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        # Exit code 1 is left for a verdict that fails a gate.
        except click.ClickException as error:
            error.message = printable_lines(error.message)
            raise
        except (click.exceptions.Exit, click.Abort):
            raise
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:  # quietly, as `| head` expects
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(128 + signal.SIGPIPE)
        except Exception as error:
            message = str(error)
            if not isinstance(error, GhStreamError | OSError):
                click.echo(printable_lines(traceback.format_exc()), err=True, nl=False)
                message = f"the program or a plug-in failed with {type(error).__name__}: {error}"
            failure = click.ClickException(printable_lines(message))
            failure.exit_code = 2
            raise failure from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gh-stream")
def main() -> None:
    """Score game agents while they play.

    \b
    Example:
      gh-stream demo
    """
    # Our matrices are small, and idle BLAS threads spin: they would cost more than the scoring.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Batches hold many young objects and no cycles; collecting them often is wasted work.
    gc.set_threshold(50_000)
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("gh_stream").setLevel(logging.INFO)
