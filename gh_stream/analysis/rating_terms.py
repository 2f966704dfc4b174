"""The terms of a fit of ratings: each player's strengths, the seats, and the periods."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.meetings import Meetings
from gh_stream.analysis.rating_curves import Knots
from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.clusters import NONE
from gh_stream.stats.dependence import samples_before, varies_in_time
from gh_stream.stats.grouping import compact
from gh_stream.stats.ratings import Walk
from gh_stream.stats.thresholds import MIN_MATCHES, MOST, RATING_PERIOD_MATCHES

_MOST_SEATS = 16


class Strengths(NamedTuple):
    """A frozen player has one strength, and a learner has one at each of its knots."""

    sides: tuple[Any, Any]  # a sparse row a meeting and a column a strength
    owners: Ints  # each strength's player
    knots: dict[int, Knots]  # by learner

    @property
    def latest(self) -> Ints:
        """The column of each player's present strength."""
        return np.bincount(self.owners).cumsum() - 1

    @property
    def walks(self) -> list[Walk]:
        return [
            Walk(int(self.owners.searchsorted(player)), knots.positions)
            for player, knots in self.knots.items()
        ]

    @property
    def met(self) -> Any:
        """A symmetric sparse matrix that has 1 where the strengths of two players met."""
        from scipy import sparse

        together = self.sides[0].T @ self.sides[1]
        first, second = (together + together.T).nonzero()
        differ = self.owners[first] != self.owners[second]
        places = first[differ], second[differ]
        return sparse.csr_array((np.ones(differ.sum()), places), together.shape)


def strengths_of(meetings: Meetings, learners: Collection[int]) -> Strengths:
    """`learners` are columns of the players."""
    from scipy import sparse

    knots, is_contest = {}, meetings.is_contest
    for player in learners:
        played = [meetings.steps_of(side, player) for side in (0, 1)]
        steps = np.concatenate([steps[is_contest[rows]] for rows, _, steps in played])
        if len(steps) >= MIN_MATCHES and np.ptp(steps):
            knots[player] = Knots.of(steps)
    sizes = np.ones(meetings.players[0].shape[1], np.int64)
    sizes[list(knots)] = [len(each.steps) for each in knots.values()]
    starts, frozen = sizes.cumsum() - sizes, np.flatnonzero(sizes == 1)
    places = frozen, starts[frozen]
    to_strengths = sparse.csr_array((np.ones(len(frozen)), places), (len(sizes), sizes.sum()))

    def side_of(side: int) -> Any:
        terms = meetings.players[side] @ to_strengths
        for player, own in knots.items():
            rows, shares, steps = meetings.steps_of(side, player)
            before, onwards = own.around(steps)
            columns = starts[player] + np.r_[before, before + 1]
            weights = np.r_[shares * (1 - onwards), shares * onwards]
            terms += sparse.csr_array((weights, (np.r_[rows, rows], columns)), terms.shape)
        return terms

    return Strengths((side_of(0), side_of(1)), np.repeat(np.arange(len(sizes)), sizes), knots)


def seat_terms(meetings: Meetings) -> tuple[list[str], Any]:
    """The commonest seats, and a column of the design for each but the first.

    There are none if agents keep their seats, since a seat's worth then can't be told from skill.
    """
    from scipy import sparse
    from scipy.sparse.linalg import lsmr

    first, second = meetings.seats
    is_seated = (first != NONE) & (second != NONE) & (first != second)
    counts = np.bincount(np.r_[first[is_seated], second[is_seated]])
    seats = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_SEATS)]
    columns = [((first == seat) * 1.0 - (second == seat)) * is_seated for seat in seats[1:]]
    players = meetings.players[0] - meetings.players[1]
    limit = 10 * players.shape[1]
    unexplained = sum(lsmr(players, column, maxiter=limit)[3] ** 2 for column in columns)
    if unexplained <= 0.5:
        return [], sparse.csr_array((len(first), 0))
    names = [meetings.seat_names[seat] for seat in seats]
    return names, sparse.csr_array(np.column_stack(columns))


def common_opponents(meetings: Meetings) -> Ints:
    """The players that are in most meetings of two or more others, as a pool of people is."""
    first, second = (players.sign() for players in meetings.players)
    together = (first.T @ second + second.T @ first).tocoo()
    played = (first + second).sum(axis=0)
    depends = (together.data >= MOST * played[together.col]) & (together.row != together.col)
    depends &= played[together.col] >= MIN_MATCHES
    return np.flatnonzero(np.bincount(together.row[depends]) > 1)


def period_terms(meetings: Meetings, player: int, expected: Floats) -> Any:
    """A column for the common opponent in each period in which several sides were at play.

    Its opponents are then compared within periods, as in a verdict. There are columns only if both
    whom it met and how it fared vary over time. `expected` is from a fit without them.
    """
    from scipy import sparse

    first, second = meetings.players
    shares = (first - second)[:, [player]].toarray().ravel()
    rows = np.flatnonzero((shares != 0) & (meetings.moment != NONE))
    none = sparse.csr_array((len(shares), 0))
    if len(rows) < 4 * RATING_PERIOD_MATCHES:
        return none
    signs, moments = np.sign(shares[rows]), meetings.moment[rows]
    if not varies_in_time(signs * (meetings.score - expected)[rows], moments):
        return none

    # One number stands for each line-up of its opponents.
    codes = np.random.default_rng(0).integers(2**20, size=first.shape[1])
    opponents = np.where(signs > 0, second[rows] @ codes, first[rows] @ codes)
    opponents = compact(opponents.astype(np.int64))
    is_commonest = opponents == np.bincount(opponents).argmax()
    if not varies_in_time(is_commonest - is_commonest.mean(), moments):
        return none
    periods = samples_before(moments) // RATING_PERIOD_MATCHES
    is_shared = _sides_at_play(periods, opponents)[periods] > 1
    if not is_shared.any():
        return none
    rows, periods = rows[is_shared], compact(periods[is_shared])
    return sparse.csr_array((shares[rows], (rows, periods)), (len(shares), periods.max() + 1))


def _sides_at_play(periods: Ints, sides: Ints) -> Ints:
    """For each period, how many sides had begun by then and had not yet stopped."""
    size = int(periods.max()) + 1
    firsts, lasts = np.full(sides.max() + 1, size), np.zeros(sides.max() + 1, np.int64)
    np.minimum.at(firsts, sides, periods)
    np.maximum.at(lasts, sides, periods)
    return (
        np.bincount(firsts, minlength=size + 1) - np.bincount(lasts + 1, minlength=size + 1)
    ).cumsum()
