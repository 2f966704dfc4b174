"""Which rows a `Removal` or old age takes out of a table."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

import numpy as np
from msgspec.structs import replace

from gh_stream.config import Config
from gh_stream.records.frame import Bools, Objects
from gh_stream.records.removal import FORGOTTEN, AgentLoss, Erasure, Removal, RemovalPreview
from gh_stream.results.episodes import Episodes
from gh_stream.results.table import ResultsTable

_DAY_SECONDS = 86_400


def rows_to_remove(removal: Removal, game: str, rows: Episodes) -> Bools:
    in_scope = _in_scope(removal, game, rows)
    chosen = in_scope.copy()
    if removal.agent is not None:
        chosen &= rows.agent == removal.agent
    if removal.player is not None:
        chosen &= _players(rows) == removal.player
    if removal.whole_matches:
        chosen |= rows.opponent == removal.as_opponent
        chosen = np.isin(rows.match, rows.match[chosen])
    return chosen & in_scope


def without_opponent(removal: Removal, game: str, rows: Episodes) -> Objects:
    """The column `opponent`, with a stand-in for what is forgotten, unlike that of any other."""
    is_named = _in_scope(removal, game, rows) & (rows.opponent == removal.as_opponent)
    opponents = rows.opponent.copy()
    if removal.as_opponent and is_named.any():
        opponents[is_named] = f"{FORGOTTEN} {rows.order[is_named][0]}"
    return opponents


def erasure_of(removal: Removal, games: Mapping[str, Episodes]) -> Erasure:
    erasure = Erasure(removal)
    for game, rows in games.items():
        players = _players(rows)
        related = rows_to_remove(replace(removal, whole_matches=True), game, rows)
        for row in np.flatnonzero(related).tolist():
            erasure.note(rows.key(game, row), players[row], rows.opponent[row])
    return erasure


def preview_removal(removal: Removal, games: Mapping[str, Episodes]) -> RemovalPreview:
    removed, others = [], 0
    for game, rows in sorted(games.items()):
        chosen = rows_to_remove(removal, game, rows)
        related = rows_to_remove(replace(removal, whole_matches=True), game, rows)
        others += _episodes(rows, related & ~chosen)
        for agent in sorted(set(rows.agent[chosen])):
            own = rows.agent == agent
            gone = own & chosen
            removed.append(
                AgentLoss(
                    game,
                    agent,
                    episodes=_episodes(rows, gone),
                    running=_episodes(rows, gone & rows.running),
                    matches=len(set(rows.match[gone])),
                    runs=len(set(rows.run_id[gone])),
                    episodes_left=_episodes(rows, own & ~chosen),
                )
            )
    return RemovalPreview(removed, others)


def idle_agents(config: Config, table: ResultsTable, clock: float) -> Iterator[str]:
    """A baseline that the config names stays, since new agents are still compared with it."""
    if config.retire_after_days is None:
        return
    changed_at, since = table.columns.changed_at, clock - config.retire_after_days * _DAY_SECONDS
    baselines = {c.baseline for c in config.comparisons if fnmatchcase(table.game, c.game)}
    for agent, rows in table.rows_of_agent.items():
        if (
            agent not in baselines
            and changed_at[rows[-1]] < since
            and changed_at[rows].max() < since
        ):
            yield agent


def _in_scope(removal: Removal, game: str, rows: Episodes) -> Bools:
    in_scope: Bools = ~rows.removed & (removal.game in (None, game))
    if removal.run_id is not None:
        in_scope &= rows.run_id == removal.run_id
    return in_scope


def _players(rows: Episodes) -> Objects:
    """Decisions name their player as the episode."""
    return np.where(rows.decisions.astype(bool) & (rows.player == ""), rows.episode_id, rows.player)


def _episodes(rows: Episodes, chosen: Bools) -> int:
    """A long episode has several rows."""
    names = rows.match, rows.agent, rows.episode_id
    return len(set(zip(*(column[chosen].tolist() for column in names), strict=True)))
