import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Bools, Floats, Ints


class GoalRate(Metric):
    """Goals reached over goals begun.

    One goal is open at a time. It is missed on a `failed` flag, when the next one begins, or when
    the episode ends. It counts in the window where it is decided, wherever it began.
    """

    name = "goal_rate"
    needs = ("event_flag",)
    unit = "share"
    bounds = (0.0, 1.0)
    better = "higher"
    terms = 3  # goals reached; goals decided; whether one is still open

    begun: tuple[str, ...] = ("goal_start",)
    reached: tuple[str, ...] = ("goal_reached",)
    failed: tuple[str, ...] = ("goal_failed",)

    def per_step(self, steps: Steps) -> Floats:
        begins, reaches = steps.began(self.begun), steps.flagged(self.reached)
        closes = reaches | steps.flagged(self.failed)
        # A step that does both closes the open goal and begins the next, or is a one-step goal.
        changes = begins ^ closes
        change = np.full(len(steps), np.nan)
        change[changes] = begins[changes]
        was_open = steps.latest("open", change) == 1
        reached = reaches & (was_open | begins)
        decided = (was_open & (closes | begins)) | (begins & closes)
        is_open = (changes & begins) | (~changes & was_open)
        return np.stack([reached, decided, is_open], dtype=np.float64).T

    def settle(self, terms: Floats, bounds: Ints, ended: Bools) -> Ints:
        last_rows, over = bounds[1:][np.diff(bounds) > 0] - 1, ended[np.diff(bounds) > 0]
        still_open = terms[last_rows, 2] == 1
        terms[last_rows[still_open & over], 1] += 1
        return last_rows[still_open & ~over]

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        reached, decided = summaries[:, 0], summaries[:, 2]
        return reached / decided, decided
