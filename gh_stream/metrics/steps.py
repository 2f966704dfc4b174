"""What a metric reads: new steps of several episodes of one game, as columns."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.config.horizons import ZScore
from gh_stream.records.frame import VECTOR_COLUMNS, Bools, Floats, Frame, Ints

# Sums and squares of larger numbers overflow, so they count as infinite.
LARGEST = 1e100

Memory = dict[str, bytes]


class Steps:
    """One episode's steps after another's. Work on whole columns, and never change one.

    `runs` holds each episode's frames, all with the same columns. `flags_before` holds the flags
    of each episode's last step before these.
    """

    def __init__(
        self,
        runs: Sequence[Sequence[Frame]],
        flags_before: Sequence[Collection[str]],
        zscore: ZScore | None = None,
    ) -> None:
        frames = [frame for run in runs for frame in run]
        self._frames = [frame for frame in frames if frame.step_ids]
        self._flags_before = flags_before
        self._zscore = zscore
        layout = self._frames[0].columns if self._frames else ()
        self._layout = {column.name: (place, column) for place, column in enumerate(layout)}
        self._raw: dict[str, NDArray[Any]] = {}
        self._clean: dict[str, Floats] = {}
        self._memories: Sequence[Memory] = ()
        self.owner = ""  # keeps apart the keys of different metrics
        edges = np.cumsum([0, *[len(frame.step_ids) for frame in frames]]) // 8
        self._frame_starts = edges[:-1][np.diff(edges) > 0].tolist()
        self.bounds: Ints = edges[np.cumsum([0, *map(len, runs)])]
        self.size = int(self.bounds[-1])
        # Before each step: the log's latest, or else from `lead`. SCORE sets it where it has one.
        self.win_chance: Floats = np.broadcast_to(np.nan, self.size)
        self._present: list[int] = np.flatnonzero(np.diff(self.bounds)).tolist()
        self._first_rows = self.bounds[:-1][self._present]
        self._last_rows = self.bounds[1:][self._present] - 1

    def __len__(self) -> int:
        return self.size

    def __contains__(self, field: str) -> bool:
        return field in self._layout

    def __getitem__(self, field: str) -> Floats:
        """A field such as `reward` or `extras.speed`. NaN where it is absent or not finite."""
        if field not in self._clean:
            values = self.raw(field).astype(np.float64, copy=False)
            if field in self and not (values.min() > -LARGEST and values.max() < LARGEST):
                values = np.where(np.abs(values) < LARGEST, values, np.nan)
            values.flags.writeable = False
            self._clean[field] = values
        return self._clean[field]

    def raw(self, field: str) -> NDArray[Any]:
        """A column as it was sent: NaN where absent, and infinite where it was not finite."""
        if field not in self._layout:
            return np.full((self.size, 1) if field in VECTOR_COLUMNS else self.size, np.nan)
        if field not in self._raw:
            place, column = self._layout[field]
            self._raw[field] = column.read(b"".join([f.buffers[place] for f in self._frames]))
        return self._raw[field]

    @cached_property
    def step_ids(self) -> Ints:
        return np.frombuffer(b"".join([frame.step_ids for frame in self._frames]), "<i8")

    @cached_property
    def zscored_state(self) -> Floats:
        """The state as it is where the config has no figures, and NaN where they don't fit it."""
        state = self["state"]
        if self._zscore is None:
            return state
        if state.shape[1] != len(self._zscore.mean):
            return np.full((self.size, len(self._zscore.mean)), np.nan)
        return (state - np.array(self._zscore.mean, float)) / np.array(self._zscore.sd, float)

    @property
    def flag_names(self) -> Collection[str]:
        return self._flag_rows.keys()

    def flagged(self, names: Collection[str]) -> Bools:
        """The steps that raise any of these flags."""
        return self._mask(self._flag_rows, names)

    def began(self, names: Collection[str]) -> Bools:
        """The steps that raise one of these flags when the step before did not."""
        return self._mask(self.onset_rows, names)

    def previous(self, key: str, values: Floats) -> Floats:
        """Each step's value one step earlier in its episode; NaN at an episode's first step.

        The last value is remembered under `key`, so that batching changes nothing.
        """
        earlier = np.empty_like(values)
        earlier[1:] = values[:-1]
        earlier[self._first_rows] = self._swap(key, values[self._last_rows])
        return earlier

    def latest(self, key: str, values: Floats) -> Floats:
        """As `previous` for one number a step, but it looks back past any NaN."""
        is_source = ~np.isnan(values)
        if is_source.all():
            return self.previous(key, values)
        unknown_at_start = ~is_source[self._first_rows]
        is_source[self._first_rows] = True
        sources = is_source.nonzero()[0]
        known = values[sources]
        from_memory = sources.searchsorted(self._first_rows[unknown_at_start])
        known[from_memory] = self._recall(key, 1)[unknown_at_start, 0]
        return self.previous(key, known.repeat(np.append(sources[1:], self.size) - sources))

    def remember_in(self, memories: Sequence[Memory]) -> None:
        """Say where `previous` and `latest` keep each episode's values."""
        self._memories = [memories[episode] for episode in self._present]

    @cached_property
    def _flag_rows(self) -> dict[str, Ints]:
        rows: dict[str, list[int]] = {}
        for frame, start in zip(self._frames, self._frame_starts, strict=True):
            if frame.flags:
                for name, raised in frame.flags.items():
                    rows.setdefault(name, []).extend([row + start for row in raised])
        return {name: np.array(raised) for name, raised in rows.items() if raised}

    @cached_property
    def onset_rows(self) -> dict[str, Ints]:
        """For each flag, the steps that raise it when the step before did not."""
        onsets = {}
        for name, rows in self._flag_rows.items():
            continued = self.flagged([name])[rows - 1]
            episodes = self.bounds.searchsorted(rows, side="right") - 1
            at_start = rows == self.bounds[episodes]
            continued[at_start] = [name in self._flags_before[e] for e in episodes[at_start]]
            onsets[name] = rows[~continued]
        return onsets

    def _mask(self, rows: dict[str, Ints], names: Collection[str]) -> Bools:
        mask = np.zeros(self.size, np.bool_)
        for name in rows.keys() & names:
            mask[rows[name]] = True
        return mask

    def _recall(self, key: str, width: int) -> Floats:
        key, size = f"{self.owner}.{key}", width * 8
        unknown = np.full(width, np.nan).tobytes()
        rows = [memory.get(key, unknown) for memory in self._memories]
        if set(map(len, rows)) != {size}:  # a vector's width has changed
            rows = [row[:size].ljust(size, b"\0") for row in rows]
        return np.frombuffer(b"".join(rows)).reshape(-1, width)

    def _swap(self, key: str, last: Floats) -> Floats:
        width = last.shape[1] if last.ndim == 2 else 1
        before = self._recall(key, width).reshape(last.shape)
        key, size, data = f"{self.owner}.{key}", width * 8, last.astype("<f8").tobytes()
        for start, memory in zip(range(0, len(data), size), self._memories, strict=True):
            memory[key] = data[start : start + size]
        return before
