"""Agents that can't change, and the learners that pass them."""

import re

import numpy as np

from gh_stream.analysis.checkpoint_names import is_checkpoint
from gh_stream.analysis.league import League
from gh_stream.analysis.levels import is_training
from gh_stream.analysis.moving_agents import training_in
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Bools

# Unlike `v8`, which may be a bot in production, these are names that only training gives.
_SNAPSHOT = re.compile(r"ckpt|chkpt|checkpoint|snap|step|iter|epoch|gen[-_. =]?\d", re.I)


def is_frozen(league: League, agent: str) -> bool:
    """Whether it has one training step or only a learner's, or else a checkpoint's name."""
    played = league.played(agent)
    if not np.isnan(played.training_step).all():
        return agent in training_in(league).borrowers or not is_training(played)
    return is_checkpoint(agent, league.config.watch.checkpoints)


def may_be_passed(league: League, agent: str, samples: Samples) -> Bools:
    """Of an agent that does not train, the samples whose opponent may have grown stronger.

    That is one with several training steps. For a snapshot of training, it is also any recorded
    opponent that is not frozen itself.
    """
    is_against = np.zeros(len(samples), np.bool_)
    if agent in training_in(league).learners:
        return is_against
    has_step = not np.isnan(samples.training_step).all()
    is_named_so = league.config.watch.checkpoints or _SNAPSHOT.search(agent)
    is_snapshot = (has_step or is_named_so) and is_frozen(league, agent)
    everyone = league.samples
    is_rival = np.isin(everyone.meeting, samples.meeting) & ~np.isin(everyone.side, samples.side)
    for number in np.unique(everyone.agent[is_rival & everyone.is_recorded]):
        name = league.names[number]
        rival = league.played(name)
        if not is_frozen(league, name) and (is_snapshot or is_training(rival)):
            is_against |= np.isin(samples.meeting, rival.meeting)
    return is_against
