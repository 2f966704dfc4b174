"""Elo ratings for agents and seats, from a game's meetings."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.meetings import Meetings
from gh_stream.analysis.summary import EloDifference, Rating, SeatAdvantage
from gh_stream.records.frame import Floats, Ints, Objects, Range
from gh_stream.results.episodes import objects
from gh_stream.stats.grouping import first_rows, group
from gh_stream.stats.ratings import Games, bradley_terry

MEAN_ELO = 1500.0
_Z = 1.959964
_MOST_SEATS = 16


class Ratings(NamedTuple):
    ratings: list[Rating]  # by group, best first
    seats: list[SeatAdvantage]
    covariances: dict[str, tuple[int, Floats]]  # an agent's place in its group, and its row

    def difference(self, agent: str, baseline: str) -> EloDifference | None:
        own = {each.agent: each for each in self.ratings if each.agent in (agent, baseline)}
        if len(own) < 2 or own[agent].group != own[baseline].group:
            return None
        (a, of_a), (b, of_b) = self.covariances[agent], self.covariances[baseline]
        gap = own[agent].elo - own[baseline].elo
        return EloDifference(difference=gap, ci=_around(gap, of_a[a] + of_b[b] - 2 * of_a[b]))


def ratings_of(meetings: Meetings, changed_at: Callable[[str], int]) -> Ratings:
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    players, design, seated = _design(meetings, changed_at)
    met = (seated[0].T @ seated[1]).toarray() > 0
    met = (met | met.T) & ~np.eye(len(players), dtype=np.bool_)
    in_match = sparse.csr_array(
        (np.ones(len(meetings.order)), (group(meetings.order), np.arange(len(meetings.order))))
    )
    matches = ((in_match @ (seated[0] + seated[1])) > 0).sum(axis=0).tolist()
    scores, weights = np.array([each[2:] for each in meetings.encounters])[meetings.encounter].T
    sides = group(objects(each.sides for each in meetings.encounters))[meetings.encounter]
    copies, clusters = group(meetings.game_played, sides), meetings.clusters()
    repeats = np.bincount(copies)[copies].astype(np.float64)
    seats = np.array([each.seats for each in meetings.encounters], object)

    _, groups = connected_components(met, directed=False)
    current = np.array([is_current for _, is_current in players])
    by_name = sorted(zip(players, groups.tolist(), strict=True))
    found = Ratings([], [], {})
    for number, own_group in enumerate(dict.fromkeys(each for (_, now), each in by_name if now)):
        members = np.flatnonzero(groups == own_group)
        own = np.flatnonzero(seated[0] @ (groups == own_group))
        strengths = design[own][:, members]
        names, seat_design = _seats(seats, meetings.encounter[own], strengths)
        together = sparse.hstack([strengths, seat_design], format="csr")
        games = Games(together, scores[own], weights[own], clusters[own], repeats[own])
        elo, covariance = bradley_terry(games, met[np.ix_(members, members)])
        shown = np.flatnonzero(current[members])
        centred = (np.eye(len(elo)) - np.isin(np.arange(len(elo)), shown) / len(shown))[shown]
        own_elo, own_covariance = MEAN_ELO + centred @ elo, centred @ covariance @ centred.T
        for at in np.argsort(-own_elo.round(6), kind="stable").tolist():
            player, value = int(members[shown[at]]), float(own_elo[at])
            agent, ci = players[player][0], _around(value, own_covariance[at, at])
            found.ratings.append(
                Rating(agent=agent, elo=value, ci=ci, matches=matches[player], group=number)
            )
            found.covariances[agent] = at, own_covariance[at]
        if names:
            rest = slice(len(members), None)
            found.seats.extend(_advantages(names, elo[rest], covariance[rest, rest], number))
    return found


def _design(
    meetings: Meetings, changed_at: Callable[[str], int]
) -> tuple[list[tuple[str, bool]], Any, list[Any]]:
    """The players, the design of `Games`, and its two sides apart.

    A player is an agent and whether it is as it is now. What it was before a change is another
    player, who still links those that it met.
    """
    from scipy import sparse

    changes = {n: changed_at(n) for each in meetings.encounters for n in chain(*each.sides)}
    kinds = group(
        meetings.encounter, np.searchsorted(sorted(changes.values()), meetings.order, "right")
    )
    players: dict[tuple[str, bool], int] = {}
    cells: tuple[list[Any], list[Any]] = [], []
    for kind, row in enumerate(first_rows(kinds).tolist()):
        for side, own in zip(
            meetings.encounters[meetings.encounter[row]].sides, cells, strict=True
        ):
            for agent in side:
                player = agent, bool(meetings.order[row] >= changes[agent])
                own.append((1 / len(side), kind, players.setdefault(player, len(players))))
    shape = int(kinds.max()) + 1, len(players)
    columns = (zip(*own, strict=True) for own in cells)
    seated = [
        sparse.csr_array((values, tuple(places)), shape)[kinds] for values, *places in columns
    ]
    return list(players), seated[0] - seated[1], seated


def _seats(seats: Objects, encounter: Ints, strengths: Any) -> tuple[list[str], Any]:
    """The commonest seats, and a column for each but the first. `seats` are of the encounters.

    There are none if agents keep their seats, since a seat's worth then can't be told from skill.
    """
    from scipy import sparse

    first, second = seats.T
    played = (
        np.bincount(encounter, minlength=len(seats))
        * (first != "")
        * (second != "")
        * (first != second)
    )
    counts: Counter[str] = Counter()
    for pair, count in zip(seats[played > 0].tolist(), played[played > 0].tolist(), strict=True):
        counts.update(dict.fromkeys(pair, count))
    names = [seat for seat, _ in counts.most_common(_MOST_SEATS)]
    if columns := [((first == name) * 1.0 - (second == name)) * (played > 0) for name in names[1:]]:
        design = sparse.csr_array(np.column_stack(columns))[encounter]
        overlap, own = (strengths.T @ design).toarray(), (strengths.T @ strengths).toarray()
        explained = overlap.T @ np.linalg.pinv(own, 1e-10, hermitian=True) @ overlap
        if design.power(2).sum() - np.trace(explained) > 0.5:
            return names, design
    return [], sparse.csr_array((len(encounter), 0))


def _advantages(
    seats: list[str], elo: Floats, covariance: Floats, group: int
) -> Iterator[SeatAdvantage]:
    """Each seat against the worst one. The first seat's term is 0, and is not among those given."""
    elo, covariance = np.r_[0, elo], np.pad(covariance, (1, 0))
    worst, *others = np.argsort(elo, kind="stable").tolist()
    for at in reversed(others):
        gap = float(elo[at] - elo[worst])
        variance = covariance[at, at] + covariance[worst, worst] - 2 * covariance[at, worst]
        yield SeatAdvantage(
            role=seats[at], over=seats[worst], elo=gap, ci=_around(gap, variance), group=group
        )


def _around(value: float, variance: float) -> Range:
    reach = _Z * sqrt(max(variance, 0.0))
    return value - reach, value + reach
