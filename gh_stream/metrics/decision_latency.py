from math import inf

import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class DecisionLatency(Metric):
    """Seconds between steps. A step whose clock ran backwards has no timing."""

    name = "decision_latency"
    needs = ("timestamp",)
    unit = "seconds"
    bounds = (0.0, inf)
    better = "lower"
    diagnostic = True

    def per_step(self, steps: Steps) -> Floats:
        gap = steps["timestamp"] - steps.previous("time", steps["timestamp"])
        gap_before = steps.previous("gap", gap)
        # After one wrong reading the clock leaps forward again, and that leap is no latency.
        leaps_back = (gap_before < 0) & (gap + gap_before >= 0)
        return np.where((gap < 0) | leaps_back, np.nan, gap)
