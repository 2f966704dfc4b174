"""`fields` and `mappings`: our name for a step field, and where someone else's records keep it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from gh_stream.config.mistakes import explain
from gh_stream.config.section import Section
from gh_stream.errors import BadRecordError, ConfigError
from gh_stream.limits import MAX_EXTRAS, MAX_LABELS, MAX_MAPPINGS, MAX_NESTING
from gh_stream.records.spelling import (
    ID_FIELDS,
    READERS,
    TICKS_A_SECOND,
    VECTOR_FIELDS,
    read_number,
    value_key,
)
from gh_stream.records.step import STEP_FIELDS, as_outcome

# As written in the file. `parse_mappings` checks them.
FieldsConfig = dict[str, Any]
MappingsConfig = list[dict[str, Any]]

LABELS_PREFIX = "labels."
_MOST_NAMES = {"extras": MAX_EXTRAS, "labels": MAX_LABELS}
_LIST_FIELDS = (*VECTOR_FIELDS, *ID_FIELDS, "event_id", "event_flag")

_Column = str | int
_Scalar = str | bool | int | float | None


class _LongForm(Section):
    column: _Column | None = msgspec.field(name="from", default=None)
    values: dict[Any, _Scalar] | None = None
    unit: str | None = None
    default: _Scalar = None
    value: _Scalar | UnsetType = UNSET


class _Entry(Section):
    when: dict[_Column, _Scalar | list[_Scalar]] | None = None
    each: str | list[str] | None = None
    fields: FieldsConfig | None = None


@dataclass(frozen=True)
class Origin:
    """Where one of our fields comes from. With no paths, it is the constant `default`."""

    paths: tuple[str, ...]
    is_list: bool = False
    values: Mapping[str, _Scalar] | None = None  # keyed by `value_key`
    ticks_a_second: float | None = None
    default: _Scalar = None


LEFT_OUT = Origin(())


@dataclass(frozen=True)
class RowMapping:
    """One way to make rows of a record. Named extras and labels appear as `extras.<name>`, etc."""

    origins: dict[str, Origin]
    # By path, the `value_key`s that fit. None among them stands for an absent value.
    when: dict[str, tuple[str | None, ...]] = field(default_factory=dict)
    each: tuple[str, ...] = ()  # lists within lists, from the outside in


def parse_mappings(fields: FieldsConfig, mappings: Sequence[Any] = ()) -> list[RowMapping]:
    """Each mapping with the top-level `fields`. Without any, those fields alone are one."""
    if len(mappings) > MAX_MAPPINGS:
        raise ConfigError(f"there are {len(mappings)} mappings; the limit is {MAX_MAPPINGS}")
    shared = parse_fields(fields)
    parsed = [_mapping(given, shared, f"mappings[{at}]") for at, given in enumerate(mappings)]
    return parsed or [RowMapping(shared)]


def parse_fields(fields: FieldsConfig, where: str = "fields") -> dict[str, Origin]:
    origins = dict(pair for name, given in fields.items() for pair in _parse(name, given, where))
    for kind, most in _MOST_NAMES.items():
        if sum(name.startswith(f"{kind}.") for name in origins) > most:
            raise ConfigError(f"{where}.{kind} has more than the limit of {most} names")
    return origins


def _mapping(given: Any, shared: dict[str, Origin], where: str) -> RowMapping:
    try:
        entry = msgspec.convert(given, _Entry)
    except msgspec.ValidationError as error:
        raise ConfigError(explain(error, _Entry, where)) from None
    when = {}
    for path, wanted in (entry.when or {}).items():
        values = wanted if isinstance(wanted, list) else [wanted]
        when[str(path)] = tuple(None if value is None else value_key(value) for value in values)
    each = (entry.each,) if isinstance(entry.each, str) else tuple(entry.each or ())
    if len(each) > MAX_NESTING:
        raise ConfigError(f"{where}.each may name at most {MAX_NESTING} lists")
    return RowMapping(shared | parse_fields(entry.fields or {}, f"{where}.fields"), when, each)


def _parse(name: str, given: Any, where: str) -> Iterator[tuple[str, Origin]]:
    if name not in STEP_FIELDS:
        raise ConfigError(_unknown(name, given, where))
    if name in _MOST_NAMES and isinstance(given, list | dict):
        named = given.items() if isinstance(given, dict) else zip(given, given, strict=True)
        for part, source in named:
            yield f"{name}.{part}", _origin(f"{name}.{part}", source, f"{where}.{name}.{part}")
    else:
        yield name, _origin(name, given, f"{where}.{name}")


def _unknown(name: str, given: Any, where: str) -> str:
    problem = f"{where}: {name!r} is not a step field"
    if nearest := get_close_matches(name.lower(), STEP_FIELDS, 1):
        return f"{problem}. Did you mean {nearest[0]!r}?"
    if given in STEP_FIELDS:
        return f"{problem}. Our name comes first, as in `{given}: {name}`"
    return f"{problem}. The step fields are {', '.join(STEP_FIELDS)}"


def _origin(name: str, given: Any, where: str) -> Origin:
    try:
        source = msgspec.convert(given, _Column | list[_Column] | _LongForm | None)
    except msgspec.ValidationError as error:
        raise ConfigError(
            f"{where} must be a column, a list of columns, {{value: constant}} or "
            f"{{from: column, values: {{theirs: ours}}}}: {error}"
        ) from None
    if source is None:
        return LEFT_OUT
    if isinstance(source, _LongForm):
        return _long_origin(name, source, where)
    if not isinstance(source, list):
        return Origin((str(source),))
    if name not in _LIST_FIELDS:
        raise ConfigError(f"{where} takes one column; {', '.join(_LIST_FIELDS)} take a list")
    return Origin(tuple(map(str, source)), is_list=True)


def _long_origin(name: str, source: _LongForm, where: str) -> Origin:
    if source.value is not UNSET:
        if source != _LongForm(value=source.value):
            raise ConfigError(f"{where}: `value` is a constant. To translate, write `values`")
        return Origin((), default=_checked(name, source.value, f"{where}.value"))
    if source.column is None:
        raise ConfigError(f"{where} needs `from: column` or `value: constant`")
    if source.unit and (name != "timestamp" or source.unit not in TICKS_A_SECOND):
        raise ConfigError(f"{where}: only timestamp has a unit, which is s, ms, us or ns")
    return Origin(
        (str(source.column),),
        values=_translation(name, source.values, f"{where}.values"),
        ticks_a_second=TICKS_A_SECOND.get(source.unit or ""),
        default=_checked(name, source.default, f"{where}.default"),
    )


def _checked(name: str, constant: _Scalar, where: str) -> _Scalar:
    """Refuse a constant that every row would then be rejected for."""
    if constant is not None and not name.startswith(LABELS_PREFIX):
        try:
            read: Callable[[Any], Any] = READERS.get(name, read_number)
            read(constant)
        except (ValueError, OverflowError) as error:
            raise ConfigError(f"{where}: {error}") from None
    return constant


def _translation(
    name: str, values: dict[Any, _Scalar] | None, where: str
) -> dict[str, _Scalar] | None:
    if values is None:
        return None
    if name == "outcome":
        try:
            values = {k: v if v is None else as_outcome(str(v)) for k, v in values.items()}
        except BadRecordError as error:
            raise ConfigError(f"{where}: {error}") from None
    return {value_key(theirs): ours for theirs, ours in values.items()}
