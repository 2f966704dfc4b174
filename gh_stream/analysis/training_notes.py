"""What users are told of a comparison in which an agent was training."""

from collections.abc import Iterator

import numpy as np

from gh_stream.analysis.doubts import Reading
from gh_stream.analysis.early_self import recent_play
from gh_stream.analysis.moving_agents import training_in
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.stats.clusters import NONE
from gh_stream.stats.thresholds import MIN_MATCHES


def training_notes(head_to_head: HeadToHead) -> Iterator[str]:
    league, names = head_to_head.league, head_to_head.names
    training = training_in(league)
    if early := head_to_head.early_self:
        yield (
            f"{early.learner} has trained on since {early.matches:,} of its like matches, and "
            "those are left out."
        )
    yield from _how_they_ended(head_to_head)
    if training.in_step.issuperset(names):
        yield (
            f"{names[0]} and {names[1]} have the same training_step in their matches, so one's "
            "rise can't be told from the other's fall. If one is frozen, give it no step."
        )
    for name in filter(training.learners.__contains__, names):
        if _counts_again(league.played(name)):
            yield (
                f"{name}'s training_step starts again, and its ratings take the same step for the "
                "same strength. If it was resumed, they are wrong: count its steps on. If it is "
                "another training, give that a name of its own."
            )


def _how_they_ended(head_to_head: HeadToHead) -> Iterator[str]:
    """Where the one of two learners that leads over all their training is behind at its end."""
    pairing, names, result = head_to_head.pairing, head_to_head.names, head_to_head.result
    is_recent = recent_play(pairing, names)
    if is_recent is None or result is None or head_to_head.doubts.get(result):
        return
    reading = Reading(result, pairing.samples.sums(result), pairing.weights(result) * is_recent)
    whole, recent = head_to_head.evidence(result), head_to_head.evidence_of(reading)
    if whole and recent and whole.contrast.difference * recent.contrast.difference < 0:
        yield (
            f"These figures are of all their training. In its last fifth, {names[0]} has "
            f"{recent.contrast.first_mean:.4g} and {names[1]} {recent.contrast.second_mean:.4g}."
        )


def _counts_again(played: Samples) -> bool:
    """Whether its step goes back in time, against a pool. Seeds of one task all start from 0."""
    timed = played.take((played.moment != NONE) & ~np.isnan(played.training_step))
    if len(np.unique(timed.opponent)) < 3:
        return False
    steps = timed.training_step[timed.moment.argsort(kind="stable")]
    steps = steps - steps.min()
    return bool(
        np.count_nonzero(steps < np.maximum.accumulate(steps) - steps.max() / 2) >= MIN_MATCHES
    )
