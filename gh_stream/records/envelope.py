"""The message on the `steps` topic, and the binary body of `POST /v1/steps`."""

from collections.abc import Callable, Hashable, Iterator
from typing import Annotated, TypeVar

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_MESSAGE_BYTES, MAX_RECORD_BYTES
from gh_stream.records.decisions import MatchRecord, Roles
from gh_stream.records.frame import Frame, Origin
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.records.identity import MatchKey, Name
from gh_stream.records.match_rows import MatchRows, Omissions
from gh_stream.records.versioned import Format

Part = TypeVar("Part", bound=Hashable)

_MAX_REASON_CHARS = 500


class Rejection(msgspec.Struct, omit_defaults=True):
    """A record that could not be read: a dead letter."""

    reason: str
    payload: bytes = b""
    origin: str = ""  # where it was found, such as a file and line

    @classmethod
    def of(cls, reason: object, payload: bytes = b"", origin: str = "") -> "Rejection":
        """A rejection that is sure to fit a message, whatever was rejected."""
        text = str(reason)[:_MAX_REASON_CHARS].encode(errors="replace").decode()
        return cls(text, payload[:MAX_RECORD_BYTES], origin)


class Envelope(msgspec.Struct, omit_defaults=True):
    """Any input for SCORE. On Kafka, all that is in one envelope belongs to one partition."""

    frames: list[Frame] = []
    match_records: list[MatchRecord] = []
    # Found upstream, and sent along so that they are counted and kept in one place.
    rejections: list[Rejection] = []
    # Steps that each sender has dropped so far. Running totals make a retry harmless.
    dropped: dict[Name, Annotated[int, msgspec.Meta(ge=0, le=2**48)]] = {}
    # Unix time at which the oldest of these steps was recorded, or 0 where that is unknown.
    recorded_at: float = 0.0
    # For matches of decisions: the file and line of the roles. Frames say so themselves.
    origins: list[tuple[MatchKey, Origin]] = []
    batches: list[FrameBatch] = []  # they come after `frames`
    rows: list[MatchRows] = []  # for SCORE to join
    omissions: Omissions = msgspec.field(default_factory=Omissions)
    # From a tap: the rows that were read before this Unix time have had their wait for late ones.
    settled_before: float = 0.0

    def extend(self, later: "Envelope") -> None:
        """Add the other's records."""
        self.frames += later.frames
        self.batches += later.batches
        self.rows += later.rows
        self.match_records += later.match_records
        self.origins += later.origins
        self.rejections += later.rejections
        self.omissions.add(later.omissions)

    @property
    def steps(self) -> int:
        return sum(frame.size for frame in self.frames) + sum(b.steps.size for b in self.batches)

    def all_frames(self) -> list[Frame]:
        """With those of the batches. It costs some microseconds a frame."""
        return self.frames + [frame for batch in self.batches for frame in batch.frames()]


ENVELOPE = Format("steps", 3, Envelope)
DEAD_LETTER = Format("dead-letter", 1, Rejection)


def is_envelope(data: bytes) -> bool:
    """Whether this starts as a versioned msgpack message, which no JSON text does."""
    return data[:1] == b"\x93"


def decode_envelope(data: bytes) -> Envelope:
    envelope = ENVELOPE.decode(data)
    for frame in envelope.frames:
        frame.check()
    for batch in envelope.batches:
        batch.check()
    for match in envelope.rows:
        match.check()
    return envelope


