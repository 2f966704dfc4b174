"""Metrics that give a whole episode one number."""

from math import inf

import numpy as np

from gh_stream.metrics.metric import Metric, Windows
from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats


class MatchScore(Metric):
    """1 for a win, 0.5 for a draw and 0 for a loss."""

    name = "match_score"
    needs = ("outcome",)
    unit = "points"
    bounds = (0.0, 1.0)
    better = "higher"
    whole_episode_only = True
    terms = 0

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return windows.match_score, np.ones(len(summaries))


class WinRate(MatchScore):
    """The share of wins among episodes that have an outcome."""

    name = "win_rate"
    unit = "share"

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return np.floor(windows.match_score), np.ones(len(summaries))


class Rank(Metric):
    """The final place in a match, 1 being best."""

    name = "rank"
    needs = ("rank",)
    unit = "place"
    bounds = (1.0, inf)
    better = "lower"
    whole_episode_only = True
    terms = 0

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        return windows.rank, np.ones(len(summaries))


class EpisodeReturn(Metric):
    """The sum of an episode's rewards."""

    name = "episode_return"
    needs = ("reward",)
    unit = "reward"
    better = "higher"
    whole_episode_only = True

    def per_step(self, steps: Steps) -> Floats:
        return steps["reward"]

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        total, rewarded_steps = summaries.T
        return np.where(rewarded_steps > 0, total, windows.stated_return), np.ones(len(total))


class EpisodeLength(Metric):
    """The steps of an episode. Whether longer is better depends on the game."""

    name = "episode_length"
    unit = "steps"
    bounds = (0.0, inf)
    whole_episode_only = True
    terms = 0

    def value(self, summaries: Floats, windows: Windows) -> tuple[Floats, Floats]:
        length = np.where(windows.length > 0, windows.length, windows.stated_length)
        return length, np.ones(len(length))
