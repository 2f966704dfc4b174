"""A frame: a run of one episode's steps, as little-endian column buffers."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_EXTRAS, MAX_FLAG_NAMES, MAX_LABELS, MAX_VECTOR_WIDTH
from gh_stream.records.identity import EpisodeKey, Name, Outcome

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Objects = NDArray[np.object_]
Range = tuple[float, float]

End = Literal["terminated", "truncated", "abandoned"]
ENDS: tuple[End, ...] = ("terminated", "truncated", "abandoned")

Labels = Annotated[dict[Name, Name], msgspec.Meta(max_length=MAX_LABELS)]
Length = Annotated[int, msgspec.Meta(ge=0)]
Origin = Annotated[str, msgspec.Meta(max_length=4096)]
Rank = Annotated[int, msgspec.Meta(ge=1, le=2**31)]
TrainingStep = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
EXTRAS_PREFIX = "extras."
MONITOR_RETURN = "monitor_return"  # the extra in which a wrapper notes a return that is not ours
SCALAR_COLUMNS = frozenset(
    {"timestamp", "reward", "potential_reward", "lead", "win_chance", "resources"}
    | {"action", "optimal_action", "chosen_prob", "luck", "advantage"}
)
VECTOR_COLUMNS = frozenset(
    {"state", "action_vector", "optimal_action_vector", "action_prob", "action_logits"}
    | {"action_values"}
)
FIRST_WINS = ("opponent", "role", "seed", "team", "player", "training_step", "origin", "began_at")
LAST_WINS = ("outcome", "rank", "ended_at", "episode_return", "luck")
_MAX_COLUMNS = len(SCALAR_COLUMNS) + len(VECTOR_COLUMNS) + MAX_EXTRAS
_ITEM_BYTES = {"<f4": 4, "<f8": 8}


class Column(msgspec.Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """How to read one buffer. NaN marks an absent value, +infinity one that was not finite."""

    name: Name
    dtype: Literal["<f4", "<f8"]
    width: Annotated[int, msgspec.Meta(ge=1, le=MAX_VECTOR_WIDTH)]

    def read(self, buffer: bytes) -> NDArray[Any]:
        values = np.frombuffer(buffer, self.dtype)
        return values.reshape(-1, self.width) if self.name in VECTOR_COLUMNS else values


class Frame(msgspec.Struct, omit_defaults=True, gc=False):
    """Steps in the order they happened. A frame with no steps can still end its episode."""

    episode: EpisodeKey
    step_ids: bytes = b""  # int64
    columns: Annotated[tuple[Column, ...], msgspec.Meta(max_length=_MAX_COLUMNS)] = ()
    buffers: tuple[bytes, ...] = ()
    # Each event flag, with the rows that raise it.
    flags: Annotated[dict[Name, list[int]], msgspec.Meta(max_length=MAX_FLAG_NAMES)] = {}
    opponent: Name = ""
    role: Name = ""
    seed: Name = ""
    outcome: Outcome | None = None
    end: End | None = None
    # For logs that keep one row an episode, and no steps.
    episode_return: float | None = None
    episode_length: Length | None = None
    team: Name = ""
    labels: Labels = {}
    training_step: TrainingStep | None = None
    rank: Rank | None = None
    # The file and line, or the partition and offset, that the first step came from.
    origin: Origin = ""
    # The named actions among these steps, for display. The columns hold their `action_code`.
    action_names: list[Name] = []
    # The timestamp of a row that tells of a whole episode, and is no step.
    ended_at: float | None = None
    player: Name = ""  # who sits in the seat, such as an account id
    began_at: float | None = None  # where that was before its first step
    luck: float | None = None  # that a row with no step states, beside that of the steps

    @property
    def size(self) -> int:
        return len(self.step_ids) // 8

    def ids(self) -> Ints:
        return np.frombuffer(self.step_ids, "<i8")

    def arrays(self) -> dict[str, NDArray[Any]]:
        pairs = zip(self.columns, self.buffers, strict=True)
        return {column.name: column.read(buffer) for column, buffer in pairs}

    def check(self) -> None:
        """Refuse a frame whose parts don't fit together."""
        size, rest = divmod(len(self.step_ids), 8)
        # Frames that share one tuple of columns take less memory, and compare at once.
        self.columns, lengths = _buffer_lengths(self.columns, size)
        if rest or list(map(len, self.buffers)) != lengths:
            raise BadRecordError(f"a frame of {size} steps needs buffers of {lengths} bytes")
        for name, rows in self.flags.items():
            if rows and not 0 <= min(rows) <= max(rows) < size:
                raise BadRecordError(f"flag {name!r} names a row outside the frame")

    def take(self, rows: Ints) -> "Frame":
        """The same frame with only these rows, in this order."""
        place = np.full(self.size, -1)
        place[rows] = np.arange(len(rows))
        moved = {name: place[raised] for name, raised in self.flags.items() if raised}
        pairs = zip(self.columns, self.buffers, strict=True)
        return msgspec.structs.replace(
            self,
            step_ids=self.ids()[rows].tobytes(),
            buffers=tuple(column.read(buffer).take(rows, 0).tobytes() for column, buffer in pairs),
            flags={name: at[at >= 0].tolist() for name, at in moved.items() if at.max() >= 0},
        )

    def split(self, at: int) -> tuple["Frame", "Frame"]:
        """The first `at` steps, and the rest. The episode's end stays with the rest."""
        head = msgspec.structs.replace(self.take(np.arange(at)), end=None)
        return head, self.take(np.arange(at, self.size))


