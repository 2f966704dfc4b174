"""Remember where steps became dead letters, so that their episodes don't pass for whole."""

from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey
from gh_stream.state import State

_EPISODES_KEPT, _FRAMES_KEPT = 10_000, 100


class RejectedSteps:
    """An episode is harmed only once it goes on without them: they may be sent again in time."""

    def __init__(self, state: State) -> None:
        # With the first id of each rejected frame.
        self.episodes = state.table("rejected steps", EpisodeKey, list[int])

    def add(self, frame: Frame) -> None:
        if frame.size:
            known = self.episodes.get(frame.episode, [])
            self.episodes[frame.episode] = [*known, int(frame.ids()[0])][:_FRAMES_KEPT]
        if len(self.episodes) > _EPISODES_KEPT:
            del self.episodes[next(iter(self.episodes))]

    def are_skipped(self, frame: Frame, last_id: int | None) -> bool:
        """By this frame, which an episode that has got to `last_id` is about to take."""
        if (known := self.episodes.get(frame.episode)) is None:
            return False
        ids = frame.ids()
        missing = [n for n in known if n not in ids and (last_id is None or n > last_id)]
        skipped = bool(missing) and bool(frame.end or (ids > min(missing)).any())
        if skipped or not missing:
            del self.episodes[frame.episode]
        return skipped
