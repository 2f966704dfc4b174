"""Note what frames say of their episodes. The first of each label stands, and the last result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.limits import MAX_LABELS
from gh_stream.records.frame import FIRST_WINS, Bools, Ints, Objects
from gh_stream.records.spans import objects
from gh_stream.scoring.episode_slots import EpisodeSlots
from gh_stream.scoring.frame_table import Arrivals, Ending

_LAST_WINS = {  # with the array that each goes to
    "outcome": "points",
    "rank": "rank",
    "episode_return": "stated_return",
    "episode_length": "stated_length",
    "luck": "stated_luck",
}


def note_facts(episodes: EpisodeSlots, arrivals: Arrivals, rows: Ints, slots: Ints) -> None:
    """Of these rows of the arrivals, whose episodes have these slots."""
    for name in FIRST_WINS:
        if (values := arrivals.fact(name)) is not None:
            _set_first(episodes[name], slots, values[rows])
    for name, target in _LAST_WINS.items():
        if (values := arrivals.fact(name)) is not None:
            is_given = _is_given(values[rows])
            episodes[target][slots[is_given]] = values[rows[is_given]]
    if (times := arrivals.fact("ended_at")) is not None:
        _set_first(episodes["began_at"], slots, times[rows])
        _set_first(episodes["ended_at"], slots, times[rows])
    if (labels := arrivals.fact("labels")) is not None:
        _merge_labels(episodes["labels"], slots, labels[rows])
    episodes["terminated"][slots] = arrivals.table.end[rows] == Ending.TERMINATED


def _is_given(values: NDArray[Any]) -> Bools:
    return values.astype(np.bool_) if values.dtype.hasobject else ~np.isnan(values)


def _set_first(known: NDArray[Any], slots: Ints, values: NDArray[Any]) -> None:
    # Of several values for one slot NumPy keeps the last, so they are set in reverse.
    chosen = np.flatnonzero(_is_given(values) & ~_is_given(known[slots]))[::-1]
    known[slots[chosen]] = values[chosen]


def _merge_labels(known: Objects, slots: Ints, labels: Objects) -> None:
    is_first = _is_given(labels) & ~_is_given(known[slots])
    in_order = objects(each if len(each) < 2 else _sorted(each) for each in labels[is_first])
    _set_first(known, slots[is_first], in_order)
    for at in np.flatnonzero(_is_given(labels) & (labels != known[slots])).tolist():
        known[slots[at]] = _sorted(labels[at] | known[slots[at]])


def _sorted(labels: dict[str, str]) -> dict[str, str]:
    return dict(sorted(labels.items())[:MAX_LABELS])