def episode_facts(frames: Sequence[Frame]) -> dict[str, Any]:
    """What frames of one episode say of it: the first of each label, and the last result."""
    facts: dict[str, Any] = {}
    for frame in frames:
        for name in FIRST_WINS:
            if name not in facts and (value := getattr(frame, name)) not in (None, ""):
                facts[name] = value
        for name in LAST_WINS:
            if (value := getattr(frame, name)) is not None:
                facts[name] = value
        if frame.labels:
            labels = frame.labels | facts.get("labels", {})
            facts["labels"] = dict(sorted(labels.items())[:MAX_LABELS])
    return facts


@lru_cache(maxsize=4096)
def _buffer_lengths(columns: tuple[Column, ...], size: int) -> tuple[tuple[Column, ...], list[int]]:
    columns, bytes_a_step = _checked(columns)
    return columns, [size * each for each in bytes_a_step]


@lru_cache(maxsize=256)
def _checked(columns: tuple[Column, ...]) -> tuple[tuple[Column, ...], list[int]]:
    for column in columns:
        if column.name not in VECTOR_COLUMNS:
            if column.name not in SCALAR_COLUMNS and not column.name.startswith(EXTRAS_PREFIX):
                raise BadRecordError(f"a frame has no column called {column.name!r}")
            if column.width != 1:
                raise BadRecordError(f"column {column.name!r} must have width 1")
    return columns, [column.width * _ITEM_BYTES[column.dtype] for column in columns]


def pack_columns(arrays: dict[str, NDArray[Any]]) -> tuple[tuple[Column, ...], tuple[bytes, ...]]:
    """A frame's `columns` and `buffers`. Single precision is kept; all else becomes double."""
    columns, buffers = [], []
    for name in sorted(arrays):
        values = arrays[name]
        width = values.shape[1] if values.ndim == 2 else 1
        if width > MAX_VECTOR_WIDTH:
            raise BadRecordError(f"{name} has {width} numbers; the limit is {MAX_VECTOR_WIDTH}")
        column = Column(name, "<f4" if values.dtype == np.float32 else "<f8", width)
        columns.append(column)
        buffers.append(values.astype(column.dtype, copy=False).tobytes())
    return tuple(columns), tuple(buffers)
