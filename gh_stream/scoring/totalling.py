"""Make the running totals of episodes from their slots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.frame import Floats, Ints
from gh_stream.records.identity import EpisodeKey
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import LISTS, NUMBERS, Status, Sum, TotalsBatch, blank_numbers
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.scoring.luck import luck_so_far
from gh_stream.stats.grouping import first_rows, group, rows_by_group


@dataclass
class Standing:
    """A copy of how some episodes stood, at the end of a block or of their latest steps."""

    slots: Ints
    numbers: NDArray[Any]  # of the type `NUMBERS`
    objects: dict[str, NDArray[Any]]
    sums: dict[str, Floats]  # by definition
    luck: dict[str, Floats]  # by column


def standing(episodes: EpisodeSlots, slots: Ints, closes_block: bool = False) -> Standing:
    """An episode has a result only once it has ended whole, and only in its last block."""
    numbers = blank_numbers(len(slots))
    for name in NUMBERS.names or ():
        if name in episodes:
            numbers[name] = episodes[name][slots]
    has_result = (numbers["status"] == Status.ENDED) & numbers["whole"] & (not closes_block)
    numbers["points"][~has_result] = numbers["rank"][~has_result] = np.nan
    numbers["terminated"] &= has_result
    if closes_block:
        numbers["status"] = Status.ENDED

    columns = {name: episodes[name][slots] for name in ("key", "kind", *LISTS) if name in episodes}
    columns["course"] = np.full(len(slots), b"", object)
    charts = episodes["chart"][slots]
    charted = np.flatnonzero(has_result & charts.astype(np.bool_))
    results = zip(charts[charted].tolist(), numbers["points"][charted].tolist(), strict=True)
    columns["course"][charted] = objects([chart.finish(points) for chart, points in results])
    luck = luck_so_far(episodes, slots, closes_block)
    return Standing(slots, numbers, columns, _sums(episodes, slots), luck)


def _sums(episodes: EpisodeSlots, slots: Ints) -> dict[str, Floats]:
    """Of the metrics that have a value in any of these episodes."""
    found: dict[str, Floats] = {}
    for kind, own in episodes.by_kind(slots):
        for layout in kind.layouts:
            scorer = episodes.layouts[layout]
            own_here = own[slots[own] < scorer.tracks.capacity]
            sums = scorer.tracks["sums"].take(slots[own_here], axis=0)
            for metric in np.flatnonzero(sums[:, :, Sum.WEIGHT].any(axis=0)).tolist():
                definition = scorer.horizon.definitions[metric]
                if definition not in found:
                    found[definition] = np.zeros((len(slots), len(Sum)))
                found[definition][own_here] = sums[:, metric]
    return found


def as_batches(standings: Sequence[Standing]) -> Iterator[TotalsBatch]:
    """A batch for each game. The last standing has every episode, in the order that they keep."""
    whole = _joined(standings)
    kinds = whole.objects["kind"]
    kind_of_row = group(kinds)
    distinct = kinds[first_rows(kind_of_row)].tolist()
    field_sets = list(dict.fromkeys(kind.fields for kind in distinct))
    field_set_of_kind = np.array([field_sets.index(kind.fields) for kind in distinct], np.int64)
    whole.numbers["field_set"] = field_set_of_kind[kind_of_row]

    by_game = rows_by_group(group(objects(kind.game for kind in distinct))[kind_of_row])
    for own in by_game:
        rows = own if len(by_game) > 1 else slice(None)
        sums = {definition: each[rows] for definition, each in whole.sums.items()}
        luck = {name: each[rows] for name, each in whole.luck.items()}
        yield TotalsBatch(
            episodes=whole.objects["key"][rows].tolist(),
            numbers=whole.numbers[rows].tobytes(),
            field_sets=field_sets,
            sums={name: each.tobytes() for name, each in sums.items() if each[:, Sum.WEIGHT].any()},
            luck={name: each.tobytes() for name, each in luck.items() if not np.isnan(each).all()},
            **{name: whole.objects[name][rows].tolist() for name in LISTS},
        )


def _joined(standings: Sequence[Standing]) -> Standing:
    """As one, with each episode's closed blocks just ahead of its running one."""
    if len(standings) == 1:
        return standings[0]
    slots = np.concatenate([each.slots for each in standings])
    place_of_slot = np.zeros(slots.max() + 1, np.int64)
    place_of_slot[standings[-1].slots] = np.arange(len(standings[-1].slots))
    order = place_of_slot[slots].argsort(kind="stable")

    def sums_of(definition: str) -> Floats:
        parts = [
            each.sums.get(definition, np.zeros((len(each.slots), len(Sum)))) for each in standings
        ]
        return np.concatenate(parts)[order]

    return Standing(
        slots[order],
        np.concatenate([each.numbers for each in standings])[order],
        {
            name: np.concatenate([each.objects[name] for each in standings])[order]
            for name in standings[0].objects
        },
        {name: sums_of(name) for name in dict.fromkeys(n for each in standings for n in each.sums)},
        {
            name: np.concatenate([each.luck[name] for each in standings])[order]
            for name in standings[0].luck
        },
    )


def retractions(last_blocks: Mapping[EpisodeKey, int]) -> Iterator[TotalsBatch]:
    """Totals that void ended episodes, which have turned out to lack steps."""
    for key, block in last_blocks.items():
        numbers = blank_numbers(1)
        numbers["block"], numbers["steps"], numbers["whole"] = block, -1, False
        yield TotalsBatch([key], numbers.tobytes())
