"""A sample of the training matches that have left the table, so that a live curve keeps its start.

It is spread evenly over the training steps: a few long episodes at the best point are all kept,
and thousands of short ones after a collapse are thinned.
"""

import numpy as np

from gh_stream.records.frame import Bools
from gh_stream.records.removal import Removal
from gh_stream.results.chunks import Chunk, pack, unpack
from gh_stream.results.episodes import Episodes
from gh_stream.results.removal import rows_to_remove, without_opponent
from gh_stream.results.table import CHUNK_ROWS
from gh_stream.state import State
from gh_stream.stats.grouping import group, rows_by_group, turn_in_group
from gh_stream.stats.hashing import mix

_CELLS = 64  # of an agent's training axis, at most


class EarlyTraining:
    def __init__(self, state: State) -> None:
        self._chunks = state.table("early training", tuple[str, int], Chunk)

    def chunks(self, game: str) -> list[Chunk]:
        """They never change, so they may be unpacked on any thread."""
        return [self._chunks[key] for key in sorted(self._chunks) if key[0] == game]

    def add(self, game: str, rows: Episodes, size: int) -> None:
        """Take in whole matches, and thin each agent's to about `size`."""
        if not np.isnan(rows.training_step).all():
            both = unpack([*self.chunks(game), pack(rows)], str)
            self._store(game, both.take(_sample(both, size)))

    def forget(self, game: str, removal: Removal, is_erased: bool) -> None:
        """What `is_erased` is no longer named as an opponent either."""
        if chunks := self.chunks(game):
            rows = unpack(chunks, str)
            rows = rows.take(~rows_to_remove(removal, game, rows))
            if is_erased:
                rows = rows.replacing(opponent=without_opponent(removal, game, rows))
            self._store(game, rows)

    def _store(self, game: str, rows: Episodes) -> None:
        starts = range(0, len(rows), CHUNK_ROWS)
        for at, start in enumerate(starts):
            chunk = pack(rows.take(slice(start, start + CHUNK_ROWS)))
            if self._chunks.get((game, at)) != chunk:
                self._chunks[game, at] = chunk
        for key in [key for key in self._chunks if key[0] == game and key[1] >= len(starts)]:
            del self._chunks[key]


def _sample(rows: Episodes, size: int) -> Bools:
    """The matches with the lowest hashes in each cell. Cells only ever merge, so it stays fair."""
    wanted = np.zeros(len(rows), np.bool_)
    shuffled = np.argsort(mix(rows.match.astype(np.uint64)), kind="stable")
    shuffled = shuffled[~np.isnan(rows.training_step[shuffled])]
    for own in (shuffled[at] for at in rows_by_group(group(rows.agent[shuffled]))):
        steps = rows.training_step[own]
        cells = group(steps // 2 ** int(np.ptp(steps) // _CELLS).bit_length())
        wanted[own] = turn_in_group(cells) < max(size // (cells.max() + 1), 1)
    return np.isin(rows.match, rows.match[wanted])
