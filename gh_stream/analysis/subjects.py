"""Whom a game's data are about, and which opponents are only a pool to them."""

from collections.abc import Collection, Sequence

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import MIN_MATCHES, MOST, NEARLY_ALL


def exported_player(league: League) -> str | None:
    """The one agent that is in nearly every match, among others who mostly don't come back."""
    counts = league.match_counts[[league.numbers[name] for name in sorted(league.agents)]]
    if len(counts) < 3:
        return None
    is_in_all = counts >= NEARLY_ALL * league.samples.match_count
    if np.count_nonzero(is_in_all) != 1:
        return None
    if np.median(counts[~is_in_all]) >= min(MIN_MATCHES, (1 - MOST) * counts.max()):
        return None
    return sorted(league.agents)[int(is_in_all.argmax())] if counts.max() >= MIN_MATCHES else None


def pooled_opponents(league: League, player: str | None) -> set[str]:
    """Those of the pool who recorded nothing, and in the export of a `player` all of its pool."""
    samples = league.played(player) if player else league.samples.take(league.samples.is_recorded)
    opponents = np.unique(samples.opponent[samples.line_up == NONE])
    pooled = {league.names[number] for number in opponents if number != NONE}
    if not player:
        pooled -= league.agents
    # A few rare names are no crowd, and are shown as themselves.
    return pooled if len(pooled) >= MIN_MATCHES else set()


def best_two(league: League, ranked: Sequence[str]) -> Sequence[str]:
    """The best, and the next best that is not its constant partner, with the same results."""
    if len(ranked) > 2:
        best = league.played(ranked[0])
        for name in ranked[1:]:
            other = league.played(name)
            won_too = np.isin(best.match, other.match[other.points == 1]) & (best.points == 1)
            lost_too = np.isin(best.match, other.match[other.points == 0]) & (best.points == 0)
            if not (won_too | lost_too).all():
                return ranked[0], name
    return ranked[:2]


def subjects_of(
    ranked: Sequence[str],
    leaders: Sequence[str],
    configured: Collection[tuple[str, str]],
    learners: Sequence[Sequence[str]],
    player: str | None,
    arrivals: Sequence[str],
) -> tuple[str, ...]:
    """The configured comparison or a learner's, or else the newest checkpoint against the best
    before it, or else the one player of an export, or else the two best. The candidate is first.

    `ranked` are the agents from best to worst, and `arrivals` from oldest to newest. `leaders`
    are the two best.
    """
    place = {agent: at for at, agent in enumerate(ranked)}
    age = {agent: at for at, agent in enumerate(arrivals)}
    if pairs := [pair for pair in configured if pair[0] in place]:
        return max(pairs, key=lambda pair: (age[pair[0]], pair))

    lines = ([name for name in line if name in place] for line in learners)
    if several := [line for line in lines if len(line) > 1]:
        *earlier, newest = min(several, key=lambda line: place[line[-1]])
        return newest, min(earlier, key=place.__getitem__)
    if player in place:
        return (player,)
    return tuple(sorted(leaders, key=age.__getitem__, reverse=True))
