"""Put one episode's frames in the order of their steps."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from msgspec.structs import replace

from gh_stream.records.columns import stacked
from gh_stream.records.frame import Column, Frame, Ints, pack_columns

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


def concatenated(frames: list[Frame]) -> Frame:
    """The steps of one frame after another's. What they say of their episode may be left out."""
    if len(frames) == 1 or not any(frame.size for frame in frames):
        return frames[-1]
    flags: dict[str, list[int]] = {}
    start = 0
    for frame in frames:
        for name, rows in frame.flags.items():
            flags.setdefault(name, []).extend(row + start for row in rows)
        start += frame.size

    return Frame(
        frames[0].episode,
        b"".join(frame.step_ids for frame in frames),
        *_join_columns([frame for frame in frames if frame.size]),
        flags,
        action_names=sorted({name for frame in frames for name in frame.action_names}),
    )


def _join_columns(frames: list[Frame]) -> tuple[tuple[Column, ...], tuple[bytes, ...]]:
    if len({frame.columns for frame in frames}) == 1:
        buffers = zip(*(frame.buffers for frame in frames), strict=True)
        return frames[0].columns, tuple(map(b"".join, buffers))
    arrays = [frame.arrays() for frame in frames]
    sizes = [frame.size for frame in frames]
    names = {name for some in arrays for name in some}
    return pack_columns(
        {name: stacked(name, [some.get(name) for some in arrays], sizes) for name in names}
    )
