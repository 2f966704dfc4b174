"""Put one episode's frames in the order of their steps."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from msgspec.structs import replace

from gh_stream.records.frame import Frame, Ints

AFTER_EVERY_STEP = 2**63 - 1


def places_of(frame: Frame) -> Ints:
    return frame.ids() if frame.size else np.array([AFTER_EVERY_STEP])


def in_order(frames: list[Frame]) -> Iterator[Frame]:
    """Sorted frames, cut where they interleave. Of equal steps, the one read first comes first."""
    places = list(map(places_of, frames))
    if all(earlier[-1] <= later[0] for earlier, later in pairwise(places)):
        yield from frames
        return
    owners = np.repeat(np.arange(len(frames)), list(map(len, places)))
    taken = [0] * len(frames)
    for owner, run in groupby(owners[np.concatenate(places).argsort(kind="stable")].tolist()):
        frame, start = frames[owner], taken[owner]
        taken[owner] = stop = start + len(list(run))
        piece = frame.take(np.arange(start, stop)) if stop - start < frame.size else frame
        yield piece if stop >= frame.size else replace(piece, end=None, outcome=None)
