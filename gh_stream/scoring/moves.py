"""A hash of an episode's play, by which copies of one game are known."""

import numpy as np

from gh_stream.metrics.steps import Steps
from gh_stream.records.frame import Floats, Ints
from gh_stream.stats.hashing import Hashes, mix


def hash_moves(steps: Steps, steps_before: Ints) -> Ints:
    """What these steps add, by XOR, to each episode's hash. Batching changes no bit of it.

    It covers each action with its place and its reward, and the first state.
    """
    starts, sizes = steps.bounds[:-1], np.diff(steps.bounds)
    place = np.arange(len(steps)) + np.repeat(steps_before - starts, sizes)
    play, acted = place.view(np.uint64) + np.uint64(1), np.zeros(len(steps), np.bool_)
    for salt, name in enumerate(("action", "action_vector", "reward")):
        if name in steps:
            values = steps[name].reshape(len(steps), -1)
            play += _bits(values, salt)
            if name != "reward":
                acted |= ~np.isnan(values[:, 0])
    if "state" in steps and len(first := starts[steps_before == 0]):
        play[first] += _bits(steps.raw("state")[first].astype(np.float64), 3)
    return np.bitwise_xor.reduceat(mix(play) * acted, starts).view(np.int64)


def _bits(values: Floats, salt: int) -> Hashes:
    """A number for each row, which is 0 for a row of zeros or of absent values."""
    bits = np.where(np.isnan(values), 0.0, values).view(np.uint64)
    factors = mix(np.arange(1, values.shape[1] + 1, dtype=np.uint64) + np.uint64(salt << 32))
    return (bits ^ (bits >> np.uint64(32))) @ (factors | np.uint64(1))
