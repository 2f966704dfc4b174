"""What a metric reads: new steps of several episodes of one game, as columns."""

from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.config.horizons import ZScore
from gh_stream.metrics.memory import Memory
from gh_stream.records.frame import VECTOR_COLUMNS, Bools, Floats, Ints, Objects
from gh_stream.records.step_pool import StepPool

# Sums and squares of larger numbers overflow, so they count as infinite.
LARGEST = 1e100


class Steps:
    """One episode's steps after another's. Work on whole columns, and never change one.

    The steps are these `rows` of the pool, and episode `i` has those from `bounds[i]` up to
    `bounds[i + 1]`. `flags_before` holds the flags of each episode's last step before these.
    """

    def __init__(
        self,
        pool: StepPool,
        rows: Ints,
        bounds: Ints,
        flags_before: Objects,
        zscore: ZScore | None = None,
    ) -> None:
        self._pool, self._rows = pool, rows
        self._flags_before = flags_before
        self._zscore = zscore
        self._raw: dict[str, NDArray[Any]] = {}
        self._clean: dict[str, Floats] = {}
        self.owner = ""  # keeps apart the keys of different metrics
        self.bounds, self.size = bounds, len(rows)
        # Before each step: the log's latest, or else from `lead`. SCORE sets it where it has one.
        self.win_chance: Floats = np.broadcast_to(np.nan, self.size)
        self._first_rows, self._last_rows = bounds[:-1], bounds[1:] - 1

    def __len__(self) -> int:
        return self.size

    def __contains__(self, field: str) -> bool:
        return field in self._pool.names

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
        if field not in self:
            return np.full((self.size, 1) if field in VECTOR_COLUMNS else self.size, np.nan)
        if field not in self._raw:
            self._raw[field] = self._pool.column(field).take(self._rows, axis=0)
            self._raw[field].flags.writeable = False
        return self._raw[field]

    @cached_property
    def step_ids(self) -> Ints:
        return self._pool.ids[self._rows]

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
        return self.flag_rows.keys()

    def flagged(self, names: Collection[str]) -> Bools:
        """The steps that raise any of these flags."""
        return self._mask(self.flag_rows, names)

    def began(self, names: Collection[str]) -> Bools:
        """The steps that raise one of these flags when the step before did not."""
        return self._mask(self.onset_rows, names)

    def previous(self, key: str, values: Floats) -> Floats:
        """Each step's value one step earlier in its episode; NaN at an episode's first step.

        The last value is remembered under `key`, so that batching changes nothing.
        """
        earlier = np.empty_like(values)
        earlier[1:] = values[:-1]
        last = values[self._last_rows]
        earlier[self._first_rows] = self._memory.swap(f"{self.owner}.{key}", self._slots, last)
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
        remembered = self._memory.numbers(f"{self.owner}.{key}", self._slots)
        known[from_memory] = remembered[self._slots[unknown_at_start]]
        return self.previous(key, known.repeat(np.append(sources[1:], self.size) - sources))

    def remember_in(self, memory: Memory, slots: Ints) -> None:
        """Say where `previous` and `latest` keep each episode's values."""
        self._memory, self._slots = memory, slots

    @cached_property
    def flag_rows(self) -> dict[str, Ints]:
        """For each flag, the steps that raise it."""
        return self._pool.flags_among(self._rows)

    @cached_property
    def onset_rows(self) -> dict[str, Ints]:
        """For each flag, the steps that raise it when the step before did not."""
        onsets = {}
        for name, rows in self.flag_rows.items():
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
