"""A stage's memory: typed tables that turn into versioned bytes, whole or as changes."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from gh_stream.records.identity import stable_hash
from gh_stream.records.versioned import Format

if TYPE_CHECKING:
    from typing_extensions import TypeForm

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

STATE_VERSION = 2

_encode = msgspec.msgpack.Encoder().encode
_stored_key = msgspec.msgpack.Decoder(tuple[str, msgspec.Raw])


class StateTable(dict[K, V]):
    """A dict that notes changed keys. Use `table[key] = value`, `del` and `touch`, no other writes.

    Order is not stored: a value that needs a place in line carries its own number.
    """

    def __init__(self, encode: Callable[[K], bytes]) -> None:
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
        table: StateTable[K, V] = StateTable(lambda key: values.encode(table[key]))
        keys = msgspec.msgpack.Decoder(key_type)
        for key, value in self._unopened.pop(name, {}).items():
            table[keys.decode(_stored_key.decode(key)[1])] = values.decode(value)
        table.stored, table.changed = table.changed, set()
        self._tables[name] = table
        return table

    def keys_only(
        self, name: str, key_type: "TypeForm[K]", value_type: "TypeForm[V]", get: Callable[[K], V]
    ) -> tuple[StateTable[K, None], dict[K, V]]:
        """A table whose values its owner holds in another form, and the values that were stored.

        `get` makes a key's value when it is to be stored.
        """
        stored = self.table(name, key_type, value_type)
        values = Format("state", STATE_VERSION, value_type)
        table: StateTable[K, None] = StateTable(lambda key: values.encode(get(key)))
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
            for key in table.changed:
                if key in table:
                    changes[_encode((name, key))] = table.encode(key)
                    table.stored.add(key)
                else:
                    changes[_encode((name, key))] = None
                    table.stored.discard(key)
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
            for key in table:
                yield _encode((name, key)), table.encode(key)
            table.stored, table.changed = set(table), set()

    def count(self) -> int:
        return sum(map(len, self._unopened.values())) + sum(map(len, self._tables.values()))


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

    def add(self, key: K) -> bool:
        """Whether it is new."""
        if (digest := stable_hash(key)) in self._hashes:
            return False
        if not self._chunks or len(self._chunks[self._newest]) == self._CHUNK:
            self._newest += 1
            self._chunks[self._newest] = []
            while len(self._chunks) > self._most_chunks:
                oldest = self._newest - len(self._chunks) + 1
                self._hashes.difference_update(self._chunks[oldest])
                del self._chunks[oldest]
        self._chunks[self._newest].append(digest)
        self._chunks.changed.add(self._newest)
        self._hashes.add(digest)
        return True
