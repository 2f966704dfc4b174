"""Copy what a game hands over, so that it is free to change or reuse its own objects."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from gh_stream.limits import MAX_LABELS, MAX_NESTING, MAX_VECTOR_WIDTH
from gh_stream.records.identity import as_flag, as_name

# Values of these types never change, so they need no copy.
NUMBERS = frozenset({bool, int, float, *(np.dtype(code).type for code in "?bBhHiIlLqQefd")})
NUMBER_OR_NONE = NUMBERS | {type(None)}
SCALAR_OR_NONE = NUMBER_OR_NONE | {str}

SINGLE, _DOUBLE = np.dtype("<f4"), np.dtype("<f8")


class Doubles(bytes):
    """A packed vector of float64. One of float32 is plain `bytes`, the cheapest thing to make."""

    __slots__ = ()


PACKED_TYPES: dict[type, np.dtype[Any]] = {bytes: SINGLE, Doubles: _DOUBLE}


class TooWideError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it has more numbers than the limit of {MAX_VECTOR_WIDTH}")


def copy_value(value: Any, depth: int = 0) -> tuple[Any, int]:
    """A copy made of scalars, arrays, lists and dicts, and how many numbers it holds.

    >>> copy_value({"position": (1, 2), 7: np.array(0.5)})
    ({'position': [1, 2], '7': 0.5}, 3)
    """
    if type(value) is ndarray and value.ndim and value.dtype.kind in "fiub":
        if (size := value.size) > MAX_VECTOR_WIDTH:
            raise TooWideError
        return value.copy(), size
    if type(value) in SCALAR_OR_NONE:
        return value, 1
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING}")
    if isinstance(value, list | tuple):
        return _copy_items(value, depth)
    if isinstance(value, Mapping):
        items, size = _copy_items(list(value.values()), depth)
        return dict(zip(map(_key, value), items, strict=True)), size
    return copy_value(_simplify(value), depth + 1)


def pack_vector(value: Any) -> tuple[Any, int]:
    """As `copy_value`, but an array of floats becomes bytes, which are quick to join."""
    if type(value) is not ndarray:
        value, size = copy_value(value)  # a tensor becomes an array here
        if type(value) is not ndarray:
            return value, size
    if 1 < (size := value.size) <= MAX_VECTOR_WIDTH:
        if value.dtype is SINGLE:
            return value.tobytes(), size
        if value.dtype is _DOUBLE:
            return Doubles(value.tobytes()), size
    return copy_value(value)


def unpack_vector(value: Any) -> Any:
    return np.frombuffer(value, PACKED_TYPES[type(value)]) if isinstance(value, bytes) else value


def to_array(value: Any) -> NDArray[Any]:
    """From an array of NumPy, JAX or PyTorch, wherever it lies. It may share their memory."""
    if hasattr(value, "detach"):  # a PyTorch tensor, which may be on a GPU or in a graph
        value = value.detach().cpu()
        if "bfloat16" in str(getattr(value, "dtype", "")):  # which numpy does not have
            value = value.float()
    array = np.asarray(value)
    return array.astype(SINGLE) if array.dtype.type.__name__ == "bfloat16" else array


def to_number(value: Any) -> float | None:
    """One number from a scalar, or from an array or tensor that holds only one."""
    if value is None:
        return None
    numbers = np.asarray(copy_value(value)[0], dtype=np.float64)
    if numbers.size != 1:
        raise ValueError(f"it must be one number, not {numbers.size}")
    return float(numbers.item())


def to_whole_number(value: Any, least: int, most: int) -> int:
    number = int(value)
    if number != value or not least <= number <= most:
        raise ValueError(f"it must be a whole number from {least} to {most}")
    return number


def to_labels(value: Any, earlier: dict[str, str]) -> dict[str, str]:
    """The labels as text, added to the earlier ones, which keep their values."""
    if not isinstance(value, Mapping):
        raise TypeError("it must map names to text")
    given = {as_name(k, "a label"): as_name(v, k) for k, v in value.items() if v is not None}
    if len(labels := given | earlier) > MAX_LABELS:
        raise ValueError(f"it has {len(labels)} names; the limit is {MAX_LABELS}")
    return dict(sorted(labels.items()))


def to_extras(value: Any) -> dict[str, float | None] | None:
    if value is None:
        return None
    if not isinstance(value, Mapping):
        raise TypeError("it must map names to numbers")
    return {_key(name): to_number(number) for name, number in value.items()}


def to_flag_names(value: Any) -> list[str]:
    """Names from one flag or several. A numbered enum goes by its name, and 0 is no flag."""
    several = isinstance(value, list | tuple | set | frozenset) or np.ndim(value)
    flags = (
        flag.name if isinstance(flag, Enum) and not isinstance(flag, str) else flag
        for flag in (value if several else [value])
    )
    return sorted({as_flag(flag) for flag in flags if flag})


def _key(name: object) -> str:
    """Spelled as the same value is where it is the action."""
    return str(_simplify(name) if isinstance(name, Enum) else name)


def _copy_items(items: list[Any] | tuple[Any, ...], depth: int) -> tuple[list[Any], int]:
    if len(items) > MAX_VECTOR_WIDTH:
        raise TooWideError
    if NUMBER_OR_NONE.issuperset(map(type, items)):
        return list(items), len(items)
    copies, total = [], 0
    for item in items:
        copy, size = copy_value(item, depth + 1)
        copies.append(copy)
        if (total := total + size) > MAX_VECTOR_WIDTH:
            raise TooWideError
    return copies, total


def _simplify(value: Any) -> Any:
    """One move towards a type that `copy_value` knows."""
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, int) or isinstance(value, str) else value.name
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    if not any(hasattr(value, name) for name in ("detach", "__array__", "__len__")):
        raise TypeError(f"its type, {type(value).__name__}, is no number, name or array")
    array = to_array(value)
    if array.dtype.kind in "fiub" and array.ndim:
        return array
    if array.dtype.kind in "fiubU" or (array.dtype.kind == "O" and array.ndim):
        return array.tolist()
    raise TypeError(f"a {type(value).__name__} of {array.dtype} does not hold real numbers")
