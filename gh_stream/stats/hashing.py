"""Hash many integers at once."""

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def mix(numbers: Hashes) -> Hashes:
    """The finalizer of SplitMix64, which spreads neighbouring numbers evenly."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        numbers = (numbers ^ (numbers >> np.uint64(shift))) * np.uint64(factor)
    return numbers
