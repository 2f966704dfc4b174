"""A learner is compared as it is now, and not as it was before it had trained."""

from typing import NamedTuple

import numpy as np

from gh_stream.analysis.moving_agents import training_in
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.ratings import Ratings
from gh_stream.records.frame import Bools
from gh_stream.stats.evidence import Evidence


class EarlySelf(NamedTuple):
    learner: str
    samples: Bools  # of the pairing, those that are left out
    matches: int  # how many like matches that takes away


def early_self(
    pairing: Pairing, names: tuple[str, str], evidence: Evidence, ratings: Ratings | None
) -> EarlySelf | None:
    """The matches of a learner that say nothing of how it compares with a frozen agent now.

    Those are the ones from before that agent had begun, or from when its rating was another. Where
    none of its like matches is of its recent play, they are all but its recent play.
    """
    training, samples = training_in(pairing.league), pairing.samples
    if len(learners := training.learners.intersection(names)) != 1:
        return None
    (learner,) = learners
    is_own = pairing.sides[names.index(learner)]
    is_like = np.zeros(len(samples), np.bool_)
    is_like[evidence.contrast.rows] = True

    is_early = is_own & (samples.training_step < training.recent_from[learner])
    if (is_own & is_like & ~is_early).any():
        is_early &= samples.moment < samples.moment[~is_own].min()
    if ratings and learner in ratings.steady_from:
        is_early |= is_own & (samples.training_step < ratings.steady_from[learner])
    if (is_own & is_like & ~is_early).any():  # the other's side of those matches goes too
        is_early = np.isin(samples.match, samples.match[is_early])
    matches = pairing.match_count(is_early & is_like)
    return EarlySelf(learner, is_early, matches) if matches else None


def recent_play(pairing: Pairing, names: tuple[str, str]) -> Bools | None:
    """The samples from late in each one's training, or None unless both are learners."""
    recent_from = training_in(pairing.league).recent_from
    if not all(name in recent_from for name in names):
        return None
    first_steps = np.where(pairing.is_first, *(recent_from[name] for name in names))
    return (pairing.samples.training_step >= first_steps) & ~pairing.samples.is_at_stop
