"""Notice where a log seems to mean something else than we read, and say so in the report."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Cells, first_alike
from gh_stream.records.frame import Bools, Frame, Ints
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.notes import Note, are_many, is_much
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.records.step import VERSION_KEY
from gh_stream.records.step_table import KEY_FIELDS, TOTAL_FIELDS, StepTable
from gh_stream.results.live_checks import played_apart, spelled_alike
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
from gh_stream.sources.guessing import guess_fields, to_columns_by_path
from gh_stream.sources.mapping import OUR_KEYS, MappedBatch, Mapper, plain_column
from gh_stream.sources.row_copies import copied_rows

WIN, LOSS = 1, 2  # in `EpisodeIndex.outcome`

_UNITS = {1e3: "milliseconds", 1e6: "microseconds", 1e9: "nanoseconds"}
_DAY_NUMBERS = (40_000, 55_000)  # the years 2009 to 2050, in a spreadsheet
_SAMPLED_FILES = 3
_PLAYER_COLUMNS = ("role", "slot", "playerslot", "seat", "player", "playerid", "agentid")
_DECISIVE = ("agent", "match_id", "episode_id", "step_id", "reward", "outcome", "terminated")
_LEAN_SHORT = " Long episodes are the likeliest to be cut off, so those that ended lean short."
# By kind: what is counted, and the warning.
_COUNTED = {
    "results": (
        "episode",
        "Several rows of results differ in {}, and the last stands. Map the column that tells the "
        "rows apart to `agent`, or add it to `episode_id`.",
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
        self._examples: dict[str, str] = {}  # by kind
        self._mapper, self._may_guess = mapper, may_guess
        self._counts: Counter[str] = Counter()
        self._faults: dict[str, tuple[int, str]] = {}  # by field: how many, and the first
        self._unseen = {
            path
            for m in mapper.mappings
            for name, o in m.origins.items()
            for path in (name, *o.paths)
        }
        self._fitted = set() if mapper.has_mappings else {0}  # the mappings that made rows
        self._names: dict[str, None] = {}
        self._where = ""
        self._files_sampled = 0
        self._agents: set[str] = set()

    def check_columns(self, file: InputFile, batch: MappedBatch, is_first: bool) -> None:
        """JSON has no header, and one shard may lack a rare key, so `finish` has the last word."""
        from gh_stream.sources.trainer_progress import RETURN_COLUMNS  # a server needs no Arrow

        self._path = file.path
        self._unseen -= batch.found(self._unseen)
        self._fitted.update(batch.fitted)
        if (
            is_first
            and self._may_guess
            and batch.size
            and not batch.record(0).keys().isdisjoint(RETURN_COLUMNS)
        ):
            raise GhStreamError(f"{file} holds a trainer's means: pass --source rllib or sb3")
        if not is_first or not batch.has_no_header:
            return
        records = [record for record in batch.first_records() if record.keys().isdisjoint(OUR_KEYS)]
        if any(isinstance(r.get("eps_id"), list) or "policy_batches" in r for r in records):
            # Their `action_prob` would pass for one step's distribution.
            raise GhStreamError(f"{file} holds RLlib batches: pass --source rllib")
        paths = dict.fromkeys(name for record in records for name in _paths(record))
        names = dict.fromkeys(sorted(paths, key=lambda path: path.count(".")))
        if records:
            self._names |= names
            self._where = str(file) if self._where in ("", str(file)) else "the input"
            is_ours = any(type(v) is str for v in (batch.cells("record") or Cells.of([])).values)
            if (
                not is_ours
                and not self._mapper.has_mappings
                and not batch.found(self._mapper.step_paths)
            ):
                self._mapper.require(set(), [name for name in names if "." not in name], file)

    def check_rows(self, table: StepTable, is_first: bool) -> None:
        batch = table.batch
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
            self._counts["nameless"] += int(is_nameless.sum())
        if unit := _UNITS.get(table.ticks_a_second):
            self.warn(f"Timestamps are read as Unix times in {unit}, because of their size.")
        is_sampled = is_first and self._files_sampled < _SAMPLED_FILES
        if is_sampled or "step_id" not in table.cells:
            keys = (table.cells[name].distinct() for name in KEY_FIELDS if name in table.cells)
            episodes = first_alike(keys, table.size)
            if "step_id" not in table.cells and not table.stepless.all():
                self._count("copies", copied_rows(batch, table, episodes), table)
            if is_sampled:
                self._files_sampled += 1
                records = batch.first_records()
                self._check_guesses(records, table)
                if not table.joined.any():
                    self._check_players(records, table, episodes[: len(records)].tolist())
                self._check_clock(table, episodes)

    def count_faults(self, table: StepTable) -> None:
        """Once the table's ids are filled in."""
        self._counts["rows"] += table.size
        self.end_marks.note(table)
        self._count("results", second_results(table), table)
        self._count("results", steps_with_two_results(table), table)
        self._count("after results", rows_after_results(table), table)
        for field, faults in table.faults.items():
            if not (rows := {row: why for row, why in faults.items() if table.kept[row]}):
                continue
            row, why = min(rows.items())
            first = f"{table.batch.origins(np.array([row]))[0]}: {why}"
            count, first = self._faults.get(field, (0, first))
            self._faults[field] = count + len(rows), first

    def check_cuts(self, file: InputFile, cutter: EpisodeCutter) -> None:
        if cutter.episodes == 1 and not cutter.saw_end_mark:
            self._counts["whole files"] += 1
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
            self._counts["padding"] += cutter.paddings

    def check_ends(self, ends: list[Frame]) -> None:
        """For the pieces of one episode that each end it."""
        rows = [frame for frame in ends if not frame.size]
        for name in ("outcome", "rank", *TOTAL_FIELDS, "role", "opponent"):
            values = list(dict.fromkeys(getattr(frame, name) for frame in rows))
            values = [value for value in values if value not in (None, "")]
            if len(values) > 1:
                self._counts["results"] += 1
                example = f" At {rows[-1].origin}, `{name}` is {values[-1]} after {values[0]}."
                self._examples.setdefault("results", example)
                break
        last_steps = {f.origin.rsplit(" ", 2)[0]: f.step_ids[-8:] for f in ends if f.size}
        outcomes = {(f.step_ids[-8:], f.outcome) for f in ends if f.size and f.outcome}
        self._counts["results"] += len(outcomes) > len(dict(outcomes))
        self._counts["collisions"] += len(set(last_steps.values())) > 1

    def check_repeats(self, frame: Frame) -> None:
        """Count the steps that repeat the id of the one before, and not its values."""
        ids = frame.ids()
        if len(rows := np.flatnonzero(ids[1:] == ids[:-1])):
            differs = np.zeros(len(rows), bool)
            for name, values in frame.arrays().items():
                if name != "timestamp":  # a step that is sent again may be stamped again
                    same = np.isclose(values[rows], values[rows + 1], atol=0, equal_nan=True)
                    differs |= ~same.reshape(len(rows), -1).all(axis=1)
            self._counts["clashes"] += int(differs.sum())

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
        self._counts["episodes"] = len(episodes.match)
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
                self._counts["unmarked"] += int(unended.sum())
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
        if self._where:
            missing = self._unseen - self._names.keys()
            found = set(self._mapper.uses) - missing
            self._mapper.require(found, list(self._names), self._where, sorted(self._fitted))
        for warning in spelled_alike(self._agents):
            self.warn(warning)
        for name in sorted(self._agents):
            if name.casefold() in _NO_NAMES:
                self.warn(
                    Note(
                        f"All players who are called {name!r} count as one agent.", is_caution=True
                    )
                )
        episodes = self._counts["episodes"]
        for text in (
            *self.end_marks.warnings(episodes),
            *self.totals.warnings(episodes),
            *self._holes.warnings(),
        ):
            self.warn(text)
        for field, (count, first) in self._faults.items():
            words = f"`{field}` can't be read in {{}}, and the rest of each counts. "
            self.warn(self._counted(field, count, "row", words, first))
        for kind, (thing, words) in _COUNTED.items():
            if self._counts[kind]:
                self.warn(
                    self._counted(
                        kind, self._counts[kind], thing, words, self._examples.get(kind, "")
                    )
                )

    def _counted(self, kind: str, count: int, thing: str, words: str, example: str) -> Note:
        episodes = self._counts["episodes"]
        if kind in _GRAVE and thing != "episode":  # each may spoil an episode's return
            is_grave = is_much(count, self._counts["rows"]) or are_many(count, episodes)
        else:
            is_grave = kind in (*_GRAVE, *_RESULT_FIELDS) and is_much(count, episodes)
        text = words.replace("{}", f"{count:,} {thing}{'s' * (count != 1)}")
        return Note(text + example, is_grave)

    def _count(self, kind: str, rows: Ints, table: StepTable) -> None:
        self._counts[kind] += len(rows)
        if len(rows) and kind not in self._examples:
            self._examples[kind] = f" The first is {table.batch.origins(rows[:1])[0]}."

    def _check_guesses(self, records: list[dict[str, Any]], table: StepTable) -> None:
        guesses = guess_fields(to_columns_by_path(records)).fields if self._may_guess else {}
        read = table.given | ({"episode_id"} if "match_id" in table.given else set())
        read |= set() if table.where("agent", DEFAULT_NAME).any() else {"agent"}
        columns = {name: guesses[name] for name in _DECISIVE if guesses.get(name)}
        if pairs := [
            f"{(column['from'] if isinstance(column, dict) else column)!r} as `{name}`"
            for name, column in columns.items()
            if name not in read
        ]:
            self.warn(
                Note(
                    "Some columns are not read, and may change the results: `gh-stream init` would "
                    f"read {', '.join(pairs)}. Pass the config that it writes with --config.",
                    is_caution="episode_id" not in read,
                )
            )

    def _check_players(
        self, records: list[dict[str, Any]], table: StepTable, keys: list[int]
    ) -> None:
        """Name the column that tells apart rows which are read as one player's."""
        if not table.has("match_id", "episode_id").any():
            return
        size = len(records)
        ids, outcomes = (table.cells.get(n, Cells.all(None, size)) for n in ("step_id", "outcome"))
        steps = list(zip(keys, ids.at(slice(size)), strict=True))
        results = {pair for pair in zip(keys, outcomes.at(slice(size)), strict=True) if pair[1]}
        overlap = len(results) > len(dict(results)) or (
            len(set(steps)) < size and ("step_id" in table.cells or table.stepless.all())
        )
        tellers = []
        for name in dict.fromkeys(name for record in records for name in record):
            values = [
                str(record[name]) if record.get(name) is not None else "" for record in records
            ]
            pairs = {pair for pair in zip(keys, values, strict=True) if pair[1]}
            uses = self._mapper.uses.get(name, set()) - {"role", "seed"}
            if not uses and len(pairs) > len(dict(pairs)):
                is_player = plain_column(name) in _PLAYER_COLUMNS
                if is_player or (overlap and len(set(zip(steps, values, strict=True))) == size):
                    tellers.append((not is_player, len(set(values)), name))
        if tellers:
            name = min(tellers)[2]
            self.warn(
                Note(
                    f"Rows that differ in {name[:60]!r} are read as one player's episode. If "
                    f"they are several players, put `episode_id: [match_id, {name[:60]}]` under "
                    "`fields`, or map it to `agent`; if several runs, to `run_id`.",
                    is_caution=True,
                )
            )

    def _check_clock(self, table: StepTable, episodes: Ints) -> None:
        origin = self._mapper.origins.get("timestamp")
        times = table.arrays.get("timestamp")
        if times is None or (origin and origin.ticks_a_second) or table.stepless.all():
            return
        order = episodes.argsort(kind="stable")
        times = np.where(np.isfinite(times), times, np.nan)[order]
        gaps = np.diff(times)[np.diff(episodes[order]) == 0]
        gaps = gaps[gaps > 0]
        if len(gaps) and not UNIX_SECONDS[0] <= np.nanmax(times) < UNIX_SECONDS[1]:
            column = origin.paths[0] if origin and origin.paths else "timestamp"
            gap = float(np.median(gaps))
            is_recent_day = _DAY_NUMBERS[0] < np.nanmin(times) <= np.nanmax(times) < _DAY_NUMBERS[1]
            if is_recent_day and gap < 0.01 and not table.batch.has_no_header:
                self.warn(
                    "Timestamps are read as seconds, but look like a spreadsheet's day numbers. If "
                    "they are, format the column as ISO 8601 times."
                )
            elif gap >= (500 if (gaps % 1).any() else 10) or column.endswith(("ms", "_us", "_ns")):
                self.warn(
                    f"Timestamps are read as seconds, which puts {gap:,g} s between steps. If they "
                    f"are milliseconds, add `timestamp: {{from: {column}, unit: ms}}` to `fields`."
                )


def _paths(record: dict[str, Any], parent: str = "") -> Iterator[str]:
    for name, value in record.items():
        yield parent + name
        if isinstance(value, dict) and parent.count(".") < 3:
            yield from _paths(value, f"{parent}{name}.")
