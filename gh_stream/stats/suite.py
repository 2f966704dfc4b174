"""Figures for many games, as the rliable library defines them.

Each function takes an array a game, whose last axis holds a score for each run. Axes before it,
such as one of resamples, are kept.
"""

from collections.abc import Sequence

import numpy as np

from gh_stream.records.frame import Floats


def interquartile_mean(games: Sequence[Floats]) -> Floats:
    """The mean of the middle half of all scores. Each game weighs the same, whatever its runs.

    >>> float(interquartile_mean([np.array([0.0, 1]), np.array([2.0, 100])]))
    1.5
    """
    scores = np.concatenate(games, axis=-1)
    runs = np.array([game.shape[-1] for game in games])
    order = scores.argsort(axis=-1)
    weights = np.repeat(1 / runs / len(games), runs)[order]
    cut = runs.sum() // 4 / runs.sum()  # whole scores are cut, as scipy's trim_mean does
    above = weights.cumsum(axis=-1)
    kept = np.clip(above, cut, 1 - cut) - np.clip(above - weights, cut, 1 - cut)
    return np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept)


def probability_of_improvement(ours: Sequence[Floats], theirs: Sequence[Floats]) -> Floats:
    """The chance that a run of ours beats one of theirs on a game picked at random. A tie is half.

    >>> float(probability_of_improvement([np.array([1.0, 3])], [np.array([1.0, 2])]))
    0.625
    """
    from scipy.stats import rankdata  # slow to import

    chances = []
    for own, other in zip(ours, theirs, strict=True):
        runs = own.shape[-1]
        ranks = rankdata(np.concatenate([own, other], axis=-1), axis=-1)[..., :runs]
        chances.append((ranks.mean(axis=-1) - (runs + 1) / 2) / other.shape[-1])
    return np.mean(chances, axis=0)
