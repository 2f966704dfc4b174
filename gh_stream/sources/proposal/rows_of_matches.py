"""In a table of results, the rows that are no match of their own: fixtures, and repeats."""

from collections import defaultdict

from gh_stream.sources.guessing import Columns, Guesses
from gh_stream.sources.proposal.naming import called, guess_labels, is_unplayed
from gh_stream.sources.proposal.sampling import Sample

_MOST_STATUSES = 20


def played(sample: Sample) -> dict[str, list[str | None]]:
    """A `when` that leaves out the matches whose status says that they were not played."""
    for column in called("[a-z]*status(text|name|short|long)?", sample.scalar_columns()):
        statuses = sample.all_values(column)
        others = [status for status in statuses if not is_unplayed(status)]
        if len(others) < len(statuses) <= _MOST_STATUSES:
            return {column: [*others, None]}
    return {}


def guess_repeats(sample: Sample, guesses: Guesses, told_by: list[str], free: Columns) -> None:
    """Propose an `event_id`, if rows that share an id all have the same sides and result.

    They are copies, or the games of a series that each name its winner. `told_by` are the columns
    of the sides and the result. The id leaves `free`, and so do labels that differ among its rows.
    """
    for column in called("(match|game|battle|series)?id", free):
        by_id = defaultdict(list)
        for row in sample.rows:
            if column in row:
                by_id[row[column]].append(row)
        repeated = [rows for rows in by_id.values() if len(rows) > 1]
        differing = {
            name
            for name in (*told_by, *free)
            if any(row.get(name) != rows[0].get(name) for rows in repeated for row in rows)
        }
        if repeated and len(free[column]) == sample.size and differing.isdisjoint(told_by):
            guesses.add("event_id", column, "guessed: rows that share it are one match")
            for name in {column} | differing.intersection(guess_labels(free).values()):
                del free[name]
            return
