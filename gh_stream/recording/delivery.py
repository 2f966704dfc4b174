"""The thread that delivers an outbox, in order, through any outage."""

import logging
import shlex
import threading
import time
from contextlib import suppress

from gh_stream.errors import GhStreamError
from gh_stream.recording.outbox import Outbox
from gh_stream.recording.transports.transport import (
    BusyError,
    RefusedError,
    Transport,
    UnavailableError,
    deliver_with_retries,
)
from gh_stream.recording.undelivered import keep_undelivered
from gh_stream.records.envelope import ENVELOPE, decode_envelope
from gh_stream.records.identity import EpisodeKey

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1.0  # a hiccup shorter than this is not worth a warning
_REMIND_SECONDS = 60.0
_STOP_SECONDS = 2.0
_MAX_DAMAGED_EPISODES = 100_000


class DeliveryThread:
    def __init__(self, transport: Transport, outbox: Outbox) -> None:
        self.lost = 0  # steps and match records in messages that were refused, or left at closing
        self._transport = transport
        self._outbox = outbox
        self._changed = threading.Condition()
        self._stopped = False
        self._hurried = False
        self._done = 0
        self._problem: Exception | None = None
        self._warned_at: float | None = None
        self._damaged: dict[EpisodeKey, None] = {}  # oldest first
        self._thread = threading.Thread(target=self._run, name="gh-stream-delivery", daemon=True)
        self._thread.start()

    @property
    def waiting_bytes(self) -> int:
        return self._outbox.size_bytes

    def put(self, message: bytes) -> None:
        with self._changed:
            self._outbox.put(message)
            self._changed.notify_all()

    def wait(self, patience_seconds: float) -> bool:
        """Wait for all that is here now to leave, unless nothing does for that long."""
        with self._changed:
            goal = self._done + len(self._outbox)
            self._hurried = True
            self._changed.notify_all()
            while (done := self._done) < goal:
                if not self._changed.wait_for(lambda: self._done > done, patience_seconds):
                    return False
        return True

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            idle = not self._outbox
            left = self._outbox.close()
            self._changed.notify_all()
        if left:
            self._keep(left)
        if idle:  # otherwise it may be stuck on the network
            self._thread.join(_STOP_SECONDS)

    def _keep(self, messages: list[bytes]) -> None:
        name, count = self._transport.name, sum(map(self._transport.count, messages))
        problem = self._problem or f"{name} did not answer"
        path = keep_undelivered(list(map(self._without_false_ends, messages)))
        self.lost += count
        if path is None:
            remedy = "There was no room for a file of them, so they are lost"
        elif "://" in name:
            command = shlex.join(["gh-stream", "send", str(path), "--to", name])
            remedy = f"They are kept in a file. Send it with: {command}"
        else:
            remedy = f"They are kept in {path}. Add its lines to the recording"
        log.error("Closed with %d steps or decisions not delivered: %s. %s", count, problem, remedy)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or len(self._outbox))
                if self._stopped:
                    break
                try:
                    message = self._outbox.oldest()
                except OSError as error:
                    log.error("Lost a message from the spool: %s", error)
                    message = b""
            if message:
                self._deliver(self._without_false_ends(message))
            with self._changed:
                if not self._stopped:
                    self._outbox.remove_oldest()
                    self._done += 1
                    self._changed.notify_all()
        self._transport.close()

    def _deliver(self, message: bytes) -> None:
        def wait(error: Exception, waited: float, pause: float) -> bool:
            if isinstance(error, RefusedError):
                self._give_up(message, error)
                return False
            self._note_problem(error, waited)
            # A flush cuts the pause short, except where the evaluator asked for it.
            asked = isinstance(error, BusyError) and error.retry_after > 0
            with self._changed:
                self._changed.wait_for(
                    lambda: self._stopped or (self._hurried and not asked), pause
                )
                self._hurried = False
            return not self._stopped

        if deliver_with_retries(self._transport, message, wait):
            if self._problem and self._warned_at is not None:
                log.warning("Delivery to %s has resumed", self._transport.name)
            self._problem = self._warned_at = None

    def _note_problem(self, error: Exception, seconds: float) -> None:
        if isinstance(self._problem, UnavailableError) and not isinstance(error, UnavailableError):
            self._warned_at = None  # an outage has turned into something that needs a person
        self._problem = error
        passing = isinstance(error, UnavailableError)
        if (seconds >= _QUIET_SECONDS or not passing) and self._may_warn():
            level = logging.WARNING if passing else logging.ERROR
            log.log(level, "Steps are being held for later: %s", error)

    def _may_warn(self) -> bool:
        now = time.monotonic()
        if self._warned_at is not None and now - self._warned_at < _REMIND_SECONDS:
            return False
        self._warned_at = now
        return True

    def _give_up(self, message: bytes, error: RefusedError) -> None:
        with suppress(GhStreamError):  # it may have been refused for being unreadable
            self.lost += self._transport.count(message)
            frames = decode_envelope(message).all_frames()
            self._damaged.update((frame.episode, None) for frame in frames if not frame.end)
        while len(self._damaged) > _MAX_DAMAGED_EPISODES:
            del self._damaged[next(iter(self._damaged))]
        if self._may_warn():
            log.error("Dropped a message (%d steps so far): %s", self.lost, error)

    def _without_false_ends(self, message: bytes) -> bytes:
        """Abandon the episodes that lost steps with a refused message: their totals are wrong."""
        if not self._damaged:
            return message
        try:
            envelope = decode_envelope(message)
        except GhStreamError:
            return message
        for frame in envelope.frames:
            if frame.end and frame.episode in self._damaged:
                frame.end, frame.outcome = "abandoned", None
                del self._damaged[frame.episode]
        for batch in envelope.batches:
            for at, (episode, end) in enumerate(zip(batch.episodes, batch.end, strict=False)):
                if end and episode in self._damaged:
                    batch.end[at] = "abandoned"
                    del self._damaged[episode]
        return ENVELOPE.encode(envelope)
