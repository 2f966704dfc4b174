"""When a request may start: a few at once, at a set rate, and not while told to wait."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

LONGEST_BACKOFF_SECONDS = 10.0
LONGEST_HOLD_SECONDS = 3600.0


class Pacer:
    def __init__(self, concurrency: int, calls_per_minute: float | None) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._line = asyncio.Lock()
        self._spacing_seconds = 60 / calls_per_minute if calls_per_minute else 0.0
        self._not_before = 0.0

    def hold(self, seconds: float) -> None:
        """Start no request for that long. A server's Retry-After speaks to all of them."""
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        async with self._slots:
            async with self._line:
                while (wait := self._not_before - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self.hold(self._spacing_seconds)
            yield
