import numpy as np

from gh_stream.metrics.metric import Metric, Windows, sums_and_counts
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats, Ints


class ResourceSmoothness(Metric):
    """1 / (1 + the standard deviation of the changes in `resources` over their mean size).

    There is no value with fewer than two changes, or where nothing ever changes.
    """

    name = "resource_smoothness"
    needs = ("resources",)
    unit = "smoothness"
    bounds = (0.0, 1.0)
    better = "higher"
    diagnostic = True

    def per_step(self, steps: Steps) -> Floats:
        return steps["resources"] - steps.previous("level", steps["resources"])

    def summarize(self, terms: Floats, starts: Ints, stops: Ints) -> Floats:
        return sums_and_counts(np.hstack([terms, terms**2, np.abs(terms)]), starts, stops)

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        count = summaries[:, 1]
        mean, mean_square, mean_size = summaries[:, ::2].T / count
        spread = np.sqrt(np.maximum(mean_square - mean**2, 0.0))
        return 1 / (1 + spread / mean_size), (count >= 2).astype(np.float64)
