"""A few hashes of each episode, by which a replay of it can be told from another under its ids.

A hash does not depend on how steps were cut into frames, nor on their precision. It leaves out the
timestamp, since a step that is sent again may be stamped again.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import stable_hash
from gh_stream.records.spans import bounds_of, rows_in
from gh_stream.records.step_pool import StepPool
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.scoring.frame_table import NO_POOL, FrameTable
from gh_stream.state import State
from gh_stream.stats.grouping import rows_by_group
from gh_stream.stats.hashing import mix

HASH_MASK = 2**32 - 1
# The places in a slot's `fingerprint`.
_FIRST_ID, _FIRST, _STAMP, _LAST, _TOTAL = range(5)
# Probabilities by name are laid out by the names that their frame happens to have.
_NOT_HASHED = {"timestamp", "chosen_prob", "action_prob", "action_logits"}
_NUMBERS_HASHED = 32  # of a vector
_CHUNK_ROWS = 256
_STORED = np.dtype(
    [
        ("family", "<u8"),
        ("use", "<u2"),
        *((name, "<i8") for name in ("first_id", "last_id", "steps", "stamp")),
        *((name, "<u4") for name in ("first", "last", "total")),
        ("facts", "<f4", 6),
    ]
)


class Fingerprint(NamedTuple):
    family: int  # the hash of the episode's key, as its sender wrote it
    use: int  # counts the episodes of a family from 1
    first_id: int
    last_id: int
    steps: int
    stamp: int  # the bits of its first timestamp, or 0
    first: int  # the hash of its first step
    last: int
    total: int  # the sum of its steps' hashes
    facts: Floats  # see `as_facts`


class HashedSteps(NamedTuple):
    """The steps of some frames, end to end."""

    ids: Ints
    hashes: Ints
    stamps: Ints
    bounds: Ints  # of each frame's


def hash_steps(frames: FrameTable) -> HashedSteps:
    bounds = bounds_of(frames.size)
    ids, hashes, stamps = np.zeros((3, bounds[-1]), np.int64)
    for own in rows_by_group(frames.pool):
        if frames.pool[own[0]] == NO_POOL:
            continue
        pool, sizes = frames.pools[frames.pool[own[0]]], frames.size[own]
        rows, places = rows_in(frames.start[own], sizes), rows_in(bounds[own], sizes)
        ids[places], hashes[places] = pool.ids[rows], _hash_rows(pool, rows)
        if "timestamp" in pool.names:
            stamps[places] = as_stamps(pool.column("timestamp")[rows])
    return HashedSteps(ids, hashes, stamps, bounds)


def as_stamps(times: NDArray[Any]) -> Ints:
    return np.where(np.isfinite(times), times, 0).astype(np.float64).view(np.int64)


def as_facts(*facts: Any) -> NDArray[np.float32]:
    """Points, rank, stated return and length, and the codes of the seed and the opponent."""
    with np.errstate(over="ignore"):
        return np.array(facts, np.float64).astype(np.float32).T


@lru_cache(maxsize=1024)
def code_of(name: str) -> float:
    """A number for a name that single precision holds exactly, or NaN for no name."""
    return crc32(name.encode()) >> 8 if name else nan


def note_steps(episodes: EpisodeSlots, frames: FrameTable, slots: Ints) -> None:
    """Add steps that were admitted to their episodes' fingerprints, before they are scored."""
    frames, slots = frames.take(frames.size > 0), slots[frames.size > 0]
    if not len(slots):
        return
    steps, prints = hash_steps(frames), episodes["fingerprint"]
    starts = steps.bounds[:-1]
    # Of several values for one slot NumPy keeps the last, so the first are set in reverse.
    beginning = np.flatnonzero(episodes["steps"][slots] == 0)[::-1]
    for place, values in ((_FIRST_ID, steps.ids), (_FIRST, steps.hashes), (_STAMP, steps.stamps)):
        prints[slots[beginning], place] = values[starts[beginning]]
    prints[slots, _LAST] = steps.hashes[steps.bounds[1:] - 1]
    np.add.at(prints[:, _TOTAL], slots, np.add.reduceat(steps.hashes, starts))


