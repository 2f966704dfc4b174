"""A batch: the frames of many episodes, as shared columns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError
from gh_stream.records.frame import (
    End,
    Frame,
    Ints,
    Labels,
    Length,
    Origin,
    Rank,
    TrainingStep,
)
from gh_stream.records.identity import EpisodeKey, Name, Outcome
from gh_stream.records.spans import bounds_of, rows_in

NO_EPISODE = EpisodeKey("", "", "", "", "")
# What a frame says of its episode, each with the value that says nothing.
FACTS: dict[str, Any] = {
    **dict.fromkeys(("opponent", "role", "seed", "team", "player", "origin"), ""),
    "labels": {},
    **dict.fromkeys(("outcome", "end", "rank", "training_step", "began_at", "ended_at")),
    **dict.fromkeys(("episode_return", "episode_length", "luck")),
}


class FrameBatch(msgspec.Struct, omit_defaults=True, gc=False):
    """Frames that have the same columns. It means the same as `frames()`, and costs far less.

    Each list has an entry for each frame. That of a fact is empty where no frame has the fact.
    """

    episodes: list[EpisodeKey]
    sizes: list[Annotated[int, msgspec.Meta(ge=0, le=2**31)]]
    steps: Frame  # the steps of one frame after another's, under `NO_EPISODE`
    opponent: list[Name] = []
    role: list[Name] = []
    seed: list[Name] = []
    team: list[Name] = []
    origin: list[Origin] = []
    labels: list[Labels] = []
    outcome: list[Outcome | None] = []
    end: list[End | None] = []
    rank: list[Rank | None] = []
    training_step: list[TrainingStep | None] = []
    ended_at: list[float | None] = []
    episode_return: list[float | None] = []
    episode_length: list[Length | None] = []
    player: list[Name] = []
    began_at: list[float | None] = []
    luck: list[float | None] = []

    def __len__(self) -> int:
        return len(self.episodes)

    def facts(self) -> dict[str, list[Any]]:
        """The facts that any of its frames has."""
        return {name: values for name in FACTS if (values := getattr(self, name))}

    def check(self) -> None:
        """Refuse a batch whose parts don't fit together."""
        self.steps.check()
        if any(len(values) != len(self) for values in (self.sizes, *self.facts().values())):
            raise BadRecordError(f"a batch of {len(self)} frames needs lists of that length")
        if sum(self.sizes) != self.steps.size:
            raise BadRecordError(f"a batch's sizes must add up to its {self.steps.size} steps")

    def take(self, frames: Sequence[int] | Ints) -> "FrameBatch":
        """The batch of only these frames, in this order."""
        chosen = np.asarray(frames, np.int64)
        places, sizes = chosen.tolist(), np.array(self.sizes, np.int64)
        lists: dict[str, Any] = {"episodes": self.episodes, "sizes": self.sizes, **self.facts()}
        taken = {name: list(map(values.__getitem__, places)) for name, values in lists.items()}
        steps = self.steps.take(rows_in(bounds_of(sizes)[chosen], sizes[chosen]))
        return FrameBatch(steps=steps, **taken)

    def frames(self) -> Iterator[Frame]:
        steps, facts = self.steps, self.facts()
        bounds = bounds_of(np.array(self.sizes, np.int64))
        flags = _flags_by_frame(steps.flags, bounds)
        widths = [len(buffer) // max(steps.size, 1) for buffer in steps.buffers]
        for at, (start, stop) in enumerate(pairwise(bounds.tolist())):
            frame = Frame(self.episodes[at], **{name: values[at] for name, values in facts.items()})
            if stop > start:
                frame.step_ids = steps.step_ids[8 * start : 8 * stop]
                frame.columns, frame.action_names = steps.columns, steps.action_names
                frame.buffers = tuple(
                    buffer[width * start : width * stop]
                    for buffer, width in zip(steps.buffers, widths, strict=True)
                )
                frame.flags = flags.get(at, {})
            yield frame


def _flags_by_frame(flags: dict[str, list[int]], bounds: Ints) -> dict[int, dict[str, list[int]]]:
    by_frame: dict[int, dict[str, list[int]]] = {}
    for name, rows in flags.items():
        owners = bounds.searchsorted(rows, "right") - 1
        own_rows = np.array(rows, np.int64) - bounds[owners]
        for owner, row in zip(owners.tolist(), own_rows.tolist(), strict=True):
            by_frame.setdefault(owner, {}).setdefault(name, []).append(row)
    return by_frame
