"""Keep what a recorder could not deliver in a recording, which `gh-stream send` takes."""

import secrets
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gh_stream.errors import GhStreamError
from gh_stream.recording.batch import RecordedBatch, RecordedSteps
from gh_stream.recording.packing import rows_of
from gh_stream.recording.transports.file import FileTransport
from gh_stream.records.envelope import decode_envelope, is_envelope


def keep_undelivered(messages: Sequence[bytes]) -> Path | None:
    """Write them to a new file in the working folder, or else in the temporary one.

    It returns None where neither has room.
    """
    name = f"gh-stream-undelivered-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(4)}.jsonl"
    for find_folder in (Path.cwd, tempfile.gettempdir):
        with suppress(OSError, GhStreamError):
            return _write(Path(find_folder(), name), messages)
    return None


def _write(path: Path, messages: Sequence[bytes]) -> Path:
    file = FileTransport(path)
    try:
        for message in messages:
            for lines in file.encode(_as_batch(message)) if is_envelope(message) else [message]:
                file.deliver(lines)
    except GhStreamError:
        path.unlink()
        raise
    return path


def _as_batch(message: bytes) -> RecordedBatch:
    envelope = decode_envelope(message)
    runs = [RecordedSteps(frame, rows_of(frame)) for frame in envelope.frames]
    return RecordedBatch(runs, envelope.batches, envelope.match_records, envelope.rejections)