def take_fingerprints(episodes: EpisodeSlots, slots: Ints) -> NDArray[Any]:
    """A record for each episode, as the first use of its key.

    An episode that an earlier release began has 0 for the hash of its first step.
    """
    own, taken = episodes["fingerprint"][slots], np.zeros(len(slots), _STORED)
    taken["family"], taken["use"] = episodes["key_hash"][slots], 1
    taken["first_id"], taken["last_id"] = own[:, _FIRST_ID], episodes["last_id"][slots]
    taken["first"], taken["last"] = own[:, _FIRST], own[:, _LAST]
    taken["steps"], taken["total"] = episodes["steps"][slots], own[:, _TOTAL] & HASH_MASK
    of_result = as_stamps(episodes["began_at"][slots])
    taken["stamp"] = np.where(taken["steps"] > 0, own[:, _STAMP], of_result)
    numbers = (episodes[n][slots] for n in ("points", "rank", "stated_return", "stated_length"))
    names = (list(map(code_of, episodes[n][slots].tolist())) for n in ("seed", "opponent"))
    taken["facts"] = as_facts(*numbers, *names)
    return taken


class FinishedFingerprints:
    """Those of at least the last `capacity` episodes that finished."""

    def __init__(self, state: State, capacity: int) -> None:
        self._chunks = state.table("fingerprints", int, bytes)
        self._newest = max(self._chunks, default=0)
        self._most_chunks = -(-capacity // _CHUNK_ROWS) + 1

    def add(self, records: NDArray[Any]) -> None:
        data = self._chunks.get(self._newest, b"") + records.tobytes()
        size, first = _CHUNK_ROWS * _STORED.itemsize, self._newest
        for self._newest, start in enumerate(range(0, len(data), size), first):
            self._chunks[self._newest] = data[start : start + size]
        while len(self._chunks) > self._most_chunks:
            del self._chunks[self._newest - len(self._chunks) + 1]

    def of_families(self, families: Iterable[int]) -> defaultdict[int, list[Fingerprint]]:
        records = np.frombuffer(b"".join(self._chunks.values()), _STORED)
        is_wanted = np.isin(records["family"], np.fromiter(families, np.uint64))
        found = defaultdict(list)
        for fingerprint in map(Fingerprint._make, records[is_wanted].tolist()):
            found[fingerprint.family].append(fingerprint)
        return found


def _hash_rows(pool: StepPool, rows: Ints) -> Ints:
    """Each from 1 to `HASH_MASK`. An absent value adds nothing, as an absent column does."""
    sums = np.zeros(len(rows), np.uint32)
    for name in set(pool.names) - _NOT_HASHED:
        values = pool.column(name).reshape(len(pool.ids), -1)[:, :_NUMBERS_HASHED].take(rows, 0)
        with np.errstate(over="ignore", invalid="ignore"):
            single = values.astype(np.float32, copy=False)
            single += 0  # which turns -0 into 0
        is_absent, bits = np.isnan(single), single.view(np.uint32)
        bits.byteswap(inplace=True)  # in the highest bit, two signs would cancel each other
        bits += 1
        bits[is_absent] = 0
        sums += np.einsum("ij,j->i", bits, _weights(name)[: bits.shape[1]])
    for flag, places in pool.flags_among(rows).items():
        sums[places] += _weights(flag)[0]
    hashes = mix((pool.ids[rows].view(np.uint64) << np.uint64(32)) | sums)
    return np.maximum(hashes & np.uint64(HASH_MASK), 1).astype(np.int64)


@lru_cache(maxsize=2048)
def _weights(name: str) -> NDArray[np.uint32]:
    hashes = mix(np.arange(_NUMBERS_HASHED, dtype=np.uint64) + np.uint64(stable_hash(name)))
    return hashes.astype(np.uint32) | np.uint32(1)
