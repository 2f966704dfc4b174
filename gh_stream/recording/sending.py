"""Send finished records to an evaluator, at its pace, and lose none."""

import logging
import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from gh_stream.errors import GhStreamError
from gh_stream.recording.transports import open_url
from gh_stream.recording.transports.transport import (
    BusyError,
    Transport,
    UnavailableError,
    deliver_with_retries,
)
from gh_stream.records.decisions import Decision
from gh_stream.records.envelope import Envelope, encode_envelope

log = logging.getLogger(__name__)

# An address that has never answered is probably wrong; one that has is probably restarting.
_FIRST_CONTACT_SECONDS = 3.0
_FIRST_BUSY_SECONDS = 60.0
_OUTAGE_SECONDS = 600.0


@dataclass
class Sent:
    steps: int = 0
    episodes: int = 0
    decisions: int = 0
    rejected: int = 0


def send(envelopes: Iterable[Envelope], url: str) -> Sent:
    """Return once the evaluator at `url` has stored everything, or raise a `GhStreamError`."""
    sent = Sent()
    answered = False
    with closing(open_url(url)) as transport:
        for envelope in envelopes:
            for message in encode_envelope(envelope):
                try:
                    _deliver(transport, message, answered)
                except GhStreamError as error:
                    if answered:
                        raise GhStreamError(
                            f"{error}. Only a part was sent; sending it all again is harmless"
                        ) from None
                    raise
                answered = True
            sent.steps += envelope.steps
            sent.episodes += sum(frame.end is not None for frame in envelope.frames)
            sent.episodes += sum(len(each.end) - each.end.count(None) for each in envelope.batches)
            sent.decisions += sum(isinstance(each, Decision) for each in envelope.match_records)
            sent.rejected += len(envelope.rejections)
    return sent


def _deliver(transport: Transport, message: bytes, answered: bool) -> None:
    warned = False

    def wait(error: Exception, waited: float, pause: float) -> bool:
        nonlocal warned
        if not isinstance(error, UnavailableError):
            raise error
        at_first = _FIRST_BUSY_SECONDS if isinstance(error, BusyError) else _FIRST_CONTACT_SECONDS
        if waited > (_OUTAGE_SECONDS if answered else at_first):
            raise UnavailableError(f"{error}. Is the evaluator running?") from None
        if waited > _FIRST_CONTACT_SECONDS and not warned:
            log.warning("Still trying: %s", error)
            warned = True
        time.sleep(pause)
        return True

    deliver_with_retries(transport, message, wait)
