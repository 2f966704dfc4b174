"""The last values that `Steps.previous` and `Steps.latest` keep for each open episode."""

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.slots import Slots
from gh_stream.records.spans import objects

StoredMemory = dict[str, bytes]  # by key, little-endian float64


class Memory:
    """Numbers are kept in arrays. Vectors are kept as bytes, since episodes differ in width."""

    def __init__(self) -> None:
        self._numbers, self._vectors = Slots(), Slots()

    def numbers(self, key: str, slots: Ints) -> Floats:
        """The array of this key, which reaches to these slots. NaN is no value yet."""
        self._reserve(slots)
        if key not in self._numbers:
            self._numbers.add(key, np.nan)
            if key in self._vectors:  # it was loaded before its kind was known
                stored = self._vectors.remove(key)
                known = np.flatnonzero(stored)
                self._numbers[key][known] = _as_rows(stored[known].tolist(), 1)[:, 0]
        return self._numbers[key]

    def swap(self, key: str, slots: Ints, values: Floats) -> Floats:
        """Remember a number or a vector for each slot, and return the ones that they replace."""
        if values.ndim == 1:
            numbers = self.numbers(key, slots)
            before, numbers[slots] = numbers[slots], values
            return before
        self._reserve(slots)
        if key not in self._vectors:
            self._vectors.add(key, b"")
        before = _as_rows(self._vectors[key][slots].tolist(), values.shape[1])
        data, size = values.astype("<f8").tobytes(), 8 * values.shape[1]
        self._vectors[key][slots] = objects(
            data[at : at + size] for at in range(0, len(data), size)
        )
        return before

    def clear(self, slots: Ints) -> None:
        self._numbers.clear(slots)
        self._vectors.clear(slots)

    def stored(self, slots: Ints) -> list[StoredMemory]:
        self._reserve(slots)
        memories: list[StoredMemory] = [{} for _ in range(len(slots))]
        for key in self._numbers:
            values = self._numbers[key][slots].astype("<f8")
            data = values.tobytes()
            for at in np.flatnonzero(~np.isnan(values)).tolist():
                memories[at][key] = data[8 * at : 8 * at + 8]
        for key in self._vectors:
            for memory, vector in zip(memories, self._vectors[key][slots].tolist(), strict=True):
                if vector:
                    memory[key] = vector
        return memories

    def load(self, slots: Ints, memories: list[StoredMemory]) -> None:
        self._reserve(slots)
        for slot, memory in zip(slots.tolist(), memories, strict=True):
            for key, data in memory.items():
                if key in self._numbers:
                    self._numbers[key][slot] = _as_rows([data], 1).item()
                    continue
                if key not in self._vectors:
                    self._vectors.add(key, b"")
                self._vectors[key][slot] = data

    def _reserve(self, slots: Ints) -> None:
        self._numbers.reserve(slots)
        self._vectors.reserve(slots)


def _as_rows(vectors: list[bytes], width: int) -> Floats:
    """A row for each. One that is empty is NaN, and one of another width is cut or padded."""
    size, unknown = 8 * width, np.full(width, np.nan, "<f8").tobytes()
    rows = [vector or unknown for vector in vectors]
    if set(map(len, rows)) != {size}:
        rows = [row[:size].ljust(size, b"\0") for row in rows]
    return np.frombuffer(b"".join(rows), "<f8").reshape(-1, width)
