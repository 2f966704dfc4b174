"""Shifts in the game: changes that befall all the agents that play at the same time."""

from math import isnan
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.levels import Levels, Step, levels_of, most_influential
from gh_stream.analysis.moving_agents import is_against_a_learner, training_in
from gh_stream.analysis.peers import Field, Peers
from gh_stream.analysis.summary import Shift
from gh_stream.stats.thresholds import RECOVERED_SHARE, SHIFT_NEWS_SECONDS


class FoundShift(NamedTuple):
    shift: Shift
    proven_at: float  # on the aggregator's clock

    def as_of(self, clock: float) -> Shift:
        is_news = clock - self.proven_at < SHIFT_NEWS_SECONDS
        return replace(self.shift, active=self.shift.active and is_news)


def shifts_of(field: Field) -> list[FoundShift]:
    """The changes in all agents' common level that do not rest on one agent, in order."""
    league, levels = field.league, _common_level(field)
    samples = levels.samples
    if len(league.agents) < 2 and not field.novelty.any():
        return []
    all_steps = levels.steps(league.config.watch.matches_per_false_alarm)
    steps = [step for step in all_steps if _is_a_shift(field, levels, step)]
    found = []
    for before, step in zip([None, *steps], steps, strict=False):
        is_since = (samples.moment >= step.window.began) & (samples.moment < step.window.stop)
        first = int(np.argmax(samples.moment == step.window.began))
        is_undoing = before and RECOVERED_SHARE <= -step.size / before.size <= 1 / RECOVERED_SHARE
        shift = Shift(
            game=league.game,
            horizon=field.measure.horizon,
            metric=field.measure.metric,
            began_at=None if isnan(samples.time[first]) else float(samples.time[first]),
            match_id=samples.match_id[first],
            before=step.before,
            after=step.after,
            matches=samples.take(is_since).match_count,
            active=step is steps[-1] and not is_undoing,
        )
        proven_at = samples.changed_at[samples.moment == step.detected].max()
        found.append(FoundShift(shift, float(proven_at)))
    return found


def _common_level(field: Field) -> Levels:
    """Without the people, whose results would cancel the agents', and without any learner's play.

    A learner's level moves by itself, and so does that of its opponents against it.
    """
    league, samples = field.league, field.levels.samples
    learners = [league.numbers[name] for name in training_in(league).learners]
    is_out = np.isin(samples.agent, learners) | is_against_a_learner(league, samples)
    is_out |= field.is_opposition
    return field.levels.take(~is_out) if is_out.any() else field.levels


def _is_a_shift(field: Field, levels: Levels, step: Step) -> bool:
    """Whether the peers of the agent that moved most went with it.

    An agent that has none can't be told from a new value of a condition, and so that is a shift.
    """
    whole = levels.movement(step.window)
    assert whole, "a step has like matches on both sides"
    peers = Peers(field, most_influential(whole, levels.samples.agent))
    beside = peers.over(step.window)
    if not beside.is_alone:
        return bool(beside.is_shared and beside.own and beside.own.is_clear)
    within = levels_of(field.league, peers.own.samples, field.measure).movement(step.window)
    return bool(field.novelty.any()) and not (within and within.is_clear)
