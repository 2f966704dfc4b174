"""Steps to a frame's columns. Regular fields are joined as bytes, with no work for each step."""

import struct
from collections.abc import Callable
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.recording.values import NUMBERS, PACKED_TYPES, unpack_vector
from gh_stream.records.advantages import ADVANTAGE_FIELDS
from gh_stream.records.columns import (
    SCALAR_NAMES,
    VECTOR_NAMES,
    action_code,
    action_names,
    to_columns,
    to_flags,
)
from gh_stream.records.frame import EXTRAS_PREFIX, SCALAR_COLUMNS, Column, Frame, pack_columns

# A step is a tuple of these. Most steps set none of the later ones, and stop after `reward`.
ROW_FIELDS = (
    *("step_id", "event_flag", "timestamp", "state", "action", "action_prob", "reward"),
    *("action_logits", "optimal_action", "potential_reward", "lead", "win_chance", "resources"),
    *("extras", "luck", "action_values"),
)
RecordedStep = tuple[Any, ...]

_FIELD_OF = {column: field for field, column in SCALAR_NAMES.items()}
_ABSENT = {type(None)}
_ALWAYS_FIT = {type(None), float, *PACKED_TYPES}


def fill_frame(blank: Frame, rows: list[RecordedStep]) -> Frame:
    """The same frame that an evaluator makes of these steps as plain JSON."""
    step_ids, flags, *values = zip_longest(*rows)
    fields = dict(zip(ROW_FIELDS[2:], values, strict=False))
    packed: dict[str, tuple[Column, bytes]] = {}
    irregular = {}
    for field, each in fields.items():
        kinds = set(map(type, each))
        if kinds != _ABSENT:
            if joined := _join(field, each, kinds):
                packed[joined[0].name] = joined
            else:
                irregular[field] = list(map(unpack_vector, each))
    if irregular:
        if irregular.keys() & {"action_prob", "action_logits"}:  # those by name need the action
            irregular["action"] = list(map(unpack_vector, fields["action"]))
        if _has_values_by_name(fields):
            irregular |= {name: list(map(unpack_vector, fields[name])) for name in ADVANTAGE_FIELDS}
        for column, buffer in zip(*pack_columns(to_columns(irregular)), strict=True):
            packed[column.name] = column, buffer
    columns, buffers = zip(*map(packed.get, sorted(packed)), strict=True) if packed else ((), ())
    return msgspec.structs.replace(
        blank,
        step_ids=struct.pack(f"<{len(rows)}q", *step_ids),
        columns=columns,
        buffers=buffers,
        flags=to_flags(flags) if any(flags) else {},
        action_names=action_names(*(irregular.get(f, ()) for f in ("action", "optimal_action"))),
    )


def rows_of(frame: Frame) -> list[RecordedStep]:
    """The steps from which `fill_frame` would make this frame."""
    fields: dict[str, list[Any]] = {name: [None] * frame.size for name in ROW_FIELDS}
    fields["step_id"] = frame.ids().tolist()
    for flag, rows in frame.flags.items():
        for row in rows:
            fields["event_flag"][row] = [*(fields["event_flag"][row] or ()), flag]
    names = {action_code(name): name for name in frame.action_names}
    for column, array in frame.arrays().items():
        field = _FIELD_OF.get(column) or column.removesuffix("_vector")
        values, is_absent = array.tolist(), np.isnan(array).reshape(frame.size, -1)[:, 0]
        for row in np.flatnonzero(~is_absent).tolist():
            if column.startswith(EXTRAS_PREFIX):
                extra = {column.removeprefix(EXTRAS_PREFIX): values[row]}
                fields["extras"][row] = (fields["extras"][row] or {}) | extra
            else:
                is_action = column in VECTOR_NAMES
                fields[field][row] = (
                    names.get(values[row], values[row]) if is_action else values[row]
                )
    return list(zip(*fields.values(), strict=True))


def readable(row: RecordedStep, on_loss: Callable[[int, str, object], None]) -> RecordedStep:
    """The step without the fields that fit no frame. `on_loss` hears of each, and why."""
    kept = list(row)
    for at, (field, value) in enumerate(zip(ROW_FIELDS[1:], row[1:], strict=False), 1):
        if type(value) not in _ALWAYS_FIT:
            try:
                if field == "event_flag":
                    to_flags([value])
                else:
                    pack_columns(to_columns({field: [value]}))
            except BadRecordError as error:
                kept[at] = None
                on_loss(row[0], field, str(error).removeprefix(f"can't read {field}: "))
    return tuple(kept)


def _has_values_by_name(fields: dict[str, tuple[Any, ...]]) -> bool:
    """Whether there are `action_values` that may have to be matched to a distribution by name."""
    if set(map(type, fields.get("action_values", ()))) <= _ABSENT:
        return False
    return any(dict in map(type, fields[name]) for name in ADVANTAGE_FIELDS)


def _join(field: str, values: tuple[Any, ...], kinds: set[type]) -> tuple[Column, bytes] | None:
    """The column, if every step has a number, or every step a vector of one size and type."""
    if len(kinds) == 1 and isinstance(values[0], bytes):
        if len(set(map(len, values))) != 1:
            return None
        name = f"{field}_vector" if field in SCALAR_COLUMNS else field
        column = _column(name, PACKED_TYPES[type(values[0])].itemsize, len(values[0]))
        buffer = b"".join(values)
    elif kinds <= NUMBERS and (field in SCALAR_COLUMNS or field in SCALAR_NAMES):
        column = _column(SCALAR_NAMES.get(field, field), 8, 8)
        try:
            buffer = struct.pack(f"<{len(values)}d", *values)
        except (struct.error, OverflowError):
            return None
    else:
        return None
    numbers = np.frombuffer(buffer, column.dtype)
    largest = numbers[numbers.argmax()]  # NaN if there is any, which a frame spells differently
    return (column, buffer) if largest == largest else None


@lru_cache(maxsize=256)
def _column(name: str, item_bytes: int, row_bytes: int) -> Column:
    return Column(name, "<f4" if item_bytes == 4 else "<f8", row_bytes // item_bytes)
