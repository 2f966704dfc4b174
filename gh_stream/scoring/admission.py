"""Decide which of the steps that arrive are scored, and in which order.

Episodes whose frames simply follow on are all admitted at once. Only the others, with repeats,
holes or steps out of order, are taken frame by frame.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.records.identity import EpisodeKey
from gh_stream.scoring.facts import note_facts
from gh_stream.scoring.frame_table import Arrivals, Ending, FrameTable
from gh_stream.scoring.open_episodes import FINISHED, REFUSED, OpenEpisodes
from gh_stream.scoring.rejected_steps import RejectedSteps
from gh_stream.scoring.step_order import (
    follow_on,
    last_id_of,
    note_first_ids,
    take_new_steps,
    take_next,
)


@dataclass
class Admitted:
    frames: FrameTable  # new steps, in order
    slots: Ints  # of each of those frames
    heard: Ints  # the slot of every frame that arrived, even if it waits
    of_finished: list[Frame] = field(default_factory=list)
    refused: list[Frame] = field(default_factory=list)
    set_aside: list[Frame] = field(default_factory=list)  # they may be of another episode

    def joined(self, later: "Admitted") -> "Admitted":
        return Admitted(
            self.frames.joined(later.frames),
            np.concatenate([self.slots, later.slots]),
            np.concatenate([self.heard, later.heard]),
            self.of_finished + later.of_finished,
            self.refused + later.refused,
            self.set_aside + later.set_aside,
        )


class Admission:
    def __init__(
        self, episodes: OpenEpisodes, rejected: RejectedSteps, counts: Counter[str]
    ) -> None:
        self._episodes, self._rejected, self._counts = episodes, rejected, counts

    def admit(
        self,
        items: Sequence[Frame | FrameBatch],
        clock: float,
        may_wait: bool,
        retakes: Collection[EpisodeKey] | None = None,
    ) -> Admitted:
        """Given `retakes`, it sets aside their frames, and those of episodes that begin again."""
        arrivals, episodes = Arrivals(items), self._episodes.slots
        all_slots = self._episodes.hear(arrivals.table, clock)
        rows = np.flatnonzero(all_slots >= 0)
        frames, slots = arrivals.table.take(rows), all_slots[rows]
        first_ids, counts_on = frames.first_ids()
        note_first_ids(episodes, frames, slots, first_ids)

        follows = counts_on & follow_on(episodes, frames, slots, first_ids)
        is_regular = ~np.isin(slots, slots[~follows | self._are_troubled(frames, retakes or ())])
        regular, regular_slots = frames.take(is_regular), slots[is_regular]
        take_next(episodes, regular_slots, first_ids[is_regular], regular.size)
        note_facts(episodes, arrivals, rows[is_regular], regular_slots)
        ends = regular.end > 0
        self._end(regular_slots[ends], regular.end[ends], regular.size[ends] > 0)

        admitted = Admitted(regular, regular_slots, slots)
        admitted.of_finished += arrivals.frames(np.flatnonzero(all_slots == FINISHED))
        admitted.refused += arrivals.frames(np.flatnonzero(all_slots == REFUSED))
        if is_regular.all():
            return admitted

        others = np.flatnonzero(~is_regular)
        cleaned: dict[int, Frame] = {}
        begun_again: set[EpisodeKey] = set()
        for at, frame in zip(others.tolist(), arrivals.frames(rows[others]), strict=True):
            if episodes["is_over"][slots[at]]:
                admitted.of_finished.append(frame)
            elif retakes is not None and (
                frame.episode in retakes
                or frame.episode in begun_again
                or self._begins_again(slots[at], frame)
            ):
                begun_again.add(frame.episode)
                admitted.set_aside.append(frame)
            elif not (may_wait and self._episodes.held.hold(frame, clock)):
                cleaned[at] = self._clean(slots[at], frame)
        places, new = np.array(list(cleaned), np.int64), Arrivals(list(cleaned.values()))
        note_facts(episodes, new, np.arange(len(places)), slots[places])
        places = np.concatenate([np.flatnonzero(is_regular), places])
        admitted.frames = regular.joined(new.table).take(places.argsort())
        admitted.slots = slots[np.sort(places)]
        return admitted

    def _begins_again(self, slot: int, frame: Frame) -> bool:
        episodes = self._episodes.slots
        if not (frame.size and episodes["has_last_id"][slot]):
            return False
        return bool(frame.ids()[0] <= min(episodes["first_id"][slot], episodes["last_id"][slot]))

    def _are_troubled(self, frames: FrameTable, retakes: Collection[EpisodeKey]) -> Bools:
        """Whether each frame's episode has steps that wait or became dead letters, or a retake."""
        is_troubled = np.zeros(len(frames), np.bool_)
        for keys in (self._episodes.held.episodes, self._rejected.episodes, retakes):
            if keys:
                is_troubled |= np.fromiter(map(keys.__contains__, frames.keys), np.bool_)
        return is_troubled

    def _clean(self, slot: int, frame: Frame) -> Frame:
        episodes = self._episodes.slots
        if self._rejected.are_skipped(frame, last_id_of(episodes, slot)):
            episodes["whole"][slot] = False
        cleaned, duplicates, late = take_new_steps(episodes, slot, frame)
        self._counts.update(duplicates=duplicates, late=late)
        if frame.end:
            ending = Ending[frame.end.upper()]
            self._end(np.array([slot]), np.array([ending]), np.array([frame.size > 0]))
        return cleaned

    def _end(self, slots: Ints, endings: Ints, has_steps: Bools) -> None:
        self._episodes.end(slots, endings)
        self._episodes.slots["ended_on_a_step"][slots] = has_steps
