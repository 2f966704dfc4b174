"""The mean of an `extras` column, which the config names with no class of its own."""

from functools import cache

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.figures import Better
from gh_stream.records.frame import Floats

EXTRAS = "extras."


@cache
def extra_mean(column: str, direction: Better) -> type[Metric]:
    """The metric of a column such as `extras.speed`, which is its name too."""

    class ExtraMean(Metric):
        name = column
        needs = (column,)
        better = direction

        def per_step(self, steps: Steps) -> Floats:
            return steps[column]

    return ExtraMean
