from math import inf

import numpy as np

from gh_stream.metrics.metric import Metric
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Bools, Floats, Ints

_SUSPECT = 10  # times the gap before
_LEAP, _LEAP_SECONDS = 1_000, 1_800
# Terms below 0 are not final. A suspect gap is negated until the next step shows if it stands.
_TAKES_BACK = -inf


class DecisionLatency(Metric):
    """Seconds between steps. A wrong reading of the clock, either way, gives no timing."""

    name = "decision_latency"
    needs = ("timestamp",)
    unit = "seconds"
    bounds = (0.0, inf)
    better = "lower"
    diagnostic = True

    def per_step(self, steps: Steps) -> Floats:
        gap = steps["timestamp"] - steps.previous("time", steps["timestamp"])
        gap_before = steps.previous("gap", gap)
        # After one wrong reading the clock leaps forward again, and that leap is no latency.
        leaps_back = (gap_before < 0) & (gap + gap_before >= 0)
        terms = np.where(gap <= _SUSPECT * gap_before, gap, -gap)
        terms[(gap < 0) | leaps_back | _is_a_leap(gap, np.abs(gap_before))] = np.nan
        terms[(-2 * gap > gap_before) & (gap + gap_before >= 0)] = _TAKES_BACK
        return terms

    def settle(self, terms: Floats, bounds: Ints, ended: Bools) -> Ints:
        rows = np.flatnonzero(terms[:, 0] < 0)
        gaps, episodes = -terms[rows, 0], bounds.searchsorted(rows, "right") - 1
        is_last = bounds[episodes + 1] == rows + 1
        waits = is_last & ~ended[episodes] & (gaps < inf)
        after = np.where(is_last, np.nan, np.abs(terms[rows + ~is_last, 0]))
        is_wrong = (gaps == inf) | (after == inf) | _is_a_leap(gaps, after)
        terms[rows[~waits], 0] = np.where(is_wrong, np.nan, gaps)[~waits]
        return rows[waits]


def _is_a_leap(gap: Floats, beside: Floats) -> Bools:
    """Whether the clock was set, or the game paused."""
    return (gap > _LEAP_SECONDS) & (gap > _LEAP * beside)
