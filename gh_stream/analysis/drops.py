"""Drops: an agent's own falls, and those of a checkpoint from its learner's best."""

from functools import partial
from math import inf, isnan
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import (
    RESULT_METRICS,
    has_a_say,
    named_metrics,
    one_test_each,
    result_measure,
    shares,
)
from gh_stream.analysis.falls import Fall, FallFinder
from gh_stream.analysis.league import League
from gh_stream.analysis.moving_agents import is_against_a_learner
from gh_stream.analysis.opposition import is_named_as_people, opposition_in
from gh_stream.analysis.peers import Field, peers_kept_since
from gh_stream.analysis.summary import Drop
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.thresholds import (
    MATCHES_PER_CHECKPOINT,
    MOST_LENIENCY,
    NEWCOMER_MATCHES,
    PRIMARY_SHARE,
)


class OwnDrops(NamedTuple):
    """An agent's falls in all of its metrics that have a better direction."""

    latest: list[Drop]  # one at most for each metric
    earlier: list[Drop]
    is_steady: bool  # nothing has changed, so the other agents' play did not come into it


class DropDetector:
    """It works out what the agents have in common once, for all of them."""

    def __init__(self, league: League) -> None:
        self._league = league
        self._fields: dict[Measure, Field] = {}

    def field(self, measure: Measure) -> Field:
        if measure not in self._fields:
            self._fields[measure] = Field(self._league, measure)
        return self._fields[measure]

    def drops_of(self, agent: str) -> OwnDrops:
        league, played = self._league, self._league.played(agent)
        if is_named_as_people(agent) and opposition_in(league)[league.numbers[agent]]:
            return OwnDrops([], [], False)  # their fall is an agent's rise
        watched = [m for m in league.measures if m.merit and played.weights(m).any()]
        result = result_measure(watched, [played])
        twin = one_test_each(watched, [played])
        favoured = [twin[result]] if result else []
        rates = shares(dict.fromkeys(twin.values()), favoured, PRIMARY_SHARE)
        since = peers_kept_since(league, agent)
        patience = self._patience(agent, since)

        falls: dict[Measure, list[Fall]] = {}
        is_steady = True
        for measure, share in rates.items():
            finder = FallFinder(league, agent, measure, partial(self.field, measure), since)
            by_lead = len(league.agents) > 1 and _may_alert(league, measure)
            falls[measure] = finder.falls(patience / share, by_lead)
            is_steady &= finder.is_steady
        found = [[_of_fall(league, agent, m, fall) for fall in falls[twin[m]]] for m in watched]
        latest = [own[-1] for own in found if own]
        return OwnDrops(latest, [drop for own in found for drop in own[:-1]], is_steady)

    def _patience(self, agent: str, since: int) -> float:
        """The mean number of its matches to a false drop. Its peers get as many in a week."""
        league, samples = self._league, self._league.samples
        moments = league.played(agent).moment
        moments = moments[moments >= since]
        usual = league.config.watch.matches_per_false_alarm
        if not len(moments):
            return usual
        is_beside = (samples.moment >= moments.min()) & (samples.moment <= moments.max())
        counts = np.bincount(samples.agent[is_beside & samples.is_recorded])
        share = len(moments) / counts[counts > 0].mean()
        age = min((league.let_go(agent) + len(league.played(agent))) / NEWCOMER_MATCHES, 1)
        return usual * max(share * age, 1 / MOST_LENIENCY)


def most_pressing(drop: Drop) -> tuple[bool, int, int]:
    """Sorts results first, diagnostic metrics last, and otherwise the earliest first."""
    order = (*RESULT_METRICS, drop.metric)
    return drop.diagnostic, order.index(drop.metric), drop.began_at_match


def _may_alert(league: League, measure: Measure) -> bool:
    return has_a_say(measure, [*named_metrics(league.config), UNFINISHED_RATE])


def _of_fall(league: League, agent: str, measure: Measure, fall: Fall) -> Drop:
    moments = fall.began, fall.first.detected, fall.ended
    return _drop(league, agent, measure, moments, (fall.first.before, fall.after))


def checkpoint_drop(head_to_head: HeadToHead) -> Drop | None:
    """Where a checkpoint is proven worse than an earlier one, more strictly than a verdict asks."""
    league, measure, (agent, earlier) = head_to_head.league, head_to_head.result, head_to_head.names
    evidence = head_to_head.evidence(measure) if measure else None
    if not measure or not evidence or evidence.contrast.difference * measure.merit >= 0:
        return None
    matches = evidence.proof(MATCHES_PER_CHECKPOINT / league.config.watch.matches_per_false_alarm)
    if not matches or head_to_head.doubts[measure]:
        return None
    # A learner was weaker when it met the earlier checkpoint, unless it met both at one time.
    if (
        not evidence.is_by_period
        and is_against_a_learner(league, league.played(agent)).mean() > 0.5
    ):
        return None
    moments = np.sort(evidence.members.moment[evidence.contrast.is_first])
    span = int(moments[0]), int(moments[min(matches, len(moments)) - 1]), inf
    levels = evidence.contrast.second_mean, evidence.contrast.first_mean
    return _drop(league, agent, measure, span, levels, earlier)


def _drop(
    league: League,
    agent: str,
    measure: Measure,
    moments: tuple[int, int, float],
    levels: tuple[float, float],
    fell_from: str | None = None,
) -> Drop:
    """`moments` are those at which it began, was detected and was won back."""
    own = league.played(agent)
    since = np.flatnonzero(own.moment >= moments[0])
    began = since[own.moment[since].argmin()] if len(since) else 0
    by_then = own.take(own.moment <= moments[1])
    let_go = league.let_go(agent)
    detected_at = np.fmax.reduce(by_then.time, initial=np.nan)
    return Drop(
        game=league.game,
        agent=agent,
        horizon=measure.horizon,
        metric=measure.metric,
        active=moments[2] == inf,
        first=False,
        began_at_match=let_go + own.take(own.moment < moments[0]).match_count + 1,
        detected_at_match=let_go + by_then.match_count,
        before=levels[0],
        after=levels[1],
        matches=own.take((own.moment >= moments[0]) & (own.moment < moments[2])).match_count,
        began_at=None if isnan(own.time[began]) else float(own.time[began]),
        detected_at=None if isnan(detected_at) else float(detected_at),
        run_id=own.run_id[began],
        match_id=own.match_id[began],
        diagnostic=not _may_alert(league, measure),
        fell_from=fell_from,
    )
