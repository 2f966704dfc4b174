from math import inf

import numpy as np

from gh_stream.metrics.actions import action_weights
from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats

_TINY = np.finfo(np.float64).tiny


class DecisionEntropy(Metric):
    """Shannon entropy of the normalized action distribution. Neither end of the scale is best."""

    name = "decision_entropy"
    needs = ("action_prob|action_logits",)
    unit = "nats"
    bounds = (0.0, inf)

    def per_step(self, steps: Steps) -> Floats:
        entropy = np.full(len(steps), np.nan)
        for weights, total in action_weights(steps):
            logs = weights + _TINY  # so that a masked action adds 0, and not NaN
            np.log(logs, out=logs)
            nats = np.log(total) - np.einsum("ij,ij->i", weights, logs) / total
            entropy = np.where(np.isnan(entropy), np.maximum(nats, 0.0), entropy)
        return entropy
