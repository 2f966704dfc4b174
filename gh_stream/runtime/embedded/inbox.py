"""Input that is on the disk and not yet in a checkpoint."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass
from itertools import count
from math import inf
from typing import Self

from gh_stream.errors import BadRecordError
from gh_stream.records.envelope import ENVELOPE, Envelope, Rejection
from gh_stream.runtime.embedded.store import Store
from gh_stream.runtime.http import NotStoredError

MAX_BACKLOG_BYTES = 64 * 2**20

_OVERHEAD_BYTES = 1024  # so that a flood of tiny messages is bounded too


@dataclass
class InboxMessage:
    id: int
    envelope: Envelope
    size: int


class Inbox:
    def __init__(self, store: Store, stored: list[InboxMessage]) -> None:
        self._store = store
        self._ids = count(stored[-1].id + 1 if stored else 1)
        self._unwritten: list[tuple[InboxMessage, bytes, asyncio.Future[None]]] = []
        self._arrived = asyncio.Event()
        self._waiting = deque(stored)
        self._taken: list[InboxMessage] = []
        self._bytes = sum(message.size for message in stored)  # of all that is not yet taken
        self.refused_at = -inf  # on the monotonic clock
        self.trouble: NotStoredError | None = None  # while it is set, all input is refused

    @classmethod
    async def open(cls, store: Store) -> Self:
        rows = await store.inbox()
        return cls(store, [InboxMessage(n, _decode(data), _size(data)) for n, data in rows])

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def last_id(self) -> int:
        """Of the newest message that is not yet in a checkpoint, or 0."""
        held = self._waiting or self._taken
        return held[-1].id if held else 0

    async def put(self, envelope: Envelope) -> None:
        try:
            if self.trouble:
                raise NotStoredError(str(self.trouble), self.trouble.status)
            if self._bytes >= MAX_BACKLOG_BYTES:
                raise NotStoredError("input is arriving faster than it can be scored", 429)
            data, written = ENVELOPE.encode(envelope), asyncio.get_running_loop().create_future()
            self._unwritten.append(
                (InboxMessage(next(self._ids), envelope, _size(data)), data, written)
            )
            self._bytes += _size(data)
            self._arrived.set()
            await asyncio.shield(written)
        except NotStoredError:
            self.refused_at = time.monotonic()
            raise

    async def keep_writing(self) -> None:
        """All that arrives during one commit shares the next."""
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            group, self._unwritten = self._unwritten, []
            try:
                await self._store.append([(message.id, data) for message, data, _ in group])
            except NotStoredError as error:
                self.trouble = error
                for message, _, written in group:
                    self._bytes -= message.size
                    written.set_exception(error)
            else:
                for message, _, written in group:
                    self._waiting.append(message)
                    written.set_result(None)

    def take(self, size: int) -> list[InboxMessage]:
        """The oldest messages, up to the one that reaches `size` bytes."""
        batch = []
        while self._waiting and size > 0:
            batch.append(message := self._waiting.popleft())
            size -= message.size
            self._bytes -= message.size
        self._taken += batch
        return batch

    def forget_taken(self) -> None:
        self._taken = []

    def put_back_taken(self) -> None:
        self._waiting.extendleft(reversed(self._taken))
        self._bytes += sum(message.size for message in self._taken)
        self._taken = []


def _decode(data: bytes) -> Envelope:
    try:
        return ENVELOPE.decode(data)
    except BadRecordError as error:  # it must not keep the evaluator from ever starting again
        return Envelope(rejections=[Rejection.of(error, data, "the inbox")])


def _size(data: bytes) -> int:
    return len(data) + _OVERHEAD_BYTES
