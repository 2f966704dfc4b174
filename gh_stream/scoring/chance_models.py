"""Each game's model of win chance, learned from the episodes that have ended on this partition."""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from gh_stream.records.courses import as_matrix
from gh_stream.records.identity import stable_hash
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.state import State
from gh_stream.stats.win_chance_model import (
    LEAST_MATCHES,
    MOST_EPISODES,
    Readings,
    WinChanceModel,
    fit,
)

MOST_GAMES = 100


class _Lesson(NamedTuple):
    lead: bytes
    steps: int
    points: float
    match: int


class _Learner(msgspec.Struct):
    lessons: int = 0
    fit_at: int = LEAST_MATCHES
    model: WinChanceModel | None = None


class ChanceModels:
    """Models change at set counts of ended episodes, and so not with the batching."""

    def __init__(self, state: State) -> None:
        self._learners = state.table("chance models", str, _Learner)
        self._lessons = state.table("chance lessons", tuple[str, int], _Lesson)
        self._expected: list[int] = []
        self._expected_of: Counter[str] = Counter()
        self.fixed: dict[str, WinChanceModel] = {}  # fitted beforehand, on a finished log

    def of(self, game: str) -> WinChanceModel | None:
        learner = self._learners.get(game)
        return self.fixed.get(game) or (learner.model if learner else None)

    def expect(self, game: str, slot: int) -> bool:
        """Note an episode that had a lead and an outcome. Returns whether a fit is now due."""
        if game not in self._learners:
            if game in self.fixed or len(self._learners) >= MOST_GAMES:
                return False
            self._learners[game] = _Learner()
        self._expected.append(slot)
        self._expected_of[game] += 1
        return self._learners[game].lessons + self._expected_of[game] >= self._learners[game].fit_at

    def learn(self, episodes: EpisodeSlots) -> None:
        """From the expected episodes, once their steps are scored."""
        for slot in self._expected:
            key, chart = episodes["key"][slot], episodes["chart"][slot]
            learner, lead = self._learners[key.game], chart.course.lead if chart else b""
            match = match_hash(key.run_id, key.match_id)
            lesson = _Lesson(
                lead, int(episodes["steps"][slot]), float(episodes["points"][slot]), match
            )
            self._lessons[key.game, learner.lessons % MOST_EPISODES] = lesson
            learner.lessons += 1
            if learner.lessons >= learner.fit_at:
                learner.model = self.fit(key.game)
                learner.fit_at += min(learner.lessons // 2, MOST_EPISODES)
            self._learners.touch(key.game)
        self._expected.clear()
        self._expected_of.clear()

    def fit(self, game: str) -> WinChanceModel | None:
        if game not in self._learners:
            return None
        kept = range(min(self._learners[game].lessons, MOST_EPISODES))
        leads, *others = zip(*(self._lessons[game, place] for place in kept), strict=True)
        readings = Readings.of(as_matrix(leads), *map(np.array, others))
        return fit(readings)[0] if len(readings.values) else None


def match_hash(run_id: str, match_id: str) -> int:
    return stable_hash(run_id, match_id) >> 1
