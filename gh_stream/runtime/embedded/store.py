"""The owner's reads and writes. Each write is one transaction."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, TypeVar

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.judging import cache
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.records.judging import REVIEW, Review
from gh_stream.records.removal import Erasure
from gh_stream.records.scores import Scores
from gh_stream.runtime.embedded import archive
from gh_stream.runtime.embedded.database import FileWatch, damaged
from gh_stream.runtime.embedded.erasing import erase
from gh_stream.runtime.http import NotStoredError
from gh_stream.sqlite_files import wipe_free_space
from gh_stream.state import State

T = TypeVar("T")
StageName = Literal["score", "aggregate"]

# SQLite gives up the interpreter lock at each row of an `executemany`, and with a busy scorer
# waits milliseconds to get it back. So a statement carries many rows.
_ROWS_A_STATEMENT = 400


@dataclass
class Checkpoint:
    """All that the inbox up to `position` has led to since the checkpoint before."""

    position: int = 0
    changes: dict[StageName, dict[bytes, bytes | None]] = field(default_factory=dict)
    played: Envelope = field(default_factory=Envelope)  # what a match's page shows of the input
    scores: Scores = field(default_factory=Scores)
    dead_letters: list[Rejection] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    answered: set[int] = field(default_factory=set)  # reviews whose verdict is in `changes`


class Store:
    """`thread` has one worker, so that the event loop never waits for the disk."""

    def __init__(
        self, db: sqlite3.Connection, thread: Executor, retention: archive.Retention
    ) -> None:
        self._db = db
        self._thread = thread
        self._retention = retention
        self._watch = FileWatch(db)
        self._began = time.monotonic() - archive.read_uptime(db)
        self.folder = self._watch.folder
        self.loss: str | None = None  # why nothing can be stored until a restart

    async def state(self, stage: StageName) -> State:
        return State(dict(await self._rows(f"SELECT key, value FROM {stage}_state")))

    async def inbox(self) -> list[tuple[int, bytes]]:
        return await self._rows("SELECT id, envelope FROM inbox ORDER BY id")

    async def reviews(self, after: int, count: int) -> list[tuple[int, Review]]:
        query = "SELECT id, review FROM reviews WHERE id > ? ORDER BY id LIMIT ?"
        rows = [] if self.loss else await self._rows(query, after, count)
        try:
            return [(key, REVIEW.decode(data)) for key, data in rows]
        except BadRecordError as error:
            raise damaged(self.folder, error) from None

    async def count_reviews(self) -> int:
        return int((await self._rows("SELECT count(*), 0 FROM reviews"))[0][0])

    async def append(self, messages: Sequence[tuple[int, bytes]]) -> None:
        await self._write(lambda: self._for_all("REPLACE INTO inbox VALUES {}", messages))

    async def save(self, checkpoint: Checkpoint) -> None:
        await self._write(lambda: self._save(checkpoint))

    async def erase(self, erasure: Erasure) -> dict[int, Review]:
        """It returns the waiting reviews that must go too, by their ids."""
        try:
            return await self._write(lambda: erase(self._db, erasure))
        except BadRecordError as error:
            raise NotStoredError(str(damaged(self.folder, error))) from None

    async def wipe(self) -> None:
        """Leave no byte of what was erased.

        The judge's stored answers all go, since they don't say whom they are about. The judgements
        that were made of them are in the store.
        """
        await self._write(self._wipe)

    def _wipe(self) -> None:
        self._watch.allow_shrinking()
        try:
            wipe_free_space(self._db)
            cache.erase_answers(self.folder / cache.FILE_NAME)
        except GhStreamError as error:
            raise NotStoredError(str(error)) from None

    def _save(self, checkpoint: Checkpoint) -> None:
        db, now = self._db, time.time()
        db.execute("DELETE FROM inbox WHERE id <= ?", (checkpoint.position,))
        for stage, changes in checkpoint.changes.items():
            gone = [(key,) for key, value in changes.items() if value is None]
            self._for_all(f"DELETE FROM {stage}_state WHERE key IN ({{}})", gone)
            changed = [entry for entry in changes.items() if entry[1] is not None]
            self._for_all(f"REPLACE INTO {stage}_state VALUES {{}}", changed)
        self._for_all("DELETE FROM reviews WHERE id IN ({})", [(n,) for n in checkpoint.answered])
        reviews = [(REVIEW.encode(review),) for review in checkpoint.reviews]
        self._for_all("INSERT INTO reviews (review) VALUES {}", reviews)
        archive.keep_matches(db, checkpoint.played, checkpoint.scores, now)
        archive.keep_dead_letters(db, checkpoint.dead_letters, now)
        archive.forget_old(db, self._retention, time.monotonic() - self._began)

    def _for_all(self, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
        for start in range(0, len(rows), _ROWS_A_STATEMENT):
            some = rows[start : start + _ROWS_A_STATEMENT]
            places = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._db.execute(statement.format(places), [*chain.from_iterable(some)])

    async def _rows(self, query: str, *values: int) -> list[tuple[Any, Any]]:
        return await self._run(lambda: self._db.execute(query, values).fetchall())

    async def _write(self, work: Callable[[], T]) -> T:
        def transaction() -> T:
            self._check_file()
            with self._db:
                result = work()
            self._check_file()
            return result

        try:
            return await self._run(transaction)
        except sqlite3.OperationalError as error:
            status = 507 if error.sqlite_errorcode == sqlite3.SQLITE_FULL else 503
            raise NotStoredError(f"can't write to the store: {error}", status) from None

    def _check_file(self) -> None:
        fault = None if self.loss else self._watch.fault()
        if fault:
            self.loss = (
                f"the store in {self.folder} {fault} while in use. Stop `serve`, put a backup of "
                "the folder in its place if you have one, and start it again"
            )
        if self.loss:
            raise NotStoredError(self.loss)

    async def _run(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
