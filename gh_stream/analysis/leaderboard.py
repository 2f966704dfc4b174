"""A game's agents in order of what is known of their strength: by a lower confidence bound."""

from collections.abc import Iterable

import numpy as np

from gh_stream.analysis.deciding import PLACINGS, has_a_say, named_metrics, result_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import Leaderboard, Place
from gh_stream.records.frame import Floats
from gh_stream.results.rows import row_seed
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.estimate import work_out
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import NEARLY_ALL

# What best stands for play, where there is no result and the config names no primary metric.
TELLING = (
    *("reward_rate", "goal_rate", "resource_efficiency", "action_deviation"),
    *("review_score", "vote_skill", "vote_score"),
)
_Z = 1.959964


def leaderboard_of(
    league: League, agents: Iterable[str], ratings: Ratings | None, rated_on: Measure | None
) -> Leaderboard | None:
    """By rating where matches link the agents, and otherwise by mean. None if no metric has a say.

    `rated_on` is the payoff that the ratings go by, if they don't go by the outcome.
    """
    if (measure := _telling_measure(league)) is None:
        return None
    played = {agent: league.contested(league.played(agent), measure) for agent in agents}
    played = {agent: own for agent, own in played.items() if len(own)}
    estimates = {
        agent: own.estimate(measure, row_seed(league.config.seed, league.game, agent, "", measure))
        for agent, own in played.items()
    }
    work_out(estimates.values())

    rated = {each.agent: each for each in ratings.ratings} if ratings else {}
    places = []
    for agent, found in estimates.items():
        correction = league.corrections.get((league.numbers[agent], measure.definition))
        ci = correction.widen(found.mean, found.ci) if correction and found.ci else found.ci
        matches = played[agent].match_count
        mirror_games = league.played(agent).having(measure).match_count - matches
        places.append(
            Place(
                agent=agent,
                mean=found.mean,
                ci=ci,
                matches=matches,
                rating=rated.get(agent),
                mirror_games=mirror_games,
            )
        )

    # Ratings give the order if one group of them holds nearly all of the play.
    groups = [place.rating.group if place.rating else -1 for place in places]
    sizes = np.bincount(np.array(groups, np.int64) + 1, [place.matches for place in places], 2)
    largest = int(sizes[1:].argmax())
    is_rated = measure == rated_on if rated_on else measure.metric in PLACINGS
    by_rating = bool(is_rated and places and sizes[largest + 1] >= NEARLY_ALL * sizes.sum())
    if by_rating:
        bounds = [
            place.rating.ci[0] if place.rating and group == largest else -np.inf
            for place, group in zip(places, groups, strict=True)
        ]
    else:
        bounds = _lower_bounds(list(played.values()), measure).tolist()
        for at, place in enumerate(places):  # the judge's sample adds an error of its own
            if place.ci and (league.numbers[place.agent], measure.definition) in league.corrections:
                bounds[at] = min(bounds[at], *(measure.merit * end for end in place.ci))
    bound_of = {place.agent: _level(bound) for place, bound in zip(places, bounds, strict=True)}
    places.sort(key=lambda each: (-bound_of[each.agent], -measure.merit * each.mean, each.agent))
    return Leaderboard(
        game=league.game,
        horizon=measure.horizon,
        metric=measure.metric,
        by_rating=by_rating,
        places=places,
    )


def _lower_bounds(played: list[Samples], measure: Measure) -> Floats:
    """Each agent's mean less two standard errors, turned so that higher is better.

    Its variance is shrunk towards the typical agent's by two imagined matches, so that a few equal
    results are not taken for certainty.
    """
    if not played:
        return np.empty(0)
    scale = max(float(np.abs(own.values(measure)).max()) for own in played) or 1.0
    means, squares, counts = np.zeros((3, len(played)))
    for at, own in enumerate(played):
        games = compact(own.distinct_game)
        sums, weights = (
            add_up(games, own.sums(measure) / scale),
            add_up(games, own.weights(measure)),
        )
        means[at], counts[at] = sums.sum() / weights.sum(), len(sums)
        squares[at] = (((sums - means[at] * weights) / weights.mean()) ** 2).sum()

    varies = squares > 0
    typical = np.median(squares[varies] / (counts[varies] - 1).clip(1)) if varies.any() else 0.0
    bounds = means - measure.merit * _Z * np.sqrt(squares + 2 * typical) / counts
    return measure.merit * np.clip(bounds, *np.divide(measure.bounds, scale))


def _level(bound: float) -> float:
    """Bounds that differ only by rounding are a tie."""
    return float(f"{bound:.10g}")


def _telling_measure(league: League) -> Measure | None:
    named = named_metrics(league.config)
    measures = [measure for measure in league.measures if has_a_say(measure, named)]
    telling = (measure for name in TELLING for measure in measures if measure.metric == name)
    return (
        (league.primary if league.primary in measures else None)
        or result_measure(measures, [league.samples])
        or next(telling, next(iter(measures), None))
    )
