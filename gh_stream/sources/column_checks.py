"""Notice columns that a log lacks, that are not read, or that mean something else."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from gh_stream.errors import GhStreamError
from gh_stream.records.batch import Cells
from gh_stream.records.frame import Ints
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.notes import Note
from gh_stream.records.spelling import UNIX_SECONDS
from gh_stream.records.step_table import StepTable
from gh_stream.sources.column_names import plain_column
from gh_stream.sources.files import InputFile
from gh_stream.sources.guessing import guess_fields, to_columns_by_path
from gh_stream.sources.mapped_batch import MappedBatch
from gh_stream.sources.mapping import OUR_KEYS, Mapper

_DAY_NUMBERS = (40_000, 55_000)  # the years 2009 to 2050, in a spreadsheet
_PLAYER_COLUMNS = ("role", "slot", "playerslot", "seat", "player", "playerid", "agentid")
_DECISIVE = ("agent", "match_id", "episode_id", "step_id", "reward", "outcome", "terminated")


class ColumnChecks:
    def __init__(self, mapper: Mapper, warn: Callable[[Note | str], None], may_guess: bool) -> None:
        self._mapper, self._warn, self._may_guess = mapper, warn, may_guess
        self._unseen = {
            path
            for m in mapper.mappings
            for name, o in m.origins.items()
            for path in (name, *o.paths)
        }
        self._fitted = set() if mapper.has_mappings else {0}  # the mappings that made rows
        self._names: dict[str, None] = {}
        self._where = ""

    def check_names(self, file: InputFile, batch: MappedBatch, is_first: bool) -> None:
        """JSON has no header, and one shard may lack a rare key, so `finish` has the last word."""
        from gh_stream.sources.trainer_progress import RETURN_COLUMNS  # a server needs no Arrow

        self._unseen -= batch.found(self._unseen)
        self._fitted.update(batch.fitted)
        if (
            is_first
            and self._may_guess
            and batch.size
            and not batch.record(0).keys().isdisjoint(RETURN_COLUMNS)
        ):
            raise GhStreamError(f"{file} holds a trainer's means: pass --source rllib or sb3")
        is_table = is_first and batch.size and not batch.has_no_header
        if is_table and (column := self._mapper.list_in(batch.record(0))):
            text = f"Column {column!r} holds rows, which a table gives only to a mapping with "
            file.warn(Note(f"{text}`each: {column}`. They are left out.", is_caution=True))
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

    def check_sample(self, table: StepTable, episodes: Ints) -> None:
        """Look at a file's first rows. `episodes` has a number for each row's episode."""
        records = table.batch.first_records()
        self._check_guesses(records, table)
        if not table.joined.any():
            self._check_players(records, table, episodes[: len(records)].tolist())
        self._check_clock(table, episodes)

    def finish(self) -> None:
        """Refuse a log in which a mapped column never came."""
        if self._where:
            missing = self._unseen - self._names.keys()
            found = set(self._mapper.uses) - missing
            self._mapper.require(found, list(self._names), self._where, sorted(self._fitted))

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
            self._warn(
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
            self._warn(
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
                self._warn(
                    "Timestamps are read as seconds, but look like a spreadsheet's day numbers. If "
                    "they are, format the column as ISO 8601 times."
                )
            elif gap >= (500 if (gaps % 1).any() else 10) or column.endswith(("ms", "_us", "_ns")):
                self._warn(
                    f"Timestamps are read as seconds, which puts {gap:,g} s between steps. If they "
                    f"are milliseconds, add `timestamp: {{from: {column}, unit: ms}}` to `fields`."
                )


def _paths(record: dict[str, Any], parent: str = "") -> Iterator[str]:
    for name, value in record.items():
        yield parent + name
        if isinstance(value, dict) and parent.count(".") < 3:
            yield from _paths(value, f"{parent}{name}.")
