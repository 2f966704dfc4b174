"""The state of all open episodes, in arrays."""

from collections.abc import Callable, Iterator
from math import nan
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from gh_stream.metrics.memory import Memory
from gh_stream.records.frame import Ints
from gh_stream.records.identity import OUTCOME_OF, POINTS
from gh_stream.records.slots import Slots
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Status
from gh_stream.scoring.charting import CourseSoFar
from gh_stream.scoring.episode_state import EpisodeState
from gh_stream.scoring.layouts import Layouts
from gh_stream.stats.grouping import group, rows_by_group
from gh_stream.stats.win_chance_model import WinChanceModel

# Fields of `EpisodeState` that have an array of their name, with its blank.
_PLAIN: dict[str, Any] = {
    **dict.fromkeys(("opponent", "role", "seed", "team", "player", "origin"), ""),
    **dict.fromkeys(("steps", "block", "block_steps", "moves"), 0),
    "key": None,
    "heard_at": 0.0,
    "status": int(Status.OPEN),
    "whole": True,
    "terminated": False,
    "labels": {},
    "gaps": (),
    "last_flags": (),
    "fingerprint": np.zeros(5, np.int64),
}
# Those that may be None, which is NaN in the array, with their types.
_OPTIONAL: dict[str, Callable[[float], float]] = {
    **dict.fromkeys(("stated_return", "began_at", "ended_at"), float),
    **dict.fromkeys(("luck", "action_luck", "stated_luck"), float),
    **dict.fromkeys(("rank", "training_step"), int),
    "stated_length": lambda length: int(min(length, 2**63)),  # rounding may have taken it past
}
# Step ids need all 64 bits, so a second array, `has_NAME`, says whether there is one.
_IDS = ("first_id", "last_id")


class Kind(msgspec.Struct, frozen=True, cache_hash=True):
    """What episodes must share to be scored together."""

    game: str
    layouts: tuple[str, ...]
    fields: tuple[str, ...] = ()  # the step fields that it has had
    model: WinChanceModel | None = None  # the game's, at the episode's first step
    is_charted: bool = True


class EpisodeSlots(Slots):
    """Beside the fields of `EpisodeState`, each slot has these.

    `points` is the outcome, `kind` its `Kind` and `chart` its course, once it has one. An episode
    that `is_over` keeps its slot until its last totals are made.
    """

    def __init__(self, layouts: Layouts) -> None:
        super().__init__(
            **_PLAIN,
            **dict.fromkeys(_OPTIONAL, nan),
            **dict.fromkeys(_IDS, 0),
            **dict.fromkeys(("has_first_id", "has_last_id", "is_over", "ended_on_a_step"), False),
            points=nan,
            kind=None,
            chart=None,
            key_hash=np.zeros((), np.uint64),
        )
        self.layouts = layouts
        self.memory = Memory()
        self._free = np.empty(0, np.int64)
        self._used = 0

    def take_free(self, count: int) -> Ints:
        reused, self._free = self._free[:count], self._free[count:]
        new = np.arange(self._used, self._used + count - len(reused))
        self._used += len(new)
        self.reserve(new)
        return np.concatenate([reused, new])

    def free(self, slots: Ints) -> None:
        for kind, own in self.by_kind(slots):
            for layout in kind.layouts:
                self.layouts[layout].tracks.clear(slots[own])
        self.memory.clear(slots)
        self.clear(slots)
        self._free = np.sort(np.concatenate([self._free, slots]))

    def by_kind(self, slots: Ints) -> Iterator[tuple[Kind, Ints]]:
        """Each kind among these episodes, with the places in `slots` of those that are of it."""
        kinds = self["kind"][slots]
        for own in rows_by_group(group(kinds)):
            yield kinds[own[0]], own

    def stored(self, slots: Ints) -> list[EpisodeState]:
        """Without the frames that they hold back."""
        fields: dict[str, list[Any]] = {name: self[name][slots].tolist() for name in _PLAIN}
        for name, kind_of_number in _OPTIONAL.items():
            fields[name] = [
                kind_of_number(x) if x == x else None for x in self[name][slots].tolist()
            ]
        for name in _IDS:
            ids = self[name][slots].astype(object)
            fields[name] = np.where(self[f"has_{name}"][slots], ids, np.array(None)).tolist()
        kinds, charts = self["kind"][slots].tolist(), self["chart"][slots].tolist()
        fields["outcome"] = list(map(OUTCOME_OF.get, self["points"][slots].tolist()))
        fields["fields"] = [kind.fields for kind in kinds]
        fields["chart"] = [
            replace(chart or CourseSoFar(), model=kind.model) if kind.is_charted else None
            for kind, chart in zip(kinds, charts, strict=True)
        ]
        fields["memory"] = self.memory.stored(slots)
        fields["tracks"] = [{} for _ in kinds]
        for kind, own in self.by_kind(slots):
            for layout in kind.layouts:
                tracks = self.layouts[layout].tracks.stored(slots[own])
                for at, track in zip(own.tolist(), tracks, strict=True):
                    fields["tracks"][at][layout] = track
        in_order = (fields[name] for name in EpisodeState.__struct_fields__ if name in fields)
        return list(map(EpisodeState, *in_order))

    def load(self, episodes: list[EpisodeState]) -> Ints:
        """Give each a slot. Their tracks are of layouts that `Layouts.carry_on` gave."""
        slots = self.take_free(len(episodes))
        for name in (*_PLAIN, *_OPTIONAL):
            values = [getattr(episode, name) for episode in episodes]
            dtype = self[name].dtype
            self[name][slots] = objects(values) if dtype.hasobject else np.array(values, dtype)
        for name in _IDS:
            ids = [getattr(episode, name) for episode in episodes]
            self[name][slots] = [each or 0 for each in ids]
            self[f"has_{name}"][slots] = [each is not None for each in ids]
        self["points"][slots] = [POINTS[episode.outcome] for episode in episodes]
        self["chart"][slots] = objects(episode.chart for episode in episodes)
        self["kind"][slots] = objects(map(_kind_of, episodes))
        self.memory.load(slots, [episode.memory for episode in episodes])
        for kind, own in self.by_kind(slots):
            self["kind"][slots[own]] = kind
            for layout in kind.layouts:
                tracks = [episodes[at].tracks[layout] for at in own.tolist()]
                self.layouts[layout].tracks.load(slots[own], tracks)
        return slots


def _kind_of(episode: EpisodeState) -> Kind:
    chart = episode.chart
    model = chart.model if chart else None
    return Kind(episode.key.game, tuple(episode.tracks), episode.fields, model, chart is not None)
