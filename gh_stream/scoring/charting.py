"""Give each step its win chance, and chart each episode's course."""

from collections.abc import Collection, Iterator, Sequence
from math import isnan, nan

import msgspec
import numpy as np

from gh_stream.metrics.steps import Steps
from gh_stream.records.courses import MARKS, NO_EVENT, Course, pack_course
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import OUTCOMES
from gh_stream.records.spans import rows_in, running_sums
from gh_stream.stats.win_chance_model import WinChanceModel

CHANCE_FIELDS = ("lead", "win_chance")
_MOST_EVENTS = 32  # of an episode; the steps of later kinds count as of no event
_NAN, _ZERO = np.array(nan, "<f8").tobytes(), bytes(8)


class CourseSoFar(msgspec.Struct, array_like=True, gc=False):
    """An open episode's course, with what it takes to carry it on."""

    model: WinChanceModel | None = None  # the game's, at the episode's first step
    course: Course = msgspec.field(default_factory=Course)
    reward: float = 0.0
    event: str = NO_EVENT
    reward_before_event: float = 0.0
    chance_before_event: float = nan

    def begin_event(self, event: str, reward: float, chance: float) -> None:
        """Close the running event, now that the episode has this return and this chance."""
        rewards, chances = self.course.reward_by_event, self.course.chance_by_event
        if gain := reward - self.reward_before_event:
            rewards[self.event] = rewards.get(self.event, 0.0) + gain
        if not isnan(gain := chance - self.chance_before_event):
            chances[self.event] = chances.get(self.event, 0.0) + gain
            self.chance_before_event = chance
        is_known = event in rewards or event in chances
        has_room = len(rewards) < _MOST_EVENTS > len(chances)
        self.event, self.reward_before_event = event if is_known or has_room else NO_EVENT, reward

    def finish(self, points: float) -> bytes:
        course = self.course
        if not (course.lead or course.win_chance or course.reward):
            return b""
        self.begin_event(NO_EVENT, self.reward, points)
        return pack_course(course)


def chart(
    steps: Steps,
    charts: Sequence[CourseSoFar],
    model: WinChanceModel | None,
    steps_before: Ints,
    fields: Collection[str],
) -> None:
    """Of episodes that have new steps, one model, and the same fields to chart."""
    starts, sizes = steps.bounds[:-1], np.diff(steps.bounds)
    series = {}
    if "lead" in fields:
        series["lead"] = _held(steps, "lead", steps["lead"])
        if model:
            places = np.arange(len(steps)) + np.repeat(steps_before - starts, sizes)
            steps.win_chance = _held(steps, "fitted", model.chances(steps["lead"], places))
    if "win_chance" in fields:
        given = steps["win_chance"]
        logged = _held(steps, "logged", np.where((given >= 0) & (given <= 1), given, np.nan))
        steps.win_chance = np.where(np.isnan(logged), steps.win_chance, logged)
        series["win_chance"] = logged
    if "reward" in fields:
        series["reward"] = _returns_before(steps, charts)

    first_marks = MARKS.searchsorted(steps_before)
    counts = MARKS.searchsorted(steps_before + sizes) - first_marks
    marks = rows_in(first_marks, counts)
    rows = MARKS[marks] + np.repeat(starts - steps_before, counts)
    spans = list(zip(charts, first_marks.tolist(), (8 * counts.cumsum()).tolist(), strict=True))
    for name, values in series.items():
        data, blank, start = values[rows].tobytes(), _ZERO if name == "reward" else _NAN, 0
        for each, first_mark, stop in spans:
            known = getattr(each.course, name) or blank * first_mark
            setattr(each.course, name, known + data[start:stop])
            start = stop

    if "lead" in fields or "win_chance" in fields:
        _note_first_chances(steps, charts)
    for episode, row, event in _events(steps):
        reward = series["reward"].item(row) if "reward" in fields else 0.0
        charts[episode].begin_event(event, reward, steps.win_chance.item(row))


def _held(steps: Steps, key: str, values: Floats) -> Floats:
    """A step with no value has the last that was given."""
    return np.where(np.isnan(values), steps.latest(f"course.{key}", values), values)


def _returns_before(steps: Steps, charts: Sequence[CourseSoFar]) -> Floats:
    """Rewards are added one by one, so batching can't move a last bit."""
    rewards = np.where(np.isnan(steps["reward"]), 0.0, steps["reward"])
    returns = np.roll(rewards, 1)
    returns[steps.bounds[:-1]] = [each.reward for each in charts]
    returns = running_sums(returns, steps.bounds)
    last = steps.bounds[1:] - 1
    for each, reward in zip(charts, (returns[last] + rewards[last]).tolist(), strict=True):
        each.reward = reward
    return returns


def _note_first_chances(steps: Steps, charts: Sequence[CourseSoFar]) -> None:
    unknown = np.add.reduceat(np.isnan(steps.win_chance), steps.bounds[:-1], dtype=np.int64)
    firsts = steps.win_chance[np.minimum(steps.bounds[:-1] + unknown, steps.bounds[1:] - 1)]
    for each, first in zip(charts, firsts.tolist(), strict=True):
        if isnan(each.chance_before_event):
            each.chance_before_event = first


def _events(steps: Steps) -> Iterator[tuple[int, int, str]]:
    """Each step that opens an event, in order. Of several flags, the first by name names it."""
    opened: dict[int, str] = {}
    for name in sorted(steps.onset_rows.keys() - OUTCOMES, reverse=True):
        opened |= dict.fromkeys(steps.onset_rows[name].tolist(), name)
    rows = sorted(opened)
    episodes = (steps.bounds.searchsorted(rows, "right") - 1).tolist()
    return zip(episodes, rows, map(opened.__getitem__, rows), strict=True)
