"""Hold steps that leave a hole behind them, for a short while, in case it is filled.

Holes in step ids are legal, so steps that have waited go on without what they waited for.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.ordering import in_order, places_of
from gh_stream.scoring.episode_state import FIRST_ID, LAST_ID, EpisodeState

REORDER_SECONDS = 3.0
_EPISODE_BYTES, _ALL_BYTES = 2**22, 2**25
_FRAME_BYTES = 500  # what a frame is taken to cost beside its columns


class HeldSteps:
    """The frames are kept in their episodes' states, and so are stored with them."""

    def __init__(self, seconds: float, episodes: Iterable[EpisodeState]) -> None:
        self._seconds = seconds
        self._episodes = {episode.key: episode for episode in episodes if episode.held}
        self._bytes = sum(_bytes_of(episode.held) for episode in self._episodes.values())
        self._added: set[EpisodeKey] = set()

    def episodes(self) -> Iterable[EpisodeState]:
        return self._episodes.values()

    def hold(self, episode: EpisodeState, frame: Frame, clock: float) -> bool:
        """Whether the frame must wait, and was taken."""
        if not episode.held and (not self._seconds or _follows(frame, episode.last_id)):
            return False
        if frame.size > 1 and ((ids := frame.ids())[1:] < ids[:-1]).any():
            frame = frame.take(ids.argsort(kind="stable"))
        if frame.size:
            episode.waits.append((clock + self._seconds, int(frame.ids()[-1])))
        episode.held.append(frame)
        self._episodes[episode.key] = episode
        self._added.add(episode.key)
        self._bytes += _bytes_of([frame])
        return True

    def release(self, clock: float | None = None) -> Iterator[Frame]:
        """Frames whose holes are filled, or that have no room; with a clock, also those due."""
        added, self._added = self._added, set()
        for key, episode in list(self._episodes.items()):
            is_full = self._bytes > _ALL_BYTES
            if is_full or (key in added and _bytes_of(episode.held) > _EPISODE_BYTES):
                yield from self._release(episode, LAST_ID)
            elif due := [last for at, last in episode.waits if at <= clock] if clock else []:
                yield from self._release(episode, max(due))
            elif key in added:
                yield from self._release(episode, None)

    def take_all(self) -> list[Frame]:
        episodes = list(self._episodes.values())
        return [frame for episode in episodes for frame in self._release(episode, LAST_ID)]

    def _release(self, episode: EpisodeState, due_id: int | None) -> list[Frame]:
        frames, last_id, count = list(in_order(episode.held)), episode.last_id, 0
        for frame in frames:
            places = places_of(frame)
            if not (_follows(frame, last_id) or (due_id is not None and places[0] <= due_id)):
                break
            last_id = max(int(places[-1]), FIRST_ID if last_id is None else last_id)
            count += 1
        self._bytes += _bytes_of(frames[count:]) - _bytes_of(episode.held)
        episode.held = frames[count:]
        episode.waits = [wait for wait in episode.waits if last_id is None or wait[1] > last_id]
        if not episode.held:
            del self._episodes[episode.key]
        return frames[:count]


def _follows(frame: Frame, last_id: int | None) -> bool:
    """Whether it leaves no hole, where an episode begins at step 0 or 1."""
    if not frame.size:
        return True
    ids, next_id = frame.ids(), 1 if last_id is None else last_id + 1
    return int(ids[0]) <= next_id and bool((ids[1:] - ids[:-1]).view(np.uint64).max(initial=0) <= 1)


def _bytes_of(frames: list[Frame]) -> int:
    return sum(_FRAME_BYTES + len(f.step_ids) + sum(map(len, f.buffers)) for f in frames)
