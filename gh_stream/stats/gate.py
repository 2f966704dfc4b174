"""A promotion gate: the generalized sequential probability ratio test of fishtest and fastchess."""

from collections import Counter
from math import isfinite, log
from typing import Literal

import numpy as np

from gh_stream.errors import GhStreamError
from gh_stream.records.frame import Floats

Decision = Literal["promote", "reject", "continue"]

_UNSEEN = 1e-3  # the count of a result that has not come yet, so that any mean is possible
_LARGEST_ELO = 2_000


class Gate:
    """Decides, game by game, whether a candidate is `elo1` stronger than its baseline or `elo0`.

    A candidate that is `elo0` stronger, in logistic Elo, is promoted with a chance of `alpha`. One
    that is `elo1` stronger is rejected with a chance of `beta`. The first decision stands.

    >>> gate = Gate(elo0=0, elo1=50)
    >>> while gate.decision == "continue":
    ...     _ = gate.add_pair(1, 0.5)
    >>> gate.decision, gate.games
    ('promote', 46)
    """

    def __init__(
        self, elo0: float = 0, elo1: float = 10, alpha: float = 0.05, beta: float = 0.05
    ) -> None:
        if not -_LARGEST_ELO <= elo0 < elo1 <= _LARGEST_ELO:
            raise GhStreamError(
                f"elo0 must be below elo1, and both within ±{_LARGEST_ELO}: not {elo0} and {elo1}"
            )
        if not (alpha > 0 and beta > 0 and alpha + beta < 1):
            raise GhStreamError(
                f"alpha and beta must be above 0 and add up to less than 1: not {alpha} and {beta}"
            )
        self.elo0, self.elo1, self.alpha, self.beta = elo0, elo1, alpha, beta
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

    def llr_of(self, scores: Floats, counts: Floats) -> float:
        """The log-likelihood ratio of these mean scores, where each came `counts` times.

        Each hypothesis takes the likeliest distribution that has its mean (Van den Bergh's
        multinomial model, which is Owen's empirical likelihood).
        """
        unseen = np.setdiff1d([0.0, 1.0], scores[counts > 0])
        scores = np.r_[scores[counts > 0], unseen]
        counts = np.r_[counts[counts > 0], np.full(len(unseen), _UNSEEN)]
        return _misfit(scores, counts, self.elo0) - _misfit(scores, counts, self.elo1)

    def _add(self, *scores: float) -> Decision:
        size = len(scores)
        counts = self._counts[size]
        counts[sum(map(_checked, scores)) / size] += 1
        self._llrs[size] = self.llr_of(*np.array(list(counts.items()), np.float64).T)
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


def _misfit(values: Floats, counts: Floats, elo: float) -> float:
    """The log-likelihood that is lost by the likeliest distribution with this Elo's mean score."""
    from scipy.optimize import brentq  # slow to import

    gaps = values - 1 / (1 + 10 ** (-elo / 400))
    ends = -(1 - 1e-14) / gaps.max(), -(1 - 1e-14) / gaps.min()
    tilt = brentq(lambda tilt: counts @ (gaps / (1 + tilt * gaps)), *ends)
    return float(counts @ np.log1p(tilt * gaps))
