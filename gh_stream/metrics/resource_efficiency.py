import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class ResourceEfficiency(Metric):
    """Reward gained over resources spent, weighted by what was spent.

    `resources` is the amount in hand, so each fall in it is spending.
    """

    name = "resource_efficiency"
    needs = ("reward", "resources")
    unit = "reward/resource"
    better = "higher"
    terms = 2

    def per_step(self, steps: Steps) -> Floats:
        spent = np.maximum(steps.latest("level", steps["resources"]) - steps["resources"], 0.0)
        return np.stack([steps["reward"], spent]).T

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        reward, rewarded_steps, spent, _ = summaries.T
        return np.where(rewarded_steps > 0, reward / spent, np.nan), spent
