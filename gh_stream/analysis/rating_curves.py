"""Ratings over training: where a learner's knots lie, and whether it still rises."""

from typing import NamedTuple, Self

import numpy as np

from gh_stream.analysis.summary import EloDifference, RatingCurve, RatingPoint, Trend
from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.stats.ratings import Estimates
from gh_stream.stats.thresholds import (
    CONFIRMING_Z,
    FLAT_ELO,
    MATCHES_PER_KNOT,
    MOST_KNOTS,
    RECENT_SHARE,
)

_Z = 1.959964


class Knots(NamedTuple):
    """The training steps at which a learner has a strength. Between them it is linear."""

    steps: Floats
    positions: Floats  # how far each is through its training, from 0 to 1

    @classmethod
    def of(cls, played_at: Floats) -> Self:
        """From the step of each of its matches, of which two at least differ.

        A position is the mean of the shares of the steps and of the matches before it, so that
        neither a long gap nor a crowd of matches takes all the knots.
        """
        steps, counts = np.unique(played_at, return_counts=True)
        positions = (_shares(steps) + _shares(counts.cumsum() - counts / 2)) / 2
        wanted = np.linspace(0, 1, np.clip(len(played_at) // MATCHES_PER_KNOT, 2, MOST_KNOTS))
        nearest = np.interp(wanted, positions, np.arange(len(steps))).round().astype(np.int64)
        chosen = np.unique(nearest)
        return cls(steps[chosen], positions[chosen])

    @classmethod
    def at(cls, steps: Floats) -> Self:
        """One for each of these rising steps, as for checkpoints."""
        return cls(steps, _shares(np.arange(len(steps), dtype=np.float64)))

    @property
    def first_recent(self) -> int:
        """The knot at which the learner's recent play begins."""
        return int(np.abs(self.positions[:-1] - (1 - RECENT_SHARE)).argmin())

    def around(self, steps: Floats) -> tuple[Ints, Floats]:
        """For each step the knot before it, and how far it is towards the next, from 0 to 1."""
        places = np.interp(steps, self.steps, np.arange(len(self.steps)))
        before = np.minimum(places.astype(np.int64), len(self.steps) - 2)
        return before, places - before


def rating_curve(agent: str, knots: Knots, ratings: Estimates) -> RatingCurve:
    """`ratings` has an entry for each knot."""
    recent = knots.first_recent
    recent_gain = difference(ratings, -1, recent)
    # What it would have gained of late, had it kept its earlier pace.
    earlier = knots.positions[recent]
    at_its_pace = (ratings.elo[recent] - ratings.elo[0]) * (1 - earlier) / earlier if recent else 0
    best = int(ratings.elo.argmax())
    fall = difference(ratings, -1, best)
    has_fallen = _is_clear(fall)
    return RatingCurve(
        agent=agent,
        points=[
            RatingPoint(training_step=int(step), elo=float(elo), ci=interval(elo, errors))
            for step, elo, errors in zip(knots.steps, *ratings, strict=True)
        ],
        trend=_trend(recent_gain.ci, max(abs(at_its_pace), FLAT_ELO)),
        gain=difference(ratings, -1, 0),
        recent_gain=recent_gain,
        recent_from=int(knots.steps[recent]),
        fell_from=int(knots.steps[best]) if has_fallen else None,
        fall=fall if has_fallen else None,
    )


def steady_from(knots: Knots, ratings: Estimates) -> float:
    """The step since which no rating is proven to differ from the last."""
    earlier = range(len(knots.steps) - 1)
    unlike = [knot for knot in earlier if _is_clear(difference(ratings, -1, knot))]
    return float(knots.steps[max(unlike, default=-1) + 1])


def _is_clear(gap: EloDifference) -> bool:
    """One of many points is chosen by its luck too, so this takes more than an interval does."""
    return abs(gap.difference) > CONFIRMING_Z * (gap.ci[1] - gap.difference) / _Z


def difference(ratings: Estimates, first: int, second: int) -> EloDifference:
    gap = float(ratings.elo[first] - ratings.elo[second])
    errors = ratings.errors[first] - ratings.errors[second]
    return EloDifference(difference=gap, ci=interval(gap, errors))


def interval(value: float, errors: Floats) -> Range:
    """At 95%, from a row of `Estimates.errors`."""
    reach = _Z * float(np.linalg.norm(errors))
    return float(value) - reach, float(value) + reach


def _trend(gain: Range, margin: float) -> Trend:
    low, high = gain
    if low > 0:
        return "rising"
    if high < 0:
        return "falling"
    return "flat" if -margin < low and high < margin else "unknown"


def _shares(values: Floats) -> Floats:
    return (values - values[0]) / (values[-1] - values[0])
