"""The steps of frames that have the same columns, end to end, for reading in any order."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Frame, Ints
from gh_stream.records.spans import bounds_of, rows_in


class StepPool:
    """A column is joined when it is first read."""

    def __init__(self, frames: Sequence[Frame]) -> None:
        self._frames = frames
        self.columns = frames[0].columns if frames else ()
        self.names = tuple(column.name for column in self.columns)
        self._joined: dict[str, NDArray[Any]] = {}

    @cached_property
    def ids(self) -> Ints:
        return np.frombuffer(b"".join([frame.step_ids for frame in self._frames]), "<i8")

    def column(self, name: str) -> NDArray[Any]:
        if name not in self._joined:
            place = len(self.names) - 1 - self.names[::-1].index(name)
            data = b"".join([frame.buffers[place] for frame in self._frames])
            self._joined[name] = self.columns[place].read(data)
        return self._joined[name]

    def flags_among(self, rows: Ints) -> dict[str, Ints]:
        """For each flag that any of these rows raises, the places in `rows` of those that do."""
        names, codes, bounds = self._flags
        if not names:
            return {}
        counts = bounds[rows + 1] - bounds[rows]
        places = np.flatnonzero(counts)
        raised = codes[rows_in(bounds[rows[places]], counts[places])]
        places = np.repeat(places, counts[places])
        return {names[code]: places[raised == code] for code in np.unique(raised).tolist()}

    @cached_property
    def _flags(self) -> tuple[list[str], Ints, Ints]:
        """The flags' names, each row's flags as places in these, and each row's bounds in those."""
        by_name: dict[str, list[int]] = {}
        start = 0
        for frame in self._frames:
            for name, raised in frame.flags.items():
                by_name.setdefault(name, []).extend([row + start for row in raised])
            start += len(frame.step_ids) >> 3
        rows = np.array([row for own in by_name.values() for row in own], np.int64)
        codes = np.repeat(np.arange(len(by_name)), list(map(len, by_name.values())))
        counts = np.bincount(rows, minlength=start if by_name else 0)
        return list(by_name), codes[rows.argsort(kind="stable")], bounds_of(counts)
