"""Bradley-Terry ratings in one sparse fit, and a beta-mixture test that one side wins more.

A player that learns has a strength at each of several knots. A random walk with drift joins them,
as the Wiener process does in Coulom's Whole-History Rating.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.thresholds import (
    DRIFT_ELO,
    EXACT_RATINGS,
    PERIOD_DRAWS,
    WALK_ELO,
    WALK_EVIDENCE,
)

ELO_PER_LOGIT = 400 / math.log(10)
# A player's results vary at least as much as four wins and losses do. That is what Wilson's
# interval allows for where every result has been the same.
_LEAST_VARIANCE = 1.0
_PRIOR_WINS = 4  # of the beta mixture, on each side


class Games(NamedTuple):
    """Results between two sides, an entry each."""

    # A sparse row a game and a column a term: the players' strengths, and then effects such as
    # seats. A side's strengths add up to 1 for the first side and -1 for the second.
    design: Any
    scores: Floats  # of the first side
    weights: Floats  # in matches: one with many sides yields several results
    clusters: Ints  # results that depend on each other have one number
    copies: Floats  # how many there are of each game, itself included


class Walk(NamedTuple):
    """The strengths of one player that learns, which are columns next to each other."""

    first_column: int
    positions: Floats  # of its knots, rising from 0 to 1


class Estimates(NamedTuple):
    """Figures in Elo. Their covariance is `errors @ errors.T`."""

    elo: Floats
    errors: Floats


class Fit(NamedTuple):
    strengths: Floats  # a logit for each term
    expected: Floats  # the first side's score in each game
    hessian: Any  # factorized
    influence: Any  # sparse rows whose squares add up to the middle of the sandwich

    def estimates(self, contrasts: Any) -> Estimates:
        """Of these sparse rows of weights on the terms. Only their differences have a meaning."""
        from scipy import sparse

        rows = self.influence.shape[0]
        if contrasts.shape[0] <= EXACT_RATINGS:
            solved = self.hessian.solve(contrasts.T.toarray())
            covariance = solved.T @ ((self.influence.T @ self.influence) @ solved)
            variances, axes = np.linalg.eigh(covariance)
            errors = axes * np.sqrt(variances.clip(0))
        else:  # a count sketch of the influence, so that the work does not grow with the square
            rng = np.random.default_rng(0)
            places = np.arange(rows), rng.integers(EXACT_RATINGS, size=rows)
            sketch = sparse.csr_array((rng.choice([-1.0, 1.0], rows), places))
            errors = contrasts @ self.hessian.solve((self.influence.T @ sketch).toarray())
        return Estimates(contrasts @ self.strengths * ELO_PER_LOGIT, errors * ELO_PER_LOGIT)


def bradley_terry(games: Games, met: Any, walks: Sequence[Walk] = (), periods: int = 0) -> Fit:
    """Fit all terms by Newton's method. The covariance is the sandwich, which knows of clusters.

    `met` is a symmetric sparse matrix of which strengths met. With the `walks` it must link them
    all. Each strength has one imagined draw, shared among its opponents, which keeps an unbeaten
    one finite without pulling a long ladder together. Each effect has an imagined draw too,
    but the last so many, which are of `periods`, have only a small part of one.
    """
    from scipy import sparse

    imagined = _imagined_draws(met, games.design.shape[1], periods)
    real = len(games.scores)
    problem = _Problem(
        design=sparse.vstack([games.design, imagined.design], format="csr"),
        scores=np.r_[games.scores, imagined.scores],
        weights=np.r_[games.weights, imagined.weights],
    )
    best = _best_walk(problem, walks)
    expected = _logistic(problem.design @ best.strengths)

    residuals = games.weights * (games.scores - expected[:real])
    by_cluster = sparse.csr_array((residuals, (games.clusters, np.arange(real)))) @ games.design
    variances = problem.weights * expected * (1 - expected)
    variances[real:] = imagined.weights / 4
    copies = np.r_[games.copies, np.ones(len(imagined.weights))]
    unseen = _unseen_variances(problem, variances, copies, by_cluster.power(2).sum(axis=0))
    unsure = np.flatnonzero(unseen)
    modelled = problem.design[unsure].multiply(np.sqrt(unseen[unsure])[:, None])
    influence = sparse.vstack([by_cluster, modelled, best.penalty], format="csr")
    return Fit(best.strengths, expected[:real], best.hessian, influence)


class _Problem(NamedTuple):
    design: Any
    scores: Floats
    weights: Floats


class _Optimum(NamedTuple):
    strengths: Floats
    penalty: Any  # sparse rows that the prior takes for independent standard normal values
    hessian: Any
    log_evidence: float  # by Laplace's approximation, less the prior's normalizing constant


def _imagined_draws(met: Any, terms: int, periods: int) -> _Problem:
    from scipy import sparse

    players = met.shape[0]
    shares = 1 / np.maximum(met.sum(axis=1), 1)
    first, second = sparse.triu(met).nonzero()
    identity = sparse.eye_array(terms, format="csr")
    design = sparse.vstack([identity[first] - identity[second], identity[players:]])
    of_effects = np.repeat([1, PERIOD_DRAWS], [terms - players - periods, periods])
    weights = np.r_[shares[first] + shares[second], of_effects]
    return _Problem(design, np.full(len(weights), 0.5), weights)


def _best_walk(problem: _Problem, walks: Sequence[Walk]) -> _Optimum:
    """The fit with the freest walk that the games support about as well as any."""
    from scipy import sparse

    terms = problem.design.shape[1]
    strengths = np.zeros(terms)
    if not walks:
        return _maximize(problem, sparse.csr_array((0, terms)), strengths)

    fits, evidence = [], []
    for spread in WALK_ELO:
        parts = [_walk_penalty(walk, spread, terms) for walk in walks]
        fit = _maximize(problem, sparse.vstack([rows for rows, _ in parts]), strengths)
        strengths = fit.strengths
        fits.append(fit)
        evidence.append(fit.log_evidence + sum(constant for _, constant in parts))
    return fits[np.flatnonzero(np.array(evidence) >= max(evidence) - WALK_EVIDENCE)[-1]]


def _walk_penalty(walk: Walk, spread: float, terms: int) -> tuple[Any, float]:
    """Rows that whiten a walk's increments, and the logarithm of their determinant."""
    from scipy import sparse

    lengths = np.diff(walk.positions)
    covariance = spread**2 * np.diag(lengths) + DRIFT_ELO**2 * np.outer(lengths, lengths)
    root = np.linalg.cholesky(covariance) / ELO_PER_LOGIT
    knots = len(walk.positions)
    rows = np.linalg.solve(root, np.diff(np.eye(knots), axis=0))
    placed = sparse.csr_array(rows) @ sparse.eye_array(knots, terms, k=walk.first_column)
    return placed, -float(np.log(np.diag(root)).sum())


