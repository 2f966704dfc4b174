"""Count what is amiss in a log, by kind, and put the counts into warnings."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from gh_stream.records.frame import Ints
from gh_stream.records.notes import Note, are_many, is_much
from gh_stream.records.step_table import TOTAL_FIELDS, StepTable

# By kind: what is counted, and the warning.
_COUNTED = {
    "results": (
        "episode",
        "Several rows of results differ in {}, and the last stands. Map the column that tells the "
        "rows apart to `agent` if it names players, or add it to `match_id` if it numbers games.",
    ),
    "collisions": (
        "episode",
        "More than one file has an end for {}, each read as one. If each file numbers its own "
        "matches, put `episode_id: match_id` and `match_id: null` under `fields`.",
    ),
    "clashes": (
        "step",
        "Left out as repeats: {} with the ids of an earlier step but other values. Map the column "
        "that tells their episodes apart to `run_id` or `agent`.",
    ),
    "after results": (
        "episode",
        "Steps go on after an outcome in {}. They all count, and the last outcome stands. If they "
        "are new episodes, add their number to `episode_id`.",
    ),
    "padding": (
        "episode",
        "Step ids run on after an end mark, and those steps count as {} of their own. If they are "
        "padding, add a column for `episode_id`, or remove them.",
    ),
    "copies": (
        "row",
        "Copies of earlier rows count as steps, as when events are sent twice: {}. Map a column "
        "that numbers the steps to `step_id`, or remove the copies.",
    ),
    "nameless": (
        "row",
        "The agent is `default` in {}, among rows that name another. If its name is missing there, "
        "their episodes are split in two.",
    ),
    "unmarked": (
        "episode",
        "There is no end mark for {}, though others have one, and they count as finished. If they "
        "were cut off, returns and lengths are wrong.",
    ),
    "whole files": (
        "file",
        "There are no episode ids and no end marks in {}, so a file is one episode. If they go by "
        "other names, give those for `episode_id` or `terminated` under `fields` in a config.",
    ),
}
# These make a Caution unless they are rare, among the rows or among the episodes.
_GRAVE = (
    "results",
    "collisions",
    "clashes",
    "copies",
    "nameless",
    "after results",
    "padding",
    "reward",
)
_RESULT_FIELDS = ("outcome", "rank", "score", "winner", "terminated", "truncated", *TOTAL_FIELDS)


class Tally:
    """`counts` has the log's `rows` and `episodes` too, which decide what makes a Caution."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}  # by kind
        self._unread: dict[str, tuple[int, str]] = {}  # by field: how many, and the first

    def add_rows(self, kind: str, rows: Ints, table: StepTable) -> None:
        self.counts[kind] += len(rows)
        if len(rows) and kind not in self.examples:
            self.examples[kind] = f" The first is {table.batch.origins(rows[:1])[0]}."

    def add_unread(self, table: StepTable) -> None:
        """Count the values that can't be read, in rows that count without them."""
        for field, faults in table.faults.items():
            rows = {row: why for row, why in faults.items() if table.kept[row]}
            if not rows:
                continue
            row, why = min(rows.items())
            first = f"{table.batch.origins(np.array([row]))[0]}: {why}"
            count, first = self._unread.get(field, (0, first))
            self._unread[field] = count + len(rows), first

    def warnings(self) -> Iterator[Note]:
        for field, (count, first) in self._unread.items():
            words = f"`{field}` can't be read in {{}}, and the rest of each counts. "
            yield self._note(field, count, "row", words, first)
        for kind, (thing, words) in _COUNTED.items():
            if self.counts[kind]:
                yield self._note(kind, self.counts[kind], thing, words, self.examples.get(kind, ""))

    def _note(self, kind: str, count: int, thing: str, words: str, example: str) -> Note:
        episodes = self.counts["episodes"]
        if kind in _GRAVE and thing != "episode":  # each may spoil an episode's return
            is_grave = is_much(count, self.counts["rows"]) or are_many(count, episodes)
        else:
            is_grave = kind in (*_GRAVE, *_RESULT_FIELDS) and is_much(count, episodes)
        text = words.replace("{}", f"{count:,} {thing}{'s' * (count != 1)}")
        return Note(text + example, is_grave)
