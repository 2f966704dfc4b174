import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class RewardRate(Metric):
    """Mean reward a step. A step's `potential_reward`, if it has one, stands in for its reward."""

    name = "reward_rate"
    needs = ("reward|potential_reward",)
    unit = "reward/step"
    better = "higher"

    use_potential: bool = True

    def per_step(self, steps: Steps) -> Floats:
        if not self.use_potential or "potential_reward" not in steps:
            return steps["reward"]
        absent = np.isnan(steps.raw("potential_reward"))
        return np.where(absent, steps["reward"], steps["potential_reward"])
