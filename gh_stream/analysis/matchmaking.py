"""Whom to play: the next matches of a league, a learner's opponents, and the Nash mixture."""

from collections.abc import Collection, Sequence

import numpy as np

from gh_stream.analysis.ratings import MEAN_ELO, POOL, Ratings
from gh_stream.analysis.summary import Forecast
from gh_stream.records.frame import Floats
from gh_stream.stats.clusters import NONE
from gh_stream.stats.nash import nash_mixture
from gh_stream.stats.ratings import score_of
from gh_stream.stats.thresholds import EXPLORING_SHARE, GROUP_ELO, MIN_MATCHES, RATING_DRAWS


def forecast_of(game: str, names: Collection[str], ratings: Ratings | None) -> Forecast:
    """Of these names, rated or not."""
    agents, rng = sorted(names), np.random.default_rng(0)
    place = {agent: at for at, agent in enumerate(agents)}
    rated = {each.agent: each for each in ratings.ratings} if ratings else {}
    draws = rng.normal(MEAN_ELO, GROUP_ELO, (len(agents), RATING_DRAWS))
    surprises = []
    for group in ratings.groups if ratings else ():
        elo, errors = group.present
        own = elo[:, None] + errors @ rng.normal(size=(errors.shape[1], RATING_DRAWS))
        own += rng.normal(0, GROUP_ELO, RATING_DRAWS)
        rows = np.array([place.get(agent, NONE) for agent in group.agents])
        draws[rows[rows != NONE]] = own[rows != NONE]
        first, second = group.matches.nonzero()
        if len(first):
            columns = rows[first], rows[second]
            figures = group.surprises[first, second], group.matches[first, second]
            pairs = zip(*(column.tolist() for column in (*columns, *figures)), strict=True)
            surprises += [pair for pair in pairs if NONE not in pair[:2]]
    return Forecast(
        game=game,
        agents=agents,
        matches=[rated[agent].matches if agent in rated else 0 for agent in agents],
        groups=[rated[agent].group if agent in rated else NONE for agent in agents],
        elo=[rated[agent].elo if agent in rated else MEAN_ELO for agent in agents],
        draws=draws.astype("<f4").tobytes(),
        surprises=surprises,
    )


def next_matches(
    forecast: Forecast, count: int, among: Sequence[str], rng: np.random.Generator
) -> list[tuple[str, str]]:
    """The pairings that would soonest settle which of two or more different agents is best.

    Each is of the top two in one draw from the ratings' distribution: Thompson sampling. But an
    agent first plays the top one until it has the square root of all the matches, which is the
    forced exploration of Garivier and Kaufmann. Else one that began badly would stay underrated,
    and all intervals would miss too often. Seats are by chance.
    """
    place = {agent: at for at, agent in enumerate(forecast.agents)}
    known = np.frombuffer(forecast.draws, "<f4").reshape(-1, RATING_DRAWS)
    draws = rng.normal(MEAN_ELO, GROUP_ELO, (len(among), RATING_DRAWS))
    played = np.zeros(len(among), np.int64)
    for at, agent in enumerate(among):
        if agent in place:
            draws[at], played[at] = known[place[agent]], forecast.matches[place[agent]]

    matches, enough = [], max(MIN_MATCHES, np.sqrt(played.sum() / 2))
    for draw in rng.integers(RATING_DRAWS, size=count):
        order = np.argsort(-draws[:, draw])
        newest = order[played[order].argmin()]
        first = newest if played[newest] < enough else order[0]
        pair = rng.permutation([first, order[order != first][0]])
        played[pair] += 1
        matches.append((among[pair[0]], among[pair[1]]))
    return matches


def opponent_weights(forecast: Forecast, agent: str, among: Sequence[str]) -> dict[str, float]:
    """Weights that add up to 1, by prioritized fictitious self-play (Vinyals and others, 2019).

    An opponent weighs the square of its expected score against the agent now. One that no match
    links to the agent is taken for its equal. `EXPLORING_SHARE` goes by how little they have met.
    """
    place = {name: at for at, name in enumerate(forecast.agents)}
    own = place.get(agent)
    gaps, surprises, matches = np.zeros((3, len(among)))
    if own is not None:
        met = {pair[1]: pair[2:] for pair in forecast.surprises if pair[0] == own}
        for at, other in enumerate(map(place.get, among)):
            if other is not None and forecast.groups[other] == forecast.groups[own]:
                gaps[at] = forecast.elo[own] - forecast.elo[other]
                surprises[at], matches[at] = met.get(other, (0.0, 0.0))

    hardness = (1 - _expected_scores(gaps, surprises, matches)) ** 2 + 1e-12
    novelty = 1 / np.sqrt(1 + matches)
    weights = (1 - EXPLORING_SHARE) * hardness / hardness.sum()
    weights += EXPLORING_SHARE * novelty / novelty.sum()
    return dict(zip(among, weights.tolist(), strict=True))


def nash_of(ratings: Ratings, listed: Collection[str]) -> dict[str, float]:
    """The Nash mixture of the `listed` agents in the group that has played most, heaviest first."""
    if not ratings.groups:
        return {}
    group = max(ratings.groups, key=lambda each: each.matches.sum())
    rows = [at for at, agent in enumerate(group.agents) if agent in listed and agent != POOL]
    if not rows:
        return {}
    elo = group.present.elo[rows]

    def leads_of(player: int) -> Floats:
        surprises, matches = (
            pairs[[rows[player]]].toarray()[0, rows] for pairs in (group.surprises, group.matches)
        )
        return _expected_scores(elo[player] - elo, surprises, matches) - 0.5

    weights = nash_mixture(leads_of, int(elo.argmax()))
    heaviest_first = np.argsort(-weights, kind="stable")
    return {group.agents[rows[at]]: float(weights[at]) for at in heaviest_first}


def _expected_scores(gaps: Floats, surprises: Floats, matches: Floats) -> Floats:
    """What the ratings expect, corrected by each pair's own results as those become many."""
    return np.clip(score_of(gaps) + surprises / (matches + MIN_MATCHES), 0, 1)
