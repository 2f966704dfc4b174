"""Apply `fields` and `mappings` to a batch. This is their meaning in files, the tap and HTTP."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from gh_stream.config import Config
from gh_stream.config.fields import (
    LABELS_PREFIX,
    LEFT_OUT,
    FieldsConfig,
    MappingsConfig,
    Origin,
    RowMapping,
    parse_fields,
    parse_mappings,
)
from gh_stream.errors import GhStreamError
from gh_stream.limits import MAX_MAPPINGS, MAX_NESTING
from gh_stream.records.batch import Batch, Cells, Layout, ParsedBatch, combine, look_up
from gh_stream.records.frame import EXTRAS_PREFIX, Bools, Floats, Ints
from gh_stream.records.identity import OUTCOMES
from gh_stream.records.plain import LISTED
from gh_stream.records.spelling import (
    END_FIELDS,
    ID_FIELDS,
    LABEL_FIELDS,
    TRUTH,
    read_name,
    read_number,
    value_key,
)
from gh_stream.records.step import JOIN_FIELDS, STEP_FIELDS, VALUE_FIELDS, VERSION_KEY
from gh_stream.records.step_table import TOTAL_FIELDS, UNTRANSLATED
from gh_stream.sources.nesting import Nest, Record

OUR_KEYS = ("record", VERSION_KEY)  # a row with one of these is in our terms, and never mapped
EVENT_IDS = ("event_id", "eventId", "message_id", "msg_id", "uuid", "id")

# Lists with these names need no `each`. The first two kinds lie within a match.
_STEP_LISTS = ("steps", "turns", "moves", "frames", "trajectory", "transitions")
_PLAYER_LISTS = ("players", "agents", "seats")
RECORD_LISTS = ("episodes", "matches", "games", "results", "records", "rows", "events", "data")
_RESULT_FIELDS = {"outcome", "rank", "score", "winner", *END_FIELDS, *TOTAL_FIELDS}
_NAMING_FIELDS = {"game", "agent", "player", "event_id", "step_id", "timestamp", *ID_FIELDS}
# In these, a value that `values` doesn't list says that nothing happened. Elsewhere it stands.
_MARK_FIELDS = (*END_FIELDS, "outcome", "event_flag")
_MAX_NAMES_LISTED = 60
_AS_IT_IS = RowMapping({})


class Mapper:
    """Turns someone else's records into our rows, and knows which columns or paths that takes."""

    def __init__(
        self,
        fields: FieldsConfig,
        wanted_labels: Sequence[str] = (),
        mappings: MappingsConfig | None = None,
    ) -> None:
        """Unless the config maps labels, a wanted one is read from any column of its name."""
        self.origins = parse_fields(fields)
        self.has_mappings = bool(mappings)
        self._given = parse_mappings(fields, mappings or ())
        self.named = {name for mapping in self._given for name in mapping.origins}
        has_labels = any(name.split(".")[0] == "labels" for name in self.named)
        wanted = {
            LABELS_PREFIX + name: Origin((name,))
            for name in wanted_labels
            if name not in STEP_FIELDS and not has_labels
        }
        unread = dict.fromkeys(self._not_read_by_our_name(), LEFT_OUT)
        self.mappings = [replace(m, origins=unread | wanted | m.origins) for m in self._given]
        self.uses: dict[str, set[str]] = {}  # by path, our fields
        for mapping in self.mappings:
            for path, name in _uses(mapping):
                self.uses.setdefault(path, set()).add(name)
        # A row with none of these is no step: a line of settings, say.
        labels = set(LABEL_FIELDS) - {"match_id", "episode_id"} | wanted.keys()
        self.step_paths = [path for path, names in self.uses.items() if names - labels]
        roots = {path.split(".")[0] for path in self.uses}
        self._lists = [n for n in (*_STEP_LISTS, *_PLAYER_LISTS, *RECORD_LISTS) if n not in roots]
        self.paths = [*dict.fromkeys([*self.uses, *STEP_FIELDS, *OUR_KEYS, "end", *self._lists])]

    @classmethod
    def of(cls, config: Config, wanted_labels: Sequence[str] = ()) -> "Mapper":
        return cls(config.fields, [*config.labels_in_use, *wanted_labels], config.mappings)

    def __call__(self, batch: Batch) -> "MappedBatch":
        nest = self._opened(Nest.of(batch)) if batch.has_no_header else Nest.of(batch)
        is_ours = np.zeros(len(nest), bool)
        for key in OUR_KEYS:
            is_ours |= (nest.cells(key) or nest.nothing).present()
        parts = [_Part(_AS_IT_IS, 0, nest.take(is_ours))] if is_ours.any() else []
        theirs, fits = nest.take(~is_ours) if parts else nest, _Conditions()
        for number, mapping in enumerate(self.mappings):
            parts.append(_Part(mapping, number, fits.rows(theirs, mapping)))
        return MappedBatch(self, batch, nest, [part for part in parts if len(part.nest)])

    def is_measure(self, path: str) -> bool:
        """Whether nothing is lost by reading it as floating point, as it would be from an id."""
        return all(
            (name in VALUE_FIELDS or name.startswith(EXTRAS_PREFIX))
            and all(m.origins.get(name, LEFT_OUT).values is None for m in self.mappings)
            for name in self.uses.get(path, ["an unknown field"])
        )

    def list_in(self, record: Record) -> str | None:
        """The key of the rows that a record holds, if it is not a row itself."""
        if LISTED in record:
            return LISTED
        for key in filter(record.__contains__, self._lists):
            if _is_list_of_objects(record[key]) and not self._is_row(record, key):
                return key
        return None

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
        # A header shows neither what is in a list, nor which kinds of record the file has.
        sure = [at for at, each in enumerate(self.mappings) if not each.each and not each.when]
        self.require(found, header, where, sure)
        return places

    def require(
        self, found: set[str], columns: Sequence[str], where: object, fitted: Iterable[int] = (0,)
    ) -> None:
        """Refuse input that has no step field, or lacks a mapped column and our own name for it.

        `fitted` are the numbers of the mappings that made rows.
        """
        listed = f"Its columns are {list_names(columns)}"
        for number in fitted:
            for name, origin in self._given[number].origins.items():
                missing = [path for path in origin.paths if path not in found]
                is_spared = name in found and len(missing) == len(origin.paths)
                if missing and not is_spared and origin.default is None:
                    nearest = get_close_matches(missing[0], columns, 1)
                    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                    entry = "" if self.origins.get(name) == origin else f"mappings[{number}]."
                    raise GhStreamError(
                        f"{entry}fields.{name} names {missing[0]!r}, which {where} does not "
                        f"have.{hint} {listed}"
                    )
        if found.isdisjoint(self.step_paths) and not self.has_mappings:
            hint = "" if self.named else " (`gh-stream init` proposes one)"
            raise GhStreamError(
                f"{where} has no step field, such as step_id, action or reward. {listed}. Name "
                f"them under `fields` in a config{hint}, or choose another --source"
            )

    def _not_read_by_our_name(self) -> set[str]:
        """The fields whose name, as that of a column, is known to mean something else."""
        paths = {path for m in self._given for o in m.origins.values() for path in o.paths}
        unread = paths.intersection(JOIN_FIELDS) - self.named
        if self.has_mappings:
            # A roster's `rank` is no place in the match, and a kill's `team` is not the victim's.
            unread |= self.named.intersection(STEP_FIELDS) - _NAMING_FIELDS
            unread |= _RESULT_FIELDS if self.named & _RESULT_FIELDS else set()
        return unread

    def _opened(self, nest: Nest) -> Nest:
        """Go into the lists that need no `each`, as deep as they go."""
        for _ in range(MAX_NESTING):
            values = (v for cells in map(nest.cells, self._lists) if cells for v in cells.values)
            if not nest.cells(LISTED) and not any(map(_is_list_of_objects, values)):
                break
            records = list(map(nest.record, range(len(nest))))
            keys = list(map(self.list_in, records))
            if not any(keys):
                break
            nest = nest.opened(
                list(map(self._inherited, records, keys)),
                [record[key] if key else [{}] for record, key in zip(records, keys, strict=True)],
                np.array([key in _STEP_LISTS or key in _PLAYER_LISTS for key in keys]),
            )
        return nest

    def _inherited(self, record: Record, key: str | None) -> Record:
        """Rows inherit what is said around them, but for a step's own values, such as a reward."""
        if key is None:
            return record
        own = self._roots_of_values[key in _STEP_LISTS]
        return {name: value for name, value in record.items() if name != key and name not in own}

    @cached_property
    def _roots_of_values(self) -> dict[bool, set[str]]:
        """By whether the rows are steps. Others take the time of the record around them."""
        values = {True: set(VALUE_FIELDS), False: set(VALUE_FIELDS) - {"timestamp"}}
        return {
            are_steps: {path.split(".")[0] for path, uses in self.uses.items() if uses & names}
            for are_steps, names in values.items()
        }

    def _is_row(self, record: Record, key: str) -> bool:
        """Whether a record that has this list is a row itself, as a step that lists players is."""
        signs = {"step_id", "state", "action"}
        signs |= {"when", "each", "agent", "player"} if self.has_mappings else set()
        signs |= {"reward"} if key in (*_PLAYER_LISTS, "events") else set()
        signs |= {"agent"} if key in _PLAYER_LISTS else set()
        paths = (path for path, uses in self.uses.items() if uses & signs)
        return any(look_up(record, path) is not None for path in (*OUR_KEYS, *paths))


