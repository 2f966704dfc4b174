"""Keep each episode's steps in order: tell the next ones from repeats and from late ones."""

import numpy as np

from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.slots import boxed
from gh_stream.records.spans import bounds_of, objects
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.scoring.episode_state import FIRST_ID, LAST_ID, Gaps
from gh_stream.scoring.frame_table import FrameTable

_GAPS_KEPT = 32
_GAPS_BEFORE = objects([((FIRST_ID, -1),), ((FIRST_ID, 0),)])  # by the first step id
GAPS_FROM_ZERO = boxed(_GAPS_BEFORE[0])
_FAR_FROM_OVERFLOW = 2**62


def note_first_ids(
    episodes: EpisodeSlots, frames: FrameTable, slots: Ints, first_ids: Ints
) -> None:
    """Remember the first step of each episode to arrive, or that its end came first."""
    is_unknown = ~episodes["has_first_id"][slots] & (episodes["steps"][slots] == 0)
    rows = np.flatnonzero(is_unknown & ((frames.size > 0) | (frames.end > 0)))[::-1]
    episodes["first_id"][slots[rows]] = np.where(frames.size[rows], first_ids[rows], LAST_ID)
    episodes["has_first_id"][slots[rows]] = True


def follow_on(episodes: EpisodeSlots, frames: FrameTable, slots: Ints, first_ids: Ints) -> Bools:
    """Whether each frame begins just where its episode has got to, and comes before its end.

    It takes the ids within a frame to count on one by one. An episode begins at step 0 or 1.
    """
    order = slots.argsort(kind="stable")
    slots, sizes, first_ids = slots[order], frames.size[order], first_ids[order]
    is_first = np.diff(slots, prepend=-1) != 0
    steps_before = bounds_of(sizes)[:-1]
    steps_before -= np.maximum.accumulate(np.where(is_first, steps_before, 0))

    owners = is_first.cumsum() - 1
    begins_at_one = np.zeros(len(slots), np.int64)
    begins_at_one[owners[(steps_before == 0) & (sizes > 0) & (first_ids == 1)]] = 1
    last_ids, has_begun = episodes["last_id"][slots], episodes["has_last_id"][slots]
    next_ids = np.where(has_begun, last_ids + 1, begins_at_one[owners]) + steps_before
    follows = (sizes == 0) | ((first_ids == next_ids) & (last_ids < _FAR_FROM_OVERFLOW))
    follows[1:] &= is_first[1:] | (frames.end[order][:-1] == 0)

    in_order_of_arrival = np.empty_like(follows)
    in_order_of_arrival[order] = follows & ~episodes["is_over"][slots]
    return in_order_of_arrival


def take_next(episodes: EpisodeSlots, slots: Ints, first_ids: Ints, sizes: Ints) -> None:
    """Move on past frames that all follow on."""
    has_steps = sizes > 0
    slots, first_ids, sizes = slots[has_steps], first_ids[has_steps], sizes[has_steps]
    beginning = np.flatnonzero(~episodes["has_last_id"][slots] & (first_ids <= 1))[::-1]
    episodes["gaps"][slots[beginning]] = _GAPS_BEFORE[first_ids[beginning]]
    episodes["last_id"][slots] = first_ids + sizes - 1
    episodes["has_last_id"][slots] = True


def last_id_of(episodes: EpisodeSlots, slot: int) -> int | None:
    return int(episodes["last_id"][slot]) if episodes["has_last_id"][slot] else None


def take_new_steps(episodes: EpisodeSlots, slot: int, frame: Frame) -> tuple[Frame, int, int]:
    """The steps that come after all earlier ones, and how many others repeat or are late."""
    if not frame.step_ids:
        return frame, 0, 0
    ids, last_id = frame.ids(), last_id_of(episodes, slot)
    highest = np.maximum.accumulate(np.append(FIRST_ID if last_id is None else last_id, ids))
    keep = ids > highest[:-1]
    keep[0] |= last_id is None
    jumps = keep & (ids - 1 > highest[:-1])
    new_gaps = zip((highest[:-1][jumps] + 1).tolist(), (ids[jumps] - 1).tolist(), strict=True)
    gaps = (*episodes["gaps"][slot], *new_gaps)
    episodes["gaps"][slot] = gaps[-_GAPS_KEPT:]
    episodes["last_id"][slot], episodes["has_last_id"][slot] = highest[-1], True
    if keep.all():
        return frame, 0, 0
    late = count_in_gaps(ids[~keep], gaps)
    episodes["whole"][slot] &= not late
    return frame.take(np.flatnonzero(keep)), int((~keep).sum()) - late, late


def count_in_gaps(ids: Ints, gaps: Gaps) -> int:
    if not gaps:
        return 0
    firsts, lasts = np.array(gaps).T
    gap = np.searchsorted(firsts, ids, side="right") - 1
    return int(((gap >= 0) & (ids <= lasts[gap])).sum())
