"""Who beat whom: every result between two sides of a match."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations, compress
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.records.frame import Ints, Objects
from gh_stream.results.episodes import objects
from gh_stream.results.matches import NO_SIDE, Agents, last_blocks
from gh_stream.scoring.cutting import ranks
from gh_stream.stats.grouping import by_kind_of_group, first_rows, group, turn_in_group


class Encounter(NamedTuple):
    """What many meetings have in common."""

    sides: tuple[Agents, Agents]  # an agent for each player
    seats: tuple[str, str]  # a side's roles; empty where they are not known
    score: float  # of the first side
    weight: float  # in matches: one with many sides yields several meetings


class Meetings(NamedTuple):
    """An entry a meeting, in order."""

    encounters: list[Encounter]
    encounter: Ints  # a place in `encounters`
    order: Ints  # of its match
    game_played: Ints  # copies of one game have the same
    seed: Objects

    def only(self, wanted: Iterable[bool]) -> "Meetings":
        """Those of the encounters that are wanted."""
        kept = np.fromiter(wanted, np.bool_)
        rows = kept[self.encounter]
        return Meetings(
            list(compress(self.encounters, kept)),
            (kept.cumsum() - 1)[self.encounter[rows]],
            self.order[rows],
            self.game_played[rows],
            self.seed[rows],
        )

    def clusters(self) -> Ints:
        """Numbers meetings that depend on each other: copies, and an opening from both seats."""
        game = group(self.game_played)
        first = first_rows(game)
        seed, encounter = self.seed[first], self.encounter[first]
        if not any(seed):
            return game
        who = group(objects(tuple(sorted(each.sides)) for each in self.encounters))
        where = group(objects(frozenset(zip(*each[:2], strict=True)) for each in self.encounters))
        opening = group(seed, who[encounter], np.where(seed == "", first, -1))
        return group(opening, turn_in_group(group(opening, where[encounter])))[game]


class _Player(NamedTuple):
    agent: str
    opponent: str
    role: str
    points: float
    rank: float
    side: int


def meetings_of(league: League) -> Meetings:
    """Of the matches that are settled for all who played in them."""
    episodes, rows = league.episodes, last_blocks(league.episodes)
    settled = np.concatenate([own.order for own in league.settled.values()])
    unsettled = league.matches.order[~np.isin(league.matches.order, settled)]
    has_result = ~np.isnan(episodes.points[rows]) | ~np.isnan(episodes.rank[rows])
    has_rival = (league.sides[rows] != NO_SIDE) | (episodes.opponent[rows] != "")
    rows = rows[has_result & has_rival & ~np.isin(episodes.match[rows], unsettled)]
    rows = rows[np.argsort(episodes.match[rows], kind="stable")]
    roles = sorted(set(episodes.role[rows].tolist()) - {""})
    other_role = dict(zip(roles, roles[::-1], strict=True)) if len(roles) == 2 else {}

    def at_first_player(players: list[Any]) -> list[list[Encounter]]:
        return [list(_in_match(list(map(_Player._make, players)), other_role))] + [[]] * (
            len(players) - 1
        )

    labels = episodes.agent, episodes.opponent, episodes.role
    columns = [column[rows] for column in (*labels, episodes.points, episodes.rank, league.sides)]
    found, at = by_kind_of_group(episodes.match[rows], columns, at_first_player)
    owner, encounter = expand(np.array([len(each) for each in found], np.int64), at)
    rows, encounters = rows[owner], list(chain.from_iterable(found))
    return Meetings(
        encounters, encounter, episodes.match[rows], league.games_played[rows], episodes.seed[rows]
    )


def expand(counts: Ints, at: Ints) -> tuple[Ints, Ints]:
    """Each of `at` names a list of `counts` items. For each item in turn: its entry in `at`, and
    its place among the items of all lists.

    >>> expand(np.array([2, 0, 1]), np.array([2, 0]))
    (array([0, 1, 1]), array([2, 0, 1]))
    """
    owner = np.repeat(np.arange(len(at)), counts[at])
    return owner, (counts.cumsum() - counts)[at[owner]] + ranks(counts[at])


def _in_match(players: Sequence[_Player], other_role: dict[str, str]) -> Iterator[Encounter]:
    present = Counter(player.agent for player in players)
    sides: dict[int, list[_Player]] = {}
    for player in players:
        if player.opponent and player.opponent not in present:  # the other side was not recorded
            seats = (
                (player.role, other_role[player.role]) if player.role in other_role else ("", "")
            )
            if not isnan(player.points):
                names = (player.agent,), (player.opponent,)
                yield Encounter(names, seats, player.points, 1 / present[player.agent])
        elif player.side != NO_SIDE:
            sides.setdefault(player.side, []).append(player)
    for ours, theirs in combinations(sides.values(), 2):
        score, agents = _score(ours[0], theirs[0]), (_agents(ours), _agents(theirs))
        if score is not None and agents[0] != agents[1]:
            yield Encounter(agents, (_seat(ours), _seat(theirs)), score, 2 / len(sides))


def _score(one: _Player, other: _Player) -> float | None:
    lead = other.rank - one.rank
    if isnan(lead) or (one.points - other.points) * lead < 0:  # that is no place in this match
        lead = one.points - other.points
        # Two who both lost, or both won, did not beat each other.
        if isnan(lead) or (not lead and one.points != 0.5):
            return None
    return 1.0 if lead > 0 else 0.0 if lead < 0 else 0.5


def _agents(side: Sequence[_Player]) -> Agents:
    return tuple(sorted(player.agent for player in side))


def _seat(side: Sequence[_Player]) -> str:
    return "+".join(sorted({player.role for player in side}))
