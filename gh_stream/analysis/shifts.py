"""Shifts in the game: changes that befall all the agents that play at the same time.

One agent's change is set beside that of the others over the same moments, as a difference in
differences.
"""

from collections.abc import Iterator
from math import hypot, isnan

import numpy as np

from gh_stream.analysis.league import League
from gh_stream.analysis.levels import Movement, Window, contrast_in, most_influential, steps_of
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import Shift
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.dependence import samples_before
from gh_stream.stats.grouping import add_up, compact
from gh_stream.stats.thresholds import CONFIRMING_Z, MIN_MATCHES, PERIOD_MATCHES


def shifts_of(league: League, measure: Measure) -> Iterator[Shift]:
    """The changes in all agents' common level that do not rest on one agent, in order."""
    if len(league.agents) < 2:
        return
    samples = _recorded(league, measure)
    for step in steps_of(league, samples, measure, league.config.watch.matches_per_false_alarm):
        whole = contrast_in(league, samples, measure, step.window)
        assert whole, "a step has like matches on both sides"
        agent = most_influential(whole, samples.agent)
        own, others = _movements(league, samples, agent, measure, step.window)
        if (
            not own
            or not others
            or _differ(own, others)
            or others.difference / own.difference < 0.5
        ):
            continue
        first = int(np.argmax(samples.moment == step.window.began))
        yield Shift(
            game=league.game,
            horizon=measure.horizon,
            metric=measure.metric,
            began_at=None if isnan(samples.time[first]) else float(samples.time[first]),
            match_id=samples.match_id[first],
            before=step.before,
            after=step.after,
        )


def is_its_own(league: League, agent: str, measure: Measure, window: Window) -> bool:
    """Whether the agent moved further than the others did, or hardly any others were playing."""
    samples = _recorded(league, measure)
    own, others = _movements(league, samples, league.numbers[agent], measure, window)
    if not own or not others:
        return True
    return _differ(own, others) and others.difference / own.difference < 1


def _recorded(league: League, measure: Measure) -> Samples:
    return league.contested(league.samples.take(league.samples.is_recorded), measure)


def _movements(
    league: League, samples: Samples, agent: int, measure: Measure, window: Window
) -> tuple[Movement | None, Movement | None]:
    """That of the agent, and that of all others, if enough of them played before and after.

    The others are weighted to the agent's own periods: it may have played more at a harder time.
    """
    is_own = samples.agent == agent
    periods = compact(samples_before(samples.moment) // (PERIOD_MATCHES * len(league.agents)))
    ratios = add_up(periods, is_own) / np.maximum(add_up(periods, ~is_own), 1)
    beside = ~is_own & (ratios[periods] > 0)
    scores = samples.scores[measure.definition][beside] * ratios[periods[beside], None]
    controls = samples.take(beside).replacing(scores={measure.definition: scores})

    own = contrast_in(league, samples.take(is_own), measure, window)
    others = contrast_in(league, controls, measure, window)
    has_enough = others and min(others.matches) >= MIN_MATCHES
    return own if own and own.difference else None, others if has_enough else None


def _differ(own: Movement, others: Movement) -> bool:
    return abs(own.difference - others.difference) > CONFIRMING_Z * hypot(own.error, others.error)
