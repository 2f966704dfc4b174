"""The episodes that are over for good, and what becomes of frames that still come for them."""

from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gh_stream.config import Config
from gh_stream.errors import BadRecordError
from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.totals_batch import Status
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.scoring.episode_state import FIRST_ID, LAST_ID, Gaps
from gh_stream.scoring.step_order import GAPS_FROM_ZERO, count_in_gaps
from gh_stream.state import Recent, State

_RECENTLY_FINISHED = 1000
_INCOMPLETE_KEPT = 10_000


class _Incomplete(NamedTuple):
    """An ended episode that may yet turn out to have lost steps."""

    number: int  # its place in line
    block: int
    gaps: Gaps


class FinishedEpisodes:
    def __init__(self, config: Config, state: State, counts: Counter[str]) -> None:
        self._counts = counts
        self.keys: Recent[EpisodeKey] = Recent(state, "finished", config.limits.finished_episodes)
        self._without_outcome: Recent[EpisodeKey] = Recent(state, "no outcome", _RECENTLY_FINISHED)
        self._recent_gaps: OrderedDict[EpisodeKey, Gaps] = OrderedDict()
        self._incomplete = state.table("incomplete", EpisodeKey, _Incomplete)
        self._incomplete_in_line = deque(sorted(self._incomplete, key=self._incomplete.__getitem__))

    def add(self, episodes: EpisodeSlots, slots: Ints) -> None:
        """In the order in which they finished."""
        hashes, has_ended = episodes["key_hash"][slots], episodes["status"][slots] == Status.ENDED
        self.keys.add_hashes(hashes.tolist())
        lacks_outcome = has_ended & np.isnan(episodes["points"][slots])
        self._without_outcome.add_hashes(hashes[lacks_outcome].tolist())

        latest = slots[-_RECENTLY_FINISHED:]
        gaps = _gaps_of(episodes, latest, np.ones(len(latest), np.bool_))
        self._recent_gaps.update(zip(episodes["key"][latest].tolist(), gaps, strict=True))
        while len(self._recent_gaps) > _RECENTLY_FINISHED:
            self._recent_gaps.popitem(last=False)
        self._note_holes(episodes, slots[has_ended & episodes["whole"][slots]])

    def hear(self, frame: Frame) -> int | None:
        """Count the frame's steps as late or as repeats.

        If they show that the episode ended without them, it returns the episode's last block.
        """
        key = frame.episode
        if not frame.step_ids:
            if frame.outcome and key in self._without_outcome:
                raise BadRecordError(
                    "this outcome came after its episode had ended: give it with the end"
                )
            return None
        known = self._incomplete.get(key)
        late = count_in_gaps(frame.ids(), self._recent_gaps.get(key, known.gaps if known else ()))
        self._counts.update(late=late, duplicates=frame.size - late)
        return known.block if known and count_in_gaps(frame.ids(), known.gaps) else None

    def forget(self, is_unwanted: Callable[[EpisodeKey], bool]) -> None:
        """Keep only the hashes of these keys."""
        self._incomplete.delete_all(list(filter(is_unwanted, self._incomplete)))
        line = self._incomplete_in_line
        self._incomplete_in_line = deque(key for key in line if key in self._incomplete)

    def _note_holes(self, episodes: EpisodeSlots, slots: Ints) -> None:
        """An end on its own may have overtaken steps, unless it states the episode's totals."""
        may_go_on = (
            ~episodes["ended_on_a_step"][slots]
            & np.isnan(episodes["stated_return"][slots])
            & ~(episodes["stated_length"][slots] > 0)
        )
        has_gaps = episodes["has_last_id"][slots] & (episodes["gaps"][slots] != GAPS_FROM_ZERO)
        chosen = np.flatnonzero(may_go_on | has_gaps)[-_INCOMPLETE_KEPT:]
        keys, blocks = (episodes[name][slots[chosen]].tolist() for name in ("key", "block"))
        all_gaps = _gaps_of(episodes, slots[chosen], may_go_on[chosen])
        line = self._incomplete_in_line
        number = self._incomplete[line[-1]].number + 1 if line else 0
        new = {
            key: _Incomplete(number + at, block, gaps)
            for at, (key, block, gaps) in enumerate(zip(keys, blocks, all_gaps, strict=True))
            if gaps and gaps[-1][1] >= 0 and key not in self._incomplete
        }
        self._incomplete.set_all(new)
        line.extend(new)
        self._incomplete.delete_all([line.popleft() for _ in range(len(line) - _INCOMPLETE_KEPT)])


def _gaps_of(episodes: EpisodeSlots, slots: Ints, may_go_on: Bools) -> list[Gaps]:
    """Each episode's gaps. One that `may_go_on` has one more, for all ids after its last."""
    last_ids, has_steps = episodes["last_id"][slots], episodes["has_last_id"][slots]
    next_ids = np.where(has_steps, last_ids + 1, FIRST_ID).tolist()
    is_open = (may_go_on & (last_ids != LAST_ID)).tolist()
    return [
        (*gaps, (next_id, LAST_ID)) if goes_on else gaps
        for gaps, next_id, goes_on in zip(episodes["gaps"][slots], next_ids, is_open, strict=True)
    ]
