"""An episode's steps as whole columns, put together from its frames."""

from collections.abc import Iterable

import numpy as np

from gh_stream.records.columns import action_code
from gh_stream.records.frame import Floats, Frame
from gh_stream.records.identity import EpisodeKey


class Trajectory:
    """In order of step id. Of a step that was sent twice, the first counts."""

    def __init__(self, frames: list[Frame]) -> None:
        self.frames = frames
        sent = np.concatenate([np.empty(0, np.int64), *(frame.ids() for frame in frames)])
        self.ids, self._rows = np.unique(sent, return_index=True)
        self._sent = len(sent)
        if last := next((frame for frame in frames if frame.end and frame.size), None):
            before_end = self.ids <= last.ids().max()
            self.ids, self._rows = self.ids[before_end], self._rows[before_end]

    def column(self, name: str) -> Floats:
        """A row a step, with NaN for what is absent or not finite. A number has one column."""
        frames = [frame for frame in self.frames if frame.size]
        parts = [frame.arrays().get(name) for frame in frames]
        width = max((part.size // len(part) for part in parts if part is not None), default=1)
        values, start = np.full((self._sent, width), np.nan), 0
        for frame, part in zip(frames, parts, strict=True):
            if part is not None:
                part = part.reshape(frame.size, -1)
                values[start : start + frame.size, : part.shape[1]] = part
            start += frame.size
        values[np.isinf(values)] = np.nan
        return values[self._rows]

    def events(self) -> dict[int, list[str]]:
        """The flags of each step id that has any."""
        found: dict[int, list[str]] = {}
        for frame in self.frames:
            for name, rows in frame.flags.items():
                for step in frame.ids()[rows].tolist():
                    if name not in found.setdefault(step, []):
                        found[step].append(name)
        return found

    def action_names(self) -> dict[float, str]:
        return {action_code(name): name for frame in self.frames for name in frame.action_names}


def trajectories(frames: Iterable[Frame]) -> dict[EpisodeKey, Trajectory]:
    by_episode: dict[EpisodeKey, list[Frame]] = {}
    for frame in frames:
        by_episode.setdefault(frame.episode, []).append(frame)
    return {key: Trajectory(own) for key, own in by_episode.items()}
