"""The states of a vector environment's steps, from its batched observations."""

from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Space, Tuple
from numpy.typing import NDArray

from gh_stream.limits import MAX_VECTOR_WIDTH
from gh_stream.recording.transitions import UNREADABLE, StepWriter
from gh_stream.recording.values import to_array


def are_numbers(array: NDArray[Any]) -> bool:
    return array.ndim > 0 and array.dtype.kind in "fiub"


def states_of(space: Space[Any], observations: Any, writer: StepWriter) -> Any:
    """What `StepWriter.state` gives for each environment, as a matrix where that makes one.

    `space` is that of one environment. Where nothing can be kept, it returns None.
    """
    if isinstance(space, Dict):
        keys = sorted(observations.keys() - {"action_mask"}, key=str)
        return _side_by_side([states_of(space[key], observations[key], writer) for key in keys])
    if isinstance(space, Tuple):
        pairs = zip(space, observations, strict=True)
        return _side_by_side([states_of(part, batch, writer) for part, batch in pairs])
    with suppress(*UNREADABLE):
        if are_numbers(array := to_array(observations)):
            if array[0].size > MAX_VECTOR_WIDTH:
                return writer.state(array[0])  # which says that it is left out
            return array.reshape(len(array), -1).copy()
    states = [writer.state(observation) for observation in observations]
    return None if all(state is None for state in states) else states


def _side_by_side(parts: list[Any]) -> Any:
    parts = [part for part in parts if part is not None]
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.hstack(parts, dtype=np.float64) if parts else None
    return list(map(list, zip(*parts, strict=True)))
