"""Show rejected records, and send them again, whichever driver kept them."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby, islice
from typing import BinaryIO

import msgspec

from gh_stream.outputs.document import printable
from gh_stream.recording.sending import Sent, send
from gh_stream.records.envelope import Envelope, Rejection, is_envelope
from gh_stream.records.plain import PlainReader

logger = logging.getLogger(__name__)

_SHOWN_CHARS = 160
_LINES_A_MESSAGE = 1_000
_REASONS_SHOWN = 5


def write_letters(letters: Iterable[tuple[float, Rejection]], style: str, out: BinaryIO) -> int:
    """Returns how many there were."""
    count = frames = 0
    for at, letter in letters:
        count += 1
        when = datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        text = None if is_envelope(letter.payload) else letter.payload.decode(errors="replace")
        if style == "json":
            fields = {"time": when, "origin": letter.origin, "reason": letter.reason}
            out.write(msgspec.json.encode(fields | {"record": text}) + b"\n")
        elif style == "text":
            shown = f"({len(letter.payload)} bytes of frames)" if text is None else _cut(text)
            heading = "  ".join(filter(None, (when, letter.origin, letter.reason)))
            out.write(f"{printable(heading)}\n    {printable(shown)}\n".encode())
        elif text is None:
            frames += 1
        elif line := b" ".join(letter.payload.splitlines()):
            out.write(f"{printable(text)}\n".encode() if out.isatty() else line + b"\n")
    if frames:
        logger.warning("Left out %d that hold frames, which only --resend can send", frames)
    return count


def send_again(letters: Iterable[Rejection], reader: PlainReader, url: str) -> Sent:
    """What is still bad is counted as `rejected` and not sent: it is a dead letter already."""
    still_bad = 0

    def readable() -> Iterator[Envelope]:
        nonlocal still_bad
        for envelope in _read_again(letters, reader):
            for letter in envelope.rejections[: max(_REASONS_SHOWN - still_bad, 0)]:
                logger.warning("Still rejected: %s", printable(letter.reason))
            still_bad += len(envelope.rejections)
            if envelope.frames or envelope.batches or envelope.match_records or envelope.rows:
                yield msgspec.structs.replace(envelope, rejections=[])

    sent = send(readable(), url)
    sent.rejected = still_bad
    return sent


def _read_again(letters: Iterable[Rejection], reader: PlainReader) -> Iterator[Envelope]:
    # A recorder keeps no copy of a step that it rejects. "null" is read as a bad record.
    payloads = (letter.payload or b"null" for letter in letters)
    for are_frames, run in groupby(payloads, is_envelope):
        if are_frames:
            yield from map(reader.read, run)
        else:
            while lines := list(islice(run, _LINES_A_MESSAGE)):
                yield reader.read_lines(lines)


def _cut(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARS else text[:_SHOWN_CHARS] + "..."
