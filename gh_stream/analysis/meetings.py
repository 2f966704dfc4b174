"""Who beat whom: every result between two sides of a match."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isnan
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.results.matches import NO_SIDE, last_blocks
from gh_stream.stats.grouping import rows_by_group

Side = tuple[str, ...]  # an agent for each of its players


class Meeting(NamedTuple):
    order: int  # of its match
    sides: tuple[Side, Side]
    seats: tuple[str, str]  # a side's roles; empty where they are not known
    score: float  # of the first side
    weight: float  # in matches: one with many sides yields several meetings
    game_played: int  # copies of one game have the same
    seed: str


class _Player(NamedTuple):
    agent: str
    opponent: str
    role: str
    seed: str
    points: float
    rank: float
    side: int
    order: int
    game_played: int


def meetings_of(league: League) -> list[Meeting]:
    """Of the matches that are settled for all who played in them, in order."""
    episodes, rows = league.episodes, last_blocks(league.episodes)
    settled = np.concatenate([own.order for own in league.settled.values()])
    unsettled = np.setdiff1d(league.matches.order, settled)
    has_result = ~np.isnan(episodes.points[rows]) | ~np.isnan(episodes.rank[rows])
    has_rival = (league.sides[rows] != NO_SIDE) | (episodes.opponent[rows] != "")
    rows = rows[has_result & has_rival & ~np.isin(episodes.match[rows], unsettled)]
    columns = (
        *(episodes.agent, episodes.opponent, episodes.role, episodes.seed, episodes.points),
        *(episodes.rank, league.sides, episodes.match, league.games_played),
    )
    players = list(map(_Player._make, zip(*(c[rows].tolist() for c in columns), strict=True)))
    roles = {player.role for player in players} - {""}
    other_role = (
        dict(zip(sorted(roles), sorted(roles)[::-1], strict=True)) if len(roles) == 2 else {}
    )
    return [
        meeting
        for own in rows_by_group(episodes.match[rows])
        for meeting in _in_match([players[at] for at in own.tolist()], other_role)
    ]


def _in_match(players: Sequence[_Player], other_role: dict[str, str]) -> Iterator[Meeting]:
    present, first = {player.agent for player in players}, players[0]
    sides: dict[int, list[_Player]] = {}
    for player in players:
        if player.opponent and player.opponent not in present:  # the other side was not recorded
            seats = (
                (player.role, other_role[player.role]) if player.role in other_role else ("", "")
            )
            if not isnan(player.points):
                names = (player.agent,), (player.opponent,)
                own = sum(each.agent == player.agent for each in players)
                yield Meeting(
                    first.order,
                    names,
                    seats,
                    player.points,
                    1 / own,
                    first.game_played,
                    player.seed,
                )
        elif player.side != NO_SIDE:
            sides.setdefault(player.side, []).append(player)
    for ours, theirs in combinations(sides.values(), 2):
        score = _score(ours[0], theirs[0])
        agents = _agents(ours), _agents(theirs)
        if score is not None and agents[0] != agents[1]:
            seats = _seat(ours), _seat(theirs)
            yield Meeting(
                first.order, agents, seats, score, 2 / len(sides), first.game_played, first.seed
            )


def _score(one: _Player, other: _Player) -> float | None:
    lead = other.rank - one.rank
    if isnan(lead) or (one.points - other.points) * lead < 0:  # that is no place in this match
        lead = one.points - other.points
        # Two who both lost, or both won, did not beat each other.
        if isnan(lead) or (not lead and one.points != 0.5):
            return None
    return 1.0 if lead > 0 else 0.0 if lead < 0 else 0.5


def _agents(side: Sequence[_Player]) -> Side:
    return tuple(sorted(player.agent for player in side))


def _seat(side: Sequence[_Player]) -> str:
    return "+".join(sorted({player.role for player in side}))
