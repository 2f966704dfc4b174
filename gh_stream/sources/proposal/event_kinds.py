"""The kinds of record in a log of mixed events, and the objects that lie in each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from gh_stream.records.spelling import value_key
from gh_stream.sources.guessing import Columns, flattened
from gh_stream.sources.nesting import as_objects
from gh_stream.sources.proposal.naming import are_names, called, first_called
from gh_stream.sources.proposal.sampling import Record, Sample, columns_of, scalars

_KIND = (
    "(event|msg|message|record|log|detail)?(type|kind|name)|"
    "event|evt|ev|e|t|topic|payload|schema|action|op"
)
_MATCH = (
    "match(id|uuid|guid|key)",
    "(game|battle|lobby|room|race|fight|arena)(session)?(id|uuid|guid|key)",
    "match|mid|battle|lobby|room|race",
    "(session|episode|round)(id)?|game|gid|m",
)
_STEP_VALUES = "reward|rew|obs|observation|state|step|stepid"
_MOST_KINDS = 200
_MOST_LISTS = 2  # within one another, such as teams and their players


@dataclass(frozen=True, eq=False)
class Scope:
    """The rows that a mapping with this `each` makes of one kind."""

    kind: "Kind"
    each: tuple[str, ...]
    rows: list[Record]  # by path, as a mapping sees them: an item's values, over those around it
    own: Columns  # the paths of the innermost objects alone

    @cached_property
    def columns(self) -> Columns:
        return columns_of(self.rows)

    def in_matches(self, path: str) -> list[tuple[str, str]]:
        """The match and the value of each row that has this path."""
        match = self.kind.match_id or ""
        return [(str(row.get(match)), value_key(row[path])) for row in self.rows if path in row]


class Kind:
    def __init__(self, name: str, count: int, records: list[Record]) -> None:
        self.name, self.count, self.example = name, count, records[0]
        self.records = list({repr(record): record for record in records}.values())  # no copies
        self.scopes = list(self._scopes((), [({}, record) for record in self.records]))
        self.columns = self.scopes[0].own
        ids = [path for path, values in self.columns.items() if are_names(values)]
        self.match_id = first_called(_MATCH, ids)

    def _scopes(self, each: tuple[str, ...], items: list[tuple[Record, Record]]) -> Iterator[Scope]:
        """`items` are the innermost objects, each after the values around it."""
        cells = [dict(flattened(item)) for _, item in items]
        lists = _lists(cells) if len(each) < _MOST_LISTS else []
        inside = tuple(f"{path}." for path in lists)
        own = [{p: v for p, v in scalars(row).items() if not p.startswith(inside)} for row in cells]
        rows = [around | values for (around, _), values in zip(items, own, strict=True)]
        yield Scope(self, each, rows, columns_of(own))
        for path in lists:
            inner = [
                (row, item)
                for row, outer in zip(rows, cells, strict=True)
                for item in as_objects(outer.get(path)) or ()
            ]
            yield from self._scopes((*each, path), inner)


def find_kinds(sample: Sample) -> tuple[str, list[Kind]] | None:
    """The path that tells kinds apart, and the kinds, the commonest first.

    It is None for a log of steps, where nearly all records are alike, whatever flags they carry.
    """
    columns = sample.scalar_columns()
    common = [path for path, values in sample.columns.items() if len(values) > 0.8 * sample.size]
    if called(_STEP_VALUES, [path for path in common if "." not in path]):
        return None
    candidates = [
        path
        for path in called(_KIND, common)
        if path in columns and all(isinstance(value, str) for value in columns[path])
        if 1 < len(set(columns[path])) <= _MOST_KINDS
    ]
    shapes = {path: _count_shapes(sample, path) for path in candidates}
    if max(shapes.values(), default=0) < 2:
        return None
    path = max(shapes, key=shapes.__getitem__)
    return path, [Kind(*each) for each in islice(sample.by_kind(path), _MOST_KINDS)]


def _count_shapes(sample: Sample, path: str) -> int:
    """How many different sets of usual paths the kinds have, if this path names the kinds."""
    sizes: Counter[Any] = Counter()
    counts: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    for row in sample.rows:
        if path in row:
            sizes[row[path]] += 1
            counts[row[path]].update(row.keys())
    usual = ({p for p, n in counts[kind].items() if n > size / 2} for kind, size in sizes.items())
    return len(set(map(frozenset, usual)))


def _lists(rows: list[Record]) -> list[str]:
    """The paths of lists, and of mappings whose keys are ids and so differ from row to row."""
    found: list[str] = []
    for path, values in columns_of(rows).items():
        if path.startswith(tuple(f"{outer}." for outer in found)):
            continue
        mappings = [value for value in values if isinstance(value, dict)]
        keys = Counter(key for mapping in mappings for key in mapping)
        is_keyed = len(keys) > 2 * max(map(len, mappings), default=0) and len(keys) > 8
        if is_keyed or any(isinstance(value, list) and value for value in values):
            found.append(path)
    return found
