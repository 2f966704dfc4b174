"""How each overall row has moved. It is stored a point at a time, and thinned with age."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from math import nan

import msgspec
import numpy as np

from gh_stream.metrics.unfinished import UNFINISHED_DEFINITION, UNFINISHED_RATE
from gh_stream.records.figures import Row
from gh_stream.records.frame import Floats
from gh_stream.results.reading import AgentKey
from gh_stream.scoring.catalog import Catalog
from gh_stream.state import State

MOST_POINTS = 200  # of one agent
_POINTS_OF_ALL = 20_000
_LEAST_POINTS = 20
# Gaps grow with this power of their age. At 1 the first half of a long run would be a few points.
_THINNING = 0.75
# No point goes before the last one, so a time that far ahead would hold up all that follow.
_WRONG_CLOCK_SECONDS = 86_400


@dataclass(frozen=True, eq=False)
class AgentHistory:
    labels: tuple[tuple[str, str, str], ...]  # horizon, metric and definition
    times: Floats  # Unix time, oldest first
    values: Floats  # by time and label: mean, low and high, or NaN

    def points(self, horizon: str, metric: str, since: float = 0.0) -> Floats:
        """Rows of time, mean, low and high. The figure that held at `since` comes first."""
        for at, label in enumerate(self.labels):
            if label[:2] == (horizon, metric):
                points = np.column_stack([self.times, self.values[:, at]])
                points = points[~np.isnan(points[:, 1])]
                points = points[max(int(points[:, 0].searchsorted(since, "right")) - 1, 0) :]
                points[:1, 0] = np.maximum(points[:1, 0], since)
                return points
        return np.zeros((0, 4))


class _StoredPoint(msgspec.Struct):
    values: bytes  # little-endian float64, three for each of the agent's labels


class History:
    """One thread calls `add`. The one that stores the state calls `save`."""

    def __init__(self, catalog: Catalog, state: State) -> None:
        self._catalog = catalog
        self._labels = state.table("history labels", AgentKey, tuple[tuple[str, str, str], ...])
        self._points, stored = state.keys_only(
            "history", tuple[str, str, float], _StoredPoint, partial(map, self._stored_point)
        )
        by_agent: defaultdict[AgentKey, dict[float, bytes]] = defaultdict(dict)
        for game, agent, time in sorted(stored):
            by_agent[game, agent][time] = stored[game, agent, time].values
        self.agents: Mapping[AgentKey, AgentHistory] = {  # replaced, and never changed
            key: AgentHistory(
                self._labels[key],
                np.array(list(own)),
                np.frombuffer(b"".join(own.values()), "<f8").reshape(len(own), -1, 3),
            )
            for key, own in by_agent.items()
        }
        self._saved: Mapping[AgentKey, AgentHistory] = self.agents

    def add(
        self, rows: Iterable[Row], now: float, game_times: Mapping[AgentKey, float] | None = None
    ) -> None:
        """A point for each agent whose rows have changed. An agent with no rows is forgotten.

        The point is at the agent's time in `game_times`, if it has one, and otherwise `now`.
        """
        times = {
            key: at for key, at in (game_times or {}).items() if at < now + _WRONG_CLOCK_SECONDS
        }
        by_agent: defaultdict[AgentKey, list[Row]] = defaultdict(list)
        for row in rows:
            if row.is_overall:
                by_agent[row.game, row.agent].append(row)
        room = min(max(_POINTS_OF_ALL // max(len(by_agent), 1), _LEAST_POINTS), MOST_POINTS)
        self.agents = {
            key: _thinned(self._with(self.agents.get(key), own, times.get(key, now)), room)
            for key, own in by_agent.items()
        }

    def save(self) -> None:
        """Note in the state the points that have come and gone."""
        old, self._saved = self._saved, self.agents
        for key in old.keys() | self._saved.keys() if old is not self._saved else ():
            before, after = old.get(key), self._saved.get(key)
            if before is after:
                continue
            had, has = (set(each.times.tolist()) if each else set() for each in (before, after))
            for time in had - has:
                del self._points[*key, time]
            if after is None:
                del self._labels[key]
            elif self._labels.get(key) != after.labels:
                self._labels[key], had = after.labels, set()
            for time in has - had:
                self._points[*key, time] = None

    def _stored_point(self, key: tuple[str, str, float]) -> _StoredPoint:
        own = self._saved[key[:2]]
        return _StoredPoint(own.values[own.times.searchsorted(key[2])].astype("<f8").tobytes())

    def _with(self, old: AgentHistory | None, rows: list[Row], now: float) -> AgentHistory:
        labels = tuple((row.horizon, row.metric, self._definition(row)) for row in rows)
        point = np.array([[(row.mean, *(row.ci or (nan, nan))) for row in rows]], np.float64)
        if old is None:
            return AgentHistory(labels, np.array([now]), point)
        earlier = old.values
        if labels != old.labels:  # a metric whose definition changed starts afresh
            earlier = np.full((len(old.times), len(labels), 3), nan)
            for at, label in enumerate(labels):
                if label in old.labels:
                    earlier[:, at] = old.values[:, old.labels.index(label)]
        elif earlier[-1].tobytes() == point.tobytes():
            return old
        now = max(now, old.times[-1] + 1e-3)  # a match may be late, or a clock may go back
        return AgentHistory(labels, np.append(old.times, now), np.concatenate([earlier, point]))

    def _definition(self, row: Row) -> str:
        if row.metric == UNFINISHED_RATE:
            return UNFINISHED_DEFINITION
        for horizon in self._catalog.horizons_of(row.game):
            if horizon.name == row.horizon:
                return horizon.definitions[[m.name for m in horizon.metrics].index(row.metric)]
        decisions = self._catalog.decisions
        return decisions.rubric if row.metric.startswith("review_") else decisions.rules


def _thinned(history: AgentHistory, room: int) -> AgentHistory:
    while len(times := history.times) > room:
        gaps = (times[2:] - times[:-2]) / (times[-1] - times[1:-1]) ** _THINNING
        kept = np.arange(len(times)) != 1 + gaps.argmin()
        history = AgentHistory(history.labels, times[kept], history.values[kept])
    return history
