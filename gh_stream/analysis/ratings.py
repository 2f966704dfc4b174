"""Elo ratings for agents and seats: a Bradley-Terry fit to a game's meetings."""

from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.meetings import Meetings
from gh_stream.analysis.summary import EloDifference, Rating, SeatAdvantage
from gh_stream.records.frame import Floats, Range
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import compact, count_distinct, rows_by_group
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


def ratings_of(meetings: Meetings, names: Sequence[str]) -> Ratings:
    """One fit for each group of players that meetings link. `names` are of the players' columns.

    An agent that has only played itself gets no rating, and its games still rate the seats.
    """
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    first, second = meetings.players
    met = (first.T @ second).toarray() > 0
    met = (met | met.T) & ~np.eye(len(names), dtype=np.bool_)
    entries = np.arange(len(meetings.match))
    in_match = sparse.csr_array((np.ones(len(entries)), (compact(meetings.match), entries)))
    is_contest = abs(first - second).sum(axis=1) > 0
    matches = ((in_match @ (first + second).multiply(is_contest[:, None])) > 0).sum(axis=0).tolist()

    groups = connected_components(met, directed=False)[1]
    group_of_entry = groups[first.indices[first.indptr[:-1]]]
    found, number = Ratings([], [], {}), 0
    for rows in rows_by_group(group_of_entry):
        own, members = meetings.take(rows), np.flatnonzero(groups == group_of_entry[rows[0]])
        strengths = (own.players[0] - own.players[1])[:, members]
        seats, seat_design = _seat_terms(own, strengths)
        if len(members) == 1 and not seats:
            continue

        design = sparse.hstack([strengths, seat_design], format="csr")
        copies = count_distinct(own.distinct_game, own.match).astype(np.float64)
        games = Games(design, own.score, own.weight, compact(own.cluster), copies)
        elo, covariance = bradley_terry(games, met[np.ix_(members, members)])
        size = len(members)
        for at in np.argsort(-elo[:size].round(6), kind="stable").tolist() if size > 1 else ():
            agent, value = names[members[at]], MEAN_ELO + float(elo[at])
            ci = _around(value, covariance[at, at])
            found.ratings.append(
                Rating(agent=agent, elo=value, ci=ci, matches=matches[members[at]], group=number)
            )
            found.covariances[agent] = at, covariance[at]
        if seats:
            found.seats.extend(_advantages(seats, elo[size:], covariance[size:, size:], number))
        number += size > 1
    return found


def _seat_terms(meetings: Meetings, strengths: Any) -> tuple[list[str], Any]:
    """The commonest seats, and a column of the design for each but the first.

    There are none if agents keep their seats, since a seat's worth then can't be told from skill.
    """
    from scipy import sparse

    first, second = meetings.seats
    is_seated = (first != NONE) & (second != NONE) & (first != second)
    counts = np.bincount(np.r_[first[is_seated], second[is_seated]])
    seats = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_SEATS)]
    if len(seats) > 1:
        columns = [((first == seat) * 1.0 - (second == seat)) * is_seated for seat in seats[1:]]
        design = sparse.csr_array(np.column_stack(columns))
        overlap, own = (strengths.T @ design).toarray(), (strengths.T @ strengths).toarray()
        explained = overlap.T @ np.linalg.pinv(own, 1e-10, hermitian=True) @ overlap
        if design.power(2).sum() - np.trace(explained) > 0.5:
            return [meetings.seat_names[seat] for seat in seats], design
    return [], sparse.csr_array((len(first), 0))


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