def encode_envelope(envelope: Envelope, max_bytes: int = MAX_MESSAGE_BYTES) -> Iterator[bytes]:
    """The envelope as messages that each fit `max_bytes`, in order."""
    message = ENVELOPE.encode(envelope)
    if len(message) <= max_bytes:
        yield message
        return
    for part in _divide(envelope, -(-len(message) // max_bytes)):
        yield from encode_envelope(part, max_bytes)


def reject_whole(envelope: Envelope, reason: object) -> list[Rejection]:
    """Dead letters that hold all of the envelope, so that it can be sent again."""
    try:
        messages = list(encode_envelope(envelope, MAX_RECORD_BYTES))
    except BadRecordError:  # one step that no message can hold
        messages = [b""]
    return [Rejection.of(reason, message) for message in messages]


def split_by_match(envelope: Envelope, part_of: Callable[[MatchKey], Part]) -> dict[Part, Envelope]:
    """One envelope for each partition. What belongs to no match goes where the empty key does."""
    parts: dict[Part, Envelope] = {}

    def part(match: MatchKey) -> Envelope:
        return parts.setdefault(part_of(match), Envelope(recorded_at=envelope.recorded_at))

    for frame in envelope.frames:
        part(frame.episode.match).frames.append(frame)
    for batch in envelope.batches:
        frames_of: dict[Part, list[int]] = {}
        for at, episode in enumerate(batch.episodes):
            frames_of.setdefault(part_of(episode.match), []).append(at)
        for frames in frames_of.values():
            part(batch.episodes[frames[0]].match).batches.append(batch.take(frames))
    for rows in envelope.rows:
        part(rows.match).rows.append(rows)
    for record in envelope.match_records:
        part(record.match).match_records.append(record)
    for match, origin in envelope.origins:
        part(match).origins.append((match, origin))
    if envelope.rejections or envelope.dropped or envelope.omissions:
        rest = part(MatchKey("", "", ""))
        rest.rejections, rest.dropped = envelope.rejections, envelope.dropped
        rest.omissions = envelope.omissions
    return parts


def _divide(envelope: Envelope, pieces: int) -> Iterator[Envelope]:
    if envelope.rows:
        yield from _divide_rows(envelope, pieces)
        return
    if envelope.omissions:
        yield Envelope(omissions=envelope.omissions)
        yield msgspec.structs.replace(envelope, omissions=Omissions())
        return
    if envelope.batches:
        yield from _divide_batches(envelope, pieces)
        return
    items = [*envelope.frames, *envelope.match_records, *envelope.rejections]
    if len(items) < 2:
        if not envelope.frames or envelope.steps < 2:
            raise BadRecordError(f"one record is over the limit of {MAX_MESSAGE_BYTES} bytes")
        items = [*envelope.frames[0].split(envelope.steps // 2)]
    each = max(1, len(items) // pieces)
    for start in range(0, len(items), each):
        some = items[start : start + each]
        begun = {item.match for item in some if isinstance(item, Roles)}
        yield Envelope(
            frames=[item for item in some if isinstance(item, Frame)],
            match_records=[item for item in some if not isinstance(item, Frame | Rejection)],
            rejections=[item for item in some if isinstance(item, Rejection)],
            dropped=envelope.dropped,
            recorded_at=envelope.recorded_at,
            origins=[(match, origin) for match, origin in envelope.origins if match in begun],
        )


def _divide_rows(envelope: Envelope, pieces: int) -> Iterator[Envelope]:
    """All else goes first."""
    matches, rest = envelope.rows, msgspec.structs.replace(envelope, rows=[])
    if rest != Envelope(recorded_at=envelope.recorded_at):
        yield rest
    elif len(matches) == 1:
        rows, half = matches[0].rows, len(matches[0].rows) // 2
        if not half:
            raise BadRecordError(f"one record is over the limit of {MAX_MESSAGE_BYTES} bytes")
        halves = rows[:half], rows[half:]
        matches = [msgspec.structs.replace(matches[0], rows=each) for each in halves]
    each = max(1, len(matches) // (pieces + 1))
    for start in range(0, len(matches), each):
        yield Envelope(rows=matches[start : start + each], recorded_at=envelope.recorded_at)


def _divide_batches(envelope: Envelope, pieces: int) -> Iterator[Envelope]:
    """All else goes first. A batch of one frame becomes that frame, which can be split further."""
    yield msgspec.structs.replace(envelope, batches=[])
    pieces = max(pieces * 9 // 8 // len(envelope.batches), 1) + (len(envelope.batches) == 1)
    for batch in envelope.batches:
        if len(batch) < 2:
            yield Envelope(list(batch.frames()), recorded_at=envelope.recorded_at)
            continue
        for frames in np.array_split(np.arange(len(batch)), min(pieces, len(batch))):
            yield Envelope(batches=[batch.take(frames)], recorded_at=envelope.recorded_at)
