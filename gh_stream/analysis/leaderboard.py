"""A game's agents in order of strength."""

from collections.abc import Iterable
from math import inf

import numpy as np

from gh_stream.analysis.deciding import has_a_say, named_metrics, result_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.summary import Leaderboard, Place
from gh_stream.results.matches import Matches
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.estimate import MIN_MATCHES, estimate
from gh_stream.stats.grouping import group
from gh_stream.stats.outliers import outliers

# What best stands for play, where there is no result and the config names no primary metric.
TELLING = (
    *("reward_rate", "goal_rate", "resource_efficiency", "action_deviation"),
    *("review_score", "vote_skill", "vote_score"),
)


def leaderboard_of(
    league: League, agents: Iterable[str], ratings: Ratings | None, primary: str | None
) -> Leaderboard | None:
    """By rating where matches link the agents, and otherwise by mean. None if no metric has a say.

    An agent's figures are those since it last changed. Agents with few matches come last.
    """
    if (measure := _telling_measure(league, primary)) is None:
        return None
    rated = {each.agent: each for each in ratings.ratings} if ratings else {}
    places = []
    for agent in agents:
        if len(own := _scored(league.current(agent), measure)):
            sums, weights, windows = own.scores[measure.definition].T
            found = estimate(
                sums,
                weights,
                units=group(own.game_played),
                windows=windows.sum(),
                bounds=measure.bounds,
                seed=league.config.seed,
            )
            rating = rated.get(agent)
            places.append(
                Place(agent=agent, mean=found.mean, ci=found.ci, matches=len(own), rating=rating)
            )
    seasoned = [place for place in places if place.matches >= MIN_MATCHES] or places
    groups = {place.rating.group if place.rating else None for place in seasoned}
    by_rating = (
        measure.metric in ("rank", "match_score", "win_rate")
        and len(groups - {None}) == len(groups) == 1
    )

    def order(place: Place) -> tuple[bool, float, str]:
        strength = measure.merit * place.mean
        if by_rating:
            strength = place.rating.elo if place.rating and place.rating.group in groups else -1e9
        return place.matches < MIN_MATCHES, -strength, place.agent

    return Leaderboard(
        game=league.game,
        horizon=measure.horizon,
        metric=measure.metric,
        by_rating=by_rating,
        places=sorted(places, key=order),
    )


def _telling_measure(league: League, primary: str | None) -> Measure | None:
    named = named_metrics(league.config)
    measures = [measure for measure in league.measures if has_a_say(measure, named)]
    chosen = next((measure for measure in measures if measure.is_named(primary or "")), None)
    telling = (measure for name in TELLING for measure in measures if measure.metric == name)
    return (
        chosen
        or result_measure(measures, [league.matches])
        or next(telling, next(iter(measures), None))
    )


def _scored(own: Matches, measure: Measure) -> Matches:
    own = own.take(own.scores[measure.definition][:, 1] > 0)
    if measure.bounds[1] - measure.bounds[0] < inf:
        return own
    return own.take(np.delete(np.arange(len(own)), outliers(own.values(measure.definition))))