def _uses(mapping: RowMapping) -> Iterator[tuple[str, str]]:
    """Each path that it reads, with what for."""
    yield from ((name, name) for name in STEP_FIELDS if mapping.origins.get(name) != LEFT_OUT)
    yield from ((path, name) for name, origin in mapping.origins.items() for path in origin.paths)
    yield from ((path, "when") for path in mapping.when)
    yield from ((path, "each") for path in mapping.each)


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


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


class _Conditions:
    """Finds the rows of mappings. A column that several of them test is read once."""

    def __init__(self) -> None:
        self._keys = cache(self._read_keys)

    def rows(self, nest: Nest, mapping: RowMapping) -> Nest:
        """A condition is met in the record, or else in the item."""
        for path in mapping.each:
            nest = nest.items(path)
        if not mapping.when:
            return nest
        fits = np.ones(len(nest), bool)
        for path, wanted in mapping.when.items():
            is_met, is_absent = np.zeros(len(nest), bool), np.ones(len(nest), bool)
            for level in nest.levels:
                if keys := self._keys(level.cells, path):
                    is_met |= keys.among(set(wanted) - {None})[level.rows]
                    is_absent &= ~keys.present()[level.rows]
            fits &= is_met | (is_absent & (None in wanted))
        return nest.take(fits)

    @staticmethod
    def _read_keys(cells_of: Any, path: str) -> Cells | None:
        cells: Cells | None = cells_of(path, LABELS_PREFIX)  # read as text, as a label is
        return cells and cells.map(lambda value: value_key(value) or None).distinct()


