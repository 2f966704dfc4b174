"""What a value means for each of a step's fields, however other programs spell it.

Each reader takes a value that is not None. It returns ours, or None for an absent one, or raises.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from math import isfinite
from typing import Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_LABELS, MAX_NAME_CHARS
from gh_stream.records.frame import Floats
from gh_stream.records.identity import as_flag, as_name
from gh_stream.records.step import as_outcome

ID_FIELDS = ("run_id", "match_id", "episode_id")
LABEL_FIELDS = (
    *("game", "agent", *ID_FIELDS, "opponent", "role", "seed", "team"),
    *("player", "event_id", "winner"),
)
END_FIELDS = ("terminated", "truncated")
VECTOR_FIELDS = (
    *("state", "action", "optimal_action"),
    *("action_prob", "action_logits", "action_values"),
)
TICKS_A_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNIX_SECONDS = (1e9, 4e9)  # the years 2001 to 2096

TRUTH = dict.fromkeys(("1", "t", "y"), True) | dict.fromkeys(("0", "f", "n"), False) | {"": None}
# YAML reads an unquoted `yes` or `on` as true, which must still match the word in a log.
_AS_DIGITS = dict.fromkeys(("true", "yes", "on"), "1") | dict.fromkeys(("false", "no", "off"), "0")


def value_key(value: object) -> str:
    """One spelling for a value, whatever its type, letter case and surrounding spaces.

    >>> {value_key(value) for value in (True, 1, 1.0, "1.0", " TRUE", "yes")}
    {'1'}
    """
    text = str(value).strip().casefold()
    return _AS_DIGITS.get(text) or text.removesuffix(".0")


def read_name(value: Any) -> str | None:
    if type(value) in (int, str) and len(text := str(value)) <= MAX_NAME_CHARS and text.isascii():
        return text.strip() or None  # the usual case, of which there may be millions
    if isinstance(value, list | dict | bytes):
        raise _not("text or a number", value)
    # pandas writes NaN for a missing value.
    return (as_name(value, "it") or None) if value == value else None


def read_plain_names(values: list[Any]) -> list[str | None] | None:
    """As `read_name` of each, many times quicker, if all are short ASCII text or absent.

    >>> read_plain_names([" a", None, ""]), read_plain_names(["a", 1])
    (['a', None, None], None)
    """
    if not set(map(type, values)) <= {str, type(None)}:
        return None
    texts = list(filter(None, values))
    if max(map(len, texts), default=0) > MAX_NAME_CHARS or not "".join(texts).isascii():
        return None
    return [(value.strip() or None) if value else None for value in values]


def read_flags(value: Any) -> tuple[str, ...] | None:
    """
    >>> read_flags([" Win", 2.0, "", "hit"]), read_flags(False)
    (('win', '2', 'hit'), None)
    """
    names = (read_name(each) for each in (value if isinstance(value, list) else [value]) if each)
    return tuple(as_flag(name) for name in names if name) or None


def read_number(value: Any) -> float:
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    # Python alone reads 1_2 as twelve.
    if isinstance(value, float | int) or (isinstance(value, str) and "_" not in value):
        try:
            return float(value)
        except (ValueError, OverflowError):
            pass
    raise _not("one number", value)


def unix_unit(times: Floats) -> Floats:
    """How many of each time make a second, where it is a Unix time of this century in some unit.

    >>> unix_unit(np.array([50.0, 1.76e9, 1.76e12, 1.76e18])).tolist()
    [1.0, 1.0, 1000.0, 1000000000.0]
    """
    ticks = np.ones(len(times))
    if (times >= UNIX_SECONDS[0] * 1e3).any():
        for unit in TICKS_A_SECOND.values():
            ticks[(times >= UNIX_SECONDS[0] * unit) & (times < UNIX_SECONDS[1] * unit)] = unit
    return ticks


def _seconds(value: Any) -> float | None:
    try:
        return read_number(value)
    except BadRecordError:
        if isinstance(value, str) and not value.strip():
            return None
    try:
        time = value if isinstance(value, datetime) else datetime.fromisoformat(value.strip())
    except (ValueError, AttributeError, TypeError):
        raise _not("seconds or an ISO 8601 time", value) from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _truth(value: Any) -> bool | None:
    if (key := value_key(value)) not in TRUTH and value == value:
        raise _not("true or false", value)
    return TRUTH.get(key)


def _whole_number(least: int, most: int, value: Any) -> int | None:
    if value != value:
        return None
    try:
        number = value if type(value) is int else msgspec.convert(value, int, strict=False)
        if least <= number <= most:
            return number
    except msgspec.ValidationError:
        pass
    raise _not("a whole number" + (f" from {least}" if least >= 0 else ""), value)


def _total(value: Any) -> float:
    if not isfinite(number := read_number(value)):
        raise _not("a finite number", value)
    return number


def _vector(value: Any) -> Any:
    """Its numbers are read once its neighbours in a frame are known."""
    return value if isinstance(value, list | dict) else read_number(value)


def _action(value: Any) -> Any:
    return value if isinstance(value, str) else _vector(value)


def _labels(value: Any) -> dict[str, str] | None:
    if not isinstance(value, dict) or len(value) > MAX_LABELS:
        raise _not(f"a mapping of at most {MAX_LABELS} names", value)
    pairs = ((as_name(name, "a label"), read_name(text)) for name, text in value.items())
    return dict(sorted((name, text) for name, text in pairs if text)) or None


def _not(expected: str, value: Any) -> BadRecordError:
    return BadRecordError(f"it must be {expected}, not {repr(value)[:40]}")


# Any other field is one number.
READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(LABEL_FIELDS, read_name),
    **dict.fromkeys(END_FIELDS, _truth),
    **dict.fromkeys(("state", "action_prob", "action_logits", "action_values"), _vector),
    **dict.fromkeys(("action", "optimal_action"), _action),
    "step_id": partial(_whole_number, -(2**63), 2**63 - 1),
    "training_step": lambda value: _whole_number(0, 2**53, read_number(value) // 1),
    "rank": lambda value: _whole_number(1, 2**31, read_number(value) // 1),
    "episode_length": partial(_whole_number, 0, 2**53),
    "episode_return": _total,
    "score": lambda value: None if value != value or value == "" else _total(value),
    "outcome": lambda value: (word := read_name(value)) and as_outcome(word),
    "event_flag": read_flags,
    "timestamp": _seconds,
    "labels": _labels,
    "extras": lambda value: value,
}
# In a file ranks may count from 0, which only the whole of it can show.
FILE_READERS = READERS | {"rank": lambda value: _whole_number(0, 2**31, read_number(value) // 1)}
