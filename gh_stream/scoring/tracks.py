"""Where each open episode stands on one horizon."""

from itertools import pairwise

import msgspec
import numpy as np

from gh_stream.metrics.memory import Memory, StoredMemory
from gh_stream.records.frame import Ints
from gh_stream.records.slots import RaggedRows, Slots
from gh_stream.records.spans import bounds_of
from gh_stream.records.totals_batch import Sum
from gh_stream.scoring.sums import NO_WINDOWS

OUTSIDE = -1
_POSITIONS = ("event_start", "next_window", "seen", "done", "first_step")


class Track(msgspec.Struct, array_like=True, gc=False):
    """One episode on one horizon, as it is stored. Positions count its steps from 0."""

    event_start: int = 0  # or OUTSIDE, between events
    next_window: int = 0
    seen: int = 0
    done: int = 0  # later steps are not yet cut into events
    first_step: int = 0  # the id of the step at `event_start`
    rows: bytes = b""  # terms of the last steps seen, column by column
    summary: bytes = b""  # of the running event's finished pieces
    memory: StoredMemory = {}
    sums: bytes = b""


class Tracks(Slots):
    """The fields of `Track`, by slot. `marked` is the position after the last event mark."""

    def __init__(
        self, event_start: int, terms: int, summaries: int, metrics: int, usual_rows: int
    ) -> None:
        super().__init__(
            **dict.fromkeys(_POSITIONS, 0) | {"event_start": event_start},
            marked=0,
            summary=np.full(summaries, np.nan),
            sums=np.tile(NO_WINDOWS, (metrics, 1)),
        )
        self._terms = terms
        self.rows = RaggedRows(terms, usual_rows)
        self.memory = Memory()

    def clear(self, slots: Ints) -> None:
        super().clear(slots)
        self.rows.clear(slots)
        self.memory.clear(slots)

    def clear_sums(self, slots: Ints) -> None:
        self.reserve(slots)
        self["sums"][slots] = NO_WINDOWS

    def stored(self, slots: Ints) -> list[Track]:
        self.reserve(slots)
        rows, bounds = self.rows.read(slots), bounds_of(self.rows.sizes(slots))
        sums = self["sums"][slots]
        has_sums = sums[:, :, Sum.WEIGHT].sum(axis=1).tolist()
        return list(
            map(
                Track,
                *(self[name][slots].tolist() for name in _POSITIONS),
                [rows[:, start:stop].tobytes() for start, stop in pairwise(bounds.tolist())],
                map(np.ndarray.tobytes, self["summary"][slots]),
                self.memory.stored(slots),
                [own.tobytes() if has else b"" for own, has in zip(sums, has_sums, strict=True)],
            )
        )

    def load(self, slots: Ints, tracks: list[Track]) -> None:
        """Into slots that are blank."""
        self.reserve(slots)
        for name in _POSITIONS:
            self[name][slots] = [getattr(track, name) for track in tracks]
        self["marked"][slots] = self["seen"][slots]  # any of the rows may have a mark
        rows = [np.frombuffer(track.rows, "<f8").reshape(self._terms, -1) for track in tracks]
        self.rows.append(slots, np.hstack(rows), np.array([each.shape[1] for each in rows]))
        self.memory.load(slots, [track.memory for track in tracks])
        for slot, track in zip(slots.tolist(), tracks, strict=True):
            if track.summary and self["summary"].size:
                self["summary"][slot] = np.frombuffer(track.summary, "<f8")
            if track.sums:
                self["sums"][slot] = np.frombuffer(track.sums, "<f8").reshape(-1, len(Sum))
