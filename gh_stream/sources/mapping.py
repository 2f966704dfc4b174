"""Apply `fields` to a batch. This defines their meaning for files, the tap and HTTP alike."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from gh_stream.config.fields import LABELS_PREFIX, FieldsConfig, Origin, parse_fields
from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Batch, Cells, combine
from gh_stream.records.frame import EXTRAS_PREFIX, Floats
from gh_stream.records.spelling import (
    END_FIELDS,
    ID_FIELDS,
    LABEL_FIELDS,
    TRUTH,
    read_name,
    read_number,
    value_key,
)
from gh_stream.records.step import STEP_FIELDS, VALUE_FIELDS, VERSION_KEY

OUR_KEYS = ("record", VERSION_KEY)  # a row with one of these is in our terms, and never mapped
EVENT_IDS = ("event_id", "eventId", "message_id", "msg_id", "uuid", "id")

# In these, a value that `values` doesn't list says that nothing happened. Elsewhere it stands.
_MARK_FIELDS = (*END_FIELDS, "outcome", "event_flag")
_MAX_NAMES_LISTED = 60


class Mapper:
    """Turns someone else's rows into ours, and knows which columns or dotted paths that takes."""

    def __init__(self, fields: FieldsConfig, wanted_labels: Sequence[str] = ()) -> None:
        """Unless `fields` maps labels, a wanted one is read from any column of its name."""
        self.origins = parse_fields(fields)
        self._optional = {
            LABELS_PREFIX + name: Origin((name,))
            for name in wanted_labels
            if name not in STEP_FIELDS and "labels" not in fields
        }
        self.origins |= self._optional
        own = [name for name in STEP_FIELDS if self.origins.get(name) != Origin(())]
        self.uses = {name: {name} for name in own}  # by path, our fields
        for name, origin in self.origins.items():
            for path in origin.paths:
                self.uses.setdefault(path, set()).add(name)
        # A row with none of these is no step: a line of settings, say.
        labels = set(LABEL_FIELDS) - {"match_id", "episode_id"} | self._optional.keys()
        self.step_paths = [path for path, names in self.uses.items() if names - labels]
        self.paths = [*dict.fromkeys([*self.uses, *STEP_FIELDS, *OUR_KEYS, "end"])]

    def __call__(self, batch: Batch) -> Batch:
        return _MappedBatch(batch, self.origins) if self.origins else batch

    def is_measure(self, path: str) -> bool:
        """Whether nothing is lost by reading it as floating point, as it would be from an id."""
        return all(
            (name in VALUE_FIELDS or name.startswith(EXTRAS_PREFIX))
            and (name not in self.origins or self.origins[name].values is None)
            for name in self.uses.get(path, ["an unknown field"])
        )

    def locate(self, header: Sequence[str], where: object) -> dict[str, int]:
        """The place in a header of each path, or of the column that a dotted path starts in."""
        places, found = {}, set()
        plain = [plain_column(name) for name in header]
        for path in (*self.uses, "end", *EVENT_IDS):
            for name in dict.fromkeys((path, path.split(".")[0])):
                matches = [at for at, column in enumerate(header) if column.strip() == name]
                matches = matches or [at for at, c in enumerate(plain) if c == plain_column(name)]
                if len(matches) > 1 and path in self.uses:
                    raise GhStreamError(f"{where} has {len(matches)} columns called {name!r}")
                if matches:
                    places[name] = matches[0]
                    found.add(path)
                    break
        self.require(found, header, where)
        return places

    def require(self, found: set[str], columns: Sequence[str], where: object) -> None:
        """Refuse input that has no step field, or lacks a mapped column and our own name for it."""
        listed = f"Its columns are {list_names(columns)}"
        for name, origin in self.origins.items():
            missing = [path for path in origin.paths if path not in found]
            if name in self._optional:
                continue
            if missing and (name not in found or len(missing) < len(origin.paths)):
                nearest = get_close_matches(missing[0], columns, 1)
                hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                raise GhStreamError(
                    f"fields.{name} names {missing[0]!r}, which {where} does not have.{hint} "
                    + listed
                )
        if found.isdisjoint(self.step_paths):
            raise GhStreamError(
                f"{where} has no step field, such as step_id, action or reward. {listed}. Name "
                "them under `fields` in a config (`gh-stream init` proposes one), or choose "
                "another --source"
            )


