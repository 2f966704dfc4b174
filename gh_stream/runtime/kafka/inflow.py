"""Gather fetched messages into the batches that a stage takes."""

import asyncio
import time
from collections import defaultdict

from gh_stream.runtime.kafka.cluster import Message
from gh_stream.runtime.kafka.process import pause

_IDLE_SECONDS = 0.1
_STRAGGLER_SECONDS = 0.02  # one flush of a sender comes in several fetches
_LONGEST_FETCHING_SECONDS = 0.3
_LEAST_BYTES, _MOST_BYTES = 24 * 2**20, 64 * 2**20
_MESSAGE_BYTES = 2048  # what a waiting message is taken to cost beside its value


class Inflow:
    """Batches begin at least `batch_seconds` apart, unless one is full sooner."""

    def __init__(self, batch_seconds: float) -> None:
        self._batch_seconds = batch_seconds
        self._waiting: dict[int, list[Message]] = defaultdict(list)
        self._bytes, self._full_bytes, self._taken_at = 0, _LEAST_BYTES, 0.0
        self._arrived, self._full, self._taken = asyncio.Event(), asyncio.Event(), asyncio.Event()

    def aim_for(self, batch_bytes: int) -> None:
        self._full_bytes = min(max(batch_bytes, _LEAST_BYTES), _MOST_BYTES)

    async def add(self, messages: list[Message]) -> None:
        """Of one partition. It waits while the batch is full."""
        self._waiting[messages[0].partition] += messages
        self._bytes += sum(len(each.value or b"") + _MESSAGE_BYTES for each in messages)
        self._arrived.set()
        if self._bytes >= self._full_bytes:
            self._taken.clear()
            self._full.set()
            await self._taken.wait()

    async def wait(self) -> None:
        """Until a batch is due, or for a moment if nothing comes."""
        # Little is fetched while a batch is worked on, so a long one leaves much to fetch.
        busy = time.monotonic() - self._taken_at if self._waiting else 0.0
        fetching = min(max(busy / 3, _STRAGGLER_SECONDS), _LONGEST_FETCHING_SECONDS)
        await pause(_IDLE_SECONDS, self._arrived)
        if self._waiting:
            early = self._taken_at + self._batch_seconds - time.monotonic()
            await pause(max(early, fetching), self._full)

    def take(self) -> dict[int, list[Message]]:
        """By partition."""
        waiting, self._waiting, self._bytes = self._waiting, defaultdict(list), 0
        if waiting:
            self._taken_at = time.monotonic()
        self._arrived.clear()
        self._full.clear()
        self._taken.set()
        return waiting
