"""One game's table of results. Rows are added at the end, and updated in place."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from itertools import count, repeat
from operator import attrgetter
from sys import intern
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Bools, Floats, Ints, Objects
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import COLUMNS, Episodes, blank_column
from gh_stream.results.unfinished import unfinished_of
from gh_stream.stats.grouping import compact, first_rows, group, rows_by_group, turn_in_group

CHUNK_ROWS = 64  # stored under one key, by their `order`
MAX_EPISODES_IN_MATCH = 1_024  # of one agent
NO_ROW, NO_ROOM = -1, -2
_NAMES = ("run_id", "match_id", "agent", "episode_id")
_PLACE = ("run_id", "match_id", "block", "agent")
AreGone = Callable[..., Bools]  # whether rows were removed for good, given the columns of `_PLACE`
_versions = count(1)


class MatchCounts(NamedTuple):
    """Of one agent."""

    played: int
    kept: int


class ResultsTable:
    """`on_change` hears of each chunk that has changed, and whether it still has rows."""

    def __init__(self, game: str, rows: Episodes, on_change: Callable[[int, bool], None]) -> None:
        self.game = game
        self._on_change = on_change
        self._reset(rows)
        # Rises whenever one of the agent's matches changes.
        self.versions = {agent: next(_versions) for agent in self.rows_of_agent}

    def _reset(self, rows: Episodes) -> None:
        self.columns, self.size = rows, len(rows)  # `columns` has spare rows past `size`
        self._next_order = int(rows.order[-1]) + 1 if self.size else 0
        self.rows_of_agent: dict[str, array[int]] = {}
        self._turns: dict[str, int] = {}  # each agent's latest
        self._unfinished: tuple[object, Floats | None] = None, None  # with what it was read from
        # A match's rows are a chain, which takes half the memory of a list for each.
        self._last_rows: dict[str, dict[str, int]] = {}  # by run and match
        self._row_before = np.full(self.size, NO_ROW)
        present = np.flatnonzero(~rows.removed)
        self._add_to_agents(present)
        self._link(present, np.full(len(present), NO_ROW))

    def match_counts(self, agent: str) -> MatchCounts:
        played, first = self._turns[agent], self.rows_of_agent[agent][0]
        return MatchCounts(played, played - int(self.columns.turn[first]) + 1)

    def unfinished(self, patience: float) -> Floats | None:
        """What `unfinished_of` gives for all rows. It is worked out once for each change."""
        state = self.size, *self.versions.values()
        if self._unfinished[0] != state:
            self._unfinished = state, unfinished_of(self.columns.take(slice(self.size)), patience)
        return self._unfinished[1]

    def rows_of_match(self, run_id: str, match_id: str) -> list[int]:
        rows, row = [], self._last_rows.get(run_id, {}).get(match_id, NO_ROW)
        while row != NO_ROW:
            rows.append(row)
            row = int(self._row_before[row])
        return rows[::-1]

    def runs_with(self, match_id: str) -> list[str]:
        return sorted(run_id for run_id, own in self._last_rows.items() if match_id in own)

    def rows_beside(self, rows: Ints) -> tuple[Ints, Ints]:
        """All the rows of the matches that have one of these, and a number for each row's match."""
        chained = np.unique(self._lasts(self.columns.run_id[rows], self.columns.match_id[rows]))
        numbers, before = np.arange(len(chained)), self._row_before
        found = []
        while len(chained):
            found.append(np.array([chained, numbers]))
            goes_on = before[chained] != NO_ROW
            chained, numbers = before[chained[goes_on]], numbers[goes_on]
        beside, match_numbers = np.hstack(found[::-1])
        return beside, match_numbers

    def place(self, keys: Sequence[EpisodeKey], blocks: Ints, are_gone: AreGone | None) -> Ints:
        """Each one's row, which is added if it is new; or else `NO_ROW` or `NO_ROOM`."""
        names: dict[str, NDArray[Any]] = {n: objects(map(attrgetter(n), keys)) for n in _NAMES}
        names["block"] = blocks
        lasts = self._lasts(names["run_id"], names["match_id"])
        rows, siblings, turns = self._find(names, lasts)
        new = np.flatnonzero(rows == NO_ROW)
        if are_gone and len(new):
            new = new[~are_gone(*(names[name][new] for name in _PLACE))]
        if not len(new):
            return rows

        # An agent's episodes in one block of one match are siblings, and share a turn.
        matches = group(names["match_id"][new], names["run_id"][new])
        families = group(matches, group(names["agent"][new]), blocks[new])
        episodes = group(families, names["episode_id"][new])
        firsts = first_rows(episodes)
        firsts = firsts[
            siblings[new[firsts]] + turn_in_group(families[firsts]) < MAX_EPISODES_IN_MATCH
        ]
        added = new[firsts]
        row_of_episode = np.full(len(new), NO_ROOM)
        row_of_episode[episodes[firsts]] = self._append(
            {name: column[added] for name, column in names.items()},
            lasts[added],
            turns[added],
            compact(matches[firsts]),
            compact(families[firsts]),
        )
        rows[new] = row_of_episode[episodes]
        return rows

    def _lasts(self, run_ids: Objects, match_ids: Objects) -> Ints:
        """The last row of each of these matches, or `NO_ROW`."""
        lasts = np.empty(len(run_ids), np.int64)
        for own in rows_by_group(group(run_ids)):
            known = self._last_rows.get(run_ids[own[0]], {})
            lasts[own] = list(map(known.get, match_ids[own].tolist(), repeat(NO_ROW)))
        return lasts

    def _find(self, names: Mapping[str, NDArray[Any]], lasts: Ints) -> tuple[Ints, Ints, Ints]:
        """Each episode's row. For one that has none, how many siblings it has, and their turn."""
        columns, rows = self.columns, np.full(len(lasts), NO_ROW)
        siblings, turns = np.zeros((2, len(lasts)), np.int64)
        searching = np.flatnonzero(lasts != NO_ROW)
        tried = lasts[searching]
        while len(searching):
            is_sibling = columns.agent[tried] == names["agent"][searching]
            is_sibling &= columns.block[tried] == names["block"][searching]
            is_found = is_sibling & (columns.episode_id[tried] == names["episode_id"][searching])
            rows[searching[is_found]] = tried[is_found]
            siblings[searching] += is_sibling
            turns[searching[is_sibling]] = columns.turn[tried[is_sibling]]
            tried = self._row_before[tried]
            goes_on = ~is_found & (tried != NO_ROW)
            searching, tried = searching[goes_on], tried[goes_on]
        return rows, siblings, turns

    def _append(
        self,
        names: dict[str, NDArray[Any]],
        lasts: Ints,
        turns: Ints,
        matches: Ints,
        families: Ints,
    ) -> Ints:
        """Add a row for each. `lasts` and `turns` are what the table has of its match so far."""
        if self.size + len(lasts) > len(self.columns):
            self._grow(len(lasts))
        columns, rows = self.columns, self.size + np.arange(len(lasts))
        columns.order[rows] = self._next_order + np.arange(len(rows))
        self.size, self._next_order = self.size + len(rows), self._next_order + len(rows)

        columns.block[rows], columns.match_id[rows] = names["block"], names["match_id"]
        columns.run_id[rows], columns.agent[rows] = map(
            _interned, (names["run_id"], names["agent"])
        )
        is_match_id = names["episode_id"] == names["match_id"]
        columns.episode_id[rows] = names["match_id"]
        columns.episode_id[rows[~is_match_id]] = _interned(names["episode_id"][~is_match_id])
        first_of_match = columns.order[rows[first_rows(matches)[matches]]]
        columns.match[rows] = np.where(lasts == NO_ROW, first_of_match, columns.match[lasts])

        eldest = first_rows(families)
        beginners = eldest[turns[eldest] == 0]
        for own in rows_by_group(group(names["agent"][beginners])):
            latest = self._turns.get(names["agent"][beginners[own[0]]], 0)
            turns[beginners[own]] = latest + 1 + np.arange(len(own))
        columns.turn[rows] = turns[eldest[families]]
        for agent in self._add_to_agents(rows):
            self.versions.setdefault(agent, 0)  # which keeps agents in order of arrival
        self._link(rows, lasts)
        return rows

    def _add_to_agents(self, rows: Ints) -> list[str]:
        """It returns their agents, in order of first appearance."""
        agents = []
        for own in (rows[at] for at in rows_by_group(group(self.columns.agent[rows]))):
            agents.append(agent := self.columns.agent[own[0]])
            self.rows_of_agent.setdefault(agent, array("q")).frombytes(own.tobytes())
            self._turns[agent] = max(self._turns.get(agent, 0), int(self.columns.turn[own].max()))
        return agents

    def set(self, rows: Sequence[int] | Ints, values: Mapping[str, Sequence[Any]]) -> None:
        """One value a row for each of these columns. None is NaN."""
        at = np.asarray(rows)
        for name, given in values.items():
            column, is_text = getattr(self.columns, name), COLUMNS[name]["kind"] is str
            if given.count(given[0]) == len(given):
                given = given[:1]
            if column.dtype == object:
                column[at] = objects(map(intern, given) if is_text else given)
            else:
                column[at] = np.array(given, column.dtype)

    def set_scores(
        self, rows: Sequence[int] | Ints, definitions: Sequence[str], sums: Floats
    ) -> None:
        """`sums` has a row of `Sum` for each row and definition."""
        scores, at = self.columns.scores, np.asarray(rows)
        has_value = np.count_nonzero(sums[:, :, Sum.WEIGHT], axis=0).tolist()
        for index, definition in enumerate(definitions):
            if definition not in scores and has_value[index]:
                scores[definition] = np.zeros((len(self.columns), len(Sum)))
            if definition in scores:
                scores[definition][at] = sums[:, index]

    def update_scores(self, rows: Ints, definition: str, sums: Floats) -> None:
        """`sums` has a row of `Sum` for each row. Those with no weight change nothing."""
        has_value = sums[:, Sum.WEIGHT] > 0
        if not has_value.all():
            rows, sums = rows[has_value], sums[has_value]
        self.set_scores(rows, [definition], sums[:, None])

    def touch(self, rows: Ints) -> None:
        """Note that these rows were changed."""
        version = next(_versions)
        for chunk in set((self.columns.order[rows] // CHUNK_ROWS).tolist()):
            self._on_change(chunk, True)
        for agent in set(self.columns.agent[rows].tolist()) & self.rows_of_agent.keys():
            self.versions[agent] = version

    def remove(self, rows: Ints) -> None:
        """Hide these rows at once. `sweep` frees their room."""
        if not len(rows):
            return
        columns = self.columns
        columns.removed[rows] = True
        beside, match = self.rows_beside(rows)
        for row in beside[first_rows(match)].tolist():
            del self._last_rows[columns.run_id[row]][columns.match_id[row]]
        left = np.sort(beside[~columns.removed[beside]])
        self._link(left, np.full(len(left), NO_ROW))
        for agent in set(columns.agent[rows].tolist()):
            own = np.array(self.rows_of_agent[agent])
            self.rows_of_agent[agent] = array("q", own[~columns.removed[own]].tobytes())
            if not self.rows_of_agent[agent]:
                del self.rows_of_agent[agent], self.versions[agent], self._turns[agent]
        self.touch(rows)

    def sweep(self) -> None:
        rows = self.all_rows()
        chunks = set((self.columns.order[: self.size] // CHUNK_ROWS).tolist())
        changed = set((self.columns.order[: self.size][~rows] // CHUNK_ROWS).tolist())
        self._reset(self.columns.copy(np.flatnonzero(rows)))
        left = set((self.columns.order // CHUNK_ROWS).tolist())
        for chunk in chunks & changed:
            self._on_change(chunk, chunk in left)

    def all_rows(self) -> Bools:
        return ~self.columns.removed[: self.size]

    def chunk(self, number: int) -> Episodes:
        ends = number * CHUNK_ROWS, (number + 1) * CHUNK_ROWS
        return self.columns.take(slice(*self.columns.order[: self.size].searchsorted(ends)))

    def _link(self, rows: Ints, lasts: Ints) -> None:
        """Chain these rows, which are in rising order, behind the last rows of their matches."""
        order = self.columns.match[rows].argsort(kind="stable")
        rows, matches = rows[order], self.columns.match[rows[order]]
        is_first = np.diff(matches, prepend=-1) != 0
        self._row_before[rows] = np.where(is_first, lasts[order], np.roll(rows, 1))
        new_lasts = rows[np.roll(is_first, -1)]
        for own in (new_lasts[at] for at in rows_by_group(group(self.columns.run_id[new_lasts]))):
            known = self._last_rows.setdefault(self.columns.run_id[own[0]], {})
            known.update(zip(self.columns.match_id[own].tolist(), own.tolist(), strict=True))

    def _grow(self, more: int) -> None:
        """A column at a time, so that a large table is never held twice."""
        size, columns = self.size, vars(self.columns)
        room = size * 5 // 4 + more + 64
        for name in COLUMNS:
            columns[name], old = blank_column(name, room), columns[name]
            columns[name][:size] = old[:size]
        self._row_before = np.resize(self._row_before, room)
        for definition, old in self.columns.scores.items():
            self.columns.scores[definition] = np.zeros((room, len(Sum)))
            self.columns.scores[definition][:size] = old[:size]


def _interned(names: Objects) -> Objects:
    """With one copy of each name, however many rows have it."""
    return objects(map(intern, names.tolist()))
