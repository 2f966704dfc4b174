from typing import Annotated

import msgspec
import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class IdleRatio(Metric):
    """The share of steps on which no dimension of the z-scored state moves by `threshold`."""

    name = "idle_ratio"
    needs = ("state",)
    unit = "share"
    bounds = (0.0, 1.0)
    better = "lower"
    diagnostic = True

    threshold: Annotated[float, msgspec.Meta(gt=0)] = 0.01

    def per_step(self, steps: Steps) -> Floats:
        moved = steps.previous("state", steps.zscored_state)
        moved -= steps.zscored_state
        farthest = np.abs(moved, out=moved).max(axis=1)
        return np.where(np.isnan(farthest), np.nan, farthest < self.threshold)
