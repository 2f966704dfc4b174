"""The true level of the highest of several estimates, which was partly picked for its luck.

This is the hybrid method of Andrews, Kitagawa and McCloskey ("Inference on Winners"). It asks which
true levels would often give this estimate, given that it beat the runner-up.
"""

from statistics import NormalDist

import numpy as np

from gh_stream.records.frame import Range

_OUTER_ERROR_RATE = 0.005  # of a band around all estimates, which keeps a near tie from diverging
_TAIL = (0.05 - _OUTER_ERROR_RATE) / (1 - _OUTER_ERROR_RATE) / 2


def winners_level(best: float, error: float, runner_up: float, count: int) -> tuple[float, Range]:
    """A median-unbiased level and its 95% interval, for the `best` of `count` estimates.

    A clear winner keeps its estimate. A narrow one is marked down:

    >>> [round(winners_level(10.0, 1.0, runner_up, 20)[0], 1) for runner_up in (0.0, 9.5)]
    [10.0, 8.9]
    """
    if error <= 0:
        return best, (best, best)
    from scipy.special import ndtr  # slow to import

    reach = -NormalDist().inv_cdf(_OUTER_ERROR_RATE / (2 * count))
    luck = np.linspace(-reach, reach, 2001)  # in standard errors: the estimate less the true level
    least = np.maximum(luck - max((best - runner_up) / error, 1e-6), -reach)
    as_lucky = (ndtr(-luck) - ndtr(-reach)) / (ndtr(-least) - ndtr(-reach))
    found = np.interp([_TAIL, 0.5, 1 - _TAIL], as_lucky[::-1], luck[::-1])
    low, level, high = (best - error * found).tolist()
    return level, (low, high)
