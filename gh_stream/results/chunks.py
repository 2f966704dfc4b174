"""The stored form of some rows of a table: each column as bytes, by its name."""

from collections.abc import Callable, Sequence
from sys import intern
from types import GenericAlias

import msgspec
import numpy as np

from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import COLUMNS, Episodes

_encode = msgspec.msgpack.Encoder().encode
_DECODERS = {
    name: msgspec.msgpack.Decoder(GenericAlias(list, spec["kind"])).decode
    for name, spec in COLUMNS.items()
    if spec["kind"]
}


class Chunk(msgspec.Struct):
    size: int
    columns: dict[str, bytes]  # little-endian numbers, or a msgpack list
    scores: dict[str, bytes]


def pack(rows: Episodes) -> Chunk:
    columns = {name: getattr(rows, name) for name in COLUMNS}
    return Chunk(
        len(rows),
        {
            name: _encode(column.tolist()) if name in _DECODERS else column.tobytes()
            for name, column in columns.items()
        },
        {name: sums.tobytes() for name, sums in rows.scores.items() if sums[:, Sum.WEIGHT].any()},
    )


def unpack(chunks: Sequence[Chunk], rename: Callable[[str], str]) -> Episodes:
    """All of them as one. `rename` gives each stored definition its present name."""
    names = {name: rename(name) for chunk in chunks for name in chunk.scores}
    rows, start = Episodes.blank(sum(chunk.size for chunk in chunks), names.values()), 0
    for chunk in chunks:
        part, start = slice(start, start + chunk.size), start + chunk.size
        for name, data in chunk.columns.items():
            column = getattr(rows, name)
            if name in _DECODERS:
                values = _DECODERS[name](data)
                is_text = COLUMNS[name]["kind"] is str
                column[part] = objects(map(intern, values) if is_text else values)
            else:
                column[part] = np.frombuffer(data, column.dtype)
        for name, data in chunk.scores.items():
            sums = np.frombuffer(data, "<f8").reshape(-1, len(Sum))
            np.copyto(rows.scores[names[name]][part], sums, where=sums[:, [Sum.WEIGHT]] > 0)
    return rows
