"""Gather the rows of a table that are to be joined, match by match."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from gh_stream.records.batch import Cells, first_alike
from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.identity import DEFAULT_NAME, MatchKey
from gh_stream.records.match_rows import MOST_UNTRANSLATED, Facts, MatchRow, MatchRows, Result
from gh_stream.records.step_table import KEY_FIELDS, UNTRANSLATED, StepTable

_MATCH_FIELDS = ("game", "run_id", "match_id")


def gather(table: StepTable, rows: Ints, values: dict[int, Frame]) -> list[MatchRows]:
    """`values` has a frame of one step for each row that has a step's values."""
    if not len(rows):
        return []
    matches = first_alike([table.cells[name].distinct() for name in _MATCH_FIELDS], table.size)
    rows = rows[matches[rows].argsort(kind="stable")]
    starts = np.flatnonzero(np.diff(matches[rows], prepend=-1))
    made = _match_rows(table, rows, values)
    keys = map(MatchKey, *(table.cells[name].at(rows[starts]) for name in _MATCH_FIELDS))
    # Where the config says who plays, only the user's word fills a gap.
    is_said = table.default_agent == DEFAULT_NAME and "agent" in table.layout.named
    agent = "" if is_said else table.default_agent
    spans = pairwise([*starts.tolist(), len(rows)])
    return [
        MatchRows(key, made[start:stop], origin, agent)
        for key, (start, stop), origin in zip(
            keys, spans, table.batch.origins(rows[starts]), strict=True
        )
    ]


def lack_their_player(table: StepTable) -> Bools:
    """The rows that tell of one player, and have lost its name: a kill by nobody, say."""
    is_nameless = table.layout.names_player & ~table.has("player") & ~table.has_agent
    has_own_result = table.has("outcome", "rank", "score") & ~table.has("team")
    return is_nameless & (table.step_rows() | has_own_result)


def untranslated_outcomes(table: StepTable, passing: set[str] | None = None) -> dict[str, int]:
    """The values that stand where an episode's outcome should, and have no translation.

    In a file, that is also the last row of an episode. `passing` gathers the values that occur
    before a last row, as `running` does, and so are no result.
    """
    if (cells := table.cells.get(UNTRANSLATED)) is None:
        return {}
    is_result = table.has("end") | (table.bare_rows() & ~table.has("step_id"))
    if passing is not None:
        keys = (table.cells[name].distinct() for name in KEY_FIELDS if name in table.cells)
        episodes = first_alike(keys, table.size)
        is_last = np.zeros(table.size, bool)
        is_last[table.size - 1 - np.unique(episodes[::-1], return_index=True)[1]] = True
        passing.update(filter(None, cells.take(np.flatnonzero(~is_last & ~is_result)).values))
        is_result |= is_last & ~cells.among(passing)
    rows = np.flatnonzero(is_result & cells.present() & table.kept)
    return dict(Counter(cells.at(rows)).most_common(MOST_UNTRANSLATED))


def _match_rows(table: StepTable, rows: Ints, values: dict[int, Frame]) -> list[MatchRow]:
    def column(name: str, blank: object = None) -> list[Any]:
        own = table.cells.get(name) or Cells.all(None, table.size)
        return Cells([blank if v is None else v for v in own.values], own.codes).at(rows)

    times = table.arrays.get("timestamp", np.full(table.size, np.nan))[rows]
    is_step = table.step_rows()
    return list(
        map(
            MatchRow,
            column("player", ""),
            np.where(np.isfinite(times), times, np.array(None)).tolist(),
            column("event_id", ""),
            table.layout.places[rows].tolist(),
            is_step[rows].tolist(),
            column("event_flag", ()),
            _as_dicts(_facts(table), rows),
            _as_dicts(_results(table, is_step), rows),
            column("step_id"),
            map(values.get, rows.tolist()),
        )
    )


def _facts(table: StepTable) -> dict[str, Cells]:
    facts = {name: table.cells[name] for name in Facts.__annotations__ if name in table.cells}
    nothing = Cells.all(None, table.size)
    facts["agent"] = facts["agent"].unless(~table.has_agent, nothing)
    if "episode_id" not in table.given:
        del facts["episode_id"]
    else:  # one that is the match's id tells nobody apart
        ids = zip(
            *(table.cells[n].at(slice(None)) for n in ("episode_id", "match_id")), strict=True
        )
        facts["episode_id"] = Cells.of([own if own != match else None for own, match in ids])
    if (seats := _seats_within_records(table)) is not None:
        own = facts.get("episode_id", nothing)
        facts["episode_id"] = own.unless(~own.present(), seats)
    return facts


def _seats_within_records(table: StepTable) -> Cells | None:
    """An id for each result of a record that gives one agent several, as a mirror game does."""
    rows = np.flatnonzero(table.has_agent & ~table.has("player") & ~table.step_rows())
    agents, records = table.cells["agent"].distinct(), table.layout.records
    keys = records[rows] * len(agents.values) + agents.codes[rows]
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    rows = rows[(counts[inverse] > 1) & table.has("end")[rows]]
    if not len(rows):
        return None
    seats: list[str | None] = [None] * table.size
    for row, first in zip(rows.tolist(), records.searchsorted(records[rows]).tolist(), strict=True):
        seats[row] = str(row - first)
    return Cells.of(seats)


def _results(table: StepTable, is_step: Bools) -> dict[str, Cells]:
    results = {name: table.cells[name] for name in Result.__annotations__ if name in table.cells}
    if "score" in results and "score" not in table.layout.named:  # it may be the points for a kill
        is_passing = is_step & ~table.has("end")
        results["score"] = results["score"].unless(is_passing, Cells.all(None, table.size))
    if "luck" in table.arrays:  # that of a step is among its values
        is_stated = ~is_step & np.isfinite(table.arrays["luck"])
        results["luck"] = Cells.of(
            np.where(is_stated, table.arrays["luck"], np.array(None)).tolist()
        )
    return results


def _as_dicts(columns: dict[str, Cells], rows: Ints) -> Sequence[Any]:
    """Each row's values by name, or None where it has none. Equal rows share one dict."""
    if not columns:
        return [None] * len(rows)
    alike = [cells if name == "labels" else cells.distinct() for name, cells in columns.items()]
    firsts, codes = np.unique(first_alike(alike, len(alike[0].codes))[rows], return_inverse=True)
    dicts = [
        {name: value for name, value in zip(columns, values, strict=True) if value is not None}
        for values in zip(*(cells.at(firsts) for cells in alike), strict=True)
    ]
    return Cells([each or None for each in dicts], codes).at(slice(None))
