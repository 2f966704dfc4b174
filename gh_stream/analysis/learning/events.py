"""Where a learner improved, and where it collapsed: `stats.change` along the training steps."""

from functools import partial
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.learning.curves import LearningEvent
from gh_stream.analysis.levels import series_of
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import changes
from gh_stream.stats.contrast import Contrast
from gh_stream.stats.extremes import winsorized
from gh_stream.stats.grouping import compact, crossed
from gh_stream.stats.thresholds import (
    COLLAPSE_OF_DEVIATION,
    COLLAPSE_OF_GAIN,
    COLLAPSE_OF_LEVEL,
    CONFIRMING_Z,
    RECOVERED_SHARE,
)


class _Course(NamedTuple):
    """An entry a sample, by rising training step. Values are turned so that higher is better."""

    values: Floats
    strata: Ints

    def change(self, earlier: slice, later: slice) -> "_Change | None":
        """None where the two stretches have no like matches."""
        rows = np.r_[earlier, later]
        found = Contrast.of(
            self.values[rows], np.ones(len(rows)), rows >= later.start, self.strata[rows]
        )
        if found is None:
            return None
        z_score = found.z_score(np.arange(len(found.rows)))
        return _Change(found.second_mean, found.first_mean, z_score)


class _Change(NamedTuple):
    """Two stretches' levels among like matches."""

    before: float
    after: float
    z_score: float


def events_of(
    own: Samples, measure: Measure, strata: Ints, error_rate: float
) -> list[LearningEvent]:
    """Of samples by rising training step. A steady learner has one with about this chance."""
    steps, merit = own.training_step.astype(np.int64), measure.merit
    # A deterministic policy repeats a game within one evaluation, and plays anew at the next.
    along_training = own.replacing(moment=steps, distinct_game=crossed(own.distinct_game, steps))
    # One look at a finished curve has about as many chances of a false change as a tenth of its
    # matches have while they are watched.
    patience = max(len(own), 1_000) / error_rate / 10
    found = changes(
        *series_of(along_training, measure, compact(strata)), patience, may_wander=False
    )
    starts = steps.searchsorted([change.began for change in found]).tolist()
    stretches = [slice(start, stop) for start, stop in pairwise([0, *starts, len(own)])]

    values = merit * np.concatenate([winsorized(own.values(measure)[each]) for each in stretches])
    course = _Course(values, strata)
    residuals = np.concatenate([values[each] - values[each].mean() for each in stretches])
    deviation = float(np.hypot.reduce(residuals) / np.sqrt(len(residuals)))
    # Each level follows from the one before by like matches, so that new opponents move none.
    levels = [float(values[stretches[0]].mean())]
    for step in starmap(course.change, pairwise(stretches)):
        levels.append(levels[-1] + (step.after - step.before if step else 0.0))

    events: list[LearningEvent] = []
    best = low = 0  # the stretch with the best level, and the lowest one before it
    bottom = 0  # the lowest stretch of a collapse that has not recovered
    for at in range(1, len(stretches)):
        here = partial(LearningEvent, training_step=int(steps[stretches[at].start]))
        change = course.change(stretches[best], stretches[at])
        fallen = events[-1] if events and events[-1].active else None
        least_fall = max(
            COLLAPSE_OF_GAIN * (levels[best] - levels[low]),
            COLLAPSE_OF_LEVEL * abs(levels[best]),
            COLLAPSE_OF_DEVIATION * deviation,
        )
        if fallen:
            regained, depth = levels[at] - levels[bottom], merit * (fallen.before - fallen.after)
            after = float(np.clip(fallen.after + merit * regained, *measure.bounds))
            if regained >= RECOVERED_SHARE * depth:
                events[-1] = replace(fallen, active=False)
                events.append(here(kind="improved", before=fallen.after, after=after))
            elif regained < 0:  # a fall in steps is one fall
                events[-1], bottom = replace(fallen, after=after), at
        elif change:
            event = partial(here, before=merit * change.before, after=merit * change.after)
            if change.z_score <= -CONFIRMING_Z and change.before - change.after >= least_fall:
                events.append(event(kind="collapsed", active=True))
                bottom = at
            elif change.z_score >= CONFIRMING_Z:
                events.append(event(kind="improved"))
        if change and change.after > change.before:
            best, low = at, int(np.argmin(levels[:at]))
    return events
