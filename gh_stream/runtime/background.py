"""Work that a thread repeats beside scoring, within a share of the one interpreter lock."""

import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_BURST_SECONDS = 3.0  # of CPU time that a quiet spell saves up
_LONGEST_WAIT_SECONDS = 0.5  # for the job that comes first
# Where other work fills this much of a core, input waits, and a job that comes second costs more.
_SATURATED, _SURCHARGE = 0.9, 4


class Job:
    """Repeats `work` until `closed`. Where that calls `give_way`, the job `after` goes first."""

    def __init__(
        self,
        name: str,
        work: Callable[[], None],
        share: float,
        closed: threading.Event,
        after: "Job | None" = None,
    ) -> None:
        self._name, self._work, self._share = name, work, share
        self._closed, self._after = closed, after
        self._running = threading.Lock()
        self._waiting_calls: list[None] = []  # of `run`, which must not wait for a slow pace
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._credit = _BURST_SECONDS
        self._clocks = time.monotonic(), 0.0, time.process_time()
        self.failure: str | None = None

    def start(self) -> None:
        self._thread.start()

    def run(self) -> None:
        """Do the work now, on this thread, whatever it costs."""
        self._waiting_calls.append(None)
        try:
            self._attempt()
        finally:
            self._waiting_calls.pop()

    def give_way(self) -> None:
        if threading.current_thread() is self._thread and not self._waiting_calls:
            self._closed.wait(self._seconds_owed())
            if self._after and self._after._running.acquire(timeout=_LONGEST_WAIT_SECONDS):
                self._after._running.release()

    def _attempt(self) -> None:
        with self._running:
            try:
                self._work()
            except Exception as error:  # a thread that died would leave stale figures looking fresh
                if not self.failure:
                    logger.exception("Can't work out the %s", self._name)
                self.failure = f"can't work out the {self._name}: {type(error).__name__}"
            else:
                self.failure = None

    def _repeat(self) -> None:
        while not self._closed.is_set():
            began = time.monotonic()
            self._attempt()
            self._closed.wait(
                max(began + _REFRESH_SECONDS - time.monotonic(), self._seconds_owed())
            )

    def _seconds_owed(self) -> float:
        """How long to rest, to keep within the share."""
        before, self._clocks = (
            self._clocks,
            (time.monotonic(), time.thread_time(), time.process_time()),
        )
        passed, own, all_threads = (
            now - then for now, then in zip(self._clocks, before, strict=True)
        )
        cost = own * _SURCHARGE if self._after and all_threads - own > _SATURATED * passed else own
        self._credit = min(self._credit + self._share * passed - cost, _BURST_SECONDS)
        return max(-self._credit / self._share, 0.0)
