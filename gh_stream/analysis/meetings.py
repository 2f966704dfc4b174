"""Who beat whom: every result between two sides of a match."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.deciding import PLACINGS, result_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.moving_agents import learner_steps
from gh_stream.analysis.opposite_sides import opposite_sides
from gh_stream.analysis.plain_results import adjusted_scores, where_ratable
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.subjects import exported_player, pooled_opponents
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, compact, count_distinct, crossed, first_rows, group
from gh_stream.stats.hashing import mix
from gh_stream.stats.thresholds import MIN_MATCHES


class Meetings(NamedTuple):
    """An entry for each two sides that played each other. Each pair of arrays is of those two."""

    # A sparse row an entry and a column a name: each player's share of its side.
    players: tuple[Any, Any]
    steps: tuple[Any, Any]  # the same shares, times the training step of a player that learns
    seats: tuple[Ints, Ints]  # places in `seat_names`; `NONE` where a side has no role
    seat_names: list[str]
    lead: Floats  # of the first side: 1, 0 or -1, or half the gap in a payoff
    score: Floats  # the same on the scale of a match score, with luck and covariates taken out
    weight: Floats  # in matches: one with many sides yields several entries
    match: Ints
    moment: Ints
    distinct_game: Ints
    cluster: Ints  # entries that depend on each other: a match, its copies, or an opening's games
    payoff: Measure | None  # what decides, where that is not the outcome

    def among(self, columns: Ints) -> "Meetings":
        """With each name in its new column. The meetings of a name that has `NONE` are left out."""
        from scipy import sparse

        kept = np.flatnonzero(columns != NONE)
        shape = len(columns), columns.max(initial=-1) + 1
        moves = sparse.csr_array((np.ones(len(kept)), (kept, columns[kept])), shape)
        first, second = self.players[0] @ moves, self.players[1] @ moves
        moved = self._replace(
            players=(first, second), steps=(self.steps[0] @ moves, self.steps[1] @ moves)
        )
        return moved.take(np.flatnonzero(np.isclose((first + second).sum(axis=1), 2)))

    def steps_of(self, side: int, column: int) -> tuple[Ints, Floats, Floats]:
        """The entries with this learner on this side, its share of the side, and its steps."""
        shares = self.players[side][:, [column]].toarray().ravel()
        rows = np.flatnonzero(shares)
        steps = self.steps[side][:, [column]].toarray().ravel()[rows] / shares[rows]
        return rows, shares[rows], steps.round()

    @property
    def is_contest(self) -> Bools:
        """Whether the two sides have different players."""
        return abs(self.players[0] - self.players[1]).sum(axis=1) > 0

    def take(self, rows: Ints) -> "Meetings":
        return self._replace(
            players=(self.players[0][rows], self.players[1][rows]),
            steps=(self.steps[0][rows], self.steps[1][rows]),
            seats=(self.seats[0][rows], self.seats[1][rows]),
            lead=self.lead[rows],
            score=self.score[rows],
            weight=self.weight[rows],
            match=self.match[rows],
            moment=self.moment[rows],
            distinct_game=self.distinct_game[rows],
            cluster=self.cluster[rows],
        )


def payoff_scores(leads: Floats, spread: Floats | float | None = None) -> Floats:
    """Leads in a payoff on the scale of a match score, where one deviation is a win or a loss.

    An edge then has the Elo of a game of wins and losses in which it would be as easy to prove.

    >>> payoff_scores(np.array([3.0, -3.0]))
    array([1., 0.])
    """
    spread = _root_mean_square(leads) if spread is None else spread
    return 0.5 + leads / spread / 2


def payoff_of(league: League) -> Measure | None:
    """What decides a meeting in place of the outcome: the primary metric, or else the stakes."""
    payoff = league.primary or league.stakes
    return payoff if payoff and payoff.merit and payoff.metric not in PLACINGS else None


def meetings_of(league: League, learners: Collection[str]) -> Meetings:
    """They go by the primary metric if there is one, and otherwise by place, outcome or stakes."""
    from scipy import sparse

    has_side = league.samples.side != NONE
    samples = league.samples.take(has_side)
    side = compact(samples.side)
    sides = samples.take(first_rows(side))
    payoff = payoff_of(league)
    first, second, stands_for = opposite_sides(sides.meeting, _standing(sides, payoff))

    if payoff:
        lead = _leads(samples.plain, payoff, side, (first, second))
    else:
        lead = _outcome_leads(samples, side, first, second, league.primary)
    has_result = ~np.isnan(lead)
    first, second, lead = first[has_result], second[has_result], lead[has_result]

    sizes = np.bincount(side)
    shape = len(sides), len(league.names)
    players = sparse.csr_array((1 / sizes[side], (side, samples.agent)), shape)
    trained = learner_steps(league, learners)[has_side]
    steps = sparse.csr_array((trained / sizes[side], (side, samples.agent)), shape)
    line_up = _sets(side, samples.agent)
    seats, seat_names = _seats(league, samples, side)
    pairs = crossed(*np.sort([line_up[first], line_up[second]], axis=0))

    score = 0.5 + lead / 2
    if payoff and len(lead):
        # No seating of two sides may score past 0 or 1 on average, or its rating would be infinite.
        cells = crossed(line_up[first], line_up[second], seats[first], seats[second])
        spreads = np.full(pairs.max() + 1, _root_mean_square(lead))
        np.maximum.at(spreads, pairs, np.abs(add_up(cells, lead) / np.bincount(cells))[cells])
        score = payoff_scores(lead, spreads[pairs])

    if league.samples.plain_scores and len(lead):
        score = _adjusted(league, score, side, (first, second), seats)

    meeting, match = compact(sides.meeting), sides.match[first]
    # Seats of one agent that each name the same absent opponent share one match between them.
    repeats = np.bincount(own := crossed(match, pairs))[own]
    is_duel = np.bincount(meeting)[meeting[first]] == 2
    return Meetings(
        players=(players[first], players[second]),
        steps=(steps[first], steps[second]),
        seats=(seats[first], seats[second]),
        seat_names=seat_names,
        lead=lead,
        score=score,
        weight=np.where(
            is_duel, 1 / repeats, 2 * stands_for[has_result] / np.bincount(meeting)[meeting[first]]
        ),
        match=match,
        moment=sides.moment[first],
        distinct_game=sides.distinct_game[first],
        cluster=_clusters(samples, sides.take(first)),
        payoff=payoff,
    )


def _leads(samples: Samples, measure: Measure, side: Ints, pairs: tuple[Ints, Ints]) -> Floats:
    """Half the gap between the means of each two sides, or NaN where one has no value."""
    totals, weights = add_up(side, samples.sums(measure)), add_up(side, samples.weights(measure))
    values = np.divide(totals, weights, out=np.full(len(totals), np.nan), where=weights > 0)
    return measure.merit * (values[pairs[0]] / 2 - values[pairs[1]] / 2)


def _adjusted(
    league: League, scores: Floats, side: Ints, pairs: tuple[Ints, Ints], seats: Ints
) -> Floats:
    """The scores with luck and covariates taken out, as they are of the result that decides."""
    samples = league.samples.take(league.samples.side != NONE)
    measure = payoff_of(league) or league.primary or result_measure(league.measures, [samples])
    if not measure or measure.definition not in samples.plain_scores:
        return scores
    plain, leads = (
        np.nan_to_num(_leads(s, measure, side, pairs)) for s in (samples.plain, samples)
    )

    pooled = [league.numbers[name] for name in pooled_opponents(league, exported_player(league))]
    line_up = _sets(side, np.where(np.isin(samples.agent, pooled), NONE, samples.agent))
    cells = crossed(*(column[each] for column in (line_up, seats) for each in pairs))
    return where_ratable(scores, adjusted_scores(scores, plain, leads), cells)


def _standing(sides: Samples, payoff: Measure | None) -> Floats:
    """A figure by which the sides of a meeting are in order of their results."""
    if payoff:
        return sides.plain.sums(payoff)
    return np.where(np.isnan(sides.rank), -sides.points, sides.rank)


def _outcome_leads(
    samples: Samples, side: Ints, first: Ints, second: Ints, primary: Measure | None
) -> Floats:
    """By place where that agrees with the outcome. Two who both lost did not beat each other."""
    points, rank = np.full((2, side.max(initial=-1) + 1), np.nan)
    np.fmax.at(points, side, samples.points)
    np.fmin.at(rank, side, samples.rank)
    by_points = np.sign(points[first] - points[second])
    by_points[(by_points == 0) & (points[first] != 0.5)] = np.nan
    if primary and primary.metric != "rank":
        return by_points
    by_place = np.sign(rank[second] - rank[first])
    return np.where(np.isnan(by_place) | (by_place * by_points < 0), by_points, by_place)


def _sets(groups: Ints, members: Ints) -> Ints:
    """For each group, a number that those with the same members share."""
    sums = np.zeros(groups.max(initial=-1) + 1, np.uint64)
    np.add.at(sums, groups, mix((members + 2).astype(np.uint64)))
    return crossed(sums.view(np.int64))


def _seats(league: League, samples: Samples, side: Ints) -> tuple[Ints, list[str]]:
    """Each side's seat, which is its roles, and the seats' names."""
    once = first_rows(crossed(side, samples.role))
    owner, role = side[once], samples.role[once]
    kinds = group(_sets(owner, role))
    names = [
        "+".join(league.roles[each] for each in role[owner == example] if each != NONE)
        for example in first_rows(kinds)
    ]
    seat_names = sorted(set(names) - {""})
    places = np.array([seat_names.index(name) if name else NONE for name in names], np.int64)
    return places[kinds], seat_names


def _clusters(samples: Samples, own: Samples) -> Ints:
    """As in a verdict, the same players' games on one seed are a cluster, if seeds are many."""
    match = compact(samples.match)
    field = np.zeros(samples.match.max(initial=-1) + 1, np.int64)
    field[samples.match] = _sets(match, samples.agent)[match]
    game = compact(own.distinct_game)
    field, seed = (column[first_rows(game)][game] for column in (field[own.match], own.seed))
    by_seed = (seed != NONE) & (count_distinct(field, seed) >= MIN_MATCHES)
    return crossed(by_seed, np.where(by_seed, crossed(field, seed), game))


def _root_mean_square(values: Floats) -> float:
    largest = float(np.abs(values).max(initial=0)) or 1.0  # so that no square overflows
    return largest * float(np.sqrt(np.mean((values / largest) ** 2))) or 1.0
