import numpy as np

from gh_stream.metrics.actions import action_weights
from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class ActionConfidence(Metric):
    """The probability of the chosen action, as given or as read from the distribution."""

    name = "action_confidence"
    needs = ("action_prob|action_logits|chosen_prob", "action|chosen_prob")
    unit = "probability"
    bounds = (0.0, 1.0)

    def per_step(self, steps: Steps) -> Floats:
        given, action = steps["chosen_prob"], steps["action"]
        confidence = np.where((given >= 0) & (given <= 1), given, np.nan)
        # Where a distribution by name lacks the action, its places say nothing of that action.
        by_place = ~np.isinf(steps.raw("chosen_prob"))
        for weights, total in action_weights(steps):
            is_index = (action >= 0) & (action < weights.shape[1]) & (action == np.floor(action))
            rows = np.flatnonzero(is_index & by_place & np.isnan(confidence))
            confidence[rows] = weights[rows, action[rows].astype(np.int64)] / total[rows]
        return confidence
