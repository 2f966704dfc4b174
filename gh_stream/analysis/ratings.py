"""Elo ratings for agents and seats, from a game's meetings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.meetings import Meeting
from gh_stream.analysis.summary import EloDifference, Rating, SeatAdvantage
from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.results.episodes import objects
from gh_stream.stats.grouping import group, turn_in_group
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


def clusters_of(meetings: Sequence[Meeting]) -> Ints:
    """Numbers meetings that depend on each other: copies, and an opening from both seats."""
    games = np.array([each.game_played for each in meetings], np.int64)
    _, first, game = np.unique(games, return_index=True, return_inverse=True)
    originals = [meetings[at] for at in first.tolist()]
    opening = group(
        objects((m.seed, *sorted(m.sides)) if m.seed else m.game_played for m in originals)
    )
    seating = group(
        opening, objects(tuple(sorted(zip(m.sides, m.seats, strict=True))) for m in originals)
    )
    return group(opening, turn_in_group(seating))[game]


def ratings_of(meetings: Sequence[Meeting], changed_at: Callable[[str], int]) -> Ratings:
    """What an agent was before it changed is another player, who still links those that it met."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    players: dict[tuple[str, bool], int] = {}
    changes = {name: changed_at(name) for name in {n for m in meetings for s in m.sides for n in s}}
    cells: list[tuple[int, int, float]] = []
    links: set[tuple[int, int]] = set()
    played: set[tuple[int, int]] = set()
    for row, meeting in enumerate(meetings):
        ours, theirs = (
            [players.setdefault((n, meeting.order >= changes[n]), len(players)) for n in side]
            for side in meeting.sides
        )
        cells += [(row, player, 1 / len(ours)) for player in ours]
        cells += [(row, player, -1 / len(theirs)) for player in theirs]
        links.update((one, other) for one in ours for other in theirs if one != other)
        played.update((player, meeting.order) for player in ours + theirs)
    rows, columns, values = zip(*cells, strict=True)
    design = sparse.csr_array((values, (rows, columns)))
    met = np.zeros((len(players), len(players)), np.bool_)
    met[tuple(np.array(sorted(links), np.int64).reshape(-1, 2).T)] = True
    met |= met.T
    names, matches = list(players), Counter(player for player, _ in played)
    clusters, games = clusters_of(meetings), objects(each.game_played for each in meetings)
    copies = group(games, objects(each.sides for each in meetings))
    scores, weights = np.array([(each.score, each.weight) for each in meetings]).T
    found = Ratings([], [], {})
    _, groups = connected_components(met, directed=False)
    group_of_row = groups[np.array(columns)[np.unique(rows, return_index=True)[1]]]
    by_name = sorted((names[at][0], groups[at]) for at in range(len(names)) if names[at][1])
    for number, own_group in enumerate(dict.fromkeys(each for _, each in by_name)):
        members, own = (
            np.flatnonzero(groups == own_group),
            np.flatnonzero(group_of_row == own_group),
        )
        if len(members) < 2:
            continue
        strengths = design[own][:, members]
        seats, seat_design = _seats([meetings[at].seats for at in own.tolist()], strengths)
        repeats = np.bincount(copies)[copies[own]].astype(np.float64)
        together = sparse.hstack([strengths, seat_design], format="csr")
        elo, covariance = bradley_terry(
            Games(together, scores[own], weights[own], clusters[own], repeats),
            met[np.ix_(members, members)],
        )
        shown = np.flatnonzero([names[member][1] for member in members.tolist()])
        centred = (np.eye(len(elo)) - np.isin(np.arange(len(elo)), shown) / len(shown))[shown]
        own_elo, own_covariance = MEAN_ELO + centred @ elo, centred @ covariance @ centred.T
        for at in np.argsort(-own_elo.round(6), kind="stable").tolist():
            player, value = int(members[shown[at]]), float(own_elo[at])
            ci = _around(value, own_covariance[at, at])
            name = names[player][0]
            found.ratings.append(
                Rating(agent=name, elo=value, ci=ci, matches=matches[player], group=number)
            )
            found.covariances[name] = at, own_covariance[at]
        if seats:
            found.seats.extend(
                _advantages(
                    seats, elo[len(members) :], covariance[len(members) :, len(members) :], number
                )
            )
    return found


def _seats(seats: Sequence[tuple[str, str]], strengths: Any) -> tuple[list[str], Any]:
    """The commonest seats, and a column for each but the first.

    There are none if agents keep their seats, since a seat's worth then can't be told from skill.
    """
    from scipy import sparse

    counts = Counter(seat for pair in seats if all(pair) and pair[0] != pair[1] for seat in pair)
    names = [seat for seat, _ in counts.most_common(_MOST_SEATS)]
    first, second = np.array(seats, object).T
    columns = [
        ((first == name) * 1.0 - (second == name)) * (first != "") * (second != "")
        for name in names[1:]
    ]
    if columns:
        design = np.column_stack(columns)
        overlap = strengths.T @ design
        explained = (
            overlap.T
            @ np.linalg.pinv((strengths.T @ strengths).toarray(), 1e-10, hermitian=True)
            @ overlap
        )
        if np.trace(design.T @ design - explained) > 0.5:
            return names, sparse.csr_array(design)
    return [], sparse.csr_array((len(seats), 0))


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
