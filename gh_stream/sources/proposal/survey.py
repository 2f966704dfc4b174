"""What a config needs to know of the data: its fields, episode lengths and the state's spread."""

from collections import Counter

import numpy as np

from gh_stream.limits import MAX_FLAG_NAMES
from gh_stream.metrics.steps import LARGEST
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Floats, Frame


class Spread:
    """The mean and standard deviation of each column, merged batch by batch (Chan et al.)."""

    def __init__(self, width: int) -> None:
        self.count, self.mean, self._squares = np.zeros((3, width))

    def add(self, rows: Floats) -> None:
        known = np.abs(rows) < LARGEST
        count = known.sum(axis=0)
        mean = np.where(known, rows, 0).sum(axis=0) / np.maximum(count, 1)
        shift, share = mean - self.mean, count / np.maximum(self.count + count, 1)
        self._squares += (np.where(known, rows - mean, 0) ** 2).sum(axis=0)
        self._squares += shift**2 * self.count * share
        self.mean += shift * share
        self.count += count

    @property
    def sd(self) -> Floats:
        """1 where a column never changes: then any scale will do."""
        sd = np.sqrt(self._squares / np.maximum(self.count, 1))
        return np.where(sd > 1e-12 * np.abs(self.mean), sd, 1.0)


class Survey:
    """Takes sorted envelopes, where each episode's frames follow one another."""

    def __init__(self) -> None:
        self.fields: set[str] = set()
        self.flags: Counter[str] = Counter()
        self.lengths: Counter[int] = Counter()
        self.states: dict[str, dict[int, Spread]] = {}  # by game, then width
        self.warnings: list[str] = []
        self.steps = self.gaps = self.rejected = self.match_records = 0
        self._length = 0
        self._last_step: list[int] = []

    def add(self, envelope: Envelope) -> None:
        self.rejected += len(envelope.rejections)
        self.match_records += len(envelope.match_records)
        for frame in envelope.frames:
            self._count_steps(frame)
            self._note_fields(frame)
            if (state := frame.arrays().get("state")) is not None:
                spreads = self.states.setdefault(frame.episode.game, {})
                width = state.shape[1]
                spreads.setdefault(width, Spread(width)).add(state.astype(np.float64))

    @property
    def median_length(self) -> int:
        lengths = sorted(self.lengths)
        below = np.cumsum([self.lengths[length] for length in lengths])
        return lengths[int(np.searchsorted(below, below[-1] / 2))]

    def _count_steps(self, frame: Frame) -> None:
        ids = np.concatenate([np.array(self._last_step, np.int64), frame.ids()])
        repeats = int((np.diff(ids) == 0).sum())
        self.gaps += int((np.diff(ids) > 1).sum())
        self.steps += frame.size - repeats
        self._length += frame.size - repeats
        self._last_step = ids[-1:].tolist()
        if frame.end:
            self.lengths[frame.episode_length or self._length] += 1
            self._length, self._last_step = 0, []

    def _note_fields(self, frame: Frame) -> None:
        self.fields.update(column.name.removesuffix("_vector") for column in frame.columns)
        marks = {
            "event_flag": bool(frame.flags),
            "outcome": bool(frame.outcome),
            "reward": frame.episode_return is not None,
        }
        self.fields.update(name for name, is_there in marks.items() if is_there)
        for name, rows in frame.flags.items():
            if name in self.flags or len(self.flags) < MAX_FLAG_NAMES:
                self.flags[name] += len(rows)
