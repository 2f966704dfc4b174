"""How many matches each agent keeps on a live evaluator."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from gh_stream.config import Config
from gh_stream.records.frame import Ints
from gh_stream.results.table import MatchCounts, ResultsTable

AGENTS_KEPT_IN_FULL = 20  # all agents together keep so many times `limits.kept_matches`
_LONGEST = 4  # times `limits.kept_matches`, for an agent that plays beside a slower one


class LiveCounts(NamedTuple):
    matches: dict[tuple[str, str], MatchCounts]  # by game and agent
    short_of_memory: int  # agents that play, and have lost matches which they should have kept
    unwatched: int  # agents that play, past `watch.agents_per_game`

    def warnings(self) -> Iterator[str]:
        if self.short_of_memory:
            yield (
                f"For want of room, {self.short_of_memory:,} agents keep fewer matches than "
                "`limits.kept_matches`, so a slow or small fall may be missed. Raise that limit, "
                "or retire agents."
            )
        if self.unwatched:
            yield (
                f"{self.unwatched:,} agents that play have no verdicts or drops. Raise "
                "`watch.agents_per_game`."
            )


def live_counts(tables: Mapping[str, ResultsTable], config: Config, clock: float) -> LiveCounts:
    matches: dict[tuple[str, str], MatchCounts] = {}
    short_of_memory = unwatched = 0
    for game, table in tables.items():
        matches |= {(game, agent): table.match_counts(agent) for agent in table.rows_of_agent}
        playing = [agent for agent in table.rows_of_agent if _plays(table, agent, config, clock)]
        unwatched += max(len(playing) - config.watch.agents_per_game, 0)
        full = config.limits.kept_matches
        short = [a for a in playing if matches[game, a].kept < min(matches[game, a].played, full)]
        if short:  # and not just because some were forgotten
            kept = matches_to_keep(tables, game, config, clock)
            short_of_memory += sum(kept[agent] < full for agent in short)
    return LiveCounts(matches, short_of_memory, unwatched)


def matches_to_keep(
    tables: Mapping[str, ResultsTable], game: str, config: Config, clock: float
) -> dict[str, int]:
    """For each agent of the game. Where they want more than there is room for, it is shared.

    Agents that still play, and named baselines, are served first. Among those that are served
    together, one that needs little leaves the rest to the others.
    """
    wanted = _wanted(tables[game], config.limits.kept_matches)
    baselines = {rule.baseline for rule in config.comparisons}
    claims: dict[bool, list[int]] = {True: [], False: []}
    is_first = {}
    for name, table in tables.items():
        for agent in table.rows_of_agent:
            is_first[name, agent] = _plays(table, agent, config, clock) or agent in baselines
            most = wanted[agent] if name == game else config.limits.kept_matches
            claim = max(min(table.match_counts(agent).played, most) - config.rolling_matches, 0)
            claims[is_first[name, agent]].append(claim)

    room = AGENTS_KEPT_IN_FULL * config.limits.kept_matches
    levels = {
        True: _fair_share(claims[True], room),
        False: _fair_share(claims[False], max(room - sum(claims[True]), 0)),
    }
    return {
        agent: int(min(most, config.rolling_matches + levels[is_first[game, agent]]))
        for agent, most in wanted.items()
    }


def _plays(table: ResultsTable, agent: str, config: Config, clock: float) -> bool:
    last = table.columns.changed_at[table.rows_of_agent[agent][-1]]
    return bool(clock - last < config.watch.drop_quiet_seconds)


def _wanted(table: ResultsTable, kept: int) -> dict[str, int]:
    """A busy agent keeps more, back to where a slower one's recent matches begin.

    A canary can be judged only on those of its matches that have the others' beside them.
    """
    rows: dict[str, Ints] = {agent: np.array(own) for agent, own in table.rows_of_agent.items()}
    recent = {agent: own[-max(kept // _LONGEST, 1) :] for agent, own in rows.items()}
    firsts, lasts = np.array([own[[0, -1]] for own in recent.values()]).T
    wanted = dict.fromkeys(rows, kept)
    for agent, own in rows.items():
        if len(own) > kept:
            start = own[own.searchsorted(firsts[lasts >= recent[agent][0]].min())]
            matches = int(table.columns.turn[own[-1]] - table.columns.turn[start]) + 1
            wanted[agent] = min(max(matches, kept), _LONGEST * kept)
    return wanted


def _fair_share(claims: list[int], room: int) -> float:
    """The most that one claim gets, by max-min fairness. It is infinite where all fit.

    >>> _fair_share([10, 500, 900], 610), _fair_share([10, 500], 610)
    (300.0, inf)
    """
    for served, claim in enumerate(sorted(claims)):
        if claim > (share := room / (len(claims) - served)):
            return share
        room -= claim
    return float("inf")
