"""Number the steps of RLlib's episodes, and leave out those that a later write repeats."""

from collections import Counter

import numpy as np
import pyarrow as pa

from gh_stream.records.batch import Cells, first_alike
from gh_stream.records.frame import Bools, Ints
from gh_stream.stats.grouping import rows_by_group

Columns = dict[str, pa.Array]

_EPISODE_COLUMNS = ("eps_id", "agent_index", "agent_id", "module_id")
_COMPARED_ROWS = 32


class StepNumbers:
    """An episode may go on in a later file. But by default each write repeats all earlier rows."""

    def __init__(self) -> None:
        self._next: Counter[object] = Counter()  # by episode, since rows last began to repeat
        self._taken: Counter[object] = Counter()  # by episode
        self._beginnings: dict[object, list[int]] = {}  # the first rows of files, by their episode
        self._reached: dict[str, dict[object, int]] = {}  # by a file's content, then by episode
        self._content = ""
        self._first_files: set[str] = set()  # the contents with which a write may begin

    def is_copy(self, content_hash: str) -> bool:
        """Turn to the next file. A copy adds nothing, but its episodes move on as they did."""
        self._content = content_hash
        if content_hash not in self._reached:
            self._reached[content_hash] = {}
            return False
        if content_hash in self._first_files:
            self._next.clear()
        for episode, place in self._reached[content_hash].items():
            self._next[episode] = max(self._next[episode], place)
        return True

    def begin_file(self, first_rows: Columns) -> None:
        """A file that begins just as an earlier one did starts its episodes again."""
        head = pa.table(first_rows).slice(0, _COMPARED_ROWS).to_pylist()
        rows = [hash(repr(row)) for row in head]
        episode = tuple(head[0].get(name) for name in _EPISODE_COLUMNS)
        if episode not in self._taken:
            self._beginnings[episode] = rows
            self._first_files.add(self._content)
        elif earlier := self._beginnings.get(episode):
            shared = min(len(rows), len(earlier))
            if rows[:shared] == earlier[:shared]:
                self._next.clear()
                self._first_files.add(self._content)

    def number(self, rows: Columns) -> tuple[Ints, Bools]:
        """Each row's place in its episode, and whether the row is new."""
        size = len(rows["eps_id"])
        columns = [
            Cells.of(rows[name].to_pylist() if name in rows else [None] * size)
            for name in _EPISODE_COLUMNS
        ]
        places, is_new = np.zeros(size, np.int64), np.zeros(size, bool)
        episodes = first_alike((cells.distinct() for cells in columns), size)
        for own in rows_by_group(np.unique(episodes, return_inverse=True)[1]):
            episode = tuple(cells.values[own[0]] for cells in columns)
            places[own] = self._next[episode] + np.arange(len(own))
            is_new[own] = places[own] >= self._taken[episode]
            self._next[episode] += len(own)
            self._reached[self._content][episode] = self._next[episode]
            self._taken[episode] = max(self._taken[episode], self._next[episode])
        return places, is_new
