"""A plug-in with a bug that one reward sets off."""

from gh_stream.metrics.metric import Metric
from tests.support.play import episode

POISON = 666.0
HORIZON = {"name": "plug-in", "length": "full", "metrics": [f"{__name__}:Fragile"]}


class Fragile(Metric):
    name = "fragile"
    needs = ("reward",)

    def per_step(self, steps):
        if (steps["reward"] == POISON).any():
            raise RuntimeError("a bug in a plug-in")
        return steps["reward"]


def poison(match):
    return episode(match, reward=[1, POISON])
