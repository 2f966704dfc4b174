"""Apply `fields` and `mappings` to a batch. This is their meaning in files, the tap and HTTP."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, cached_property
from typing import Any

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
from gh_stream.limits import MAX_NESTING
from gh_stream.records.batch import Batch, Cells, look_up
from gh_stream.records.frame import EXTRAS_PREFIX
from gh_stream.records.plain import LISTED
from gh_stream.records.spelling import (
    END_FIELDS,
    ID_FIELDS,
    LABEL_FIELDS,
    value_key,
)
from gh_stream.records.step import JOIN_FIELDS, STEP_FIELDS, VALUE_FIELDS, VERSION_KEY
from gh_stream.records.step_table import TOTAL_FIELDS
from gh_stream.sources.column_names import list_names, plain_column
from gh_stream.sources.mapped_batch import AS_IT_IS, MappedBatch, Part
from gh_stream.sources.nesting import Nest, Record

OUR_KEYS = ("record", VERSION_KEY)  # a row with one of these is in our terms, and never mapped
EVENT_IDS = ("event_id", "eventId", "message_id", "msg_id", "uuid", "id")

# Lists with these names need no `each`. The first two kinds lie within a match.
_STEP_LISTS = ("steps", "turns", "moves", "frames", "trajectory", "transitions")
_PLAYER_LISTS = ("players", "agents", "seats")
RECORD_LISTS = ("episodes", "matches", "games", "results", "records", "rows", "events", "data")
_RESULT_FIELDS = {"outcome", "rank", "score", "winner", *END_FIELDS, *TOTAL_FIELDS}
_LABELS_TOO = (*JOIN_FIELDS, "luck")  # fields that matches can be sliced by only as labels
_NAMING_FIELDS = {"game", "agent", "player", "event_id", "step_id", "timestamp", *ID_FIELDS}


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
        given = [each for mapping in self._given for each in mapping.origins.items()]
        self.named = {name for name, origin in given if origin != LEFT_OUT}
        self._claimed = {path for _, origin in given for path in origin.paths}
        has_labels = any(name.split(".")[0] == "labels" for name, _ in given)
        wanted = {
            LABELS_PREFIX + name: Origin((name,))
            for name in wanted_labels
            if (name not in STEP_FIELDS or name in _LABELS_TOO) and not has_labels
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

    def __call__(self, batch: Batch) -> MappedBatch:
        nest = self._opened(Nest.of(batch)) if batch.has_no_header else Nest.of(batch)
        is_ours = np.zeros(len(nest), bool)
        for key in OUR_KEYS:
            is_ours |= (nest.cells(key) or nest.nothing).present()
        parts = [Part(AS_IT_IS, 0, nest.take(is_ours))] if is_ours.any() else []
        theirs, fits = nest.take(~is_ours) if parts else nest, _Conditions()
        for number, mapping in enumerate(self.mappings):
            parts.append(Part(mapping, number, fits.rows(theirs, mapping), self._claimed))
        parts = [part for part in parts if len(part.nest)]
        return MappedBatch(batch, nest, parts, self.named, self.has_mappings)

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
        unread = self._claimed.intersection(JOIN_FIELDS) - self.named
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
