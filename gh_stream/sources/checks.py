"""Notice where a log seems to mean something else than we read, and say so in the report."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gh_stream.records.batch import first_alike
from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.notes import Note, are_many
from gh_stream.records.step import VERSION_KEY
from gh_stream.records.step_table import KEY_FIELDS, TOTAL_FIELDS, StepTable
from gh_stream.results.live_checks import played_apart, spelled_alike
from gh_stream.sources.column_checks import ColumnChecks
from gh_stream.sources.episode_ends import (
    EndMarks,
    StatedTotals,
    rows_after_results,
    second_results,
    steps_with_two_results,
)
from gh_stream.sources.episode_holes import Holes
from gh_stream.sources.episode_ids import EpisodeCutter
from gh_stream.sources.episode_names import RecordingNames
from gh_stream.sources.episode_ranks import ranks_from_one
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapped_batch import MappedBatch
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.row_copies import copied_rows
from gh_stream.sources.tally import Tally

WIN, LOSS = 1, 2  # in `EpisodeIndex.outcome`

_UNITS = {1e3: "milliseconds", 1e6: "microseconds", 1e9: "nanoseconds"}
_SAMPLED_FILES = 3
_LEAN_SHORT = " Long episodes are the likeliest to be cut off, so those that ended lean short."
_NO_NAMES = ("?", "unknown", "anonymous")


class EpisodeIndex(NamedTuple):
    """A row for each episode, in their final order."""

    match: Ints
    player: Ints  # a number for the game and the agent
    steps: Ints
    has_end: Bools
    outcome: Ints
    has_place: Bools  # it names an opponent, a role or a team


class LogChecks:
    def __init__(
        self,
        mapper: Mapper,
        warn: Callable[[Note | str], None],
        may_guess: bool,
        names: RecordingNames,
    ) -> None:
        self.warn, self.names = warn, names
        self.end_marks, self.totals, self._holes = EndMarks(), StatedTotals(), Holes()
        self._has_step_ids = True
        self._path = Path()  # of the file that is being read
        self._columns, self._tally = ColumnChecks(mapper, warn, may_guess), Tally()
        self._files_sampled = 0
        self._agents: set[str] = set()

    def check_columns(self, file: InputFile, batch: MappedBatch, is_first: bool) -> None:
        self._path = file.path
        self._columns.check_names(file, batch, is_first)

    def check_rows(self, table: StepTable, is_first: bool) -> None:
        self._has_step_ids &= "step_id" in table.cells or bool(table.stepless.all())
        if VERSION_KEY in table.cells and "run_id" in table.cells:
            is_nameless = table.kept & table.where("agent", DEFAULT_NAME)
            for run_id in set(table.cells["run_id"].at(np.flatnonzero(is_nameless))):
                self.names.note(run_id, self._path)
        if VERSION_KEY in table.cells or not table.kept.any():
            return
        self._agents.update(filter(None, table.cells["agent"].values))
        is_nameless = table.where("agent", DEFAULT_NAME)[table.kept & ~table.joined]
        if not is_nameless.all():
            self._tally.counts["nameless"] += int(is_nameless.sum())
        if unit := _UNITS.get(table.ticks_a_second):
            self.warn(f"Timestamps are read as Unix times in {unit}, because of their size.")
        is_sampled = is_first and self._files_sampled < _SAMPLED_FILES
        if is_sampled or "step_id" not in table.cells:
            keys = (table.cells[name].distinct() for name in KEY_FIELDS if name in table.cells)
            episodes = first_alike(keys, table.size)
            if "step_id" not in table.cells and not table.stepless.all():
                self._tally.add_rows("copies", copied_rows(table.batch, table, episodes), table)
            if is_sampled:
                self._files_sampled += 1
                self._columns.check_sample(table, episodes)

    def count_faults(self, table: StepTable) -> None:
        """Once the table's ids are filled in."""
        self._tally.counts["rows"] += table.size
        self.end_marks.note(table)
        self._tally.add_rows("results", second_results(table), table)
        self._tally.add_rows("results", steps_with_two_results(table), table)
        self._tally.add_rows("after results", rows_after_results(table), table)
        self._tally.add_unread(table)

    def check_cuts(self, file: InputFile, cutter: EpisodeCutter) -> None:
        if cutter.episodes == 1 and not cutter.saw_end_mark:
            self._tally.counts["whole files"] += 1
        elif cutter.cuts_every_row:
            self.warn(
                Note(
                    f"{file} has an outcome on most rows, and no episode ids, so each such "
                    "row ends an episode. Map `terminated` or `episode_id`, or give the outcome on "
                    "last rows only.",
                    is_caution=True,
                )
            )
        else:
            self._tally.counts["padding"] += cutter.paddings

    def check_ends(self, ends: list[Frame]) -> None:
        """For the pieces of one episode that each end it."""
        rows = [frame for frame in ends if not frame.size]
        for name in ("outcome", "rank", *TOTAL_FIELDS, "role", "opponent"):
            values = list(dict.fromkeys(getattr(frame, name) for frame in rows))
            values = [value for value in values if value not in (None, "")]
            if len(values) > 1:
                self._tally.counts["results"] += 1
                example = f" At {rows[-1].origin}, `{name}` is {values[-1]} after {values[0]}."
                self._tally.examples.setdefault("results", example)
                break
        last_steps = {f.origin.rsplit(" ", 2)[0]: f.step_ids[-8:] for f in ends if f.size}
        outcomes = {(f.step_ids[-8:], f.outcome) for f in ends if f.size and f.outcome}
        self._tally.counts["results"] += len(outcomes) > len(dict(outcomes))
        self._tally.counts["collisions"] += len(set(last_steps.values())) > 1

    def check_repeats(self, frame: Frame) -> None:
        """Count the steps that repeat the id of the one before, and not its values."""
        ids = frame.ids()
        if len(rows := np.flatnonzero(ids[1:] == ids[:-1])):
            differs = np.zeros(len(rows), bool)
            for name, values in frame.arrays().items():
                if name != "timestamp":  # a step that is sent again may be stamped again
                    same = np.isclose(values[rows], values[rows + 1], atol=0, equal_nan=True)
                    differs |= ~same.reshape(len(rows), -1).all(axis=1)
            self._tally.counts["clashes"] += int(differs.sum())

    def check_ranks(self, ranks: Ints, matches: Ints, outcomes: Ints) -> Ints:
        """The whole log's ranks, with 1 as the best."""
        return ranks_from_one(ranks, matches, outcomes == LOSS, self.warn)

    def check_step_ids(self, frames: list[Frame]) -> None:
        """Of frames in their final order. Numbers of rows, which stand in for ids, have holes."""
        if self._has_step_ids:
            self._holes.add(frames)

    def check_pairs(self, episodes: EpisodeIndex) -> None:
        """For two agents that nothing but an id puts in one match."""
        _, starts, sizes = np.unique(episodes.match, return_index=True, return_counts=True)
        one = starts[sizes == 2]
        result = np.where(episodes.has_place | (episodes.outcome > LOSS), 0, episodes.outcome)
        one = one[(episodes.player[one] != episodes.player[one + 1])]
        one = one[result[one] * result[one + 1] > 0]
        if 0 < (alike := int((result[one] == result[one + 1]).sum())) < len(one):
            self.warn(played_apart(alike))

    def find_fragments(self, episodes: EpisodeIndex) -> Bools:
        """The episodes that lack an end where their agent's log marks ends: they were cut off."""
        self._tally.counts["episodes"] = len(episodes.match)
        fragments = np.zeros(len(episodes.match), bool)
        is_open = ~episodes.has_end & (episodes.steps > 0)
        for player in np.unique(episodes.player[is_open]).tolist():
            own = episodes.player == player
            ended, unended = own & episodes.has_end, own & is_open
            if not ended.any():
                continue
            # A log may mark no end at its time limit, or only its wins.
            at_limit = episodes.steps == episodes.steps[own].max()
            if (at_limit & unended).sum() > max(int((at_limit & ended).sum()), 1):
                unended &= ~at_limit
            marks_all = (episodes.outcome[ended] != WIN).any() or unended.sum() == 1
            if marks_all and ended.sum() > unended.sum():
                fragments |= unended
            else:
                self._tally.counts["unmarked"] += int(unended.sum())
        if count := int(fragments.sum()):
            self.warn(
                Note(
                    f"{count:,} of {len(fragments):,} episodes stop without the end mark that the "
                    "others have, as after a crash. Their steps count, but they have no return or "
                    "length." + _LEAN_SHORT * (count > max(1, len(fragments) / 20)),
                    are_many(count, len(fragments)),
                )
            )
        return fragments

    def finish(self) -> None:
        self._columns.finish()
        for warning in spelled_alike(self._agents):
            self.warn(warning)
        for name in sorted(self._agents):
            if name.casefold() in _NO_NAMES:
                text = f"All players who are called {name!r} count as one agent."
                self.warn(Note(text, is_caution=True))
        episodes = self._tally.counts["episodes"]
        for note in (
            *self.end_marks.warnings(episodes),
            *self.totals.warnings(episodes),
            *self._holes.warnings(),
            *self._tally.warnings(),
        ):
            self.warn(note)
