"""Work that a thread repeats beside scoring, within a share of the one interpreter lock.

NumPy lets go of that lock in most calls, and two threads that pass it back and forth both take
twice as long. So they take turns: a job waits, between its pieces, while more urgent work runs.
"""

import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_BURST_SECONDS = 3.0  # of CPU time that a quiet spell saves up
_LONGEST_WAIT_SECONDS = 0.3  # then a job gets a turn, whatever else runs
# Where other work fills this much of a core, input waits, and a job that comes last costs more.
_SATURATED, _SURCHARGE = 0.9, 4


class Activity:
    """A `with` block that others can wait out. It never waits itself."""

    def __init__(self) -> None:
        self._inside: list[None] = []
        self.over = threading.Event()
        self.over.set()

    def __enter__(self) -> None:
        self._inside.append(None)
        self.over.clear()

    def __exit__(self, *_: object) -> None:
        self._inside.pop()
        if not self._inside:
            self.over.set()


SCORING = Activity()  # of the process, as the interpreter lock is


class Job:
    """Repeats `work` until `closed`. Where that calls `give_way`, scoring and `after` go first."""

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
        self._running, self._working, self._awaited = threading.Lock(), Activity(), Activity()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._credit, self._turn_ends = _BURST_SECONDS, 0.0
        self._clocks = time.monotonic(), 0.0, time.process_time()
        self.failure: str | None = None

    def start(self) -> None:
        self._thread.start()

    def run(self) -> None:
        """Do the work now, on this thread, whatever it costs."""
        with self._awaited:
            self._attempt()

    def give_way(self) -> None:
        if not self._awaited.over.is_set() or time.monotonic() < self._turn_ends:
            return
        if self._after:
            self._closed.wait(self._seconds_owed())
        until = time.monotonic() + _LONGEST_WAIT_SECONDS
        for urgent in (self._after._working, SCORING) if self._after else (SCORING,):
            if not urgent.over.wait(max(until - time.monotonic(), 0)):
                self._turn_ends = time.monotonic() + self._share * _LONGEST_WAIT_SECONDS

    def _attempt(self) -> None:
        with self._running, self._working:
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
            due = time.monotonic() + _REFRESH_SECONDS
            self._attempt()
            self._closed.wait(max(due - time.monotonic(), self._seconds_owed()))

    def _seconds_owed(self) -> float:
        """How long to rest, to keep within the share."""
        clocks = time.monotonic(), time.thread_time(), time.process_time()
        passed, own, of_all = (now - then for now, then in zip(clocks, self._clocks, strict=True))
        cost = own * _SURCHARGE if self._after and of_all - own > _SATURATED * passed else own
        self._clocks = clocks
        self._credit = min(self._credit + self._share * passed - cost, _BURST_SECONDS)
        return max(-self._credit / self._share, 0.0)
