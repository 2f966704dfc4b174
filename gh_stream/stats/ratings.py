"""Bradley-Terry ratings by Newton's method, and a beta-mixture test that one side wins more."""

import math
from typing import Any, NamedTuple

import numpy as np

from gh_stream.records.frame import Bools, Floats, Ints

ELO_PER_LOGIT = 400 / math.log(10)
# A player's results vary at least as much as four wins and losses do. That is what Wilson's
# interval allows for where every result has been the same.
_LEAST_VARIANCE = 1.0
_PRIOR_WINS = 4  # of the beta mixture, on each side


class Games(NamedTuple):
    """Results between two sides, an entry each."""

    # A sparse row a game and a column a strength: players, and then seats. A side's players add up
    # to 1 for the first side and -1 for the second.
    design: Any
    scores: Floats  # of the first side
    weights: Floats  # in matches: one with many sides yields several results
    clusters: Ints  # results that depend on each other have one number
    copies: Floats  # how many there are of each game, itself included


def bradley_terry(games: Games, met: Bools) -> tuple[Floats, Floats]:
    """Elo ratings with a mean of 0, then the seats' terms, and the covariance of them all.

    `met[i, j]` says whether two players met, and must link them all. Each player also has one
    imagined draw, shared among its opponents, which keeps an unbeaten one finite without pulling a
    long ladder together. The covariance is the sandwich, which knows of draws and of clusters.
    """
    from scipy import sparse

    players, size = len(met), games.design.shape[1]
    shares = met / np.maximum(met.sum(axis=1, keepdims=True), 1)
    first, second = np.nonzero(np.triu(met))
    identity = sparse.eye_array(size, format="csr")
    # A seat has an imagined draw too, for one that has always won.
    imagined = sparse.vstack([identity[first] - identity[second], identity[players:]])
    design = sparse.vstack([games.design, imagined], format="csr")
    weights = np.r_[games.weights, (shares + shares.T)[first, second], np.ones(size - players)]
    scores = np.r_[games.scores, np.full(imagined.shape[0], 0.5)]

    def outer(factors: Floats) -> Floats:
        return (design.T @ design.multiply(factors[:, None])).toarray()

    # Adding a constant fixes the free mean; taking it off again leaves the pseudo-inverse.
    free_mean = np.zeros((size, size))
    free_mean[:players, :players] = 1 / players
    strengths = np.zeros(size)
    for _ in range(100):
        expected = (1 + np.tanh(design @ strengths / 2)) / 2
        variances = weights * expected * (1 - expected)
        residuals = weights * (scores - expected)
        inverse = np.linalg.inv(outer(variances) + free_mean) - free_mean
        step = inverse @ (design.T @ residuals)
        # A full Newton step can overshoot; no game's gap moves by more than one logit.
        largest = np.abs(design @ step).max()
        strengths += step / max(1.0, largest)
        if largest < 1e-8:
            break
    real = len(games.scores)
    by_cluster = sparse.csr_array((residuals[:real], (games.clusters, np.arange(real))))
    influence = by_cluster @ games.design
    spread = (influence.T @ influence).toarray()

    # Few games, or one-sided ones, show too little of their variance. The model's makes up for it.
    present, squares = abs(design).sign(), design.multiply(design)
    copies = np.r_[games.copies, np.ones(len(weights) - real)]
    modelled = np.r_[variances[:real], weights[real:] / 4] * copies
    played = np.maximum(present.T @ weights, 1e-12)
    least = _LEAST_VARIANCE * (squares.T @ (weights * copies**2)) / played
    lacking = (least - np.diag(spread)) / np.maximum(squares.T @ modelled, 1e-12)
    lacking = present.multiply(lacking.clip(0, 1)).max(axis=1).toarray().ravel()
    spread += outer(modelled * lacking)
    return strengths * ELO_PER_LOGIT, inverse @ spread @ inverse * ELO_PER_LOGIT**2


def elo_of(score: float) -> float:
    """
    >>> round(elo_of(0.7))
    147
    """
    return ELO_PER_LOGIT * math.log(score / (1 - score))


def proves_lead(wins: float, losses: float, error_rate: float) -> bool:
    """Whether the lead is beyond chance, however often this is asked as games come in.

    The evidence is the likelihood ratio of a beta mixture of win rates against one half.

    >>> proves_lead(7, 0, 0.05), proves_lead(12, 0, 0.05), proves_lead(0, 12, 0.05)
    (False, True, False)
    """
    evidence = (
        _log_beta(_PRIOR_WINS + wins, _PRIOR_WINS + losses)
        - _log_beta(_PRIOR_WINS, _PRIOR_WINS)
        + (wins + losses) * math.log(2)
    )
    return wins > losses and evidence >= -math.log(error_rate)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
