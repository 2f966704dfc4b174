"""Steps and totals that come after an episode's end, such as the padding of a batch of rollouts."""

from collections.abc import Iterator
from math import isclose

import numpy as np

from gh_stream.records.batch import Cells, first_alike
from gh_stream.records.frame import Frame, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.notes import Note, is_much
from gh_stream.records.step_table import KEY_FIELDS, TOTAL_FIELDS, StepTable
from gh_stream.sources.episode_ids import UNCUT

NO_MARK = 2**63 - 1

_RESULTS = {"outcome", "rank", "score", "winner", *TOTAL_FIELDS}
_ROUNDING = 0.01  # a stated total may be rounded, or summed in single precision


class EndMarks:
    """The first step of each episode that is `terminated` or `truncated`. Live, it is the last."""

    def __init__(self) -> None:
        self._episodes, self._steps = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        self._is_repeated = self._varies = False  # within any episode
        self._cut: set[int] = set()
        self._left_out = 0
        self._example = ""

    def note(self, table: StepTable) -> None:
        """Of a table whose ids have been filled in."""
        is_step = table.kept & ~table.stepless & ~table.joined
        is_marked = is_step & (table.where("terminated", True) | table.where("truncated", True))
        if not is_marked.any() or table.where("episode_id", UNCUT).any():
            return
        episodes = first_alike((table.cells[name].distinct() for name in KEY_FIELDS), table.size)
        sizes, marks = (np.bincount(episodes, rows) for rows in (is_step, is_marked))
        self._is_repeated |= bool(marks.max() > 1)
        self._varies |= bool((marks < sizes)[marks > 0].any())
        rows = np.flatnonzero(is_marked)
        steps = np.array(table.cells["step_id"].at(rows), np.int64)
        order = steps.argsort(kind="stable")
        firsts = order[np.unique(episodes[rows[order]], return_index=True)[1]]
        keys = map(EpisodeKey, *(table.cells[name].at(rows[firsts]) for name in KEY_FIELDS))
        self._episodes.append(np.fromiter(map(hash, keys), np.int64))
        self._steps.append(steps[firsts])

    def last_steps(self, episodes: Ints) -> Ints:
        """For episodes by the hash of their key: the marked step, or `NO_MARK`."""
        if self._is_repeated and not self._varies:  # each step says how its episode ended
            return np.full(len(episodes), NO_MARK)
        known = np.concatenate([*self._episodes, episodes])
        steps = np.concatenate([*self._steps, np.full(len(episodes), NO_MARK)])
        distinct, codes = np.unique(known, return_inverse=True)
        earliest = np.full(len(distinct), NO_MARK)
        np.minimum.at(earliest, codes, steps)
        return earliest[codes[len(known) - len(episodes) :]]

    def cut(self, frame: Frame, last_step: int) -> Frame:
        """The frame without the steps that come after this one."""
        kept = np.flatnonzero(frame.ids() <= last_step)
        if len(kept) == frame.size:
            return frame
        self._cut.add(hash(frame.episode))
        self._left_out += frame.size - len(kept)
        self._example = self._example or (
            f"Episode {frame.episode.episode_id!r} ({frame.origin}) ends at step {last_step}, and "
            f"goes on to {frame.ids().max()}."
        )
        return frame.take(kept)

    def warnings(self, episodes: int) -> Iterator[Note]:
        if cut := len(self._cut):
            yield Note(
                f"Steps after the one that is `terminated` or `truncated` "
                f"are left out, as padding: {self._left_out:,} in {cut:,} of {episodes:,} "
                f"episodes. {self._example} If they are new episodes, give them ids of their own; "
                "if the mark is no end, put `terminated: null` or `truncated: null` under "
                "`fields`.",
                is_much(cut, episodes),
            )


def rows_after_results(table: StepTable) -> Ints:
    """For each episode that goes on after an outcome with no other end mark, its next row."""
    is_step = table.kept & ~table.stepless & ~table.joined
    is_result = is_step & table.has("outcome") & ~table.has("terminated", "truncated")
    if not is_result.any() or table.where("episode_id", UNCUT).any():
        return np.zeros(0, np.int64)
    episodes = first_alike((table.cells[name].distinct() for name in KEY_FIELDS), table.size)
    steps = np.array([step or 0 for step in table.cells["step_id"].at(slice(None))], np.int64)
    ends = np.full(table.size, NO_MARK)
    np.minimum.at(ends, episodes[is_result], steps[is_result])
    # An outcome may be written on each step of its episode.
    later = np.flatnonzero(is_step & ~is_result & (steps > ends[episodes]))
    return later[np.unique(episodes[later], return_index=True)[1]]


def second_results(table: StepTable) -> Ints:
    """Among rows that wait to be joined, one for each player who gets two different results."""
    is_result = table.kept & table.joined & table.has(*_RESULTS)
    if not is_result.any():
        return np.zeros(0, np.int64)
    keys = [
        table.cells[name].distinct()
        for name in (*KEY_FIELDS, "player", "team")
        if name in table.cells
    ]
    # One record may give an agent two seats, as in a game against itself.
    seats = np.where(table.has("player"), 0, table.layout.places)
    distinct, codes = np.unique(seats, return_inverse=True)
    keys.append(Cells(distinct.tolist(), codes))
    players, differs = first_alike(keys, table.size), np.zeros(table.size, bool)
    is_result &= table.bare_rows()  # a step may carry a running total
    for name in _RESULTS & table.cells.keys():
        rows = np.flatnonzero(is_result & table.has(name))
        values = table.cells[name].distinct().codes[rows]
        _, firsts, places = np.unique(players[rows], return_index=True, return_inverse=True)
        differs[rows] |= values != values[firsts][places]
    rows = np.flatnonzero(differs)
    return np.sort(rows[np.unique(players[rows], return_index=True)[1]])


def steps_with_two_results(table: StepTable) -> Ints:
    """One row for each step that comes again with another outcome, as when ids are used twice."""
    rows = np.flatnonzero(table.kept & ~table.stepless & ~table.joined & table.has("outcome"))
    if len(rows) < 2 or table.where("episode_id", UNCUT).any():
        return rows[:0]
    keys = (table.cells[name].take(rows).distinct() for name in (*KEY_FIELDS, "step_id"))
    firsts, outcomes = first_alike(keys, len(rows)), table.cells["outcome"].distinct().codes[rows]
    return rows[np.unique(firsts[outcomes != outcomes[firsts]])]


class StatedTotals:
    """Episodes whose `episode_return` is not the sum of their rewards."""

    def __init__(self) -> None:
        self._differing = 0
        self._example = ""

    def check(self, last: Frame, rewards: float, stated: float) -> None:
        if not isclose(rewards, stated, rel_tol=_ROUNDING / 10, abs_tol=_ROUNDING):
            self._differing += 1
            self._example = self._example or (
                f"Episode {last.episode.episode_id!r} ({last.origin}) states {stated:g}, and its "
                f"rewards add up to {rewards:g}."
            )

    def warnings(self, episodes: int) -> Iterator[Note]:
        if count := self._differing:
            yield Note(
                f"`episode_return` is not the sum of the rewards in "
                f"{count:,} of {episodes:,} episodes, and the sum counts. {self._example} To count "
                "the stated one, put `reward: null` under `fields`.",
                is_much(count, episodes),
            )
