"""A game's matchups and ratings, the flags for cycles and forgetting, and its Nash mixture."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.matchmaking import nash_of
from gh_stream.analysis.meetings import Meetings, meetings_of
from gh_stream.analysis.moving_agents import checkpoint_lines, training_in
from gh_stream.analysis.ratings import POOL, Ratings, ratings_of
from gh_stream.analysis.summary import Forgetting, Matchup, SelfPlay
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.spans import rows_in
from gh_stream.stats.clusters import NONE
from gh_stream.stats.estimate import estimate, work_out
from gh_stream.stats.grouping import add_up, compact, crossed, first_rows, rows_by_group
from gh_stream.stats.ratings import proves_lead
from gh_stream.stats.thresholds import FLAG_ERROR_RATE, MANY_MATCHUPS, MIN_MATCHES, MOST_RATED


class _Results(NamedTuple):
    """An entry for each match of each two players on opposite sides, from the first's side."""

    first: Ints
    second: Ints
    lead: Floats
    score: Floats
    seating: Ints
    distinct_game: Ints
    cluster: Ints


def self_play_of(
    league: League,
    followed: Collection[str],
    pooled: Collection[str],
    lines: Sequence[Sequence[str]],
) -> tuple[SelfPlay, Ratings] | None:
    """None if no agents met. The `pooled` names are one player, and `lines` are of checkpoints.

    The matches of other agents count in the ratings too, but only the `followed` have matchups.
    Live, only their ratings are listed.
    """
    names = _rated(league, followed, pooled)
    columns = {name: at for at, name in enumerate(names)} | dict.fromkeys(pooled, len(names))
    names += [POOL] * bool(pooled)
    learners = training_in(league).learners
    places = np.array([columns.get(name, NONE) for name in league.names], np.int64)
    meetings = meetings_of(league, learners).among(places)
    if not len(meetings.match):
        return None
    is_followed = np.array([name in followed or name == POOL for name in names])
    ratings = ratings_of(meetings, names, is_followed, learners, checkpoint_lines(league))
    if not ratings.ratings and not ratings.seats:
        return None

    recent = meetings.take(np.flatnonzero(ratings.is_recent))
    matchups, evidence = _matchups(recent, names, is_followed)
    error_rate = FLAG_ERROR_RATE / max(len(matchups) // 2, 1)
    defeats = [m for m in matchups if proves_lead(*evidence[m.opponent, m.agent], error_rate)]
    earlier = {name: line[:place] for line in lines for place, name in enumerate(line)}
    listed = {*followed, POOL} if league.clock is not None else set(names)
    found = SelfPlay(
        game=league.game,
        metric=meetings.payoff.metric if meetings.payoff else None,
        ratings=[rating for rating in ratings.ratings if rating.agent in listed],
        seats=ratings.seats,
        matchups=matchups,
        cycles=list(_cycles(defeats)),
        forgetting=[
            Forgetting(agent=m.agent, loses_to=m.opponent, score=m.score, matches=m.matches)
            for m in defeats
            if m.opponent in earlier.get(m.agent, ())
        ],
        nash=nash_of(ratings, listed),
        rating_curves=ratings.curves,
    )
    return found, ratings


def best_rivals(self_play: SelfPlay, agents: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each of the `agents` whose rating moves, with the best frozen agent that it met of late."""
    learners = {curve.agent for curve in self_play.rating_curves}.intersection(agents)
    bounds = {rating.agent: rating.ci[0] for rating in self_play.ratings}
    for learner in sorted(learners):
        met = [m for m in self_play.matchups if m.agent == learner]
        met = [m for m in met if m.opponent not in learners and m.opponent != POOL]
        if met:
            best = max(met, key=lambda m: (m.matches >= MIN_MATCHES, bounds[m.opponent]))
            yield learner, best.opponent


def _rated(league: League, followed: Collection[str], pooled: Collection[str]) -> list[str]:
    """In the order of the alphabet. Past `MOST_RATED`, the least played are left out."""
    counts = dict(zip(league.names, league.match_counts.tolist(), strict=True))
    names = [name for name in league.names if name not in pooled]
    names.sort(key=lambda name: (name not in followed, -counts[name]))
    return sorted(names[:MOST_RATED])


def _results(meetings: Meetings, is_followed: Bools) -> _Results:
    """The first player is the earlier in the order of names. Several seats make one result."""
    ours, theirs = meetings.players
    sizes = np.diff(theirs.indptr)
    counts = np.diff(ours.indptr) * sizes
    entry, place = np.repeat(np.arange(len(counts)), counts), rows_in(0, counts)
    one = ours.indices[ours.indptr[entry] + place // sizes[entry]].astype(np.int64)
    other = theirs.indices[theirs.indptr[entry] + place % sizes[entry]].astype(np.int64)
    is_wanted = (one != other) & is_followed[one] & is_followed[other]
    entry, one, other = entry[is_wanted], one[is_wanted], other[is_wanted]
    if len(entry):  # an agent on both sides has neither won nor lost, and that is no draw
        is_wanted = (theirs[entry, one] == 0) & (ours[entry, other] == 0)
        entry, one, other = entry[is_wanted], one[is_wanted], other[is_wanted]

    is_turned = one > other
    first, second = np.minimum(one, other), np.maximum(one, other)
    signs = np.where(is_turned, -1, 1)
    result = crossed(first, second, meetings.match[entry])
    lead = add_up(result, signs * meetings.lead[entry]) / np.bincount(result)
    score = 0.5 + add_up(result, signs * (meetings.score[entry] - 0.5)) / np.bincount(result)
    seats = np.array([own[entry] for own in meetings.seats])
    seating = crossed(*np.where(is_turned, seats[::-1], seats))
    rows = first_rows(result)
    return _Results(
        first=first[rows],
        second=second[rows],
        lead=lead,
        score=score if meetings.payoff else 0.5 + np.sign(lead) / 2,
        seating=seating[rows],
        distinct_game=meetings.distinct_game[entry[rows]],
        cluster=meetings.cluster[entry[rows]],
    )


def _matchups(
    meetings: Meetings, names: Sequence[str], is_followed: Bools
) -> tuple[list[Matchup], dict[tuple[str, str], tuple[float, float]]]:
    """Each with its mirror image. With them, the wins and losses that count as evidence."""
    results = _results(meetings, is_followed)
    pair = compact(crossed(results.first, results.second))
    matches = np.bincount(pair)
    listed = np.flatnonzero(matches[pair] >= (MIN_MATCHES if len(matches) > MANY_MATCHUPS else 1))
    pairs = [listed[rows] for rows in rows_by_group(pair[listed])]
    bounds = (-np.inf, np.inf) if meetings.payoff else (0.0, 1.0)
    estimates = [
        estimate(
            results.score[rows],
            np.ones(len(rows)),
            units=compact(results.cluster[rows]),
            bounds=bounds,
        )
        for rows in pairs
    ]
    work_out(estimates)

    matchups, evidence = [], {}
    for rows, found in zip(pairs, estimates, strict=True):
        agent, opponent = names[results.first[rows[0]]], names[results.second[rows[0]]]
        leads = results.lead[rows]
        losses, draws, wins = np.bincount(np.sign(leads).astype(int) + 1, minlength=3).tolist()
        payoff = float(leads.mean()) if meetings.payoff else None
        common = {"draws": draws, "matches": len(rows)}
        matchups.append(
            Matchup(
                **{"agent": agent, "opponent": opponent, "wins": wins, "losses": losses} | common,
                score=found.mean,
                ci=found.ci,
                payoff=payoff,
            )
        )
        matchups.append(
            Matchup(
                **{"agent": opponent, "opponent": agent, "wins": losses, "losses": wins} | common,
                score=1 - found.mean,
                ci=found.ci and (1 - found.ci[1], 1 - found.ci[0]),
                payoff=None if payoff is None else -payoff,
            )
        )
        evidence[agent, opponent] = fair = _fair_counts(results, rows)
        evidence[opponent, agent] = fair[::-1]
    return sorted(matchups, key=lambda each: (each.agent, each.opponent)), evidence


def _fair_counts(results: _Results, rows: Ints) -> tuple[float, float]:
    """Wins and losses of distinct games, as many from each seat, that tell as much as these."""
    leads, seatings = 2 * results.score[rows] - 1, compact(results.seating[rows])
    weights = np.full(len(rows), len(np.unique(results.distinct_game[rows])) / len(rows))
    if len(by_seating := np.bincount(seatings)) == 2:
        weights *= by_seating.min() / by_seating[seatings]
    # Wins and losses have this sum and this sum of squares, and a payoff is taken for the same.
    decided, lead = float(weights @ leads**2), float(weights @ leads)
    lead = min(max(lead, -decided), decided)
    return (decided + lead) / 2, (decided - lead) / 2


def _cycles(defeats: list[Matchup]) -> Iterator[tuple[str, ...]]:
    """The shortest cycle of each set of agents that beat one another in a ring."""
    from scipy.sparse.csgraph import connected_components, shortest_path

    names = sorted({name for defeat in defeats for name in (defeat.agent, defeat.opponent)})
    if not names:
        return
    place = {name: index for index, name in enumerate(names)}
    beats = np.zeros((len(names), len(names)))
    for defeat in defeats:
        beats[place[defeat.opponent], place[defeat.agent]] = 1
    _, rings = connected_components(beats, connection="strong")
    distances, previous = shortest_path(beats, unweighted=True, return_predecessors=True)
    closing = np.where(beats.T, distances, np.inf)  # from i to j, where j beats i
    for ring in np.flatnonzero(np.bincount(rings) > 1):
        within = np.where((rings == ring)[:, None], closing, np.inf)
        first, last = divmod(int(within.argmin()), len(names))
        path = [last]
        while path[-1] != first:
            path.append(previous[first, path[-1]])
        yield tuple(names[index] for index in reversed(path))
