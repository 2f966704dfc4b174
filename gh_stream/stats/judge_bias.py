"""How far a judge's scores lie from the rules', over all the agents of one game and metric.

This is the normal hierarchical model (Gelman et al., Bayesian Data Analysis, section 5.4). It
gives what to expect of an agent that has too few judgements of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from gh_stream.records.frame import Floats
from gh_stream.stats.thresholds import AGENT_BIAS_SPREAD, JUDGED_PRIOR_SPREAD, MIN_JUDGED

_SPREADS = np.linspace(0, 4 * AGENT_BIAS_SPREAD, 41)[:, None]  # between agents, to average over


class Changes(NamedTuple):
    """What a judge added to each score that it saw, and how many decisions each stands for."""

    sizes: Floats
    weights: Floats

    @property
    def mean(self) -> float:
        return float(np.average(self.sizes, weights=self.weights))

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    @property
    def variance(self) -> float:
        return float(np.average((self.sizes - self.mean) ** 2, weights=self.weights))


class Bias(NamedTuple):
    """The distribution of one agent's mean change."""

    mean: float
    variance: float
    within: float  # the variance of one change about its agent's mean
    judged: int  # how many changes it rests on

    @classmethod
    def among(cls, agents: Sequence[Changes]) -> Self | None:
        """For an agent of which nothing else is known. None where too few were judged in all."""
        agents = [each for each in agents if len(each.sizes)]
        judged = sum(len(each.sizes) for each in agents)
        if judged < MIN_JUDGED:
            return None
        means = np.array([each.mean for each in agents])
        sizes = np.array([each.effective_size for each in agents])
        squares = sum(each.variance * each.effective_size for each in agents)
        within = float((squares + JUDGED_PRIOR_SPREAD**2) / (sizes.sum() - len(agents) + 1))

        precisions = 1 / (_SPREADS**2 + within / sizes)  # a row for each spread
        precision = precisions.sum(axis=1)
        centres = precisions @ means / precision
        misfit = (precisions * (means - centres[:, None]) ** 2).sum(axis=1)
        log_posterior = np.log(precisions).sum(axis=1) - np.log(precision) - misfit
        log_posterior -= (_SPREADS[:, 0] / AGENT_BIAS_SPREAD) ** 2
        posterior = np.exp((log_posterior - log_posterior.max()) / 2)

        mean = float(np.average(centres, weights=posterior))
        variances = _SPREADS[:, 0] ** 2 + 1 / precision + (centres - mean) ** 2
        return cls(mean, float(np.average(variances, weights=posterior)), within, judged)

    def given(self, own: Changes) -> Self:
        """For the agent that has these changes of its own."""
        if not len(own.sizes):
            return self
        share = self.variance / (self.variance + self.within / own.effective_size)
        mean = self.mean + share * (own.mean - self.mean)
        return self._replace(mean=mean, variance=(1 - share) * self.variance)
