"""Put frames in order, on disk, so that the input may be larger than memory."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from gh_stream.errors import GhStreamError
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, MatchRecord
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Column, End, Frame, episode_facts, pack_columns

ENVELOPE_STEPS = 32_768
_ENVELOPE_ITEMS = 4_096
_ENVELOPE_BYTES = 16 * 2**20
_FRAME_BYTES = 2**20
_NO_STEPS = 2**63 - 1  # sorts after all steps

_IN_ORDER = """
SELECT episode, first_step, last_step, start, size FROM pieces
ORDER BY min(start) OVER (PARTITION BY match), min(start) OVER (PARTITION BY match, episode),
    first_step, start
"""

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Envelope).decode


def sort_episodes(envelopes: Iterable[Envelope]) -> Iterator[Envelope]:
    """Matches and their episodes in order of first appearance, each episode by step id.

    All steps of an episode come before its end, and every episode gets one.
    Repeated steps stay in, the first one read in front. Decisions are sorted by `sequence`.
    """
    # SQLite keeps a database with no name in a temporary file, which it deletes.
    with TemporaryFile() as file, closing(sqlite3.connect("", check_same_thread=False)) as index:
        try:
            spool = _Spool(file, index)
            for envelope in envelopes:
                spool.store(envelope)
                if envelope.rejections:
                    yield Envelope(rejections=envelope.rejections)
            yield from gather(spool.load())
        except sqlite3.OperationalError as error:
            raise _no_room(error) from None


def gather(parts: Iterable[Envelope]) -> Iterator[Envelope]:
    """The same records, in envelopes of a size that is quick to score."""
    whole, steps, size = Envelope(), 0, 0
    for part in parts:
        whole.frames += part.frames
        whole.match_records += part.match_records
        whole.rejections += part.rejections
        steps += part.steps
        size += sum(map(_bytes_of, part.frames))
        items = len(whole.frames) + len(whole.match_records) + len(whole.rejections)
        if steps >= ENVELOPE_STEPS or size >= _ENVELOPE_BYTES or items >= _ENVELOPE_ITEMS:
            yield whole
            whole, steps, size = Envelope(), 0, 0
    if whole != Envelope():
        yield whole


class _Spool:
    """Pieces of episodes in a temporary file, and an index of them that SQLite sorts."""

    def __init__(self, contents: IO[bytes], index: sqlite3.Connection) -> None:
        self._contents, self._index = contents, index
        self._size = 0
        index.execute("CREATE TABLE pieces (match, episode, first_step, last_step, start, size)")

    def store(self, envelope: Envelope) -> None:
        for frame in map(_in_step_order, envelope.frames):
            ids = frame.ids()
            steps = (int(ids[0]), int(ids[-1])) if frame.size else (_NO_STEPS, _NO_STEPS)
            place = _encode(frame.episode.match), _encode(frame.episode), *steps
            self._add(place, Envelope(frames=[frame]))
        for record in envelope.match_records:
            turn = _turn_of(record)
            self._add((_encode(record.match), b"", turn, turn), Envelope(match_records=[record]))

    def load(self) -> Iterator[Envelope]:
        for episode, pieces in groupby(self._index.execute(_IN_ORDER), itemgetter(0)):
            if not episode:
                yield from (self._content(*piece[3:]) for piece in pieces)
                continue
            runs = (
                _merge([self._content(*span).frames[0] for span in sorted(spans)])
                for spans in _overlapping(pieces)
            )
            yield from (Envelope(frames=[frame]) for frame in _one_episode(runs))

    def _add(self, place: tuple[bytes, bytes, int, int], content: Envelope) -> None:
        try:
            size = self._contents.write(_encode(content))
        except OSError as error:
            raise _no_room(error) from None
        self._index.execute("INSERT INTO pieces VALUES (?,?,?,?,?,?)", (*place, self._size, size))
        self._size += size

    def _content(self, start: int, size: int) -> Envelope:
        self._contents.seek(start)
        return _decode(self._contents.read(size))


def _turn_of(record: MatchRecord) -> int:
    if isinstance(record, Decision | GameEvent):
        return record.sequence
    return _NO_STEPS if isinstance(record, MatchEnd) else -1


def _no_room(error: Exception) -> GhStreamError:
    return GhStreamError(
        f"can't sort the steps in the temporary folder ({error}): "
        "set TMPDIR to a folder with more room"
    )


def _overlapping(
    pieces: Iterable[tuple[bytes, int, int, int, int]],
) -> Iterator[list[tuple[int, int]]]:
    """The places of pieces, in groups whose ranges of steps overlap. Only those need merging."""
    spans: list[tuple[int, int]] = []
    highest = 0
    for _, first, last, start, size in pieces:
        if spans and first > highest:
            yield spans
            spans = []
        highest = max(highest, last) if spans else last
        spans.append((start, size))
    yield spans


def _one_episode(runs: Iterable[Frame]) -> Iterator[Frame]:
    """Join small runs, and move the end to the last."""
    end: End | None = None
    outcome = None
    held: list[Frame] = []
    size = 0
    for run in runs:
        if size >= _FRAME_BYTES and run.size:
            yield msgspec.structs.replace(_join(held), end=None, outcome=None)
            held, size = [], 0
        end, outcome = end or run.end, run.outcome or outcome
        held.append(run)
        size += _bytes_of(run)
    yield msgspec.structs.replace(_join(held), end=end or "truncated", outcome=outcome)


def _merge(frames: list[Frame]) -> Frame:
    return frames[0] if len(frames) == 1 else _in_step_order(_join(frames))


def _in_step_order(frame: Frame) -> Frame:
    ids = frame.ids()
    return frame.take(ids.argsort(kind="stable")) if (ids[1:] < ids[:-1]).any() else frame


def _join(frames: list[Frame]) -> Frame:
    if len(frames) == 1:
        return frames[0]
    flags: dict[str, list[int]] = {}
    start = 0
    for frame in frames:
        for name, rows in frame.flags.items():
            flags.setdefault(name, []).extend(row + start for row in rows)
        start += frame.size

    return Frame(
        frames[0].episode,
        b"".join(frame.step_ids for frame in frames),
        *_join_columns([frame for frame in frames if frame.size]),
        flags,
        end=next((frame.end for frame in frames if frame.end), None),
        **episode_facts(frames),
    )


def _join_columns(frames: list[Frame]) -> tuple[tuple[Column, ...], tuple[bytes, ...]]:
    if len({frame.columns for frame in frames}) == 1:
        buffers = zip(*(frame.buffers for frame in frames), strict=True)
        return frames[0].columns, tuple(map(b"".join, buffers))
    arrays = [frame.arrays() for frame in frames]
    sizes = [frame.size for frame in frames]
    names = {name for some in arrays for name in some}
    return pack_columns(
        {name: _stack(name, [some.get(name) for some in arrays], sizes) for name in names}
    )


def _stack(name: str, parts: list[NDArray[Any] | None], sizes: list[int]) -> NDArray[Any]:
    """One column from parts that may lack it or differ in width, padded as a frame's rows are."""
    shape = max(part.shape[1:] for part in parts if part is not None)
    whole = np.full((sum(sizes), *shape), np.nan)
    for part, rows in zip(parts, np.split(whole, np.cumsum(sizes)[:-1]), strict=True):
        if part is not None and shape:
            rows[~np.isnan(part[:, 0])] = -np.inf if name == "action_logits" else 0.0
            rows[:, : part.shape[1]] = part
        elif part is not None:
            rows[:] = part
    return whole


def _bytes_of(frame: Frame) -> int:
    return len(frame.step_ids) + sum(map(len, frame.buffers))
