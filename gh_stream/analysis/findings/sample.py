"""Keep each agent's windows, or a fair sample of them where they are too many.

A window's place in the queue is a hash of its identity, so the sample is the same however the
input was batched or ordered.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey, stable_hash
from gh_stream.records.scores import Scores, WindowScores
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.hashing import Hashes, mix

MAX_WINDOWS = 100_000  # for one agent and horizon
_MAX_IN_ALL = 1_000_000
_LEAST_SHARE = 1_000

PoolKey = tuple[str, str, str]  # game, agent and horizon


class SampledWindows(NamedTuple):
    """One entry a window, in order of episode and start. Values have a column a metric."""

    episode: Ints
    start: Ints
    length: Ints
    first_step: Ints
    last_step: Ints
    values: Floats
    weights: Floats


@dataclass
class _Pool:
    parts: list[tuple[Hashes, Ints, Floats, Floats]] = field(default_factory=list)
    size: int = 0
    ceiling: int = 2**64 - 1  # no window with a higher hash can get in any more

    def thin(self, capacity: int) -> None:
        hashes, places, values, weights = map(np.concatenate, zip(*self.parts, strict=True))
        kept = np.arange(len(hashes))
        if len(hashes) > capacity:
            kept = np.argpartition(hashes, capacity)[:capacity]
            self.ceiling = int(hashes[kept].max())
        self.parts = [(hashes[kept], places[kept], values[kept], weights[kept])]
        self.size = len(kept)


class WindowSampler:
    """Pass `add` as `on_scores`. Whole episodes need no sample: the table has them."""

    def __init__(self, catalog: Catalog, max_windows: int = MAX_WINDOWS) -> None:
        self._seed = catalog.config.seed
        self._horizons = {h.name for h in catalog.horizons if not h.config.is_whole_episode}
        self._max_windows = max_windows
        self._pools: dict[PoolKey, _Pool] = {}
        # For each episode: its own number, its agent's, and its hash.
        self._episodes: dict[EpisodeKey, tuple[int, int, int]] = {}
        self._agents: dict[tuple[str, str], int] = {}

    def add(self, scores: Scores) -> None:
        for windows in scores.windows:
            if windows.horizon in self._horizons:
                self._add(windows)

    def windows(self, label: PoolKey, episodes: list[EpisodeKey], metrics: int) -> SampledWindows:
        """The sample of these episodes' windows, whose `episode` is an index in `episodes`."""
        places, values, weights = np.empty((0, 5), np.int64), *np.empty((2, 0, metrics))
        if pool := self._pools.get(label):
            pool.thin(self._capacity())
            _, places, values, weights = pool.parts[0]
        index = np.full(len(self._episodes) + 1, -1)
        numbers = [self._episodes.get(key, (-1,))[0] for key in episodes]
        index[numbers] = np.arange(len(episodes))
        episode = index[places[:, 0]]
        order = np.lexsort((places[:, 1], episode))
        order = order[episode[order] >= 0]
        start, length, first, last = places[order, 1:].T
        return SampledWindows(
            episode[order], start, length, first, last, values[order], weights[order]
        )

    def _capacity(self) -> int:
        """It only ever falls, so no window that the end could use is let go before."""
        return min(self._max_windows, max(_MAX_IN_ALL // len(self._pools), _LEAST_SHARE))

    def _add(self, windows: WindowScores) -> None:
        places, values, weights = windows.arrays()
        known = [self._episodes.get(key) or self._meet(key) for key in windows.episodes]
        number, agent, hashes = np.array(known, np.uint64)[places[:, 0]].T
        hashes = mix(hashes + places[:, 1].astype(np.uint64))
        renumbered = np.column_stack([number.astype(np.int64), places[:, 1:]])
        for own, first in zip(*np.unique(agent, return_index=True), strict=True):
            key = windows.episodes[places[first, 0]]
            pool = self._pools.setdefault((key.game, key.agent, windows.horizon), _Pool())
            kept = np.flatnonzero((agent == own) & (hashes <= np.uint64(pool.ceiling)))
            if len(kept):
                pool.parts.append((hashes[kept], renumbered[kept], values[kept], weights[kept]))
                pool.size += len(kept)
            if pool.size > 2 * self._capacity():
                pool.thin(self._capacity())

    def _meet(self, key: EpisodeKey) -> tuple[int, int, int]:
        agent = self._agents.setdefault((key.game, key.agent), len(self._agents))
        self._episodes[key] = (len(self._episodes), agent, stable_hash(self._seed, key))
        return self._episodes[key]