class _Part(NamedTuple):
    """The rows that one mapping makes."""

    mapping: RowMapping
    number: int
    nest: Nest

    def cells(self, path: str, field: str) -> Cells | None:
        origins = self.mapping.origins
        if path == UNTRANSLATED:
            return self._untranslated()
        own = self._read(path) if path in origins else self.nest.cells(path, field)
        if path == "labels" and (named := [n for n in origins if n.startswith(LABELS_PREFIX)]):
            names = [name.removeprefix(LABELS_PREFIX) for name in named]
            columns = [each or self.nest.nothing for each in (own, *map(self._read, named))]
            return combine(columns, partial(_labels, names))
        return own

    def _read(self, name: str) -> Cells | None:
        """Where a row lacks their column, it gets the default, or else what has our own name."""
        origin, nest = self.mapping.origins[name], self.nest
        default = None if origin.default is None else Cells.all(origin.default, len(nest))
        if not origin.paths:
            return default
        columns = [nest.cells(path, name) or nest.nothing for path in origin.paths]
        cells = combine(columns, partial(_join, name, origin)) if origin.is_list else columns[0]
        if default:  # Protobuf and many databases write empty text for a missing value
            cells = cells.map(lambda value: None if value == "" else value)
        is_lacking = ~cells.present()
        if origin.values is not None:
            cells = cells.map(partial(_translated, name, origin))
        if ticks := origin.ticks_a_second:
            cells = cells.map(lambda value: read_number(value) / ticks)
        if not is_lacking.any():
            return cells
        return cells.unless(is_lacking, default or nest.cells(name, name) or nest.nothing)

    def _untranslated(self) -> Cells | None:
        origin = self.mapping.origins.get("outcome", LEFT_OUT)
        if origin.values is None or origin.default is not None:
            return None
        known = {*origin.values, *OUTCOMES}
        cells = self.nest.cells(origin.paths[0], "outcome")
        return cells and cells.map(lambda v: None if value_key(v) in known else str(v)[:60])

    def places(self) -> Ints:
        """Tells apart the rows that are made of one event."""
        paths = self.mapping.origins.get("event_id", Origin(("event_id",))).paths
        return self.nest.places_within(paths[0] if paths else None) * MAX_MAPPINGS + self.number


