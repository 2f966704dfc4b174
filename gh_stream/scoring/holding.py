"""Hold steps that leave a hole behind them, for a short while, in case it is filled.

Holes in step ids are legal, so steps that have waited go on without what they waited for.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.ordering import in_order, places_of
from gh_stream.scoring.episode_state import FIRST_ID, LAST_ID, EpisodeState

REORDER_SECONDS = 3.0
_EPISODE_BYTES, _ALL_BYTES = 2**22, 2**25
_FRAME_BYTES = 500  # what a frame is taken to cost beside its columns


@dataclass
class _Waiting:
    frames: list[Frame] = field(default_factory=list)
    waits: list[tuple[float, int]] = field(default_factory=list)  # as in `EpisodeState`


class HeldSteps:
    """`last_id` gives the id of an episode's latest step that was taken, if any was."""

    def __init__(self, seconds: float, last_id: Callable[[EpisodeKey], int | None]) -> None:
        self._seconds, self._last_id = seconds, last_id
        self.episodes: dict[EpisodeKey, _Waiting] = {}
        self._bytes = 0
        self._added: set[EpisodeKey] = set()

    def load(self, episode: EpisodeState) -> None:
        if episode.held:
            self.episodes[episode.key] = _Waiting(episode.held, episode.waits)
            self._bytes += bytes_of(episode.held)

    def store_in(self, episode: EpisodeState) -> None:
        if waiting := self.episodes.get(episode.key):
            episode.held, episode.waits = waiting.frames, waiting.waits

    def hold(self, frame: Frame, clock: float) -> bool:
        """Whether the frame must wait, and was taken."""
        key = frame.episode
        if key not in self.episodes and (not self._seconds or _follows(frame, self._last_id(key))):
            return False
        if frame.size > 1 and ((ids := frame.ids())[1:] < ids[:-1]).any():
            frame = frame.take(ids.argsort(kind="stable"))
        waiting = self.episodes.setdefault(key, _Waiting())
        if frame.size:
            waiting.waits.append((clock + self._seconds, int(frame.ids()[-1])))
        waiting.frames.append(frame)
        self._added.add(key)
        self._bytes += bytes_of([frame])
        return True

    def release(self, clock: float | None = None) -> Iterator[Frame]:
        """Frames whose holes are filled, or that have no room; with a clock, also those due."""
        added, self._added = self._added, set()
        for key, waiting in list(self.episodes.items()):
            is_full = self._bytes > _ALL_BYTES
            if is_full or (key in added and bytes_of(waiting.frames) > _EPISODE_BYTES):
                yield from self._release(key, LAST_ID)
            elif due := [last for at, last in waiting.waits if at <= clock] if clock else []:
                yield from self._release(key, max(due))
            elif key in added:
                yield from self._release(key, None)

    def drop(self, key: EpisodeKey) -> None:
        self._bytes -= bytes_of(self.episodes.pop(key, _Waiting()).frames)

    def take_all(self) -> list[Frame]:
        return [frame for key in list(self.episodes) for frame in self._release(key, LAST_ID)]

    def _release(self, key: EpisodeKey, due_id: int | None) -> list[Frame]:
        waiting = self.episodes[key]
        frames, last_id, count = list(in_order(waiting.frames)), self._last_id(key), 0
        for frame in frames:
            places = places_of(frame)
            if not (_follows(frame, last_id) or (due_id is not None and places[0] <= due_id)):
                break
            last_id = max(int(places[-1]), FIRST_ID if last_id is None else last_id)
            count += 1
        self._bytes += bytes_of(frames[count:]) - bytes_of(waiting.frames)
        waiting.frames = frames[count:]
        waiting.waits = [wait for wait in waiting.waits if last_id is None or wait[1] > last_id]
        if not waiting.frames:
            del self.episodes[key]
        return frames[:count]


def _follows(frame: Frame, last_id: int | None) -> bool:
    """Whether it leaves no hole, where an episode begins at step 0 or 1."""
    if not frame.size:
        return True
    ids, next_id = frame.ids(), 1 if last_id is None else last_id + 1
    return int(ids[0]) <= next_id and bool((ids[1:] - ids[:-1]).view(np.uint64).max(initial=0) <= 1)


def bytes_of(frames: list[Frame]) -> int:
    return sum(_FRAME_BYTES + len(f.step_ids) + sum(map(len, f.buffers)) for f in frames)
