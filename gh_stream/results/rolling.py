"""Which of an agent's matches its live rows cover, and which are kept at all."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Ints
from gh_stream.records.totals import MOST_HELD_STARTS
from gh_stream.records.totals_batch import Status
from gh_stream.results.episodes import Episodes
from gh_stream.results.table import ResultsTable
from gh_stream.stats.censoring import cut_off_together
from gh_stream.stats.grouping import first_rows, group

_MOST_ON_TOP = 20_000  # later matches that a crowded window keeps beside its settled ones


class RollingWindow(NamedTuple):
    first_turn: int
    # While many matches run at once, the ended ones among the latest are the short ones. Rows of
    # whole episodes then stop before this turn, which is that of the oldest match still running.
    settled_before: int | None


def rolling_window(columns: Episodes, rows: Ints, size: int) -> RollingWindow:
    """Of one agent's rows. Matches that were cut off together count as still running."""
    turns = columns.turn[rows]
    running = columns.running[rows] | cut_off_together(columns.status[rows] == Status.ABANDONED)
    last = int(turns.max())
    open_turns = set(turns[running & (turns > last - _MOST_ON_TOP)].tolist())
    if len(open_turns) <= _few(size):
        return RollingWindow(last - size + 1, None)
    return RollingWindow(min(open_turns) - size, min(open_turns))


def settled_time(held_starts: Sequence[float], size: int) -> float | None:
    """As `settled_before`, for the running matches that have no rows. It is a Unix time."""
    return held_starts[0] if len(held_starts) > min(_few(size), MOST_HELD_STARTS - 1) else None


def rolling_rows(
    columns: Episodes, rows: Ints, size: int, time: float | None
) -> tuple[Ints, int | None]:
    """Of one agent's rows, those that its figures cover, with `RollingWindow.settled_before`.

    `time` is from `settled_time`. Dates, where all matches have them, keep a backfill out.
    """
    turns = columns.turn[rows]
    if time is not None and (columns.take(rows).game_time >= time).any():
        return _latest_before(columns, rows, time, size), int(turns.max()) + 1
    first_turn, settled_before = rolling_window(columns, rows, size)
    is_recent = turns >= first_turn
    if settled_before is None and not is_recent.all():
        began = columns.take(rows).game_time
        if began[~is_recent].max() > began[is_recent].min():  # never with a NaN among them
            return _latest_before(columns, rows, np.inf, size), None
    return rows[is_recent], settled_before


def _latest_before(columns: Episodes, rows: Ints, time: float, size: int) -> Ints:
    """Of one agent's rows, those of the last matches to begin before this time."""
    began = columns.take(rows).game_time
    is_earlier = ~(began >= time)
    earlier = rows[is_earlier][np.argsort(began[is_earlier], kind="stable")]
    turns = columns.turn[earlier]
    latest_turns = turns[np.sort(first_rows(group(turns)))][-size:]
    return np.sort(earlier[np.isin(turns, latest_turns)])


def _few(size: int) -> int:
    """So many running matches hardly bias a window of this size."""
    return max(10, size // 10)


def surplus_rows(table: ResultsTable, rolling_matches: int, kept: Mapping[str, int]) -> Ints:
    """Rows of the matches that are too old for every one of their agents. `kept` is by agent."""
    columns, wanted = table.columns, np.zeros(table.size, np.bool_)
    for agent, own in table.rows_of_agent.items():
        rows = np.array(own)
        turns = columns.turn[rows]
        window = rolling_window(columns, rows, rolling_matches)
        wanted[rows] = (turns >= window.first_turn) | (turns > turns.max() - kept[agent])
    present = table.all_rows()
    if not (present & ~wanted).any():
        return np.empty(0, np.int64)
    matches = group(columns.match[: table.size], columns.block[: table.size])
    return np.flatnonzero(present & (np.bincount(matches, wanted)[matches] == 0))
