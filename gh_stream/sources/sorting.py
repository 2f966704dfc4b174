"""Put frames in order. They wait on disk, so that the input may be larger than memory."""

import os
from collections.abc import Iterable, Iterator
from itertools import pairwise
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gh_stream.errors import GhStreamError
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, MatchRecord, Roles
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import End, Frame, Ints, episode_facts
from gh_stream.records.ordering import concatenated
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.sources.checks import LOSS, WIN, EpisodeIndex, LogChecks
from gh_stream.sources.episode_ranks import NO_RANK

ENVELOPE_STEPS = 32_768
_ENVELOPE_ITEMS = 4_096
_ENVELOPE_BYTES = 16 * 2**20
_FRAME_BYTES = 2**20
_NO_STEPS = 2**63 - 1  # sorts after all steps
_NO_STEP_IDS = _NO_STEPS.to_bytes(8, "little")
_BEFORE_ALL_IDS = (-_NO_STEPS).to_bytes(8, "little", signed=True)
_OUTCOMES = {None: 0, "win": WIN, "loss": LOSS, "draw": LOSS + 1}

# What is kept in memory of each piece. Ids are 64-bit hashes.
_ENTRY = np.dtype(
    [(name, "i8") for name in ("match", "episode", "player", "first_step", "last_step", "rank")]
    + [("time", "f8"), ("bytes", "i4"), ("steps", "i4"), ("outcome", "i1")]
    + [(name, "?") for name in ("is_frame", "has_end", "has_place", "is_sorted", "has_two_totals")]
)

_Piece = Frame | tuple[MatchRecord, str]  # a record comes with its origin
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[_Piece]).decode


def sort_episodes(
    envelopes: Iterable[Envelope], checks: LogChecks, by_time: bool = False
) -> Iterator[Envelope]:
    """Matches and their episodes in order of first appearance, each episode by step id.

    All steps of an episode come before its end, and every episode gets one.
    Repeated steps stay in, the first one read in front. Decisions are sorted by `sequence`.
    With `by_time`, matches are in order of time if all of them have a Unix time.
    """
    with TemporaryFile() as file:
        pieces = _Pieces(file, checks, by_time)
        for envelope in envelopes:
            pieces.store(envelope)
            if envelope.rejections or envelope.omissions:
                yield Envelope(rejections=envelope.rejections, omissions=envelope.omissions)
        checks.names.settle(checks.warn)
        for envelope in _gather(pieces.load()):
            checks.check_step_ids(envelope.frames)
            checks.names.apply(envelope)
            yield envelope


def _gather(parts: Iterable[Envelope]) -> Iterator[Envelope]:
    """The same records, in envelopes of a size that is quick to score."""
    whole, steps, size = Envelope(), 0, 0
    for part in parts:
        whole.frames += part.frames
        whole.match_records += part.match_records
        whole.origins += part.origins
        if not (is_full := len(whole.frames) + len(whole.match_records) >= _ENVELOPE_ITEMS):
            steps, size = steps + part.steps, size + sum(map(_bytes_of, part.frames))
        if is_full or steps >= ENVELOPE_STEPS or size >= _ENVELOPE_BYTES:
            yield whole
            whole, steps, size = Envelope(), 0, 0
    if whole != Envelope():
        yield whole


