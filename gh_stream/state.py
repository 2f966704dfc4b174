"""A stage's memory: typed tables that turn into versioned bytes, whole or as changes."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec
import numpy as np

from gh_stream.records.frame import Bools
from gh_stream.records.identity import stable_hash
from gh_stream.records.versioned import Format

if TYPE_CHECKING:
    from typing_extensions import TypeForm

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

STATE_VERSION = 3

_encode = msgspec.msgpack.Encoder().encode
_stored_key = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw])


class StateTable(dict[K, V]):
    """A dict that notes changed keys. Only the methods below note them.

    Order is not stored: a value that needs a place in line carries its own number.
    """

    def __init__(self, encode: Callable[[Sequence[K]], Iterable[bytes]]) -> None:
        super().__init__()
        self.encode = encode
        self.changed: set[K] = set()
        self.stored: set[K] = set()

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        self.changed.add(key)

    def __delitem__(self, key: K) -> None:
        super().__delitem__(key)
        if key in self.stored:
            self.changed.add(key)
        else:
            self.changed.discard(key)

    def set_all(self, entries: Mapping[K, V]) -> None:
        self.update(entries)
        self.changed.update(entries)

    def delete_all(self, keys: Sequence[K]) -> None:
        for key in keys:
            self.pop(key)
        self.changed.difference_update(keys)
        self.changed.update(self.stored.intersection(keys))

    def touch(self, key: K) -> None:
        """Note that a value was changed in place."""
        self.changed.add(key)


class State:
    """All the tables of one stage. A driver stores its bytes with the input position they reflect.

    >>> state = State()
    >>> state.table("wins", str, int)["v7"] = 3
    >>> dict(State(state.everything()).table("wins", str, int))
    {'v7': 3}
    """

    def __init__(self, stored: Mapping[bytes, bytes] | None = None) -> None:
        self._tables: dict[str, StateTable[Any, Any]] = {}
        self._unopened: dict[str, dict[bytes, bytes]] = {}
        self._discarded: list[bytes] = []
        for key, value in (stored or {}).items():
            self._unopened.setdefault(_stored_key.decode(key)[0], {})[key] = value

    def table(
        self, name: str, key_type: "TypeForm[K]", value_type: "TypeForm[V]"
    ) -> StateTable[K, V]:
        values = Format("state", STATE_VERSION, value_type)
        table: StateTable[K, V] = StateTable(lambda keys: (values.encode(table[k]) for k in keys))
        keys = msgspec.msgpack.Decoder(key_type)
        for key, value in self._unopened.pop(name, {}).items():
            table[keys.decode(_stored_key.decode(key)[1])] = values.decode(value)
        table.stored, table.changed = table.changed, set()
        self._tables[name] = table
        return table

    def keys_only(
        self,
        name: str,
        key_type: "TypeForm[K]",
        value_type: "TypeForm[V]",
        get: Callable[[Sequence[K]], Iterable[V]],
    ) -> tuple[StateTable[K, Any], dict[K, V]]:
        """A table whose values its owner holds in another form, and the values that were stored.

        `get` makes the values of some keys when they are to be stored. What the table itself holds
        for a key is its owner's to choose.
        """
        stored = self.table(name, key_type, value_type)
        values = Format("state", STATE_VERSION, value_type)
        table: StateTable[K, Any] = StateTable(lambda keys: map(values.encode, get(keys)))
        table.update(dict.fromkeys(stored))
        table.stored, self._tables[name] = stored.stored, table
        return table, dict(stored)

    def discard(self, prefix: str) -> None:
        """Delete the tables whose names start so, as after a migration."""
        for name in [name for name in self._unopened if name.startswith(prefix)]:
            self._discarded += self._unopened.pop(name)
        for name, table in self._tables.items():
            for key in list(table) if name.startswith(prefix) else ():
                del table[key]

    def changes(self) -> dict[bytes, bytes | None]:
        """What differs since the last call of this or `everything`. None deletes a key."""
        changes: dict[bytes, bytes | None] = dict.fromkeys(self._discarded)
        self._discarded = []
        for name, table in self._tables.items():
            present = [key for key in table.changed if key in table]
            deleted = table.changed.difference(present)
            changes.update(_entries(name, table, present))
            changes.update((_encode((name, key)), None) for key in deleted)
            table.stored.update(present)
            table.stored.difference_update(deleted)
            table.changed = set()
        return changes

    def everything(self) -> dict[bytes, bytes]:
        return dict(self.entries())

    def entries(self) -> Iterator[tuple[bytes, bytes]]:
        """As `everything`, encoded one by one. Nothing may change until the last is taken."""
        self._discarded = []
        for kept in self._unopened.values():
            yield from kept.items()
        for name, table in self._tables.items():
            yield from _entries(name, table, list(table))
            table.stored, table.changed = set(table), set()

    def count(self) -> int:
        return sum(map(len, self._unopened.values())) + sum(map(len, self._tables.values()))


def _entries(name: str, table: StateTable[K, V], keys: list[K]) -> Iterator[tuple[bytes, bytes]]:
    return zip((_encode((name, key)) for key in keys), table.encode(keys), strict=True)


class Recent(Generic[K]):
    """Remembers at least the last `capacity` keys that were added, as 8-byte hashes.

    >>> finished = Recent(State(), "finished", capacity=1000)
    >>> finished.add("match 1")
    True
    >>> "match 1" in finished, "match 2" in finished
    (True, False)
    """

    _CHUNK = 512  # hashes are stored, and forgotten, this many at a time

    def __init__(self, state: State, name: str, capacity: int) -> None:
        self._chunks = state.table(name, int, list[int])
        self._hashes = {digest for chunk in self._chunks.values() for digest in chunk}
        self._newest = max(self._chunks, default=-1)
        self._most_chunks = -(-capacity // self._CHUNK) + 1

    def __contains__(self, key: K) -> bool:
        return bool(self._hashes) and stable_hash(key) in self._hashes

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def has_hashes(self, hashes: list[int]) -> Bools:
        """Whether it has each key, given their `stable_hashes`."""
        return np.fromiter(map(self._hashes.__contains__, hashes), np.bool_, len(hashes))

    def add(self, key: K) -> bool:
        """Whether it is new."""
        is_new = (digest := stable_hash(key)) not in self._hashes
        self.add_hashes([digest])
        return is_new

    def add_hashes(self, hashes: list[int]) -> None:
        new = [digest for digest in dict.fromkeys(hashes) if digest not in self._hashes]
        self._hashes.update(new)
        start = 0
        while start < len(new):
            if not self._chunks or len(self._chunks[self._newest]) == self._CHUNK:
                self._begin_chunk()
            stop = start + self._CHUNK - len(self._chunks[self._newest])
            self._chunks[self._newest] += new[start:stop]
            start = stop

    def _begin_chunk(self) -> None:
        self._newest += 1
        self._chunks[self._newest] = []
        while len(self._chunks) > self._most_chunks:
            oldest = self._newest - len(self._chunks) + 1
            self._hashes.difference_update(self._chunks[oldest])
            del self._chunks[oldest]
