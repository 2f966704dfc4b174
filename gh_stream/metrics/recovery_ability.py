from typing import Annotated

import msgspec
import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.spans import as_matrices

# Rewards of 0.3, -0.1 and -0.2 leave a player level, not behind by a rounding error.
_ROUNDING = 1e-9
_NO_CURVE = (np.inf, -np.inf, -np.inf)


class RecoveryAbility(Metric):
    """1 if, after its lowest point, the agent wins back more than `threshold` of that deficit.

    It reads `lead`, or the cumulative reward where there is none. Never behind: no value.
    """

    name = "recovery_ability"
    needs = ("lead|reward",)
    unit = "share"
    bounds = (0.0, 1.0)
    better = "higher"
    terms = 2

    threshold: Annotated[float, msgspec.Meta(ge=0)] = 0.3

    def per_step(self, steps: Steps) -> Floats:
        return np.stack([steps["lead"], steps["reward"]]).T

    def summarize(self, terms: Floats, starts: Ints, stops: Ints) -> Floats:
        """Low, peak since the low, and peak: of the lead, then of the return. Last, the return."""
        lead, reward = terms[:, 0], np.where(np.isnan(terms[:, 1]), 0.0, terms[:, 1])
        has_lead = not np.isnan(lead).all()
        summaries = np.tile([*_NO_CURVE, *_NO_CURVE, 0.0], (len(starts), 1))
        for spans, rows, is_inside in as_matrices(starts, stops):
            returns = (reward[rows] * is_inside).cumsum(axis=1)
            summaries[spans, 3:6], summaries[spans, 6] = _extremes(returns), returns[:, -1]
            if has_lead:
                summaries[spans, :3] = _extremes(lead[rows])
        return summaries

    def merge(self, earlier: Floats, later: Floats) -> Floats:
        later = later.copy()
        later[:, 3:] += earlier[:, 6:]
        low, since_low, peak = np.s_[:, 0:6:3], np.s_[:, 1:6:3], np.s_[:, 2:6:3]
        deeper = later[low] < earlier[low] - _ROUNDING
        carried_on = np.maximum(earlier[since_low], later[peak])
        later[since_low] = np.where(deeper, later[since_low], carried_on)
        later[low] = np.where(deeper, later[low], earlier[low])
        later[peak] = np.maximum(earlier[peak], later[peak])
        return later

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        has_lead = np.isfinite(summaries[:, :1])
        low, since_low = np.where(has_lead, summaries[:, 0:2], summaries[:, 3:5]).T
        recovered = since_low - low > -low * self.threshold + _ROUNDING
        return recovered.astype(np.float64), (low < -_ROUNDING).astype(np.float64)


def _extremes(curves: Floats) -> Floats:
    """For each row: its low, its peak since the low, and its peak. NaN is passed over."""
    low = np.fmin.reduce(curves, axis=1, initial=np.inf)
    is_since_low = np.logical_or.accumulate(curves <= low[:, None] + _ROUNDING, axis=1)
    since_low = np.fmax.reduce(np.where(is_since_low, curves, -np.inf), axis=1, initial=-np.inf)
    return np.column_stack([low, since_low, np.fmax.reduce(curves, axis=1, initial=-np.inf)])
