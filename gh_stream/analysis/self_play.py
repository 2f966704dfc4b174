"""A game's matchups and ratings, and the flags for cycles and forgetting."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, product

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.meetings import Meetings, expand, meetings_of
from gh_stream.analysis.ratings import Ratings, ratings_of
from gh_stream.analysis.summary import Forgetting, Matchup, SelfPlay
from gh_stream.results.episodes import objects
from gh_stream.stats.estimate import estimate
from gh_stream.stats.grouping import add_up, first_rows, group, rows_by_group
from gh_stream.stats.ratings import proves_lead

FLAG_ERROR_RATE = 0.05  # shared among a game's matchups


def rated_meetings(league: League, agents: Collection[str], room: int) -> Meetings:
    """Those among these agents, and the names that they have most often had as opponents."""
    meetings, met = meetings_of(league), Counter[str]()
    counts = np.bincount(meetings.encounter, minlength=len(meetings.encounters)).tolist()
    for each, count in zip(reversed(meetings.encounters), reversed(counts), strict=True):
        met.update({name: count for name in each.sides[1] if name not in league.settled})
    names = {*agents, *(name for name, _ in met.most_common(room))}
    return meetings.only(names.issuperset(sum(each.sides, ())) for each in meetings.encounters)


def self_play_of(
    league: League, meetings: Meetings, learners: Sequence[Sequence[str]]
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
    league: League, meetings: Meetings
) -> tuple[list[Matchup], dict[tuple[str, str], tuple[float, float]]]:
    """Since either agent last changed. With them, the wins and losses that count as evidence:
    those of distinct games, and as many from each seat.
    """
    # Each two agents on opposite sides, in order of name, with the lead and seat of the first.
    of_encounters = [
        [
            ((one, other)[::sign], sign * (each.score - 0.5), each.seats[::sign])
            for one, other in sorted({*product(*each.sides)})
            if (sign := (one < other) - (other < one))
        ]
        for each in meetings.encounters
    ]
    meeting, at = expand(np.array(list(map(len, of_encounters))), meetings.encounter)
    pairs, margins, roles = map(objects, zip(*chain.from_iterable(of_encounters), strict=True))
    leads, seatings, all_clusters = margins.astype(np.float64), group(roles), meetings.clusters()
    matchups, evidence = [], {}
    for rows in rows_by_group(group(pairs)[at]):
        agent, opponent = pairs[at[rows[0]]]
        since = max(league.changed_at(agent), league.changed_at(opponent))
        if not len(rows := rows[meetings.order[meeting[rows]] >= since]):
            continue
        match = group(meetings.order[meeting[rows]])
        scores, first = np.sign(add_up(match, leads[at[rows]])) / 2 + 0.5, rows[first_rows(match)]
        clusters, games, seats = (
            all_clusters[meeting[first]],
            meetings.game_played[meeting[first]],
            group(seatings[at[first]]),
        )
        found = estimate(scores, np.ones(len(scores)), units=group(clusters), bounds=(0, 1))
        losses, draws, wins = np.bincount((2 * scores).astype(int), minlength=3).tolist()
        weights = np.full(len(scores), len(np.unique(games)) / len(scores))
        if len(by_seat := np.bincount(seats)) == 2:
            weights *= by_seat.min() / by_seat[seats]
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
