"""Find the rows that were delivered twice, in a log that does not number its steps."""

from typing import Any

import numpy as np

from gh_stream.records.batch import Batch, Cells, first_alike
from gh_stream.records.frame import Ints
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.records.step import VALUE_FIELDS
from gh_stream.records.step_table import StepTable
from gh_stream.sources.mapping import EVENT_IDS


def copied_rows(batch: Batch, table: StepTable, episodes: Ints) -> Ints:
    """Rows that repeat an event's id, or else an earlier row's time and all of its content."""
    if table.layout.has_mappings:  # one event may well make several rows
        return np.zeros(0, np.int64)
    by_episode = Cells(episodes.tolist(), episodes)

    def repeats(cells: Cells) -> tuple[Ints, Ints]:
        first = first_alike([cells.distinct(), by_episode], table.size)
        again = np.flatnonzero((first != np.arange(table.size)) & cells.present() & table.kept)
        # Where most repeat, the clock is coarse or the id is of a kind of event.
        again = again if len(again) <= table.size / 2 else again[:0]
        return again, first[again]

    for name in EVENT_IDS:
        if (ids := batch.cells(name, "run_id")) and len(again := repeats(ids.map(str))[0]):
            return again[:0] if "event_id" in table.cells else again  # those are counted once
    times = table.arrays.get("timestamp", np.empty(0))
    # Without ids, a clock that restarts may show the same step of two episodes.
    if (
        not len(times)
        or not (table.has("match_id", "episode_id") | (times >= UNIX_SECONDS[0])).any()
    ):
        return np.zeros(0, np.int64)
    distinct, codes = np.unique(times, return_inverse=True)
    again, first = repeats(Cells(distinct.tolist(), codes))
    stamps = _delivery_stamps(batch.first_records()) if len(again) else set()

    def content(row: int) -> dict[str, Any]:
        return {name: value for name, value in batch.record(row).items() if name not in stamps}

    pairs = zip(again.tolist(), first.tolist(), strict=True)
    return np.array([row for row, earlier in pairs if content(row) == content(earlier)], np.int64)


def _delivery_stamps(records: list[dict[str, Any]]) -> set[str]:
    """The columns that each delivery fills anew, such as an event's id or an offset."""
    stamps = set()
    for name in records[0].keys() - set(VALUE_FIELDS):
        values = [record.get(name) for record in records]
        if {type(value) for value in values} <= {int, str} and len(set(values)) == len(values):
            stamps.add(name)
    return stamps
