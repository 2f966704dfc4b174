"""One game's table of results. Rows are added at the end, and updated in place."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from sys import intern
from typing import Any

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import COLUMNS, Episodes, blank_column

CHUNK_ROWS = 64  # stored under one key, by their `order`
MAX_EPISODES_IN_MATCH = 1_024  # of one agent
NO_ROW, NO_ROOM = -1, -2
_versions = count(1)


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
        # A match's rows are a chain, which takes half the memory of a list for each.
        self._last_rows: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by run and match
        self._row_before = array("q", [NO_ROW]) * self.size
        self._turns: dict[str, int] = {}
        names = rows.run_id, rows.match_id, rows.agent, rows.turn, rows.removed
        for row, values in enumerate(zip(*(name.tolist() for name in names), strict=True)):
            run_id, match_id, agent, turn, removed = values
            if not removed:
                if agent not in self.rows_of_agent:
                    self.rows_of_agent[agent], self._turns[agent] = array("q"), 0
                self.rows_of_agent[agent].append(row)
                self._turns[agent] = max(turn, self._turns[agent])
                self._link(run_id, match_id, row)

    def rows_of_match(self, run_id: str, match_id: str) -> list[int]:
        rows, row = [], self._last_rows.get(run_id, {}).get(match_id, NO_ROW)
        while row != NO_ROW:
            rows.append(row)
            row = self._row_before[row]
        return rows[::-1]

    def rows_beside(self, rows: Ints) -> tuple[Ints, Ints]:
        """All the rows of the matches that have one of these, and a number for each row's match."""
        runs, matches = self.columns.run_id[rows].tolist(), self.columns.match_id[rows].tolist()
        lasts = map(dict.__getitem__, map(self._last_rows.__getitem__, runs), matches)
        chained = np.unique(np.fromiter(lasts, np.int64, len(rows)))
        numbers, before = np.arange(len(chained)), np.frombuffer(self._row_before, np.int64)
        found = []
        while len(chained):
            found.append(np.array([chained, numbers]))
            goes_on = before[chained] != NO_ROW
            chained, numbers = before[chained[goes_on]], numbers[goes_on]
        beside, match_numbers = np.hstack(found[::-1])
        return beside, match_numbers

    def place(
        self,
        keys: Sequence[EpisodeKey],
        blocks: Iterable[int],
        is_gone: Callable[[EpisodeKey, int], bool] | None,
    ) -> list[int]:
        """Each one's row, which is added if it is new; or else `NO_ROW` or `NO_ROOM`."""
        if self.size + len(keys) > len(self.columns):
            self._grow(len(keys))
        columns, before, rows, first_new = self.columns, self._row_before, [], self.size
        agent_of, id_of, match_id_of = columns.agent, columns.episode_id, columns.match_id
        block_of, turn_of, match_of = columns.block.data, columns.turn.data, columns.match.data
        shift, runs = self._next_order - self.size, []
        for key, block in zip(keys, blocks, strict=True):
            agent, match_id, others, turn = key.agent, key.match_id, 0, 0
            row = last = self._last_rows[key.run_id].get(match_id, NO_ROW)
            while row != NO_ROW:
                if agent_of[row] == agent and block_of[row] == block:
                    if id_of[row] == key.episode_id:
                        break
                    others, turn = others + 1, turn_of[row]
                row = before[row]
            if row == NO_ROW and others >= MAX_EPISODES_IN_MATCH:
                row = NO_ROOM
            elif row == NO_ROW and not (is_gone and is_gone(key, block)):
                row = self._last_rows[key.run_id][match_id] = len(before)
                before.append(last)
                if agent not in self._turns:
                    self.rows_of_agent[agent], self._turns[agent] = array("q"), 0
                    self.versions[agent] = 0  # which keeps agents in order of arrival
                if not turn:
                    turn = self._turns[agent] = self._turns[agent] + 1
                self.rows_of_agent[agent].append(row)
                runs.append(key.run_id)
                agent_of[row], block_of[row], turn_of[row] = intern(agent), block, turn
                match_of[row] = row + shift if last == NO_ROW else match_of[last]
                match_id_of[row] = match_id
                id_of[row] = match_id if key.episode_id == match_id else intern(key.episode_id)
            rows.append(row)
        self.size, self._next_order = len(before), len(before) + shift
        columns.run_id[first_new : self.size] = objects(map(intern, runs))
        columns.order[first_new : self.size] = np.arange(first_new, self.size) + shift
        if len(self._last_rows) > 2 * self.size:  # of runs that got no row
            self._last_rows = defaultdict(dict, {k: v for k, v in self._last_rows.items() if v})
        return rows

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
        columns = self.columns
        columns.removed[rows] = True
        for run_id, match_id in set(zip(columns.run_id[rows], columns.match_id[rows], strict=True)):
            in_match = self.rows_of_match(run_id, match_id)
            del self._last_rows[run_id][match_id]
            for row in in_match:
                if not columns.removed[row]:
                    self._link(run_id, match_id, row)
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

    def _link(self, run_id: str, match_id: str, row: int) -> None:
        self._row_before[row] = self._last_rows[run_id].get(match_id, NO_ROW)
        self._last_rows[run_id][match_id] = row

    def _grow(self, more: int) -> None:
        """A column at a time, so that a large table is never held twice."""
        size, columns = self.size, vars(self.columns)
        room = size * 5 // 4 + more + 64
        for name in COLUMNS:
            columns[name], old = blank_column(name, room), columns[name]
            columns[name][:size] = old[:size]
        for definition, old in self.columns.scores.items():
            self.columns.scores[definition] = np.zeros((room, len(Sum)))
            self.columns.scores[definition][:size] = old[:size]
