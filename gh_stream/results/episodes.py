"""The columns of the table of results. `Episodes` is the whole table, or any selection of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from itertools import groupby
from math import nan
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.judging import Judgement
from gh_stream.records.totals import PlayerTotals
from gh_stream.records.totals_batch import Status, Sum
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.stats.estimate import Estimate, estimate
from gh_stream.stats.grouping import first_rows, group
from gh_stream.stats.thresholds import MIN_MATCHES

NO_STEPS = -1
_UNIX_TIMES = (
    1e8,
    1e11,
)  # nearer to 0 than 1973, a time is taken to be on a clock of the game's own


def _column(dtype: str, blank: object, kind: object = None) -> Any:
    """`blank` fills rows that were stored before the column was added. Objects have a `kind`."""
    return field(metadata={"dtype": np.dtype(dtype), "blank": blank, "kind": kind})


def _text() -> Any:
    return _column("O", "", str)


class Selectable:
    """A dataclass of equally long arrays, and of dicts of such arrays."""

    order: Ints

    def __len__(self) -> int:
        return len(self.order)

    def take(self, rows: Ints | Bools | slice) -> Self:
        """These rows. A column is gathered when it is first read, so the source must not change."""
        at: Any = (
            np.flatnonzero(rows) if isinstance(rows, np.ndarray) and rows.dtype == bool else rows
        )
        return self._lazily(lambda name: _gather(getattr(self, name), at))

    def copy(self, rows: Ints) -> Self:
        """These rows, as they are now."""
        taken = object.__new__(type(self))
        for name in self.__dataclass_fields__:  # type: ignore[attr-defined]
            vars(taken)[name] = _gather(getattr(self, name), rows)
        return taken

    def joined(self, other: Self) -> Self:
        if not len(other):
            return self
        return self._lazily(lambda name: _join(getattr(self, name), getattr(other, name)))

    def replacing(self, **columns: Any) -> Self:
        changed = self._lazily(partial(getattr, self))
        vars(changed).update(columns)
        return changed

    def _lazily(self, make_column: Callable[[str], Any]) -> Self:
        made = object.__new__(type(self))
        vars(made)["_make_column"] = make_column
        return made

    if not TYPE_CHECKING:  # so that a misspelt column is still a type error

        def __getattr__(self, name):
            if name not in self.__dataclass_fields__:
                raise AttributeError(name)
            column = vars(self)[name] = self._make_column(name)
            return column


def _join(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, dict):
        return {name: _join(ours[name], theirs[name]) for name in ours}
    return np.concatenate([ours, theirs])


def _gather(column: Any, rows: Ints | slice) -> Any:
    if isinstance(column, dict):
        return {key: _gather(each, rows) for key, each in column.items()}
    return column[rows] if isinstance(rows, slice) else column.take(rows, axis=0)


@dataclass(frozen=True, eq=False)
class Episodes(Selectable):
    """One game's episodes, a row each. An episode past `block_steps` has a row for each block.

    Numbers that are not known are NaN, and text is empty. A column that `TotalsBatch` has under
    the same name is copied from there.
    """

    # Identity
    run_id: Objects = _text()
    match_id: Objects = _text()
    agent: Objects = _text()
    episode_id: Objects = _text()
    block: Ints = _column("<i8", 0)
    origin: Objects = _text()
    partition: Ints = _column("<i4", -1)  # on Kafka, the row's records end at or before this place
    offset: Ints = _column("<i8", -1)
    # Place
    order: Ints = _column("<i8", 0)  # rises as rows first appear
    match: Ints = _column("<i8", 0)  # the `order` of the match's first row
    turn: Ints = _column("<i8", 0)  # counts the agent's matches, and their further blocks, from 1
    began_at: Floats = _column("<f8", nan)  # by the game's own clock
    ended_at: Floats = _column("<f8", nan)
    seen_at: Floats = _column("<f8", nan)  # Unix time of the row's last change, if it came live
    changed_at: Floats = _column("<f8", 0.0)  # the same, by a clock that stops in an outage
    training_step: Floats = _column("<f8", nan)
    # Labels
    opponent: Objects = _text()
    role: Objects = _text()
    seed: Objects = _text()
    team: Objects = _text()
    player: Objects = _text()
    labels: Objects = _column("O", {}, dict[str, str])
    # Result
    status: Ints = _column("<i1", Status.ENDED)  # of its steps
    running: Bools = _column("?", False)  # its steps or its decisions are still coming
    terminated: Bools = _column("?", False)
    whole: Bools = _column("?", True)  # False where it is known to have lost steps
    parts: Objects = _column("O", (), tuple[int, ...])  # each partition's `first_id` of it
    points: Floats = _column("<f8", nan)  # the outcome: 1, 0.5 or 0
    forfeit: Bools = _column("?", False)
    from_team: Bools = _column("?", False)  # it had no outcome, and `points` is its team's
    rank: Floats = _column("<f8", nan)
    luck: Floats = _column("<f8", nan)  # the sum of its steps' `luck`
    action_luck: Floats = _column("<f8", nan)  # that of its own sampling, from `action_values`
    steps: Ints = _column("<i8", NO_STEPS)  # so far; `NO_STEPS` for a player who only decides
    moves: Ints = _column("<i8", 0)
    course: Objects = _column("O", b"", bytes)  # a packed `Course`, in the row with the result
    fields: Objects = _column("O", (), tuple[str, ...])
    decisions: Objects = _column("O", None, PlayerTotals | None)
    judgements: Objects = _column("O", (), tuple[Judgement, ...])
    removed: Bools = _column("?", False)  # it waits to be swept out, and no reader sees it
    # By definition: a row of `Sum` for each episode, with a weight of 0 where it has no value.
    scores: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def blank(cls, size: int, definitions: Iterable[str] = ()) -> Self:
        columns = {name: blank_column(name, size) for name in COLUMNS}
        return cls(**columns, scores={name: np.zeros((size, len(Sum))) for name in definitions})

    def key(self, game: str, row: int) -> EpisodeKey:
        names = self.run_id, self.match_id, self.agent, self.episode_id
        return EpisodeKey(game, *(column[row] for column in names))

    def order_by_id(self) -> Ints:
        """Sorted so, the order in which rows arrived changes no bit of a sum."""
        keys: list[Any] = self.match_id.tolist()
        if len(set(keys)) < len(keys) or len(set(self.run_id.tolist())) > 1:
            names = self.run_id, self.match_id, self.block, self.agent, self.episode_id
            keys = list(zip(*(column.tolist() for column in names), strict=True))
        return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)

    @property
    def game_time(self) -> Floats:
        """The Unix time at which each began by the game's clock, or else ended; NaN if neither."""
        times = np.full(len(self), np.nan)
        for clock in (self.ended_at, self.began_at):
            is_unix = (np.abs(clock) > _UNIX_TIMES[0]) & (np.abs(clock) < _UNIX_TIMES[1])
            times[is_unix] = clock[is_unix]
        return times

    @property
    def share_a_clock(self) -> bool:
        """Whether they begin far apart on their clock. One that starts with each tells no order."""
        began = self.began_at[~np.isnan(self.began_at)]
        if not len(began):
            return False
        return bool(np.ptp(began) > 2 * np.nanmax(self.ended_at - self.began_at))

    @property
    def time(self) -> Floats:
        """The game's time, or else that at which a live evaluator last heard of it."""
        times = self.game_time
        return np.where(np.isnan(times), self.seen_at, times)

    def last_blocks(self) -> Ints:
        """The row of each episode that has its result."""
        rows = np.arange(len(self))
        if self.block.any():
            rows = np.argsort(-self.block, kind="stable")
            episodes = group(self.match[rows], self.agent[rows], self.episode_id[rows])
            rows = np.sort(rows[first_rows(episodes)])
        return rows

    @cached_property
    def step_fields(self) -> set[str]:
        return set().union(*(fields for fields, _ in groupby(self.fields.tolist())))

    @cached_property
    def scored(self) -> set[str]:
        """The definitions that have a value here."""
        return {name for name, sums in self.scores.items() if sums[:, Sum.WEIGHT].any()}

    def measures(self, catalog: Catalog, game: str) -> list[Measure]:
        """The current metrics that have a value here, as the config lists them."""
        return catalog.measures(game, self.scored, self.step_fields)

    @cached_property
    def is_endless(self) -> bool:
        """Whether one agent's play is a few long episodes that the game has not ended.

        Their blocks then stand in for matches. Otherwise a match's blocks are one sample.
        """
        if not self.block.any() or self.terminated.any() or not np.isnan(self.points).all():
            return False
        matches = len(np.unique(self.match))
        running = len(np.unique(self.match[self.running]))
        return matches == 1 or running == matches < MIN_MATCHES

    @cached_property
    def units(self) -> Ints:
        """For one agent's rows, the independent sample that each belongs to."""
        return group(self.match, self.block) if self.is_endless else group(self.match)

    def estimate(self, measure: Measure, seed: int, sums: Floats | None = None) -> Estimate:
        """Of one agent's rows. `sums`, such as a judge's, stand in for the stored ones."""
        stored = self.scores[measure.definition]
        return estimate(
            stored[:, Sum.WEIGHTED_VALUE] if sums is None else sums,
            stored[:, Sum.WEIGHT],
            units=self.units,
            windows=stored[:, Sum.WINDOWS].sum(),
            bounds=measure.bounds,
            seed=seed,
        )


COLUMNS = {column.name: column.metadata for column in fields(Episodes) if column.metadata}


def blank_column(name: str, size: int) -> NDArray[Any]:
    column = np.empty(size, COLUMNS[name]["dtype"])
    column.fill(COLUMNS[name]["blank"])
    return column
