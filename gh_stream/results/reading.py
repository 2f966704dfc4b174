"""How the tables are read while the aggregator writes to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import MatchKey
from gh_stream.records.totals import Progress
from gh_stream.records.totals_batch import Status
from gh_stream.results.chunks import unpack
from gh_stream.results.episodes import Episodes
from gh_stream.results.memory import LiveCounts, live_counts
from gh_stream.results.rolling import rolling_rows, settled_time
from gh_stream.results.selection import Selection
from gh_stream.results.table import ResultsTable
from gh_stream.results.unfinished import with_unfinished

if TYPE_CHECKING:
    from gh_stream.results.aggregator import Aggregator

AgentKey = tuple[str, str]  # a game and an agent
_NONE = Episodes.blank(0)
_LATEST_ROWS = 256


def count_ended(rows: Episodes) -> int:
    """How many ended episodes these rows hold. A long episode has a row for each block."""
    return int(np.count_nonzero((rows.status == Status.ENDED) & (rows.block == 0)))


@dataclass(frozen=True)
class Results:
    """What readers see, from any thread. A selection may be newer than the rest.

    Live it is a copy. The table of finished logs no longer changes, and is read in place.
    """

    versions: Mapping[AgentKey, int]  # each rises when one of that agent's matches changes
    progress: tuple[Progress, ...]
    counts: Mapping[str, float]  # of judgements, and of retired agents
    clock: float  # as in the column `changed_at`
    _source: "Aggregator"
    judge_trouble: str = ""
    selection: Selection | None = None  # that these results are of
    _around_selection: Mapping[str, Episodes] = field(default_factory=dict)

    @property
    def is_in_order(self) -> bool:
        """Whether the episodes came in the order in which they were played."""
        return self._source.is_in_order

    @property
    def is_live(self) -> bool:
        return self._source.is_live

    def latest(self, game: str, count: int) -> Episodes:
        """Up to so many of the game's rows, the last to have come."""
        with self._source.lock:
            table = self._source.tables.get(game)
            return table.columns.copy(np.flatnonzero(table.all_rows())[-count:]) if table else _NONE

    @property
    def games(self) -> list[str]:
        return sorted({game for game, _ in self.versions})

    @property
    def counted_episodes(self) -> int:
        """The episodes that have ended, kept or not. Of a selection, those that it holds."""
        if self.selection:
            return sum(count_ended(self.episodes(game)) for game in self.games)
        ended = sum(
            each.counts.get("episodes", 0) - each.counts.get("abandoned", 0) - each.open_episodes
            for each in self.progress
        )
        return max(ended - int(self.counts.get("further parts", 0)), 0)

    def held_starts(self, game: str) -> list[float]:
        """In order, when the first of the running matches began that have no rows yet."""
        return sorted(start for each in self.progress for start in each.held_starts.get(game, ()))

    def settled_time(self, game: str) -> float | None:
        """Live, while many of those run, rows are of the matches that began before this time."""
        return settled_time(self.held_starts(game), self._source.config.rolling_matches)

    def versions_in(self, game: str) -> dict[str, int]:
        """By agent."""
        return {agent: version for (own, agent), version in self.versions.items() if own == game}

    def selected(self, selection: Selection | None) -> "Results":
        """The same for the chosen episodes alone. Live, its rows are of all of those still kept."""
        if selection is None:
            return self
        games = {game: self.episodes(game) for game in self.games}
        selection.check(games.values())
        chosen = {game: selection.rows(rows) for game, rows in games.items()}
        source = self._source.holding(
            {game: rows.copy(np.flatnonzero(chosen[game])) for game, rows in games.items()}
        )
        around = {
            game: rows.take(np.isin(rows.match, rows.match[chosen[game]]))
            for game, rows in games.items()
        }
        versions = source.results().versions
        return replace(
            self, versions=versions, _source=source, selection=selection, _around_selection=around
        )

    def whole_matches(self, game: str, agents: Collection[str] | None = None) -> Episodes:
        """As `episodes`, with the seats of their matches that the selection does not take."""
        return self._around_selection[game] if self.selection else self.episodes(game, agents)

    def episodes(self, game: str, agents: Collection[str] | None = None) -> Episodes:
        """All that is kept of the game, or of these agents' matches, in order of appearance."""
        with self._source.lock:
            if (table := self._source.tables.get(game)) is None:
                return _NONE
            wanted, match = table.all_rows(), table.columns.match[: table.size]
            if agents is not None and not table.rows_of_agent.keys() <= set(agents):
                own = [match[table.rows_of_agent.get(agent, slice(0))] for agent in agents]
                wanted &= np.isin(match, np.concatenate(own))
            unfinished, everything = self._unfinished(table), slice(table.size)
            if not self._source.is_live and wanted.all():
                return with_unfinished(table.columns.take(everything), unfinished, everything)
            rows = np.flatnonzero(wanted)
            return with_unfinished(table.columns.copy(rows), unfinished, rows)

    def has_unfinished(self, game: str) -> bool:
        """Whether the game has the metric `unfinished_rate`."""
        with self._source.lock:
            table = self._source.tables.get(game)
            return table is not None and self._unfinished(table) is not None

    def live_counts(self) -> LiveCounts:
        with self._source.lock:
            return live_counts(self._source.tables, self._source.config, self.clock)

    def _unfinished(self, table: ResultsTable) -> Floats | None:
        return table.unfinished(self._source.config.abandon_after_seconds)

    def quiet_seconds(self) -> dict[AgentKey, float]:
        """How long ago each agent's newest match last changed, in order of arrival."""
        with self._source.lock:
            return {
                (game, agent): self.clock - float(table.columns.changed_at[rows[-1]])
                for game, table in self._source.tables.items()
                for agent, rows in table.rows_of_agent.items()
            }

    def game_times(self) -> dict[AgentKey, float]:
        """The Unix time of each agent's latest play by its own timestamps, where it has any."""
        times = {}
        with self._source.lock:
            for game, table in self._source.tables.items():
                for agent, rows in table.rows_of_agent.items():
                    latest = table.columns.take(np.array(rows[-_LATEST_ROWS:]))
                    if (is_dated := ~np.isnan(latest.game_time)).any():
                        times[game, agent] = float(np.nanmax(latest.ended_at[is_dated]))
        return times

    def spans(self, game: str) -> dict[str, tuple[int, int]]:
        """The `order` of each agent's first kept row and of its last, in order of arrival."""
        with self._source.lock:
            if (table := self._source.tables.get(game)) is None:
                return {}
            order = table.columns.order
            own = table.rows_of_agent.items()
            return {agent: (int(order[rows[0]]), int(order[rows[-1]])) for agent, rows in own}

    def early_training(self, game: str) -> Episodes:
        """A sample of the training matches that are no longer kept."""
        with self._source.lock:
            chunks = self._source.early_training.chunks(game)
        return unpack(chunks, str)

    def of_match(self, match: MatchKey) -> Episodes:
        with self._source.lock:
            if not (table := self._source.tables.get(match.game)):
                return _NONE
            rows = table.rows_of_match(match.run_id, match.match_id)
            return table.columns.copy(np.array(rows, np.int64))

    def matches_named(self, match_id: str) -> list[MatchKey]:
        """Those that have this id, in any game and run."""
        with self._source.lock:
            tables = sorted(self._source.tables.items())
            return [
                MatchKey(game, run_id, match_id)
                for game, table in tables
                for run_id in table.runs_with(match_id)
            ]

    def judged(self, game: str) -> Episodes:
        """The game's rows that have a judgement."""
        with self._source.lock:
            if (table := self._source.tables.get(game)) is None:
                return _NONE
            is_judged = table.columns.judgements[: table.size].astype(np.bool_)
            return table.columns.copy(np.flatnonzero(is_judged & table.all_rows()))

    def rolling(self, game: str, agent: str, by_id: bool = False) -> tuple[Episodes, int | None]:
        """The agent's rolling matches, and `RollingWindow.settled_before`.

        They are in order of appearance, or `by_id`.
        """
        return self.rolling_of(game, [agent], by_id)[0]

    def rolling_of(
        self, game: str, agents: Sequence[str], by_id: bool = False
    ) -> list[tuple[Episodes, int | None]]:
        """As `rolling` for each. Live they are copied all at once, which costs far less."""
        with self._source.lock:
            if (table := self._source.tables.get(game)) is None:
                return [(_NONE, None)] * len(agents)
            time = self.settled_time(game)
            windows = [self._rolling_rows(table, agent, by_id, time) for agent in agents]
            unfinished = self._unfinished(table)
            if not self._source.is_live:
                return [
                    (with_unfinished(table.columns.take(rows), unfinished, rows), None)
                    for rows, _ in windows
                ]
            all_rows = np.concatenate([rows for rows, _ in windows])
            copy = with_unfinished(table.columns.copy(all_rows), unfinished, all_rows)
        spans = pairwise(accumulate((len(rows) for rows, _ in windows), initial=0))
        return [
            (copy.take(slice(*span)), settled_before)
            for span, (_, settled_before) in zip(spans, windows, strict=True)
        ]

    def _rolling_rows(
        self, table: ResultsTable, agent: str, by_id: bool, time: float | None
    ) -> tuple[Ints, int | None]:
        columns, rows = table.columns, np.array(table.rows_of_agent.get(agent, ()), np.int64)
        settled_before = None
        if self._source.is_live and len(rows):
            size = self._source.config.rolling_matches
            rows, settled_before = rolling_rows(columns, rows, size, time)
        return rows[columns.take(rows).order_by_id()] if by_id else rows, settled_before