class MappedBatch(Batch):
    """The rows that mappings make of a batch, in the order of its records."""

    layout: Layout

    def __init__(self, mapper: Mapper, batch: Batch, nest: Nest, parts: list[_Part]) -> None:
        self._mapper, self._batch, self._nest, self._parts = mapper, batch, nest, parts
        self._sizes = [len(part.nest) for part in parts]
        self._order = _ints(part.nest.records for part in parts).argsort(kind="stable")
        self.size, self.has_no_header = len(self._order), batch.has_no_header
        self.extras = sorted(name for name in mapper.named if name.startswith(EXTRAS_PREFIX))
        self.fitted = [part.number for part in parts if part.mapping is not _AS_IT_IS]
        self._sources = self._each(part.nest.sources for part in parts)
        is_one_to_one = len(parts) == 1 and len(parts[0].nest.levels) == 1
        self._is_unchanged = is_one_to_one and self.size == batch.size
        self.layout = self._layout()

    def _layout(self) -> Layout:
        parts, records = self._parts, self._each(part.nest.records for part in self._parts)
        names_player = [p.mapping.origins.get("player", LEFT_OUT) != LEFT_OUT for p in parts]
        return Layout(
            sources=self._sources,
            records=records,
            places=self._each(part.places() for part in parts),
            is_in_match=self._each(part.nest.is_in_match for part in parts) > 0,
            names_player=np.repeat(np.array(names_player, bool), self._sizes)[self._order],
            unmapped=_count_distinct(self._nest.records) - _count_distinct(records),
            named=self._mapper.named,
            has_mappings=self._mapper.has_mappings,
        )

    def found(self, paths: Iterable[str]) -> set[str]:
        """Those of these paths at which any of its rows has a value."""

        def has(path: str) -> bool:
            if self._batch.numbers(path) is not None:
                return True
            columns = filter(None, (part.nest.cells(path) for part in self._parts))
            return any(cells.present().any() for cells in columns)

        return set(filter(has, paths))

    def cells(self, path: str, field: str = "") -> Cells | None:
        columns = [part.cells(path, field) for part in self._parts]
        if len(columns) == 1 or not any(columns):
            return next(iter(columns), None)
        filled = [own or part.nest.nothing for own, part in zip(columns, self._parts, strict=True)]
        values, codes = Cells.chained(filled)
        return Cells(values, codes[self._order])

    def numbers(self, path: str) -> Floats | None:
        """The quick way serves where all rows take the field alike, from their record."""
        origins = [part.mapping.origins.get(path) for part in self._parts]
        if not origins or len(self._nest.levels) > 1 or origins.count(origins[0]) < len(origins):
            return None
        paths = (path, *origins[0].paths) if origins[0] else (path,)
        items = (level for part in self._parts for level in part.nest.levels[1:])
        if any(level.cells(each, "") for level in items for each in paths):
            return None
        array = self._numbers_of_records(path, origins[0])
        return array if array is None or self._is_unchanged else array[self._sources]

    def _numbers_of_records(self, path: str, origin: Origin | None) -> Floats | None:
        if origin is None:
            return self._batch.numbers(path)
        arrays = [a for each in origin.paths if (a := self._batch.numbers(each)) is not None]
        is_plain = origin.values is None and origin.default is None
        if not arrays or not is_plain or len(arrays) != len(origin.paths):
            return None
        if origin.is_list and any(a.ndim > 1 and np.isnan(a).any() for a in arrays):
            return None
        array = np.column_stack(arrays) if origin.is_list else arrays[0]
        if (absent := np.isnan(array)).any():
            if origin.paths != (path,) and self._batch.cells(path, path):
                return None
            if origin.is_list:
                array[absent & ~absent.all(axis=1, keepdims=True)] = np.inf
        return array / origin.ticks_a_second if origin.ticks_a_second else array

    def record(self, row: int) -> dict[str, Any]:
        place, bounds = self._order[row], np.cumsum([0, *self._sizes])
        part = int(bounds.searchsorted(place, "right")) - 1
        return self._parts[part].nest.record(place - bounds[part])

    def payload(self, row: int) -> bytes:
        """Of a message that holds a list, only the row's own record."""
        if len(self._nest.levels) == 1:
            return self._batch.payload(self._sources[row])
        record = self._nest.record(int(self._nest.records.searchsorted(self.layout.records[row])))
        return ParsedBatch([self.record(row) if self.layout.is_in_match[row] else record]).payload(
            0
        )

    def origins(self, rows: Ints) -> list[str]:
        return self._batch.origins(self._sources[rows])

    def _each(self, of_parts: Iterable[Ints | Bools]) -> Ints:
        return _ints(of_parts)[self._order]


