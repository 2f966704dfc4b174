"""The loop that takes the inbox through the stages and into checkpoints."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import TypeVar

from msgspec import MsgspecError
from msgspec.structs import astuple

from gh_stream.records.envelope import Envelope
from gh_stream.records.judging import Judgement
from gh_stream.records.removal import Removal, Traces
from gh_stream.runtime.embedded.database import damaged
from gh_stream.runtime.embedded.erasing import has_traces
from gh_stream.runtime.embedded.inbox import Inbox
from gh_stream.runtime.embedded.reviews import not_asked
from gh_stream.runtime.embedded.stages import Stages
from gh_stream.runtime.embedded.store import StageName, Store
from gh_stream.runtime.http import NotStoredError
from gh_stream.runtime.live_results import LiveResults
from gh_stream.runtime.quarantine import Quarantine, RewindError
from gh_stream.scoring.open_matches import LONGEST_TICK_SECONDS
from gh_stream.state import State

logger = logging.getLogger(__name__)

T = TypeVar("T")

_BATCH_BYTES = 8 * 2**20
_GATHER_SECONDS = 0.1  # big batches cost the least a step
_TICK_SECONDS = 1.0
_RETRY_SECONDS = 5.0  # a sender that was refused is back within this
_STALLED_SECONDS = 120.0


class Pipeline:
    """The embedded `Driver`. The stages run in `thread`, which has one worker."""

    _stages: Stages

    def __init__(self, live: LiveResults, store: Store, inbox: Inbox, thread: Executor) -> None:
        self._live = live
        self._store = store
        self._inbox = inbox
        self._thread = thread
        self._verdicts: dict[int, Judgement] = {}
        self._removals: list[tuple[Removal, asyncio.Future[None]]] = []
        self._erasing: set[tuple[object, ...]] = set()  # removals that were begun, and failed
        self.judge_trouble: Callable[[], str] = lambda: ""
        self._furthest = 0  # the last message that has been scored, before a rewind or since
        self._quarantine = Quarantine(live.config)
        self._ticked_at = time.monotonic()
        self._warned = False

    async def accept(self, envelope: Envelope) -> None:
        await self._inbox.put(envelope)

    async def forget(self, removal: Removal) -> None:
        """Return once the store holds nothing of what is named."""
        if trouble := self._inbox.trouble:
            raise NotStoredError(str(trouble), trouble.status)
        self._removals.append((removal, saved := asyncio.get_running_loop().create_future()))
        await asyncio.shield(saved)

    async def traces(self, removal: Removal) -> Traces:
        is_unfinished = astuple(removal) in self._erasing
        folder = self._store.folder
        return Traces(is_unfinished or await asyncio.to_thread(has_traces, folder, removal))

    def unhealthy(self) -> str | None:
        if self._store.loss:
            return self._store.loss
        silence = time.monotonic() - self._ticked_at
        return f"no progress for {silence:.0f} s" if silence > _STALLED_SECONDS else None

    def unready(self) -> str | None:
        return str(self._inbox.trouble) if self._inbox.trouble else None

    def lag(self) -> int:
        return len(self._inbox)

    async def input_position(self) -> list[int]:
        return [self._inbox.last_id]

    async def catch_up(self, position: Sequence[int]) -> None:
        while self._furthest < min(position[0], self._inbox.last_id):
            await asyncio.sleep(_GATHER_SECONDS / 4)

    async def aggregator_url(self) -> None:
        return None

    @property
    def waiting_reviews(self) -> int:
        return self._stages.waiting_reviews

    def add_verdict(self, review_id: int, verdict: Judgement) -> None:
        self._verdicts[review_id] = verdict

    async def recover(self) -> None:
        """Score all that was accepted before, so that no counter is seen to go backwards."""
        try:
            await self._load()
        except (MsgspecError, ValueError, LookupError, TypeError) as error:
            raise damaged(self._store.folder, f"its state can't be read ({error})") from error
        while self._inbox:
            await self._score_next()
        self._live.note_caught_up()
        await self._in_thread(self._live.refresh)
        self._ticked_at = time.monotonic()

    async def _load(self) -> None:
        """Go back to the last checkpoint."""
        states: dict[StageName, State] = {
            "score": await self._store.state("score"),
            "aggregate": await self._store.state("aggregate"),
        }
        waiting = await self._store.count_reviews()
        self._stages = await self._in_thread(
            lambda: Stages(self._live, states, waiting, self._quarantine)
        )
        self._inbox.put_back_taken()

    async def run(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            caught_up = await self._score_next()
            if (now := time.monotonic()) - self._ticked_at >= _TICK_SECONDS:
                seconds, self._ticked_at = min(now - self._ticked_at, LONGEST_TICK_SECONDS), now
                refusing = self._inbox.trouble or now - self._inbox.refused_at < _RETRY_SECONDS
                await self._tick(seconds if caught_up and not refusing else 0.0)
                await self._forget_next()
            if caught_up:
                await asyncio.sleep(_GATHER_SECONDS)
        await self._tick(0.0)

    async def _score_next(self) -> bool:
        """Whether this batch was all that waited."""
        if not (batch := self._inbox.take(_BATCH_BYTES)):
            self._live.note_caught_up()
            return True
        caught_up = not self._inbox
        if not await self._try(lambda: self._stages.score(batch)):
            return False
        if batch[-1].id >= self._furthest:  # so that no counter is seen to go backwards
            self._furthest = batch[-1].id
            self._live.note_caught_up()
        return caught_up

    async def _try(self, work: Callable[[], None]) -> bool:
        """Input that a stage can't take, as when a plug-in raises, must not stop the rest."""
        try:
            await self._in_thread(work)
        except RewindError:
            await self._load()
            return False
        return True

    async def _tick(self, seconds: float) -> None:
        verdicts = self._verdicts.copy()
        await self._in_thread(lambda: self._stages.add_verdicts(verdicts, self.judge_trouble()))
        if seconds and not await self._try(lambda: self._stages.pass_time(seconds)):
            return
        if self._inbox.trouble and not self._warned:
            logger.error("Input is refused until this is over: %s", self._inbox.trouble)
            self._warned = True
        checkpoint = await self._in_thread(self._stages.checkpoint)
        try:
            await self._store.save(checkpoint)
        except NotStoredError as error:
            self._inbox.trouble = error
            return
        self._stages.saved()
        for review_id in verdicts:
            del self._verdicts[review_id]
        self._inbox.forget_taken()
        self._quarantine.forget_below(checkpoint.position)
        self._inbox.trouble = None
        if self._warned and time.monotonic() - self._inbox.refused_at > _RETRY_SECONDS:
            logger.info("The store can be written again")
            self._warned = False

    async def _forget_next(self) -> None:
        if not self._removals:
            return
        removal, done = self._removals.pop(0)
        self._erasing.add(astuple(removal))
        try:
            await self._erase(removal)
        except NotStoredError as error:
            reason = f"not all is erased, so ask again once this is put right: {error}"
            done.set_exception(NotStoredError(reason, error.status))
        else:
            self._erasing.remove(astuple(removal))
            done.set_result(None)

    async def _erase(self, removal: Removal) -> None:
        erasure = await self._in_thread(lambda: self._stages.forget(removal))
        await self._save_now()
        for review_id, review in (await self._store.erase(erasure)).items():
            self.add_verdict(review_id, not_asked(review, "its player was forgotten"))
        await self._in_thread(self._live.refresh)  # the history and the timeline follow the table
        await self._save_now()
        await self._store.wipe()

    async def _save_now(self) -> None:
        await self._tick(0.0)
        if self._inbox.trouble:
            raise self._inbox.trouble

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)
