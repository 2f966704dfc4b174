"""One game's matches by agent, as far as they are ready to be compared."""

import numpy as np

from gh_stream.analysis.checkpoint_names import is_checkpoint
from gh_stream.analysis.deciding import result_measure
from gh_stream.records.frame import Bools, Ints
from gh_stream.results.episodes import Episodes
from gh_stream.results.matches import Matches, fold, games_played, sides_of
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.change import proven_changes
from gh_stream.stats.grouping import group, rows_by_group, turn_in_group

_STALLED_SECONDS = 60.0
_RETURNING = 5  # matches, from which a setting is one of its own


class League:
    """`clock` is the aggregator's, and None for finished logs."""

    def __init__(
        self, game: str, episodes: Episodes, catalog: Catalog, clock: float | None
    ) -> None:
        self.game, self.episodes, self.clock = game, episodes, clock
        self.config = catalog.config
        self.measures = episodes.measures(catalog, game)
        self.sides, self.games_played = sides_of(episodes), games_played(episodes)
        self.matches = fold(episodes, self.sides, self.games_played)
        self.settled: dict[str, Matches] = {}
        self.waiting: dict[str, int] = {}  # matches that are over, and wait for earlier ones
        for rows in rows_by_group(group(self.matches.agent)):
            own = self.matches.take(rows)
            ready = _settled(own, clock or 0.0)
            self.settled[own.agent[0]] = own if ready.all() else own.take(ready)
            self.waiting[own.agent[0]] = int(np.count_nonzero(~ready & ~own.running))
        self._fingerprints: dict[str, int] = {}
        self._changes: dict[str, int] = {}

    def played(self, agent: str) -> Matches:
        """Its settled matches. A name that has only been an opponent has none."""
        return self.settled.get(agent) or self.matches.take(slice(0))

    def fingerprint(self, agent: str) -> int:
        """The same for as long as all that can be said of the agent's settled matches is."""
        if agent not in self._fingerprints:
            own = self.played(agent)
            columns = own.order, own.side, own.points, own.unfinished, *own.scores.values()
            data = (column.tobytes() for column in columns)
            self._fingerprints[agent] = hash((self.waiting.get(agent), *own.opponents, *data))
        return self._fingerprints[agent]

    def changed_at(self, agent: str) -> int:
        """The `order` of the first match since the agent's results last changed; 0 if never."""
        if agent not in self._changes:
            own, self._changes[agent] = self.played(agent), 0
            if measure := result_measure(self.measures, [own]):
                own = self.distinct(own, measure.definition)
                if places := proven_changes(own.values(measure.definition), self.pools(own)):
                    self._changes[agent] = int(own.order[places[-1]])
        return self._changes[agent]

    def current(self, agent: str) -> Matches:
        """Its settled matches since it last changed."""
        own = self.played(agent)
        return own.take(slice(int(own.order.searchsorted(self.changed_at(agent))), None))

    @staticmethod
    def distinct(own: Matches, definition: str) -> Matches:
        """The matches that have a value, without further copies of a game."""
        has_value = own.scores[definition][:, 1] > 0
        return own.take(has_value & (turn_in_group(own.game_played) == 0))

    def pools(self, own: Matches) -> Ints:
        """Which of one agent's matches would be alike, in any order, if it never changed.

        They agree on the conditions and the run. Each run's first match is pooled with those of
        other runs instead. Opponents who are no agents and never come back, such as people, are
        one pool.
        """
        conditions = self.config.watch.conditions
        setting = group(np.zeros(len(own)), *own.setting(conditions))
        is_rare = np.bincount(setting)[setting] < _RETURNING if len(own) else np.zeros(0, np.bool_)
        if is_rare.any():
            is_rare[is_rare] = [
                not any(map(self.is_agent, names)) for names in own.opponents[is_rare]
            ]
            others = own.setting([name for name in conditions if name != "opponent"])
            setting = np.where(is_rare, -1 - group(np.zeros(len(own)), *others), setting)
        runs = group(setting, own.run_id)
        if len(own) and runs.max() + 1 == len(np.unique(setting)):
            return runs
        return group(setting, np.where(turn_in_group(runs) == 0, -1, runs))

    def is_agent(self, name: str) -> bool:
        return name in self.settled or is_checkpoint(name, self.config.watch.checkpoints)


def _settled(own: Matches, clock: float) -> Bools:
    """The ended matches that can count without favouring short games.

    They count in the order they began, up to one that is still running. A few running ones are
    passed over, as long as they could not move a result by more than half its standard error. So is
    one that has been silent for a minute.
    """
    if not own.running.any():
        return ~own.running
    holds_up = own.running & (clock - own.changed_at < _STALLED_SECONDS)
    passed_over, ended = holds_up.cumsum(), (~own.running).cumsum()
    fair = np.flatnonzero(passed_over <= np.sqrt(ended) / 4)
    return ~own.running & (np.arange(len(own)) <= fair.max(initial=-1))
