"""`fields`: our name for a step field, and where someone else's records keep it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import msgspec

from gh_stream.errors import BadRecordError, ConfigError
from gh_stream.limits import MAX_EXTRAS, MAX_LABELS
from gh_stream.records.spelling import ID_FIELDS, TICKS_A_SECOND, VECTOR_FIELDS, value_key
from gh_stream.records.step import STEP_FIELDS, as_outcome

# As written in the file. `parse_fields` checks it.
FieldsConfig = dict[str, Any]

LABELS_PREFIX = "labels."
_MOST_NAMES = {"extras": MAX_EXTRAS, "labels": MAX_LABELS}
_LIST_FIELDS = (*VECTOR_FIELDS, *ID_FIELDS, "event_flag")

_Column = str | int
_Scalar = str | bool | int | float | None


class _Translated(msgspec.Struct, forbid_unknown_fields=True):
    column: _Column = msgspec.field(name="from")
    values: dict[Any, _Scalar] | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Origin:
    """Where one of our fields comes from. With no paths, it is left out."""

    paths: tuple[str, ...]
    is_list: bool = False
    values: Mapping[str, _Scalar] | None = None  # keyed by `value_key`
    ticks_a_second: float | None = None


def parse_fields(fields: FieldsConfig) -> dict[str, Origin]:
    """The origin of each mapped field. Named extras and labels appear as `extras.<name>`, etc."""
    origins = dict(pair for name, given in fields.items() for pair in _parse(name, given))
    for field, most in _MOST_NAMES.items():
        if sum(name.startswith(f"{field}.") for name in origins) > most:
            raise ConfigError(f"fields.{field} has more than the limit of {most} names")
    return origins


def _parse(name: str, given: Any) -> Iterator[tuple[str, Origin]]:
    if name not in STEP_FIELDS:
        raise ConfigError(_unknown(name, given))
    if name in _MOST_NAMES and isinstance(given, list | dict):
        named = given.items() if isinstance(given, dict) else zip(given, given, strict=True)
        for part, source in named:
            yield f"{name}.{part}", _origin(f"{name}.{part}", source)
    else:
        yield name, _origin(name, given)


def _unknown(name: str, given: Any) -> str:
    problem = f"fields: {name!r} is not a step field"
    if nearest := get_close_matches(name.lower(), STEP_FIELDS, 1):
        return f"{problem}. Did you mean {nearest[0]!r}?"
    if given in STEP_FIELDS:
        return f"{problem}. Our name comes first, as in `{given}: {name}`"
    return f"{problem}. The step fields are {', '.join(STEP_FIELDS)}"


def _origin(name: str, given: Any) -> Origin:
    try:
        source = msgspec.convert(given, _Column | list[_Column] | _Translated | None)
    except msgspec.ValidationError as error:
        raise ConfigError(
            f"fields.{name} must be a column, a list of columns, or "
            f"{{from: column, values: {{theirs: ours}}}}: {error}"
        ) from None
    if source is None:
        return Origin(())
    if isinstance(source, _Translated):
        if source.unit and (name != "timestamp" or source.unit not in TICKS_A_SECOND):
            raise ConfigError(f"fields.{name}: only timestamp has a unit, which is s, ms, us or ns")
        ticks = TICKS_A_SECOND.get(source.unit or "")
        return Origin((str(source.column),), False, _translation(name, source.values), ticks)
    if not isinstance(source, list):
        return Origin((str(source),))
    if name not in _LIST_FIELDS:
        raise ConfigError(f"fields.{name} takes one column; {', '.join(_LIST_FIELDS)} take a list")
    return Origin(tuple(map(str, source)), is_list=True)


def _translation(name: str, values: dict[Any, _Scalar] | None) -> dict[str, _Scalar] | None:
    if values is None:
        return None
    if name == "outcome":
        try:
            values = {k: v if v is None else as_outcome(str(v)) for k, v in values.items()}
        except BadRecordError as error:
            raise ConfigError(f"fields.outcome.values: {error}") from None
    return {value_key(theirs): ours for theirs, ours in values.items()}
