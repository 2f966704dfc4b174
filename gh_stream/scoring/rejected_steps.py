"""Remember where steps became dead letters, so that their episodes don't pass for whole."""

from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.scoring.episode_state import EpisodeState
from gh_stream.state import State

_EPISODES_KEPT, _FRAMES_KEPT = 10_000, 100


class RejectedSteps:
    """An episode is harmed only once it goes on without them: they may be sent again in time."""

    def __init__(self, state: State) -> None:
        self._first_ids = state.table("rejected steps", EpisodeKey, list[int])

    def __contains__(self, key: EpisodeKey) -> bool:
        return key in self._first_ids

    def add(self, frame: Frame) -> None:
        if frame.size:
            known = self._first_ids.get(frame.episode, [])
            self._first_ids[frame.episode] = [*known, int(frame.ids()[0])][:_FRAMES_KEPT]
        if len(self._first_ids) > _EPISODES_KEPT:
            del self._first_ids[next(iter(self._first_ids))]

    def are_skipped(self, episode: EpisodeState, frame: Frame) -> bool:
        """By this frame, which the episode is about to take."""
        if (known := self._first_ids.get(episode.key)) is None:
            return False
        ids, last = frame.ids(), episode.last_id
        missing = [n for n in known if n not in ids and (last is None or n > last)]
        skipped = bool(missing) and bool(frame.end or (ids > min(missing)).any())
        if skipped or not missing:
            del self._first_ids[episode.key]
        return skipped
