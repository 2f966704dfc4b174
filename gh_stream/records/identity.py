"""What names a match and an episode."""

from collections.abc import Collection, Iterable
from enum import Enum
from hashlib import blake2b
from typing import Annotated, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_NAME_CHARS

DEFAULT_NAME = "default"

Name = Annotated[str, msgspec.Meta(max_length=MAX_NAME_CHARS)]
Outcome = Literal["win", "loss", "draw"]
OUTCOMES: tuple[Outcome, ...] = ("win", "loss", "draw")
POINTS = {"win": 1.0, "draw": 0.5, "loss": 0.0, None: float("nan")}
OUTCOME_OF = {POINTS[outcome]: outcome for outcome in OUTCOMES}  # by its points

_HASHER = blake2b(digest_size=8)
_encode = msgspec.msgpack.Encoder().encode


class MatchKey(msgspec.Struct, frozen=True, order=True, array_like=True, gc=False):
    """One game played: the unit of partitioning and of statistical independence."""

    game: Name
    run_id: Name
    match_id: Name

    def to_bytes(self) -> bytes:
        """The Kafka key: a compact JSON array, so that any language can make the same one."""
        return msgspec.json.encode(self)


class EpisodeKey(
    msgspec.Struct, frozen=True, order=True, array_like=True, gc=False, cache_hash=True
):
    """One player's trajectory in a match."""

    game: Name
    run_id: Name
    match_id: Name
    agent: Name
    episode_id: Name

    @property
    def match(self) -> MatchKey:
        return MatchKey(self.game, self.run_id, self.match_id)


def as_name(value: object, field: str) -> str:
    """Spell an id or label one way, whichever type it came as.

    >>> as_name(7, "seed"), as_name(7.0, "seed"), as_name(None, "seed")
    ('7', '7', '')
    """
    if value is None:
        return ""
    if isinstance(value, Enum):
        value = value.value if isinstance(value, str | int) else value.name
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    name = str(value).strip()
    if len(name) > MAX_NAME_CHARS:
        raise BadRecordError(f"{field} has {len(name)} characters; the limit is {MAX_NAME_CHARS}")
    # A lone surrogate can't be written as UTF-8, and would fail far from its cause.
    return name if name.isascii() else name.encode(errors="replace").decode()


def as_flag(value: object) -> str:
    """A flag's name. The three that are outcomes count in any letter case.

    >>> as_flag("Win"), as_flag("Hit")
    ('win', 'Hit')
    """
    name = as_name(value, "event_flag")
    return name.lower() if name.lower() in OUTCOMES else name


def outcome_among(flags: Collection[str]) -> Outcome | None:
    return next((outcome for outcome in OUTCOMES if outcome in flags), None)


def stable_hash(*parts: object) -> int:
    """A 64-bit hash that is the same in every process and release."""
    hasher = _HASHER.copy()  # quicker than making one
    hasher.update(_encode(parts))
    return int.from_bytes(hasher.digest(), "little")


def stable_hashes(values: Iterable[object]) -> NDArray[np.uint64]:
    """The `stable_hash` of each value.

    >>> stable_hashes(["a", 1]).tolist() == [stable_hash("a"), stable_hash(1)]
    True
    """
    digests, new_hasher = [], _HASHER.copy
    for value in values:
        hasher = new_hasher()
        hasher.update(_encode((value,)))
        digests.append(hasher.digest())
    return np.frombuffer(b"".join(digests), "<u8")
