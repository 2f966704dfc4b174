"""Find the episodes of a log that has no ids."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey

UNCUT = "-"  # the episode id that such a log's steps carry until they are cut


@dataclass
class _Episode:
    key: EpisodeKey
    first_step: int
    last_step: int
    has_ended: bool = False
    follows_an_end: bool = False  # its step ids go on from those of an episode that had ended


class EpisodeCutter:
    """Numbers one file's episodes. One ends at an end mark, or where the step ids start again.

    Frames must come in the order of the file, and only a frame's last step may be an end mark.
    """

    def __init__(self) -> None:
        self.episodes = 0
        self.saw_end_mark = False
        self._restarts = self._rows_cut_alone = 0
        self._paddings = 0
        self._latest: dict[EpisodeKey, _Episode] = {}  # for each game, run and agent

    @property
    def cuts_every_row(self) -> bool:
        """Whether end marks divide what the step ids show to be longer episodes."""
        return self._restarts > 0 and self._rows_cut_alone > self.episodes / 2

    @property
    def paddings(self) -> int:
        """How many episodes seem to be the padding of the one before.

        Their ids run on after its end, in a log whose ids otherwise start again, and they are one
        step long or have no end.
        """
        return self._paddings if self._restarts > 1 else 0

    def cut(self, frame: Frame) -> Iterator[Frame]:
        if frame.episode.episode_id != UNCUT:
            yield frame
            return
        ids = frame.ids()
        episode = self._latest.get(frame.episode)
        if not frame.size:
            if episode:
                episode.has_ended = True
                yield msgspec.structs.replace(frame, episode=episode.key)
            return
        if episode is None or not _continues(episode, int(ids[0])):
            episode = self._begin(frame.episode, int(ids[0]))
        start = 0
        for row in (np.flatnonzero(ids[1:] < ids[:-1]) + 1).tolist():
            episode.last_step = int(ids[row - 1])
            if not _continues(episode, int(ids[row])):
                head = frame.take(np.arange(start, row))
                yield msgspec.structs.replace(head, episode=episode.key, end=None, outcome=None)
                episode, start = self._begin(frame.episode, int(ids[row])), row
        episode.last_step, episode.has_ended = int(ids[-1]), frame.end is not None
        self.saw_end_mark |= episode.has_ended
        rest = frame.take(np.arange(start, frame.size)) if start else frame
        yield msgspec.structs.replace(rest, episode=episode.key)

    def _begin(self, uncut: EpisodeKey, step: int) -> _Episode:
        self.episodes += 1
        if before := self._latest.get(uncut):
            self._restarts += step < before.last_step
            self._rows_cut_alone += before.first_step == before.last_step < step
            is_bare = before.first_step == before.last_step or not before.has_ended
            self._paddings += before.follows_an_end and is_bare
        key = msgspec.structs.replace(
            uncut, match_id=str(self.episodes), episode_id=str(self.episodes)
        )
        episode = self._latest[uncut] = _Episode(key, step, step)
        episode.follows_an_end = bool(before and before.has_ended and step > before.last_step)
        return episode


def _continues(episode: _Episode, step: int) -> bool:
    if episode.has_ended:  # only its last step, written twice
        return episode.first_step < step == episode.last_step
    return not step <= episode.first_step < episode.last_step
