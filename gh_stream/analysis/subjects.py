"""Whom a game's data are about, and which opponents are only a pool to them."""

from collections.abc import Collection, Sequence

import numpy as np

from gh_stream.analysis.checkpoint_names import is_surely_a_checkpoint
from gh_stream.analysis.league import League
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import (
    MIN_MATCHES,
    MIN_WINDOWS,
    MOST,
    NEARLY_ALL,
    REGULAR_OPPONENT_SHARE,
)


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


def _crowd(league: League) -> set[str]:
    """The many recorded agents who seldom play, where a few others are in nearly every match."""
    samples = league.samples.take(league.samples.is_recorded)
    counts, total = league.match_counts, league.samples.match_count
    is_regular = counts >= max(REGULAR_OPPONENT_SHARE * total, MIN_WINDOWS)
    rare = np.unique(samples.agent[~is_regular[samples.agent]])
    if len(rare) < MIN_MATCHES or np.median(counts[rare]) >= MIN_MATCHES:
        return set()
    if samples.take(is_regular[samples.agent]).match_count < NEARLY_ALL * total:
        return set()
    pattern, names = league.config.watch.checkpoints, (league.names[number] for number in rare)
    regulars = frozenset(league.names[number] for number in np.flatnonzero(is_regular))
    return {name for name in names if not is_surely_a_checkpoint(name, pattern, regulars)}


def pooled_opponents(league: League, player: str | None) -> set[str]:
    """Those of the pool who recorded nothing, and a crowd that did, as in a `player`'s export."""
    samples = league.played(player) if player else league.samples.take(league.samples.is_recorded)
    opponents = np.unique(samples.opponent[samples.line_up == NONE])
    pooled = {league.names[number] for number in opponents if number != NONE}
    if not player:
        pooled = (pooled - league.agents) | _crowd(league)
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
