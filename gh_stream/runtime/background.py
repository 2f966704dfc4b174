"""Work that a thread repeats beside scoring, within a share of the time."""

import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_BURST_SECONDS = 3.0  # of work that a quiet spell saves up


class Job:
    """Repeats `work` until `closed`. `clock` gives the seconds by which its cost is measured."""

    def __init__(
        self,
        name: str,
        work: Callable[[], None],
        share: float,
        closed: threading.Event,
        clock: Callable[[], float],
    ) -> None:
        self._name, self._work, self._share = name, work, share
        self._closed, self._clock = closed, clock
        self._running = threading.Lock()
        self.failure: str | None = None

    def start(self) -> None:
        threading.Thread(target=self._repeat, name=self._name, daemon=True).start()

    def run(self) -> None:
        """Do the work now, on this thread, whatever it costs."""
        with self._running:
            try:
                self._work()
            except Exception as error:  # a thread that died would leave stale figures looking fresh
                if not self.failure and not self._closed.is_set():
                    logger.exception("Can't work out the %s", self._name)
                self.failure = f"can't work out the {self._name}: {type(error).__name__}"
            else:
                self.failure = None

    def _repeat(self) -> None:
        credit, counted_until = _BURST_SECONDS, time.monotonic()
        while not self._closed.is_set():
            began, clock_before = time.monotonic(), self._clock()
            self.run()
            now, cost = time.monotonic(), self._clock() - clock_before
            credit = min(credit + self._share * (now - counted_until) - cost, _BURST_SECONDS)
            counted_until = now
            self._closed.wait(max(began + _REFRESH_SECONDS - now, -credit / self._share))
