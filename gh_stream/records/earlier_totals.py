"""Totals as versions 1 and 2 stored them, with a record for each episode."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec
import numpy as np

from gh_stream.records.identity import POINTS, EpisodeKey, Outcome
from gh_stream.records.totals_batch import LISTS, Status, Sum, TotalsBatch, blank_numbers

_COPIED = ("block", "status", "rank", "training_step", "began_at", "ended_at", "terminated")


class EpisodeTotals(msgspec.Struct, omit_defaults=True, gc=False):
    """One row of a `TotalsBatch`. `records` is its steps."""

    episode: EpisodeKey
    records: int
    status: Status
    sums: dict[str, bytes] = {}  # by layout, which names a horizon's metrics in order
    block: int = 0
    fields: tuple[str, ...] = ()
    opponent: str = ""
    role: str = ""
    seed: str = ""
    outcome: Outcome | None = None
    rank: int | None = None
    team: str = ""
    labels: dict[str, str] = {}
    training_step: int | None = None
    began_at: float | None = None
    ended_at: float | None = None
    origin: str = ""
    terminated: bool = False
    whole: bool = True
    first_id: int | None = None
    moves: int = 0
    course: bytes = b""


def as_batches(
    episodes: Sequence[EpisodeTotals], layouts: Mapping[str, Sequence[str]]
) -> Iterator[TotalsBatch]:
    """A batch for each game. `layouts` has the definitions of the metrics in each layout.

    Version 1 has none, and its metrics are called `layout#place` until AGGREGATE renames them.
    """
    by_game: dict[str, list[EpisodeTotals]] = {}
    for episode in episodes:
        by_game.setdefault(episode.episode.game, []).append(episode)
    for own in by_game.values():
        field_sets = list(dict.fromkeys(each.fields for each in own))
        numbers = blank_numbers(len(own))
        for name in (*_COPIED, "whole", "moves"):
            numbers[name] = np.array([getattr(each, name) for each in own], numbers[name].dtype)
        numbers["steps"] = [each.records for each in own]
        numbers["points"] = [POINTS[each.outcome] for each in own]
        numbers["first_id"] = [each.first_id or 0 for each in own]
        numbers["has_first_id"] = [each.first_id is not None for each in own]
        numbers["field_set"] = [field_sets.index(each.fields) for each in own]
        yield TotalsBatch(
            episodes=[each.episode for each in own],
            numbers=numbers.tobytes(),
            field_sets=field_sets,
            sums=_sums_by_definition(own, layouts),
            luck={},
            **{name: [getattr(each, name) for each in own] for name in LISTS if name != "player"},
        )


def _sums_by_definition(
    episodes: Sequence[EpisodeTotals], layouts: Mapping[str, Sequence[str]]
) -> dict[str, bytes]:
    sums: dict[str, bytearray] = {}
    size = 8 * len(Sum)
    for row, episode in enumerate(episodes):
        for layout, data in episode.sums.items():
            for place in range(len(data) // size):
                definition = layouts[layout][place] if layout in layouts else f"{layout}#{place}"
                if definition not in sums:
                    sums[definition] = bytearray(size * len(episodes))
                sums[definition][row * size : (row + 1) * size] = data[place * size :][:size]
    return {definition: bytes(data) for definition, data in sums.items()}
