"""Notice steps that are missing from ids that otherwise run on."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import numpy as np

from gh_stream.records.frame import Frame, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.notes import Note, is_much
from gh_stream.stats.thresholds import MOST

_MOST_KINDS = 1_000  # of gaps or first ids. With more, none of them is the usual one


class Holes:
    """Takes frames in order, where those of one match follow one another."""

    def __init__(self) -> None:
        self._match: tuple[str, str, str] | None = None
        self._frames: list[Frame] = []  # of that match, with their step ids alone
        self._gaps: Counter[int] = Counter()  # between one id and the next
        self._widest: Counter[int] = Counter()  # episodes, by their widest gap
        self._firsts: Counter[int] = Counter()  # episodes, by their first id
        self._gap_examples: dict[int, str] = {}
        self._first_examples: dict[int, str] = {}

    def add(self, frames: list[Frame]) -> None:
        for frame in frames:
            if frame.step_ids:
                key = frame.episode
                if (match := (key.match_id, key.run_id, key.game)) != self._match:
                    self._close_match()
                    self._match = match
                self._frames.append(Frame(key, frame.step_ids, origin=frame.origin))

    def warnings(self) -> Iterator[Note]:
        self._close_match()
        episodes = self._firsts.total()
        stride = _usual(self._gaps)
        if stride is None:
            return
        if wider := [gap for gap in self._widest if gap > stride]:
            count = sum(self._widest[gap] for gap in wider)
            yield Note(
                f"Steps seem to be missing from {count:,} of "
                f"{episodes:,} episodes, whose returns and lengths then lack them: step ids rise "
                f"by {stride}, but {self._gap_examples[wider[0]]}.",
                is_much(count, episodes),
            )
        start = _usual(self._firsts)
        # A player who moves second may begin at the second id.
        if start is not None and (later := [n for n in self._firsts if n > start + stride]):
            count = sum(self._firsts[first] for first in later)
            yield Note(
                f"The first steps seem to be missing from {count:,} of "
                f"{episodes:,} episodes, whose returns and lengths then lack them: step ids begin "
                f"at {start}, but {self._first_examples[later[0]]}.",
                is_much(count, episodes),
            )

    def _close_match(self) -> None:
        players = [list(own) for _, own in groupby(self._frames, attrgetter("episode"))]
        self._frames = []
        ids = [np.frombuffer(b"".join([f.step_ids for f in own]), "<i8") for own in players]
        if all(map(_runs_on, ids)):
            for own, steps in zip(players, ids, strict=True):
                self._gaps[1] += len(steps) - 1
                self._count_first(own[0], int(steps[0]), 1)
            return
        ids = list(map(np.unique, ids))
        together = np.unique(np.concatenate(ids))
        if len(together) == sum(map(len, ids)):  # the players share one count of turns
            self._count(players[0][0], together, len(players))
        else:
            for own, steps in zip(players, ids, strict=True):
                self._count(own[0], steps, 1)

    def _count(self, first: Frame, ids: Ints, episodes: int) -> None:
        self._count_first(first, int(ids[0]), episodes)
        gaps = np.diff(ids)
        for gap, count in zip(*np.unique(gaps, return_counts=True), strict=True):
            self._gaps[min(int(gap), _MOST_KINDS**2)] += int(count)
        if len(gaps):
            at = gaps.argmax()
            widest = min(int(gaps[at]), _MOST_KINDS**2)
            self._widest[widest] += episodes
            if widest not in self._gap_examples:
                jump = f"goes from {ids[at]} to {ids[at + 1]}"
                self._gap_examples[widest] = f"{_name(first.episode, first.origin)} {jump}"

    def _count_first(self, first: Frame, step: int, episodes: int) -> None:
        if step not in self._firsts:
            if len(self._firsts) >= _MOST_KINDS:
                step = next(reversed(self._firsts))
            else:
                self._first_examples[step] = f"{_name(first.episode, first.origin)} at {step}"
        self._firsts[step] += episodes


def _runs_on(ids: Ints) -> bool:
    return int(ids[-1]) - int(ids[0]) == len(ids) - 1


def _usual(counts: Counter[int]) -> int | None:
    """The value that most are, if there is one."""
    for value, count in counts.most_common(1):
        if count and count >= MOST * counts.total():
            return value
    return None


def _name(episode: EpisodeKey, origin: str) -> str:
    return f"episode {episode.episode_id!r} ({origin})"
