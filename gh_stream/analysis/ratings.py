"""Elo ratings for agents and seats, and over training: one fit to a game's meetings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gh_stream.analysis.learning.learners import name_pattern
from gh_stream.analysis.meetings import Meetings
from gh_stream.analysis.rating_curves import Knots, difference, interval, rating_curve, steady_from
from gh_stream.analysis.rating_terms import (
    Strengths,
    common_opponents,
    period_terms,
    seat_terms,
    strengths_of,
)
from gh_stream.analysis.summary import EloDifference, Rating, RatingCurve, SeatAdvantage
from gh_stream.records.frame import Bools, Floats
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import compact, count_distinct, rows_by_group
from gh_stream.stats.ratings import Estimates, Games, bradley_terry

MEAN_ELO = 1500.0
POOL = "(other opponents)"  # the name under which those who don't come back are rated as one


class Group(NamedTuple):
    """Agents that meetings link, whose ratings compare."""

    agents: list[str]
    present: Estimates  # each agent's rating now
    # Sparse, by agent and opponent: the score beyond what the ratings expect, and in how many
    # matches. A learner's are its recent ones.
    surprises: Any
    matches: Any


@dataclass
class Ratings:
    is_recent: Bools  # for each meeting, whether it is of the recent play of each learner in it
    ratings: list[Rating] = field(default_factory=list)  # by group, best first
    seats: list[SeatAdvantage] = field(default_factory=list)
    curves: list[RatingCurve] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    # By learner, the training step since which it has been as it is now.
    steady_from: dict[str, float] = field(default_factory=dict)

    def difference(self, agent: str, baseline: str) -> EloDifference | None:
        for agents, present, *_ in self.groups:
            if agent in agents and baseline in agents:
                return difference(present, agents.index(agent), agents.index(baseline))
        return None


class _Fitted(NamedTuple):
    """One group's fit."""

    strengths: Strengths
    ratings: Estimates  # for each strength
    seats: list[str]
    seat_effects: Estimates  # the first seat's is 0
    expected: Floats


def ratings_of(
    meetings: Meetings,
    names: Sequence[str],
    is_followed: Bools,
    learners: Collection[str],
    lines: Mapping[tuple[str, ...], Floats],
) -> Ratings:
    """One fit for each group of players that meetings link, if one of them `is_followed`.

    `names` are of the players' columns, and `lines` are checkpoints with their training steps. An
    agent that has only played itself gets no rating, and its games still rate the seats.
    """
    from scipy.sparse.csgraph import connected_components

    first, second = meetings.players
    group_of_player = connected_components(first.T @ second, directed=False)[1]
    group_of_entry = group_of_player[first.indices[first.indptr[:-1]]]
    found = Ratings(np.ones(len(meetings.match), np.bool_))
    for rows in rows_by_group(group_of_entry):
        is_member = group_of_player == group_of_entry[rows[0]]
        if not is_followed[is_member].any():
            continue
        own = meetings.take(rows).among(np.where(is_member, is_member.cumsum() - 1, NONE))
        agents = [names[player] for player in np.flatnonzero(is_member).tolist()]
        fitted = _fit(own, [at for at, agent in enumerate(agents) if agent in learners])
        if fitted is None:
            continue
        found.seats += _advantages(fitted, len(found.groups))
        if len(agents) > 1:
            found.is_recent[rows] = _is_recent(own, fitted.strengths)
            group = _group(own, agents, fitted, found.is_recent[rows])
            found.ratings += _ranked(own, group, len(found.groups))
            for learner, knots, course in _courses(agents, fitted):
                found.curves.append(rating_curve(learner, knots, course))
                found.steady_from[learner] = steady_from(knots, course)
            if not fitted.strengths.knots:
                found.curves += _checkpoint_curves(group, lines)
            found.groups.append(group)
    return found


