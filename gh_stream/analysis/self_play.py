"""A game's matchups and ratings, and the flags for cycles and forgetting."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.meetings import Meeting, meetings_of
from gh_stream.analysis.ratings import Ratings, clusters_of, ratings_of
from gh_stream.analysis.summary import Forgetting, Matchup, SelfPlay
from gh_stream.stats.estimate import estimate
from gh_stream.stats.grouping import group
from gh_stream.stats.ratings import proves_lead

FLAG_ERROR_RATE = 0.05  # shared among a game's matchups


def rated_meetings(league: League, agents: Collection[str], room: int) -> list[Meeting]:
    """Those among these agents, and the names that they have most often had as opponents."""
    meetings = meetings_of(league)
    met = Counter(n for m in reversed(meetings) for n in m.sides[1] if n not in league.settled)
    names = {*agents, *(name for name, _ in met.most_common(room))}
    return [each for each in meetings if names.issuperset(each.sides[0] + each.sides[1])]


def self_play_of(
    league: League, meetings: Sequence[Meeting], learners: Sequence[Sequence[str]]
) -> tuple[SelfPlay, Ratings]:
    ratings = ratings_of(meetings, league.changed_at)
    matchups, evidence = _matchups(league, meetings)
    error_rate = FLAG_ERROR_RATE / max(len(matchups) // 2, 1)
    defeats = [m for m in matchups if proves_lead(*evidence[m.opponent, m.agent], error_rate)]
    places = {
        name: (at, place) for at, names in enumerate(learners) for place, name in enumerate(names)
    }
    forgetting = [
        Forgetting(agent=m.agent, loses_to=m.opponent, score=m.score, matches=m.matches)
        for m in defeats
        if m.agent in places
        and (older := places.get(m.opponent))
        and older[0] == places[m.agent][0]
        and older < places[m.agent]
    ]
    found = SelfPlay(
        game=league.game,
        ratings=ratings.ratings,
        seats=ratings.seats,
        matchups=matchups,
        cycles=list(_cycles(defeats)),
        forgetting=forgetting,
    )
    return found, ratings


def _matchups(
    league: League, meetings: Sequence[Meeting]
) -> tuple[list[Matchup], dict[tuple[str, str], tuple[float, float]]]:
    """Since either agent last changed. With them, the wins and losses that count as evidence:
    those of distinct games, and as many from each seat.
    """
    leads: defaultdict[tuple[str, str], dict[int, list[Any]]] = defaultdict(dict)
    for meeting, cluster in zip(meetings, clusters_of(meetings).tolist(), strict=True):
        for one, other in {(a, b) for a in meeting.sides[0] for b in meeting.sides[1] if a != b}:
            if meeting.order >= max(league.changed_at(one), league.changed_at(other)):
                pair, sign = ((one, other), 1) if one < other else ((other, one), -1)
                first = [0.0, cluster, meeting.game_played, meeting.seats[::sign]]
                entry = leads[pair].setdefault(meeting.order, first)
                entry[0] += sign * (meeting.score - 0.5)
    matchups, evidence = [], {}
    for (agent, opponent), by_match in leads.items():
        lead, clusters, games, seats = zip(*by_match.values(), strict=True)
        scores = np.sign(lead) / 2 + 0.5
        found = estimate(
            scores, np.ones(len(scores)), units=group(np.array(clusters)), bounds=(0, 1)
        )
        losses, draws, wins = np.bincount((2 * scores).astype(int), minlength=3).tolist()
        weights = np.full(len(scores), len(set(games)) / len(scores))
        if len(by_seat := Counter(seats)) == 2:
            weights *= [min(by_seat.values()) / by_seat[seat] for seat in seats]
        fair = float(weights @ (scores == 1)), float(weights @ (scores == 0))
        evidence[agent, opponent], evidence[opponent, agent] = fair, fair[::-1]
        mirrored = (1 - found.ci[1], 1 - found.ci[0]) if found.ci else None
        for one, other, won, lost, score, ci in (
            (agent, opponent, wins, losses, found.mean, found.ci),
            (opponent, agent, losses, wins, 1 - found.mean, mirrored),
        ):
            matchups.append(
                Matchup(
                    agent=one,
                    opponent=other,
                    wins=won,
                    draws=draws,
                    losses=lost,
                    matches=len(scores),
                    score=score,
                    ci=ci,
                )
            )
    return sorted(matchups, key=lambda each: (each.agent, each.opponent)), evidence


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
