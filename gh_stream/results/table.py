"""One game's table of results. Rows are added at the end, and updated in place."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from sys import intern
from typing import Any

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import COLUMNS, Episodes, objects

CHUNK_ROWS = 64  # stored under one key, by their `order`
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
        self.rows_of_agent: dict[str, list[int]] = {}
        self._rows_of_match: dict[tuple[str, str], list[int]] = {}
        self._turns: dict[str, int] = {}
        names = rows.run_id, rows.match_id, rows.agent, rows.turn, rows.removed
        for row, values in enumerate(zip(*(name.tolist() for name in names), strict=True)):
            run_id, match_id, agent, turn, removed = values
            if not removed:
                self.rows_of_agent.setdefault(agent, []).append(row)
                self._rows_of_match.setdefault((run_id, match_id), []).append(row)
                self._turns[agent] = max(turn, self._turns.get(agent, 0))

    def rows_of_match(self, run_id: str, match_id: str) -> list[int]:
        return self._rows_of_match.get((run_id, match_id), [])

    def find(self, key: EpisodeKey, block: int) -> tuple[int | None, list[int]]:
        """The episode's row, or else the rows of the agent's other episodes in that match."""
        columns, others = self.columns, []
        for row in reversed(self.rows_of_match(key.run_id, key.match_id)):
            if columns.agent[row] == key.agent and columns.block[row] == block:
                if columns.episode_id[row] == key.episode_id:
                    return row, []
                others.append(row)
        return None, others

    def add(self, key: EpisodeKey, block: int, others: Sequence[int] = ()) -> int:
        """A blank row. `others` are as `find` gave them."""
        if self.size == len(self.columns):
            self._grow()
        columns, row, agent = self.columns, self.size, intern(key.agent)
        in_match = self._rows_of_match.setdefault((intern(key.run_id), key.match_id), [])
        columns.run_id[row], columns.match_id[row] = intern(key.run_id), key.match_id
        columns.agent[row], columns.episode_id[row] = agent, intern(key.episode_id)
        columns.block[row], columns.order[row] = block, self._next_order
        columns.match[row] = columns.match[in_match[0]] if in_match else self._next_order
        if others:
            columns.turn[row] = columns.turn[others[0]]
        else:
            columns.turn[row] = self._turns[agent] = self._turns.get(agent, 0) + 1
        in_match.append(row)
        self.rows_of_agent.setdefault(agent, []).append(row)
        self.versions.setdefault(agent, 0)  # which keeps agents in order of arrival
        self.size += 1
        self._next_order += 1
        return row

    def set(self, rows: Sequence[int], values: Mapping[str, Sequence[Any]]) -> None:
        """One value a row for each of these columns. None is NaN."""
        at = np.array(rows)
        for name, given in values.items():
            column = getattr(self.columns, name)
            if COLUMNS[name]["kind"] is str:
                given = list(map(intern, given))
            column[at] = objects(given) if column.dtype == object else np.array(given, column.dtype)

    def set_scores(self, rows: Sequence[int], definitions: Sequence[str], sums: Floats) -> None:
        """`sums` has a row of `Sum` for each row and definition."""
        scores, at = self.columns.scores, np.array(rows)
        has_value = np.count_nonzero(sums[:, :, Sum.WEIGHT], axis=0).tolist()
        for index, definition in enumerate(definitions):
            if definition not in scores and has_value[index]:
                scores[definition] = np.zeros((len(self.columns), len(Sum)))
            if definition in scores:
                scores[definition][at] = sums[:, index]

    def touch(self, rows: Iterable[int]) -> None:
        """Note that these rows were changed."""
        at, version = np.fromiter(rows, np.int64), next(_versions)
        for chunk in set((self.columns.order[at] // CHUNK_ROWS).tolist()):
            self._on_change(chunk, True)
        for agent in set(self.columns.agent[at].tolist()) & self.rows_of_agent.keys():
            self.versions[agent] = version

    def remove(self, rows: Ints) -> None:
        """Hide these rows at once. `sweep` frees their room."""
        columns, gone = self.columns, set(rows.tolist())
        columns.removed[rows] = True
        indexes: list[tuple[dict[Any, list[int]], Iterator[Any]]] = [
            (self.rows_of_agent, iter(columns.agent[rows])),
            (self._rows_of_match, zip(columns.run_id[rows], columns.match_id[rows], strict=True)),
        ]
        for index, keys in indexes:
            for key in set(keys):
                index[key] = [row for row in index[key] if row not in gone]
                if not index[key]:
                    del index[key]
        for agent in self.versions.keys() - self.rows_of_agent.keys():
            del self.versions[agent], self._turns[agent]
        self.touch(gone)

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

    def _grow(self) -> None:
        old, new = self.columns, Episodes.blank(self.size * 5 // 4 + 64, self.columns.scores)
        for name in COLUMNS:
            getattr(new, name)[: self.size] = getattr(old, name)
        for definition, sums in old.scores.items():
            new.scores[definition][: self.size] = sums
        self.columns = new