def field_mapper(fields: FieldsConfig) -> Mapper | None:
    return Mapper(fields) if fields else None


def list_names(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_MAX_NAMES_LISTED])
    more = len(names) - _MAX_NAMES_LISTED
    return f"{listed} and {more} more" if more > 0 else listed or "none"


def plain_column(name: str) -> str:
    """A column's name without the differences that people and spreadsheets put in.

    >>> {plain_column(name) for name in ("step_id", " Step ID ", "stepId", "# step-id")}
    {'stepid'}
    """
    return re.sub(r"[\s_#-]+", "", name.casefold())


class _MappedBatch(Batch):
    def __init__(self, batch: Batch, origins: dict[str, Origin]) -> None:
        self._batch, self._origins = batch, origins
        self.size = batch.size
        self.extras = [name for name in origins if name.startswith(EXTRAS_PREFIX)]
        self._nothing = Cells.all(None, batch.size)
        marked = [(batch.cells(key) or self._nothing).present() for key in OUR_KEYS]
        self._is_ours = marked[0] | marked[1]

    def numbers(self, path: str) -> Floats | None:
        origin = self._origins.get(path)
        if origin is None or self._is_ours.all():
            return self._batch.numbers(path)
        arrays = [a for each in origin.paths if (a := self._batch.numbers(each)) is not None]
        if origin.values is not None or self._is_ours.any() or len(arrays) != len(origin.paths):
            return None
        if not arrays or (origin.is_list and any(a.ndim > 1 and np.isnan(a).any() for a in arrays)):
            return None
        array = np.column_stack(arrays) if origin.is_list else arrays[0]
        if (absent := np.isnan(array)).any():
            if origin.paths != (path,) and self._batch.cells(path, path):
                return None
            if origin.is_list:
                array[absent & ~absent.all(axis=1, keepdims=True)] = np.inf
        return array / origin.ticks_a_second if origin.ticks_a_second else array

    def cells(self, path: str, field: str = "") -> Cells | None:
        own = self._batch.cells(path, field)
        parts = [name for name in self._origins if name.startswith(LABELS_PREFIX)]
        if path == "labels" and parts:
            names = [name.removeprefix(LABELS_PREFIX) for name in parts]
            columns = [own or self._nothing, *(self._mapped(name, None) for name in parts)]
            return combine(columns, partial(_labels, names))
        return self._mapped(path, own) if path in self._origins else own

    def _mapped(self, name: str, own: Cells | None) -> Cells:
        """Where a row lacks their column, our own name for the field is used."""
        origin, own = self._origins[name], own or self._nothing
        if not origin.paths:
            return self._nothing.unless(self._is_ours, own)
        columns = [self._batch.cells(path, name) or self._nothing for path in origin.paths]
        cells = combine(columns, partial(_join, name, origin)) if origin.is_list else columns[0]
        lacking = ~cells.present()
        if (listed := origin.values) is not None:
            cells = cells.map(
                lambda v: listed.get(value_key(v), None if name in _MARK_FIELDS else v)
            )
        if ticks := origin.ticks_a_second:
            cells = cells.map(lambda value: read_number(value) / ticks)
        return cells.unless(lacking | self._is_ours, own)


def _labels(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    own, *mapped = values
    given = {name: value for name, value in zip(names, mapped, strict=True) if value is not None}
    return own | given if isinstance(own, dict) else given


def _join(name: str, origin: Origin, values: tuple[Any, ...]) -> Any:
    if name in ID_FIELDS:
        return "/".join("" if value is None else read_name(value) or "" for value in values)
    if name != "event_flag":
        return list(values)
    # A column of true and false raises the flag that has the column's name.
    raised = [TRUTH.get(value_key(value)) for value in values]
    flags = zip(origin.paths, values, raised, strict=True)
    return [value if is_raised is None else is_raised and path for path, value, is_raised in flags]
