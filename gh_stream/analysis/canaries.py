"""Whether a configured comparison gets the matches that it needs."""

from collections.abc import Iterator, Mapping
from math import ceil

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.summary import Comparison, Stall, StallReason, TrafficShare
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.records.frame import Floats
from gh_stream.stats.grouping import add_up, compact, first_rows
from gh_stream.stats.thresholds import (
    FEW_CLUSTERS,
    SHARE_ERROR_RATE,
    SHARE_MATCHES,
    SHARE_TOLERANCE,
)

Pairs = Mapping[tuple[str, str], ComparisonConfig]  # an agent and its baseline, with their rule


def current_pairs(league: League, pairs: Pairs, clock: float) -> Pairs:
    """Those whose agent still plays, and of each rule the one whose agent played last."""
    by_last_match = sorted(pairs, key=lambda pair: _last_played(league, pair[0]))
    last_of_rule = {id(pairs[pair]): pair for pair in by_last_match}
    return {
        pair: rule
        for pair, rule in pairs.items()
        if pair in last_of_rule.values() or not _is_quiet(league, pair[0], clock)
    }


def traffic_shares(league: League, pairs: Pairs) -> Iterator[TrafficShare]:
    """A check for a sample ratio mismatch, on the two agents' latest matches.

    It looks at a short span first, so that a canary which gets no matches at all shows soon.
    """
    for (agent, baseline), rule in pairs.items():
        if (expected := rule.expected_share) is None:
            continue
        shares = _turns(league, agent, baseline)
        longest = ceil(SHARE_MATCHES / min(expected, 1 - expected))
        spans = [shares[-length:] for length in (longest // 8, longest) if len(shares)]
        if spans:
            span = next((each for each in spans[::-1] if _strays(each, expected)), spans[-1])
            yield TrafficShare(
                game=league.game,
                agent=agent,
                baseline=baseline,
                expected=expected,
                share=float(span.mean()),
                matches=len(span),
                strays=_strays(span, expected),
            )


def stall_of(league: League, comparison: Comparison, clock: float) -> Stall | None:
    """Why more of the same play would not decide it, if that is so."""
    names = comparison.agent, comparison.baseline
    fewer, more = sorted(names, key=lambda name: len(league.rows_of(name)))
    reason: StallReason
    if comparison.verdict != "undecided":
        return None
    if _is_quiet(league, fewer, clock) and not _is_quiet(league, more, clock):
        reason = "one_stopped"
    elif len(league.rows_of(fewer)) < FEW_CLUSTERS:
        return None
    elif not comparison.rows or comparison.deciding_row is None:
        reason = "no_metric"
    elif not any(comparison.units):
        reason = "no_common_ground"
    elif comparison.doubts:
        reason = "in_doubt"
    else:
        return None
    return Stall(game=league.game, agent=names[0], baseline=names[1], reason=reason)


def _turns(league: League, agent: str, baseline: str) -> Floats:
    """For each match of either since the agent's first, in order, the agent's share of seats."""
    own, theirs = league.played(agent), league.played(baseline)
    if not len(own):
        return np.zeros(0)
    start = max(own.moment.min(), theirs.moment.min() if league.let_go(baseline) else 0)
    both = own.joined(theirs)
    matches = compact(both.match)
    shares = add_up(matches, np.arange(len(both)) < len(own)) / np.bincount(matches)
    moments = both.moment[first_rows(matches)]
    in_order = np.argsort(moments, kind="stable")
    return shares[in_order[moments[in_order] >= start]]


def _strays(shares: Floats, expected: float) -> bool:
    """By the exact binomial test, against the nearest share that is tolerated."""
    from scipy.special import bdtr, bdtrc  # slow to import

    count, size = round(shares.sum()), len(shares)
    slack = SHARE_TOLERANCE * min(expected, 1 - expected)
    too_few, too_many = (
        bdtr(count, size, expected - slack),
        bdtrc(count - 1, size, expected + slack),
    )
    return bool(min(too_few, too_many) < SHARE_ERROR_RATE)


def _last_played(league: League, name: str) -> tuple[float, int]:
    own = league.samples.take(league.rows_of(name))
    return float(own.changed_at.max(initial=-np.inf)), int(own.order.max(initial=0))


def _is_quiet(league: League, name: str, clock: float) -> bool:
    return clock - _last_played(league, name)[0] >= league.config.watch.drop_quiet_seconds
