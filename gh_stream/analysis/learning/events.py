"""Where a learner improved, and where it collapsed."""

from functools import partial
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.learning.curves import LearningEvent
from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.contrast import Contrast, contrast
from gh_stream.stats.grouping import first_rows

# A collapse loses at least these shares: of what had been gained, of the level that it fell from,
# and of one match's standard deviation.
_OF_GAIN, _OF_LEVEL, _OF_DEVIATION = 0.5, 0.1, 0.25
_RECOVERED = 0.75  # of the fall


class Course(NamedTuple):
    """One entry a match, by rising training step. Values are turned so that higher is better."""

    steps: Floats
    values: Floats
    places: Ints  # its point on the curve
    pools: Ints  # only matches of one pool are compared

    def change(self, earlier: slice, later: slice) -> Contrast:
        rows = np.r_[earlier, later]
        is_later = rows >= later.start
        return contrast(self.values[rows], is_later, self.pools[rows], np.arange(len(rows)))


def events_of(course: Course, merit: int, error_rate: float) -> list[LearningEvent]:
    """A steady learner has any event with a chance of at most about `error_rate`."""
    starts = first_rows(course.places).tolist()
    needed = -NormalDist().inv_cdf(error_rate / max(len(starts), 2) ** 2)
    stretches = _with_exact_ends(course, _level_stretches(course, starts, needed))
    levels = [float(course.values[stretch].mean()) for stretch in stretches]
    deviation = float(
        np.concatenate([course.values[s] - course.values[s].mean() for s in stretches]).std()
    )
    events: list[LearningEvent] = []
    best = low = 0  # the stretch with the best level, and the lowest one before it
    for at in range(1, len(stretches)):
        change = course.change(stretches[best], stretches[at])
        step, level = int(course.steps[stretches[at].start]), merit * levels[at]
        here = partial(LearningEvent, training_step=step, after=level)
        fallen = events[-1] if events and events[-1].active else None
        least = max(
            _OF_GAIN * (levels[best] - levels[low]),
            _OF_LEVEL * abs(levels[best]),
            _OF_DEVIATION * deviation,
        )
        if fallen and (level - fallen.after) / (fallen.before - fallen.after) >= _RECOVERED:
            events[-1] = replace(fallen, active=False)
            events.append(here(kind="improved", before=fallen.after))
        elif fallen and merit * level < merit * fallen.after:  # a fall in steps is one fall
            events[-1] = replace(fallen, after=level)
        elif not fallen and change.z <= -needed and -change.difference >= least:
            events.append(here(kind="collapsed", before=merit * levels[best], active=True))
        elif not fallen and change.z >= needed:
            events.append(here(kind="improved", before=merit * levels[best]))
        if change.difference > 0:
            best, low = at, int(np.argmin(levels[:at]))
    return events


def _with_exact_ends(course: Course, stretches: list[slice]) -> list[slice]:
    """Move each border to the match where the level changes, within the points beside it."""
    starts, places = [0], course.places
    for earlier, later in pairwise(stretches):
        low, high = course.values[earlier].mean(), course.values[later].mean()
        near = np.arange(starts[-1] + 1, later.stop)
        near = near[
            (places[near] >= places[later.start - 1]) & (places[near] <= places[later.start])
        ]
        pulls = (course.values[near] - (low + high) / 2) * (high - low)
        from_there = pulls[::-1].cumsum()[::-1]
        from_there[course.steps[near] == course.steps[near - 1]] = -np.inf
        starts.append(int(near[from_there.argmax()]))
    return list(map(slice, starts, [*starts[1:], len(places)]))


def _level_stretches(course: Course, starts: list[int], needed: float) -> list[slice]:
    """Join the two most alike neighbours, until all neighbours differ beyond chance."""
    stretches = list(map(slice, starts, [*starts[1:], len(course.values)]))

    def gap(at: int) -> float:
        return abs(course.change(stretches[at], stretches[at + 1]).z)

    gaps = [gap(at) for at in range(len(stretches) - 1)]
    while gaps and min(gaps) < needed:
        at = gaps.index(min(gaps))
        stretches[at : at + 2] = [slice(stretches[at].start, stretches[at + 1].stop)]
        del gaps[at]
        for near in range(max(at - 1, 0), min(at + 1, len(gaps))):
            gaps[near] = gap(near)
    return stretches
