"""Notice a table that has both sides of a match in each row, of which only one is read."""

import numpy as np

from gh_stream.limits import MAX_NAME_CHARS
from gh_stream.records.batch import first_alike, look_up
from gh_stream.records.notes import Note
from gh_stream.records.spelling import read_name
from gh_stream.records.step_table import StepTable
from gh_stream.sources.mapping import Mapper

_SAMPLE_ROWS = 200


def one_side_alone(table: StepTable, mapper: Mapper) -> Note | None:
    """A Caution, where each match is one result and another column holds the same agents."""
    rows = np.flatnonzero(table.kept & table.stepless & table.has_agent)
    if not len(rows) or "agent" not in mapper.named:
        return None
    records = table.layout.records[rows]
    ids = [table.cells[name].distinct() for name in ("run_id", "match_id") if name in table.cells]
    matches = first_alike(ids, table.size)[rows] if "match_id" in table.cells else records
    if min(len(np.unique(matches)), len(np.unique(records))) < len(rows):
        return None
    agents = set(table.cells["agent"].at(rows))
    sample = [table.batch.record(row) for row in rows[:_SAMPLE_ROWS].tolist()]
    own = table.cells["agent"].at(rows[:_SAMPLE_ROWS])
    for column in dict.fromkeys(name for record in sample for name in _paths(record)):
        others = [_name_at(record, column) for record in sample]
        is_another = [other != agent for other, agent in zip(others, own, strict=True)]
        is_an_agent = [other in agents for other in others]
        # A column that names the winner has the row's own agent about every other time.
        if np.mean(is_another) > 0.75 and np.mean(is_an_agent) > 0.5:
            return Note(
                f"Only one side of each row is mapped: {column[:60]!r} names the same "
                "agents, and their results on that side are in no agent's mean. Give each side "
                "an entry under `mappings`.",
                is_caution=True,
            )
    return None


def _paths(record: dict[str, object]) -> list[str]:
    inner = ((name, value) for name, value in record.items() if isinstance(value, dict))
    return [*record, *(f"{name}.{key}" for name, value in inner for key in value)]


def _name_at(record: dict[str, object], path: str) -> str | None:
    value = look_up(record, path)
    return read_name(value) if isinstance(value, str) and len(value) <= MAX_NAME_CHARS else None