def _fit(meetings: Meetings, learners: Collection[int]) -> _Fitted | None:
    """None where there is nothing to rate."""
    from scipy import sparse

    seats, seat_design = seat_terms(meetings)
    if meetings.players[0].shape[1] == 1 and not seats:
        return None
    strengths = strengths_of(meetings, learners)
    copies = count_distinct(meetings.distinct_game, meetings.match).astype(np.float64)
    design = sparse.hstack([strengths.sides[0] - strengths.sides[1], seat_design], format="csr")
    games = Games(design, meetings.score, meetings.weight, compact(meetings.cluster), copies)
    fit = bradley_terry(games, strengths.met, strengths.walks)

    contrasts = sparse.eye_array(design.shape[1], format="csr")
    for player in set(common_opponents(meetings).tolist()) - strengths.knots.keys():
        periods = period_terms(meetings, player, fit.expected)
        if periods.shape[1]:
            # Its rating is its mean over the periods.
            played = abs(meetings.players[0] - meetings.players[1])[:, [player]].sum()
            shares = sparse.csr_array(abs(periods).sum(axis=0)[None] / played)
            row = sparse.eye_array(contrasts.shape[0], 1, k=-int(strengths.latest[player]))
            contrasts = sparse.hstack([contrasts, row @ shares], format="csr")
            design = sparse.hstack([design, periods], format="csr")
    if added := design.shape[1] - games.design.shape[1]:
        fit = bradley_terry(games._replace(design=design), strengths.met, strengths.walks, added)

    elo, errors = fit.estimates(contrasts)
    size, latest = len(strengths.owners), strengths.latest
    ratings = Estimates(
        MEAN_ELO + elo[:size] - elo[latest].mean(), errors[:size] - errors[latest].mean(axis=0)
    )
    seat_effects = Estimates(np.r_[0, elo[size:]], np.pad(errors[size:], ((1, 0), (0, 0))))
    return _Fitted(strengths, ratings, seats, seat_effects, fit.expected)


def _is_recent(meetings: Meetings, strengths: Strengths) -> Bools:
    is_recent = np.ones(len(meetings.match), np.bool_)
    for player, knots in strengths.knots.items():
        for side in (0, 1):
            rows, _, steps = meetings.steps_of(side, player)
            is_recent[rows[steps < knots.steps[knots.first_recent]]] = False
    return is_recent


def _group(meetings: Meetings, agents: list[str], fitted: _Fitted, is_recent: Bools) -> Group:
    first, second = meetings.players
    weights = meetings.weight * is_recent / count_distinct(meetings.distinct_game, meetings.match)
    surprises = first.T @ second.multiply((weights * (meetings.score - fitted.expected))[:, None])
    matches = first.T @ second.multiply(weights[:, None])
    latest = fitted.strengths.latest
    present = Estimates(fitted.ratings.elo[latest], fitted.ratings.errors[latest])
    return Group(agents, present, (surprises - surprises.T).tocsr(), (matches + matches.T).tocsr())


def _ranked(meetings: Meetings, group: Group, number: int) -> Iterator[Rating]:
    from scipy import sparse

    entries = np.flatnonzero(meetings.is_contest)
    places = compact(meetings.match[entries]), np.arange(len(entries))
    in_match = sparse.csr_array((np.ones(len(entries)), places))
    matches = ((in_match @ (meetings.players[0] + meetings.players[1])[entries]) > 0).sum(axis=0)
    elo, errors = group.present
    for at in np.argsort(-elo.round(4), kind="stable").tolist():
        yield Rating(
            agent=group.agents[at],
            elo=float(elo[at]),
            ci=interval(elo[at], errors[at]),
            matches=int(matches[at]),
            group=number,
        )


def _courses(agents: Sequence[str], fitted: _Fitted) -> Iterator[tuple[str, Knots, Estimates]]:
    """Each learner with its knots, and its rating at each."""
    elo, errors = fitted.ratings
    for player, knots in fitted.strengths.knots.items():
        is_own = fitted.strengths.owners == player
        yield agents[player], knots, Estimates(elo[is_own], errors[is_own])


def _checkpoint_curves(
    group: Group, lines: Mapping[tuple[str, ...], Floats]
) -> Iterator[RatingCurve]:
    """Where no agent moves, a learner's checkpoints show its course."""
    places = {agent: at for at, agent in enumerate(group.agents)}
    elo, errors = group.present
    for names, steps in lines.items():
        is_rated = [name in places for name in names]
        rows = [places[name] for name in names if name in places]
        if len(rows) > 2:
            own = Estimates(elo[rows], errors[rows])
            yield rating_curve(name_pattern(names), Knots.at(steps[is_rated]), own)


def _advantages(fitted: _Fitted, group: int) -> Iterator[SeatAdvantage]:
    """Each seat against the worst one."""
    worst, *others = np.argsort(fitted.seat_effects.elo, kind="stable").tolist()
    for at in reversed(others):
        gap = difference(fitted.seat_effects, at, worst)
        role, over = fitted.seats[at], fitted.seats[worst]
        yield SeatAdvantage(role=role, over=over, elo=gap.difference, ci=gap.ci, group=group)
