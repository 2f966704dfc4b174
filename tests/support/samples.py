"""Samples for a difference, from a row of sum, weight and windows for each match."""

import numpy as np

from gh_stream.stats.difference import Design, Samples


def rows(values, weights=1.0):
    weights = np.ones(len(values)) * weights
    return np.column_stack([np.asarray(values, float) * weights, weights, weights])


def paired(a, b):
    zeros = np.zeros(len(a), np.int64)
    return Samples(zeros, zeros + Design.PAIRED, a, b, np.ones((len(a), 2), np.int64), zeros)


def unpaired(a, b, stratum=0, runs=None):
    """The two agents take turns."""
    half = np.repeat([0, 1], [len(a), len(b)])
    sides = np.vstack([a, np.zeros_like(b)]), np.vstack([np.zeros_like(a), b])
    design, matches = np.full(len(half), Design.UNPAIRED), np.column_stack([1 - half, half])
    turns = np.argsort(np.r_[np.arange(len(a)), np.arange(len(b))], kind="stable")
    runs = half if runs is None else runs
    return Samples(2 * stratum + half, design, *sides, matches, runs).take(turns)