def _maximize(problem: _Problem, penalty: Any, strengths: Floats) -> _Optimum:
    from scipy import sparse
    from scipy.sparse.linalg import splu

    design, scores, weights = problem
    # Only differences of strength matter, so the first is held at 0.
    anchor = sparse.eye_array(1, design.shape[1])
    precision = penalty.T @ penalty + anchor.T @ anchor
    for _ in range(100):
        expected = _logistic(design @ strengths)
        variances = weights * expected * (1 - expected)
        hessian = splu(
            sparse.csc_array(design.T @ design.multiply(variances[:, None]) + precision),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        )
        step = hessian.solve(design.T @ (weights * (scores - expected)) - precision @ strengths)
        # A full Newton step can overshoot; no game's gap moves by more than one logit.
        largest = np.abs(design @ step).max()
        strengths = strengths + step / max(1.0, largest)
        if largest < 1e-6:
            break
    gaps = design @ strengths
    log_likelihood = weights @ (scores * gaps - np.logaddexp(0, gaps))
    log_determinant = np.log(np.abs(hessian.U.diagonal())).sum()
    log_evidence = log_likelihood - (strengths @ (precision @ strengths) + log_determinant) / 2
    return _Optimum(strengths, penalty, hessian, float(log_evidence))


def _unseen_variances(problem: _Problem, variances: Floats, copies: Floats, seen: Floats) -> Floats:
    """Few games, or one-sided ones, show too little of their variance. The model's makes up for it.

    It is given for each game. `seen` is the variance that each term's residuals show.
    """
    present, squares = abs(problem.design).sign(), problem.design.power(2)
    modelled = variances * copies
    played = np.maximum(present.T @ problem.weights, 1e-12)
    least = _LEAST_VARIANCE * (squares.T @ (problem.weights * copies**2)) / played
    lacking = (least - seen) / np.maximum(squares.T @ modelled, 1e-12)
    return modelled * present.multiply(lacking.clip(0, 1)).max(axis=1).toarray().ravel()


def _logistic(logits: Floats) -> Floats:
    return (1 + np.tanh(logits / 2)) / 2


def score_of(elo: Floats) -> Floats:
    """The expected score of a player that leads by so much.

    >>> score_of(np.array([0, 147])).round(2).tolist()
    [0.5, 0.7]
    """
    return _logistic(elo / ELO_PER_LOGIT)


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
