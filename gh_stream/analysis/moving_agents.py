"""Which agents learn while they play under one name, and which are frozen."""

from collections.abc import Collection
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gh_stream.analysis.checkpoint_names import is_checkpoint
from gh_stream.analysis.league import League
from gh_stream.analysis.learning.learners import learners_of, training_samples
from gh_stream.analysis.rating_curves import Knots
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.stats.clusters import NONE
from gh_stream.stats.grouping import add_up, count_distinct, crossed, rows_by_group


class Training(NamedTuple):
    """Who learns in a game."""

    learners: frozenset[str]  # their `training_step` moves, and is their own
    borrowers: frozenset[str]  # frozen agents whose matches carry another's step
    stages: Ints  # by match: the span between two knots that a learner in it was in, or `NONE`
    recent_from: dict[str, float]  # by learner, the step at which its recent play begins
    in_step: frozenset[str]  # they share their moving step with a rival, and it may be either's


_known: WeakKeyDictionary[League, Training] = WeakKeyDictionary()


def training_in(league: League) -> Training:
    """It is worked out once for each league."""
    if league not in _known:
        learners, borrowers, in_step = _whose_steps(league)
        stages, steps = np.full(len(league.samples), NONE), learner_steps(league, learners)
        recent_from = {}
        for learner in learners:
            rows = league.rows_of(learner)
            knots = Knots.of(steps[rows])
            stages[rows] = knots.around(steps[rows])[0]
            recent_from[learner] = float(knots.steps[knots.first_recent])
        by_match = np.full(league.samples.match.max(initial=0) + 1, NONE)
        np.maximum.at(by_match, league.samples.match, stages)
        _known[league] = Training(
            frozenset(learners), frozenset(borrowers), by_match, recent_from, frozenset(in_step)
        )
    return _known[league]


def is_against_a_learner(league: League, samples: Samples) -> Bools:
    return np.isin(samples.opponent, [league.numbers[n] for n in training_in(league).learners])


def opponent_stages(league: League, samples: Samples) -> Ints:
    """How far each sample's opponent had trained, or `NONE` where that is no learner."""
    stages = training_in(league).stages[samples.match]
    return np.where(is_against_a_learner(league, samples), stages, NONE)


def has_own_curve(league: League, names: Collection[str]) -> bool:
    """Whether these agents' scores over training are of their own course, and not a learner's."""
    training = training_in(league)
    if training.learners.intersection(names):
        return True
    played = league.samples.take(np.concatenate([league.rows_of(name) for name in names]))
    return not training.borrowers.issuperset(names) and bool(
        is_against_a_learner(league, played).mean() <= 0.5
    )


def _whose_steps(league: League) -> tuple[set[str], set[str], set[str]]:
    """The learners, the borrowers, and those that are in step with a rival.

    A recorder may put the learner's step on all seats of a match. Such a step is taken to be that
    of a player whose step is fixed, or else of the player with the most matches of this kind,
    since a learner meets many opponents.
    """
    training = training_samples(league)
    candidates = {names[0] for names in learners_of(league, training) if len(names) == 1}
    if not candidates:
        return set(), set(), set()
    samples = league.samples.take(~np.isnan(league.samples.training_step))
    stamp = crossed(samples.match, np.unique(samples.training_step, return_inverse=True)[1])
    is_shared = count_distinct(stamp, samples.agent) > 1

    size, pattern = len(league.names), league.config.watch.checkpoints
    is_fixed = np.array([name not in candidates for name in league.names])
    shared_counts = np.bincount(samples.agent[is_shared], minlength=size)
    is_plainly_named = np.array([not is_checkpoint(name, pattern) for name in league.names])
    claim = crossed(is_fixed, shared_counts, is_plainly_named)[samples.agent]
    strongest = np.zeros(stamp.max() + 1, np.int64)
    np.maximum.at(strongest, stamp, claim)
    is_borrowed = claim < strongest[stamp]
    is_own = ~is_borrowed & (count_distinct(crossed(stamp, is_borrowed), samples.agent) == 1)

    # A frozen agent's matches with other frozen ones carry the learner's step too.
    mostly_borrows = 2 * add_up(samples.agent, is_borrowed, size) > np.bincount(
        samples.agent, minlength=size
    )
    borrowers = {league.names[agent] for agent in np.flatnonzero(mostly_borrows)}
    own = samples.take(is_own)
    moves = (rows for rows in rows_by_group(own.agent) if np.ptp(own.training_step[rows]))
    movers = {league.names[own.agent[rows[0]]] for rows in moves}
    learners = (movers & candidates) - borrowers

    is_contested = ~is_borrowed & ~is_own & (samples.opponent != NONE)
    contested = {league.names[agent] for agent in np.unique(samples.agent[is_contested])}
    return learners, borrowers, (contested & candidates) - learners - borrowers


def checkpoint_lines(league: League) -> dict[tuple[str, ...], Floats]:
    """Checkpoints whose training steps follow one another, with the first step of each."""
    training = training_samples(league)
    return {
        names: np.array([training[name].training_step.min() for name in names])
        for names in learners_of(league, training)
        if len(names) > 1
    }


def learner_steps(league: League, learners: Collection[str]) -> Floats:
    """The training step of each sample of the `learners`, and 0 for the other samples.

    A sample with no step, as where only the opponent recorded, has that of its time. With no time
    either, it has the last.
    """
    steps = np.zeros(len(league.samples))
    for name in learners:
        rows = league.rows_of(name)
        given, moments = league.samples.training_step[rows], league.samples.moment[rows]
        known = np.flatnonzero(~np.isnan(given))
        known = known[np.argsort(moments[known], kind="stable")]
        by_time = np.interp(moments, moments[known], given[known]).round()
        guessed = np.where(moments == NONE, given[known].max(), by_time)
        steps[rows] = np.where(np.isnan(given), guessed, given)
    return steps
