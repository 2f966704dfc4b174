"""How often an event flag is raised, which the config asks for with no class of its own."""

from functools import cache
from math import inf

import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.figures import Better
from gh_stream.records.frame import Floats

PER_MINUTE = "_per_minute"


@cache
def event_rate(flag: str, direction: Better) -> type[Metric]:
    """The metric of a flag such as `kill`, whose name is `kill_per_minute`."""

    class EventRate(Metric):
        """Events over minutes, by the game's clock. An episode with none has a rate of 0."""

        name = flag + PER_MINUTE
        unit = "1/min"
        bounds = (0.0, inf)
        better = direction
        whole_episode_only = True

        def per_step(self, steps: Steps) -> Floats:
            return steps.flagged([flag]).astype(np.float64)

        def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
            minutes = windows.seconds / 60
            return np.nan_to_num(summaries[:, 0]) / minutes, minutes

    return EventRate