class _Pieces:
    """Pieces of episodes in a temporary file, and an index of them."""

    def __init__(self, file: IO[bytes], checks: LogChecks, by_time: bool) -> None:
        self._file, self._checks, self._by_time = file, checks, by_time
        self._entries = [np.zeros(0, _ENTRY)]

    def store(self, envelope: Envelope) -> None:
        frames, records, origins = envelope.frames, envelope.match_records, dict(envelope.origins)
        placed = [(r, origins.get(r.match, "") if isinstance(r, Roles) else "") for r in records]
        entries = np.zeros(len(frames) + len(records), _ENTRY)
        # Ranks wait in the index, until the whole log shows whether they count from 0.
        entries["rank"] = [NO_RANK if f.rank is None else f.rank for f in frames] + [NO_RANK] * len(
            records
        )
        for at in np.flatnonzero(entries["rank"] != NO_RANK).tolist():
            frames[at].rank = None
        encoded = list(map(_encode, [*frames, *placed]))
        entries["bytes"], entries["time"] = list(map(len, encoded)), np.inf
        keys: list[Any] = [frame.episode for frame in frames]
        entries["match"] = [hash((k.game, k.run_id, k.match_id)) for k in keys + records]
        of_frames, of_records = entries[: len(frames)], entries[len(frames) :]
        of_records["episode"] = of_records["match"]
        of_records["first_step"] = list(map(_turn_of, records))
        of_frames["is_frame"], of_frames["episode"] = True, list(map(hash, keys))
        of_frames["player"] = [hash((key.game, key.agent)) for key in keys]
        firsts = b"".join([frame.step_ids[:8] or _NO_STEP_IDS for frame in frames])
        of_frames["first_step"] = np.frombuffer(firsts, "<i8")
        lasts = b"".join([frame.step_ids[-8:] or _BEFORE_ALL_IDS for frame in frames])
        of_frames["last_step"] = np.frombuffer(lasts, "<i8")
        of_frames["has_two_totals"] = [f.episode_return is not None and f.size > 0 for f in frames]
        of_frames["steps"] = [len(frame.step_ids) >> 3 for frame in frames]
        of_frames["outcome"] = [_OUTCOMES[frame.outcome] for frame in frames]
        of_frames["has_end"] = [frame.end is not None for frame in frames]
        of_frames["has_place"] = [bool(f.opponent or f.role or f.team) for f in frames]
        entries["is_sorted"] = True
        for at in np.flatnonzero(entries["steps"] > 1).tolist():
            ids = frames[at].ids()
            if (ids[1:] <= ids[:-1]).any():
                entries["is_sorted"][at], entries["first_step"][at] = False, ids.min()
                entries["last_step"][at] = ids.max()
        if self._by_time:
            of_frames["time"] = list(map(_time_of, frames))
        self._entries.append(entries)
        try:
            self._file.write(b"".join(encoded))
            self._file.flush()
        except OSError as error:
            raise GhStreamError(
                f"can't sort the steps in the temporary folder ({error}): "
                "set TMPDIR to a folder with more room"
            ) from None

    def load(self) -> Iterator[Envelope]:
        index = np.concatenate(self._entries)
        self._entries.clear()
        if not len(index):
            return
        index["rank"] = self._checks.check_ranks(index["rank"], index["match"], index["outcome"])
        places = np.cumsum(index["bytes"], dtype=np.int64) - index["bytes"]
        episode = _least(index["episode"], places)
        keys = [index["first_step"], episode, _least(index["match"], places)]
        if self._by_time and np.isfinite(times := _least(index["match"], index["time"])).all():
            keys.append(times)
        order = np.lexsort(keys)
        self._index, self._places = index, places = index[order], places[order]
        starts = np.flatnonzero(np.diff(episode[order], prepend=-1))
        stops = np.append(starts[1:], len(index))
        del keys, episode, order

        is_episode = index["is_frame"][starts]
        totals = (
            np.add.reduceat(index["steps"], starts, dtype=np.int64),
            *(np.maximum.reduceat(index[n], starts) for n in ("has_end", "outcome", "has_place")),
        )
        ids = index["match"][starts], index["player"][starts]
        episodes = EpisodeIndex(*(column[is_episode] for column in (*ids, *totals)))
        self._checks.check_pairs(episodes)
        is_fragment = np.zeros(len(starts), bool)
        is_fragment[is_episode] = self._checks.find_fragments(episodes)
        # An episode that is one piece, in order and ended, is passed on as it is.
        is_ready = (stops - starts == 1) & index["has_end"][starts] & index["is_sorted"][starts]
        marked_steps = self._checks.end_marks.last_steps(index["episode"][starts])
        is_ready &= (index["last_step"][starts] <= marked_steps) & ~index["has_two_totals"][starts]
        done = 0
        for at in np.flatnonzero(is_episode & ~is_ready).tolist():
            yield from self._ready(done, starts[at])
            end: End = "abandoned" if is_fragment[at] else "truncated"
            for frame in self._episode(starts[at], stops[at], end, marked_steps[at]):
                yield Envelope([frame])
            done = stops[at]
        yield from self._ready(done, len(index))

    def _read(self, start: int, stop: int) -> Iterator[tuple[slice, list[Any]]]:
        """These rows of the index with their pieces, about an envelope's worth at a time."""
        index, places = self._index[start:stop], self._places[start:stop]
        shares = np.maximum(index["bytes"] / _ENVELOPE_BYTES, index["steps"] / ENVELOPE_STEPS)
        filled = np.maximum(shares, 1 / _ENVELOPE_ITEMS).cumsum()
        cuts = np.flatnonzero(np.diff(np.ceil(filled), prepend=0)).tolist()
        for first, last in pairwise([*cuts, len(index)]):
            begins = places[first:last]
            ends: Ints = begins + index["bytes"][first:last]
            apart = np.flatnonzero(begins[1:] != ends[:-1])  # neighbours are read in one go
            spans = zip(begins[np.append(0, apart + 1)], ends[np.append(apart, -1)], strict=True)
            data = [os.pread(self._file.fileno(), end - begin, begin) for begin, end in spans]
            array_of = b"\xdd" + (last - first).to_bytes(4, "big")  # in msgpack
            pieces: list[Any] = _decode(b"".join([array_of, *data]))
            for piece, rank in zip(pieces, index["rank"][first:last].tolist(), strict=True):
                if rank != NO_RANK:
                    piece.rank = rank
            yield slice(start + first, start + last), pieces

    def _ready(self, start: int, stop: int) -> Iterator[Envelope]:
        for rows, pieces in self._read(start, stop) if start < stop else ():
            if self._index["is_frame"][rows].all():
                yield Envelope(pieces)
                continue
            placed = [piece for piece in pieces if type(piece) is tuple]
            yield Envelope(
                [piece for piece in pieces if type(piece) is Frame],
                [record for record, _ in placed],
                origins=[(record.match, origin) for record, origin in placed if origin],
            )

    def _episode(self, start: int, stop: int, default_end: End, last_step: int) -> Iterator[Frame]:
        """Join small pieces and those that overlap, and move the end to the last."""
        held: list[tuple[int, Frame]] = []
        ends: list[Frame] = []
        size, highest, outcome = 0, -_NO_STEPS, None
        rewards: list[float] = []  # of each frame that has any
        stated = None
        for rows, pieces in self._read(start, stop):
            for place, whole in zip(self._places[rows].tolist(), pieces, strict=True):
                piece = self._checks.end_marks.cut(whole, last_step)
                if piece.size:
                    if size >= _FRAME_BYTES and piece.ids().min() > highest:
                        merged = self._merge(held)
                        rewards += _summed_rewards(merged)
                        yield replace(merged, end=None, outcome=None)
                        held, size = [], 0
                    size, highest = size + _bytes_of(piece), max(highest, piece.ids().max())
                held.append((place, piece))
                if whole.end:
                    ends.append(replace(whole, step_ids=whole.step_ids[-8:], buffers=()))
                stated = stated if piece.episode_return is None else piece.episode_return
                outcome = piece.outcome or outcome
        if len(ends) > 1:
            self._checks.check_ends(ends)
        merged = self._merge(held)
        if stated is not None and (rewards := rewards + _summed_rewards(merged)):
            self._checks.totals.check(merged, sum(rewards), stated)
        yield replace(merged, end=ends[0].end if ends else default_end, outcome=outcome)

    def _merge(self, held: list[tuple[int, Frame]]) -> Frame:
        frame = _in_step_order(concatenated([piece for _, piece in sorted(held)]))
        self._checks.check_repeats(frame)
        return replace(frame, **episode_facts([piece for _, piece in held]))


