"""A promotion gate: the generalized sequential probability ratio test of fishtest and fastchess."""

from collections import Counter
from math import isfinite, log, sqrt
from typing import Literal, get_args

import numpy as np

from gh_stream.errors import GhStreamError
from gh_stream.records.frame import Floats

Decision = Literal["promote", "reject", "continue"]
EloModel = Literal["logistic", "normalized"]

_UNSEEN = 1e-3  # the count of a result that has not come yet, so that any mean is possible
# Far past these, the iteration of the normalized model may stop at a fit that is not the likeliest.
_LARGEST_ELO = {"logistic": 2_000, "normalized": 200}
_NORMALIZED_ELO_A_DEVIATION = 800 / log(10)
_MOST_ITERATIONS = 100


class Gate:
    """Decides, game by game, whether a candidate is `elo1` stronger than its baseline or `elo0`.

    A candidate that is `elo0` stronger is promoted with a chance of `alpha`. One that is `elo1`
    stronger is rejected with a chance of `beta`. The first decision stands.

    A lead in `logistic` Elo is a mean score. One in `normalized` Elo, as fishtest and fastchess
    give their bounds, is the mean's distance from a half in standard deviations of one game.

    >>> gate = Gate(elo0=0, elo1=50)
    >>> while gate.decision == "continue":
    ...     _ = gate.add_pair(1, 0.5)
    >>> gate.decision, gate.games
    ('promote', 46)
    """

    def __init__(
        self,
        elo0: float = 0,
        elo1: float = 10,
        alpha: float = 0.05,
        beta: float = 0.05,
        model: EloModel = "logistic",
    ) -> None:
        if model not in get_args(EloModel):
            raise GhStreamError(f"model is 'logistic' or 'normalized', not {model!r}")
        largest = _LARGEST_ELO[model]
        if not -largest <= elo0 < elo1 <= largest:
            raise GhStreamError(
                f"elo0 must be below elo1, and both within ±{largest}: not {elo0} and {elo1}"
            )
        if not (alpha > 0 and beta > 0 and alpha + beta < 1):
            raise GhStreamError(
                f"alpha and beta must be above 0 and add up to less than 1: not {alpha} and {beta}"
            )
        self.elo0, self.elo1, self.alpha, self.beta = elo0, elo1, alpha, beta
        self.model = model
        self.bounds = log(beta / (1 - alpha)), log((1 - beta) / alpha)
        self.games = 0
        self.decision: Decision = "continue"
        self.decided_after: int | None = None  # games
        # By the games in a sample, 1 or 2: how often each mean score came, and their evidence.
        self._counts: dict[int, Counter[float]] = {1: Counter(), 2: Counter()}
        self._llrs = {1: 0.0, 2: 0.0}

    @property
    def llr(self) -> float:
        """The log-likelihood ratio of `elo1` against `elo0`, over all games so far."""
        return sum(self._llrs.values())

    def add(self, score: float) -> Decision:
        """One game, from the candidate's side: 1 for a win, 0.5 for a draw and 0 for a loss."""
        return self._add(score)

    def add_pair(self, first: float, second: float) -> Decision:
        """The candidate's two scores on one opening, with the seats swapped."""
        return self._add(first, second)

    def __repr__(self) -> str:
        llr = "LLR {:.2f} ({:.2f}, {:.2f})".format(self.llr, *self.bounds)
        return f"<Gate: {self.decision}, {llr}, {self.games} games>"

    def decision_at(self, llr: float) -> Decision:
        """What the test decides on reaching this log-likelihood ratio."""
        lower, upper = self.bounds
        return "promote" if llr >= upper else "reject" if llr <= lower else "continue"

    def llr_of(self, scores: Floats, counts: Floats, games: float = 1) -> float:
        """The log-likelihood ratio of these mean scores of `games` games, each seen `counts` times.

        Each hypothesis takes the likeliest distribution that has its Elo (Van den Bergh's
        multinomial model, which is Owen's empirical likelihood).
        """
        unseen = np.setdiff1d([0.0, 1.0], scores[counts > 0])
        scores = np.r_[scores[counts > 0], unseen]
        counts = np.r_[counts[counts > 0], np.full(len(unseen), _UNSEEN)]

        def misfit(elo: float) -> float:
            if self.model == "normalized":
                t_value = elo / _NORMALIZED_ELO_A_DEVIATION * sqrt(games)
                ratios = _ratios_for_t_value(scores, counts, t_value)
            else:
                ratios = _ratios(scores - 1 / (1 + 10 ** (-elo / 400)), counts)
            return float(counts @ np.log(ratios))

        return misfit(self.elo0) - misfit(self.elo1)

    def _add(self, *scores: float) -> Decision:
        size = len(scores)
        counts = self._counts[size]
        counts[sum(map(_checked, scores)) / size] += 1
        means, times = np.array(list(counts.items()), np.float64).T
        self._llrs[size] = self.llr_of(means, times, size)
        self.games += size
        if self.decision == "continue":
            self.decision = self.decision_at(self.llr)
            self.decided_after = None if self.decision == "continue" else self.games
        return self.decision


def _checked(score: float) -> float:
    try:
        if not isinstance(score, str) and isfinite(value := float(score)) and 0 <= value <= 1:
            return value
    except (TypeError, ValueError):
        pass
    raise GhStreamError(f"a score is 1 for a win, 0.5 for a draw and 0 for a loss, not {score!r}")


def _ratios(gaps: Floats, counts: Floats) -> Floats:
    """Each value's share, over its chance in the likeliest distribution whose mean gap is 0."""
    from scipy.optimize import brentq  # slow to import

    ends = -(1 - 1e-14) / gaps.max(), -(1 - 1e-14) / gaps.min()
    tilt: float = brentq(lambda tilt: counts @ (gaps / (1 + tilt * gaps)), *ends)
    return 1 + tilt * gaps


def _ratios_for_t_value(scores: Floats, counts: Floats, t_value: float) -> Floats:
    """As `_ratios`, for a mean that lies `t_value` standard deviations above a half.

    That constraint is not linear in the chances, so it is linearized at each fit in turn. The
    first is the distribution of wins and losses alone that meets it.
    """
    deviation = 0.5 / sqrt(1 + t_value**2)
    mean, ratios = 0.5 + t_value * deviation, np.zeros(len(scores))
    for _ in range(_MOST_ITERATIONS):
        deviations = deviation * (1 + ((scores - mean) / deviation) ** 2) / 2
        before, ratios = ratios, _ratios(scores - 0.5 - t_value * deviations, counts)
        if np.abs(ratios - before).max() < 1e-9:
            break
        chances = counts / ratios / (counts / ratios).sum()
        mean = float(chances @ scores)
        deviation = sqrt(chances @ (scores - mean) ** 2)
    return ratios
