"""In a table of results, the rows that are no match of their own: fixtures, and repeats."""

from collections import defaultdict
from collections.abc import Sequence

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


def guess_repeats(
    sample: Sample, guesses: Guesses, sides: Sequence[str], result: Sequence[str], free: Columns
) -> None:
    """Propose an `event_id`, if rows that share an id all have the same sides and result.

    They are copies, or the games of a series that each name its winner. `sides` and `result` are
    columns. The id leaves `free`, and so do labels that differ within a series.
    """
    is_of_a_series = bool(called("(match|series)[a-z]+", result))
    for column in called("(match|game|battle|series)?id", free):
        by_id = defaultdict(list)
        for row in sample.rows:
            by_id[row.get(column)].append(row)
        repeated = [rows for rows in by_id.values() if len(rows) > 1]
        differing = {
            name
            for name in (*sides, *result, *guess_labels(free).values())
            if any(row.get(name) != rows[0].get(name) for rows in repeated for row in rows)
        }
        are_one_match = differing <= free.keys() if is_of_a_series else not differing
        if repeated and None not in by_id and are_one_match:
            # With the sides in it, the id stays unique where another file's ids start again.
            guesses.add("event_id", [column, *sides], "guessed: rows that share it are one match")
            for name in {column} | differing:
                del free[name]
            return