def _ints(arrays: Iterable[Ints | Bools]) -> Ints:
    return np.concatenate([np.empty(0, np.int64), *arrays])


def _count_distinct(rising: Ints) -> int:
    return int(np.count_nonzero(np.diff(rising, prepend=-1)))


def _translated(name: str, origin: Origin, value: Any) -> Any:
    key = value_key(value)
    if origin.values and key in origin.values:
        return origin.values[key]
    if origin.default is not None:
        return origin.default
    return value if name not in _MARK_FIELDS or (name == "outcome" and key in OUTCOMES) else None


def _labels(names: list[str], values: tuple[Any, ...]) -> dict[str, Any]:
    own, *mapped = values
    given = {name: value for name, value in zip(names, mapped, strict=True) if value is not None}
    return own | given if isinstance(own, dict) else given


def _join(name: str, origin: Origin, values: tuple[Any, ...]) -> Any:
    if name in (*ID_FIELDS, "event_id"):
        return "/".join("" if value is None else read_name(value) or "" for value in values)
    if name != "event_flag":
        return list(values)
    # A column of true and false raises the flag that has the column's name.
    raised = [TRUTH.get(value_key(value)) for value in values]
    flags = zip(origin.paths, values, raised, strict=True)
    return [value if is_raised is None else is_raised and path for path, value, is_raised in flags]
