"""End a process that has stopped making progress, so that its supervisor starts a new one."""

import logging
import os
import threading
import time

_log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_WARN_SECONDS = 15


class Watchdog:
    """Each duty must `beat`. One that is silent for half of `seconds` is unhealthy; then it exits.

    It has a thread of its own, because a blocked event loop is one of the hangs that it must end.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._clock = 0.0  # counts ticks, so that a suspended process does not look stalled
        self._beats: dict[str, float] = {}
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def beat(self, duty: str) -> None:
        self._beats[duty] = self._clock

    def dismiss(self, duty: str) -> None:
        del self._beats[duty]

    def trouble(self) -> str | None:
        return self._silent_for(self._seconds / 2)

    def _silent_for(self, seconds: float) -> str | None:
        for duty, beat in self._beats.copy().items():
            if (silence := self._clock - beat) >= seconds:
                return f"{duty} has made no progress for {silence:.0f} s"
        return None

    def _watch(self) -> None:
        warned = False
        while not (trouble := self._silent_for(self._seconds)):
            warning = self._silent_for(min(_WARN_SECONDS, self._seconds / 2))
            if warning and not warned:
                _log.warning("%s. Is Kafka reachable?", warning)
            elif warned and not warning:
                _log.info("Making progress again")
            warned = bool(warning)
            time.sleep(_TICK_SECONDS)
            self._clock += _TICK_SECONDS
        _log.critical("%s, so this process exits", trouble)
        os._exit(2)
