from collections.abc import Collection
from math import inf

import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class ActionDeviation(Metric):
    """The share of actions other than `optimal_action`; for vectors, the Euclidean distance."""

    name = "action_deviation"
    needs = ("action", "optimal_action")
    unit = "share or distance"
    bounds = (0.0, inf)
    better = "lower"

    def bounds_given(self, fields: Collection[str]) -> tuple[float, float]:
        return self.bounds if "action_vector" in fields else (0.0, 1.0)

    def per_step(self, steps: Steps) -> Floats:
        differs: Floats = np.sign(np.abs(steps["action"] - steps["optimal_action"]))
        taken, optimal = steps["action_vector"], steps["optimal_action_vector"]
        if "action_vector" not in steps or taken.shape != optimal.shape:
            return differs
        return np.where(np.isnan(differs), np.linalg.norm(taken - optimal, axis=1), differs)
