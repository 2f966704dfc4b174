"""Run a service until a signal stops it. It never lingers after an error."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from aiokafka.errors import KafkaError

from gh_stream.errors import GhStreamError
from gh_stream.runtime.hangup import ignore_hangup

_log = logging.getLogger(__name__)

_STOP_SECONDS = 15
_REUSED_BYTES = 31 * 2**20


def import_faust() -> None:
    """Faust reads FAUST_* and F_* as it is imported, and they are meant for some other app."""
    theirs = [name for name in os.environ if name.startswith(("FAUST_", "F_"))]
    hidden = {name: os.environ.pop(name) for name in theirs}
    import_module("faust.app")
    os.environ.update(hidden)


def run_service(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    """`service` must return soon after its event is set, by SIGTERM or Ctrl-C."""
    # In an outage aiokafka logs every retry. We say once that Kafka can't be reached.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_is_no_abandoned_request)
    for chatty in ("faust", "mode"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    ignore_hangup()
    # Batches hold many young objects and no cycles; collecting them often is wasted work.
    gc.freeze()
    gc.set_threshold(200_000)
    # Once glibc has freed a block this large, it reuses smaller ones and does not map each anew.
    bytes(_REUSED_BYTES)
    # Not uvloop: there a write to a connection that was just reset raises RuntimeError, which ends
    # aiokafka's metadata task for good.
    asyncio.run(_supervise(service))


def _is_no_abandoned_request(record: logging.LogRecord) -> bool:
    """aiokafka goes on with a request that we have given up on, and then no one takes its error."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, KafkaError) and "never retrieved" in record.getMessage())


async def pause(seconds: float, unless: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(unless.wait(), seconds)


async def _supervise(service: Callable[[asyncio.Event], Awaitable[None]]) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        stopping.set()
        loop.call_later(_STOP_SECONDS, _exit, 2, "gave up on a clean stop; nothing is lost")

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop)
    try:
        await service(stopping)
    except (GhStreamError, KafkaError, OSError) as error:
        _exit(2, str(error) or repr(error))
    except BaseException:
        _log.exception("An unexpected error")
        _exit(2, "exiting, so that no message is skipped")
    _exit(0)


def _exit(code: int, error: str = "") -> NoReturn:
    if error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(code)  # a thread of Faust's, or a client that waits for a broker, would keep us alive
