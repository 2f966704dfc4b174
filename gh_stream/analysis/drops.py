"""Falls of an agent from its own level, and of a checkpoint from its learner's best.

`stats.change` proposes where a level changed, and a contrast of like matches measures it. A fall
that the other agents share is a shift in the game, by a difference in differences.
"""

from collections.abc import Iterator
from math import isnan
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import (
    has_a_say,
    named_metrics,
    one_test_each,
    result_measure,
    shares,
)
from gh_stream.analysis.league import League
from gh_stream.analysis.levels import Step, Window, contrast_in, most_influential, steps_of
from gh_stream.analysis.shifts import is_its_own
from gh_stream.analysis.summary import Drop
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import (
    FEW_CLUSTERS,
    MATCHES_PER_CHECKPOINT,
    PRIMARY_SHARE,
    RECOVERED_SHARE,
)


class Fall(NamedTuple):
    """A fall that goes on in steps is one fall. Its levels are in the metric's own direction."""

    first: Step
    after: float  # the lowest level that it reached
    is_over: bool


def own_steps(league: League, agent: str) -> dict[Measure, list[Step]]:
    """The changes in each of the agent's metrics that has a better direction."""
    played = league.played(agent)
    watched = [m for m in league.measures if m.merit and played.weights(m).any()]
    result = result_measure(watched, [played])
    twin = one_test_each(watched, [played])
    rates = shares(dict.fromkeys(twin.values()), [twin[result]] if result else [], PRIMARY_SHARE)
    patience = league.config.watch.matches_per_false_alarm
    found = {
        measure: steps_of(league, played, measure, patience / share)
        for measure, share in rates.items()
    }
    return {measure: found[twin[measure]] for measure in watched}


def own_drops(league: League, agent: str, steps: dict[Measure, list[Step]]) -> Iterator[Drop]:
    """The latest fall of each metric, from what `own_steps` gave."""
    for measure, own in steps.items():
        for fall in falls_of(league, agent, measure, own)[-1:]:
            moments = fall.first.window.began, fall.first.detected
            levels = fall.first.before, fall.after
            yield _drop(league, agent, measure, moments, levels, not fall.is_over)


def falls_of(league: League, agent: str, measure: Measure, steps: list[Step]) -> list[Fall]:
    """A fall begins with a step down that is the agent's own, and lasts until it is won back."""
    falls: list[Fall] = []
    level = 0.0
    for step in steps:
        if falls and not falls[-1].is_over:
            level += step.after - step.before
            first, lowest, _ = falls[-1]
            lowest = min(lowest, level, key=lambda each: measure.merit * each)
            is_over = (level - lowest) / (first.before - lowest) >= RECOVERED_SHARE
            falls[-1] = Fall(first, lowest, is_over)
        elif measure.merit * (step.after - step.before) < 0:
            is_own = is_its_own(league, agent, measure, step.window)
            if is_own and not _is_an_opponents_gain(league, agent, measure, step.window):
                falls.append(Fall(step, step.after, False))
                level = step.after
    return falls


def checkpoint_drop(head_to_head: HeadToHead) -> Drop | None:
    """Where a checkpoint is proven worse than an earlier one, more strictly than a verdict asks."""
    league, measure, (agent, earlier) = head_to_head.league, head_to_head.result, head_to_head.names
    evidence = head_to_head.evidence(measure) if measure else None
    if not measure or not evidence or evidence.contrast.difference * measure.merit >= 0:
        return None
    matches = evidence.proof(MATCHES_PER_CHECKPOINT / league.config.watch.matches_per_false_alarm)
    if not matches or head_to_head.doubts[measure]:
        return None
    moments = np.sort(evidence.members.moment[evidence.contrast.is_first])
    span = int(moments[0]), int(moments[min(matches, len(moments)) - 1])
    levels = evidence.contrast.second_mean, evidence.contrast.first_mean
    return _drop(league, agent, measure, span, levels, True, earlier)


def _drop(
    league: League,
    agent: str,
    measure: Measure,
    moments: tuple[int, int],
    levels: tuple[float, float],
    active: bool,
    fell_from: str | None = None,
) -> Drop:
    """`moments` are those at which it began and was detected."""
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
        active=active,
        first=False,
        began_at_match=let_go + own.take(own.moment < moments[0]).match_count + 1,
        detected_at_match=let_go + by_then.match_count,
        before=levels[0],
        after=levels[1],
        began_at=None if isnan(own.time[began]) else float(own.time[began]),
        detected_at=None if isnan(detected_at) else float(detected_at),
        run_id=own.run_id[began],
        match_id=own.match_id[began],
        diagnostic=not has_a_say(measure, named_metrics(league.config)),
        fell_from=fell_from,
    )


def _is_an_opponents_gain(league: League, agent: str, measure: Measure, window: Window) -> bool:
    """Whether the fall is against one recorded agent alone, while results against others hold."""
    own = league.contested(league.played(agent), measure)
    whole = contrast_in(league, own, measure, window)
    if whole is None:
        return False
    worst = most_influential(whole, own.opponent)
    if worst == NONE or league.names[worst] not in league.agents:
        return False
    rest = contrast_in(league, own.take(own.opponent != worst), measure, window)
    if rest is None or min(rest.matches) < FEW_CLUSTERS:
        return False
    return rest.difference / whole.difference < 1 - RECOVERED_SHARE
