"""A partition's state and input offset, as records of a compacted changelog.

A writer appends to a chain of its own: one base with the whole state, then numbered deltas. No
record is ever overwritten, so a writer that has lost its partition can't harm its successor.
"""

import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping

import msgspec

from gh_stream.limits import MAX_MESSAGE_BYTES
from gh_stream.records.versioned import Format
from gh_stream.state import State

# Returns once the records are durable. None deletes a key.
Write = Callable[[Mapping[bytes, bytes | None]], Awaitable[None]]

_MOST_DELTAS = 200
_LEAST_BASE_BYTES = 2**20  # a small state is not written whole again until deltas reach this


class _Piece(msgspec.Struct):
    chain: str
    link: int  # 0 is the base
    index: int
    pieces: int  # of the link; only its first piece has to know
    offset: int  # of the first message that the state does not reflect
    saves: int  # of all writers so far: time passes, and state changes, at one offset too
    data: bytes


CHECKPOINT = Format("checkpoint", 1, _Piece)
_MAP_OF_32_BITS = bytes([0xDF])  # in msgpack, what starts a map with a count of four bytes
_encoder = msgspec.msgpack.Encoder()
_changes = msgspec.msgpack.Decoder(dict[bytes, bytes | None])


class Checkpoints:
    """Restores `state` and `offset` from a changelog's `records`, and adds to them."""

    def __init__(self, partition: int, records: Mapping[bytes, bytes], write: Write) -> None:
        self._partition = partition
        self._write = write
        self._keys = list(records)  # all that the next base makes obsolete
        self._chain = ""
        self._links = 0
        self._room = 0  # bytes of deltas left before a new base is cheaper to load

        links = _furthest_chain(records)
        self.offset, self._saves = _position(links)
        entries: dict[bytes, bytes | None] = {}
        for pieces in links:
            entries |= _changes.decode(b"".join(piece.data for piece in pieces))
        self.state = State({key: value for key, value in entries.items() if value is not None})

    async def save(self, offset: int) -> None:
        """Store `state` as it is now, which must reflect exactly the input below `offset`."""
        obsolete: list[bytes] = []
        self._saves += 1
        if self._room <= 0 or self._links > _MOST_DELTAS:
            obsolete, self._keys = self._keys, []
            self._chain, self._links = uuid.uuid4().hex, 0
            size = await self._add_link(self.state.count(), self.state.entries(), offset)
            self._room = max(size, _LEAST_BASE_BYTES)
        else:
            changes = self.state.changes()
            self._room -= await self._add_link(len(changes), changes.items(), offset)
        self.offset = offset
        if obsolete:
            await self._write(dict.fromkeys(obsolete))

    async def _add_link(
        self, count: int, entries: Iterable[tuple[bytes, bytes | None]], offset: int
    ) -> int:
        """Write a msgpack map piece by piece, and return its size.

        So a large state is never held twice, and other work goes on between pieces. The first
        piece goes last, as it alone says how many there are.
        """
        data, first, pieces, size = bytearray(_MAP_OF_32_BITS + count.to_bytes(4)), b"", 0, 0

        def record(index: int, part: bytes, count: int = 0) -> dict[bytes, bytes]:
            piece = _Piece(self._chain, self._links, index, count, offset, self._saves, part)
            self._keys.append(f"{self._partition}/{self._chain}/{self._links}/{index}".encode())
            return {self._keys[-1]: CHECKPOINT.encode(piece)}

        for entry in entries:
            for part in entry:
                _encoder.encode_into(part, data, -1)
            while len(data) > MAX_MESSAGE_BYTES:
                full = bytes(data[:MAX_MESSAGE_BYTES])
                del data[:MAX_MESSAGE_BYTES]
                if pieces:
                    await self._write(record(pieces, full))
                first, pieces, size = first or full, pieces + 1, size + len(full)
        last = record(pieces, bytes(data)) if pieces else {}
        await self._write(last | record(0, first or bytes(data), pieces + 1))
        self._links += 1
        return size + len(data)


def partition_of(key: bytes) -> int:
    return int(key.partition(b"/")[0])


def _furthest_chain(records: Mapping[bytes, bytes]) -> list[list[_Piece]]:
    """The whole links, from the base on, of the chain that reflects the most input."""
    found: dict[tuple[str, int], list[_Piece]] = defaultdict(list)
    for piece in sorted(map(CHECKPOINT.decode, records.values()), key=lambda piece: piece.index):
        found[piece.chain, piece.link].append(piece)

    def whole_links(chain: str) -> list[list[_Piece]]:
        links: list[list[_Piece]] = []
        while (pieces := found.get((chain, len(links)))) and len(pieces) == pieces[0].pieces:
            links.append(pieces)
        return links

    return max(map(whole_links, sorted({chain for chain, _ in found})), key=_position, default=[])


def _position(links: list[list[_Piece]]) -> tuple[int, int]:
    return (links[-1][0].offset, links[-1][0].saves) if links else (0, 0)
