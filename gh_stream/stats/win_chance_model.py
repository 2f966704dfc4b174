"""Win chance from a player's lead, by logistic regression, and whether a chance has skill."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from gh_stream.records.courses import MARKS
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.stats.grouping import add_up

MOST_EPISODES = 2_000  # that a model is fitted on
LEAST_MATCHES = 20
_LEAST_SKILL = 0.02  # the share of a constant's Brier score that must go
_LEAST_Z = 2.5
_RIDGE = 0.1  # keeps the weights finite where the lead tells every result
_WIDEST = 10.0  # of a scaled lead, so that a stand-in for "mate" is only a very large lead
_WITHOUT_LEAD = 2  # the first features


class WinChanceModel(msgspec.Struct, frozen=True):
    """A logistic on 1, t, x and x times t, with t = log(1 + steps) and x = asinh(lead / scale)."""

    scale: float
    weights: tuple[float, ...]

    def chances(self, lead: Floats, steps_before: Floats | Ints) -> Floats:
        """The expected score before each of these steps; NaN where the lead is."""
        t, x = np.log1p(steps_before), _squash(lead, self.scale)
        a, b, c, d = self.weights
        return _logistic(a + b * t + (c + d * t) * x)

    def symmetric(self) -> "WinChanceModel":
        """One by which two opponents' chances add up to 1."""
        return WinChanceModel(self.scale, (0.0, 0.0, *self.weights[_WITHOUT_LEAD:]))


class Skill(NamedTuple):
    brier: float  # the mean squared distance from the result
    constant_brier: float  # that of always saying the mean result
    matches: int
    is_proven: bool


class Readings(NamedTuple):
    """Leads or chances at the marks of ended episodes, each with its episode's result."""

    values: Floats
    steps_before: Ints
    weights: Floats  # the share of its episode's steps that it stands for
    points: Floats
    match: Ints

    @classmethod
    def of(cls, matrix: Floats, steps: Ints, points: Floats, match: Ints) -> Self:
        """All have a row an episode. `match` is a hash, whose last bit picks a half."""
        row, mark = np.nonzero(np.isfinite(matrix))
        spans = np.minimum(np.append(MARKS, np.inf)[mark + 1], steps[row]) - MARKS[mark]
        weights = spans / np.bincount(row, spans)[row]
        return cls(matrix[row, mark], MARKS[mark], weights, points[row], match[row])

    def skill(self, chances: Floats, *rivals: Floats) -> Skill:
        """Of a chance for each reading. It must beat a constant and each rival, beyond luck."""
        constant = np.full(len(chances), np.average(self.points, weights=self.weights))
        match = np.unique(self.match, return_inverse=True)[1]
        own, *others = (
            np.bincount(match, self.weights * (each - self.points) ** 2)
            for each in (chances, constant, *rivals)
        )
        brier, least = (float(each.sum() / self.weights.sum()) for each in (own, others[0]))
        gains = others - own
        is_proven = (
            len(own) >= LEAST_MATCHES
            and brier < (1 - _LEAST_SKILL) * least
            and all(gains.mean(axis=1) * np.sqrt(len(own)) > _LEAST_Z * gains.std(axis=1, ddof=1))
        )
        return Skill(brier, least, len(own), is_proven)


def fit(leads: Readings) -> tuple[WinChanceModel | None, Skill]:
    """The model, if it has skill. Each half of the matches is predicted from the other half.

    Its two rivals know the step and not the lead, since long games may be won more often.
    """
    sizes = np.abs(leads.values[leads.values != 0])
    scale = float(np.median(sizes)) if len(sizes) else 1.0
    t, x = np.log1p(leads.steps_before), _squash(leads.values, scale)
    features = np.array([np.ones(len(t)), t, x, x * t])
    chances, rival, by_mark = np.empty((3, len(t)))
    mark = MARKS.searchsorted(leads.steps_before)
    for half in (leads.match % 2 == 0, leads.match % 2 == 1):
        for predicted, known in ((chances, features), (rival, features[:_WITHOUT_LEAD])):
            predicted[half] = _logistic(_regress(known, leads, ~half) @ known[:, half])
        won, seen = (
            add_up(mark[~half], of[~half], len(MARKS)) for of in (leads.points, features[0])
        )
        by_mark[half] = ((won + 0.5) / (seen + 1))[mark[half]]
    skill = leads.skill(chances, rival, by_mark)
    if not skill.is_proven:
        return None, skill
    return WinChanceModel(scale, tuple(_regress(features, leads, slice(None)).tolist())), skill


def _regress(features: Floats, leads: Readings, rows: Bools | slice) -> Floats:
    """Newton's method. A draw is half a win."""
    features, points, weights = features[:, rows], leads.points[rows], leads.weights[rows]
    found, ridge = np.zeros(len(features)), _RIDGE * np.eye(len(features))
    for _ in range(30):
        chances = _logistic(found @ features)
        gradient = features @ (weights * (points - chances)) - _RIDGE * found
        hessian = (features * (weights * chances * (1 - chances))) @ features.T + ridge
        found += (step := np.linalg.solve(hessian, gradient))
        if np.abs(step).max() < 1e-3:
            break
    return found


def _squash(lead: Floats, scale: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip(np.arcsinh(lead / scale), -_WIDEST, _WIDEST)


def _logistic(logits: Floats) -> Floats:
    return 1 / (1 + np.exp(np.minimum(-logits, 700)))