def _summed_rewards(frame: Frame) -> list[float]:
    """The sum of the frame's rewards, if it has any. A repeated step counts once."""
    if (rewards := frame.arrays().get("reward")) is None:
        return []
    rewards = rewards[np.unique(frame.ids(), return_index=True)[1]]
    return [float(rewards[np.isfinite(rewards)].sum())]


def _least(groups: Ints, values: NDArray[Any]) -> NDArray[Any]:
    """For each row, the least value in its group."""
    _, first, inverse = np.unique(groups, return_index=True, return_inverse=True)
    least = values[first]
    np.minimum.at(least, inverse, values)
    return least[inverse]


def _time_of(frame: Frame) -> float:
    times = frame.arrays().get("timestamp") if frame.size else None
    time = frame.ended_at if times is None else times[0]
    return time if time and UNIX_SECONDS[0] <= time < UNIX_SECONDS[1] else np.inf


def _turn_of(record: MatchRecord) -> int:
    if isinstance(record, Decision | GameEvent):
        return record.sequence
    return _NO_STEPS if isinstance(record, MatchEnd) else -1


def _in_step_order(frame: Frame) -> Frame:
    ids = frame.ids()
    return frame.take(ids.argsort(kind="stable")) if (ids[1:] < ids[:-1]).any() else frame


def _bytes_of(frame: Frame) -> int:
    return len(frame.step_ids) + sum(map(len, frame.buffers))
