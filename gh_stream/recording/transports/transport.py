"""What every transport does, and the three ways in which a delivery fails."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from gh_stream.backoff import backoff_seconds
from gh_stream.errors import GhStreamError
from gh_stream.recording.batch import RecordedBatch
from gh_stream.records.envelope import Envelope, decode_envelope, encode_envelope

_LONGEST_PAUSE_SECONDS = 3.0


class UnavailableError(GhStreamError):
    """Not now, but the same message may get through later."""


class BusyError(UnavailableError):
    """The destination is there, and is not ready. `retry_after` is the wait that it asks for."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class DeniedError(GhStreamError):
    """No message will get through until someone fixes the address or the login."""


class RefusedError(GhStreamError):
    """This message will never get through, though others may."""


def deliver_with_retries(
    transport: "Transport", message: bytes, wait: Callable[[Exception, float, float], bool]
) -> bool:
    """Try until the message is delivered, and say whether it was.

    After each failure `wait` gets the error, the seconds since the first try and the seconds to
    pause. It pauses and returns True, or gives up by returning False or raising.
    """
    started = time.monotonic()
    for pause in backoff_seconds(_LONGEST_PAUSE_SECONDS):
        try:
            transport.deliver(message)
            return True
        except Exception as error:
            asked = error.retry_after if isinstance(error, BusyError) else 0.0
            if not wait(error, time.monotonic() - started, max(pause, asked)):
                break
    return False


class Transport(ABC):
    """Turns batches into messages, envelopes unless overridden, and delivers them."""

    name: str  # for logs; it holds no secret

    def encode(self, batch: RecordedBatch) -> Iterable[bytes]:
        frames = [run.frame for run in batch.runs]
        envelope = Envelope(frames, batch.match_records, batch.rejections, batch.dropped)
        envelope.recorded_at, envelope.batches = batch.recorded_at, batch.batches
        return encode_envelope(envelope)

    def count(self, message: bytes) -> int:
        """The steps, match records and results that would be lost with this message."""
        envelope = decode_envelope(message)
        results = sum(batch.sizes.count(0) for batch in envelope.batches)
        return envelope.steps + len(envelope.match_records) + results

    @abstractmethod
    def deliver(self, message: bytes) -> None:
        """Return once the message is stored. Sending one twice is harmless."""

    def close(self) -> None:  # noqa: B027 (most transports keep nothing open)
        """Called by the thread that delivered."""
