"""The spellings of a step's fields that other programs use, turned into ours."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from gh_stream.errors import BadRecordError

ID_FIELDS = ("run_id", "match_id", "episode_id")
LABEL_FIELDS = ("game", "agent", *ID_FIELDS, "opponent", "role", "seed", "team")
END_FIELDS = ("terminated", "truncated")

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


def respell(step: dict[str, Any]) -> dict[str, Any]:
    """
    >>> respell({"role": float("nan"), "terminated": "Yes", "timestamp": "1970-01-01T00:01"})
    {'role': None, 'terminated': True, 'timestamp': 60.0}
    """
    return {
        name: clean(value) if value is not None and (clean := _CLEANERS.get(name)) else value
        for name, value in step.items()
    }


def label(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    return value if value == value else None  # pandas writes NaN for a missing value


def flags(value: Any) -> Any:
    if isinstance(value, list):
        return [flag for item in value if (flag := _flag(label(item)))]
    return _flag(label(value))


def _flag(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _truth(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    return TRUTH.get(value_key(value), label(value))


def _seconds(value: Any) -> Any:
    if isinstance(value, str):
        try:
            return float(value) if value.strip() else None
        except ValueError:
            value = _iso_time(value)
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    return value


def _iso_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise BadRecordError(
            f"timestamp must be seconds or an ISO 8601 time, not {text[:40]!r}"
        ) from None


_CLEANERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*LABEL_FIELDS, "outcome"), label),
    **dict.fromkeys(END_FIELDS, _truth),
    "event_flag": flags,
    "timestamp": _seconds,
}
