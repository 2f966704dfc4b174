from collections.abc import Collection
from math import inf
from typing import Annotated

import msgspec
import numpy as np

from gh_stream.metrics.actions import action_codes
from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import OUTCOMES

_WAITING = -1.0


class ActionDelay(Metric):
    """Steps from a stimulus flag to the first change of action, and `cap` if none comes.

    A change on the flagged step itself is a delay of 0. The delay belongs to the window that holds
    the stimulus, even where the reaction falls in the next. A flag on an episode's last step asks
    for no reaction.
    """

    name = "action_delay"
    needs = ("action", "event_flag")
    unit = "steps"
    bounds = (0.0, inf)
    better = "lower"
    diagnostic = True
    terms = 2

    stimuli: tuple[str, ...] | None = None  # None: every flag but the outcomes
    cap: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 10

    def bounds_given(self, fields: Collection[str]) -> tuple[float, float]:
        return 0.0, self.cap

    def per_step(self, steps: Steps) -> Floats:
        action = action_codes(steps)
        changed = np.abs(action - steps.latest("action", action)) > 0
        stimuli = set(steps.flag_names) - set(OUTCOMES) if self.stimuli is None else self.stimuli
        delay = np.where(steps.began(stimuli) & ~np.isnan(action), _WAITING, np.nan)
        return np.stack([delay, changed]).T

    def settle(self, terms: Floats, bounds: Ints, ended: Bools) -> Ints:
        rows = np.flatnonzero(terms[:, 0] == _WAITING)
        if not len(rows):
            return rows
        episodes = np.searchsorted(bounds, rows, side="right") - 1
        steps_seen = bounds[episodes + 1] - rows
        changes = np.append(np.flatnonzero(terms[:, 1] == 1), len(terms))
        delay = changes[np.searchsorted(changes, rows)] - rows
        reacted = delay < steps_seen
        known = ended[episodes] | ((steps_seen > 1) & (reacted | (steps_seen >= self.cap)))
        value = np.where(reacted, np.minimum(delay, self.cap), self.cap)
        terms[rows[known], 0] = np.where(steps_seen > 1, value, np.nan)[known]
        return rows[~known]
