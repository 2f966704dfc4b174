"""Merge running totals into each game's table. Sending the same totals twice changes nothing."""

import logging
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import product, repeat
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gh_stream.config import Config
from gh_stream.records.frame import Bools, Ints
from gh_stream.records.identity import EpisodeKey, stable_hashes
from gh_stream.records.judging import REVIEW_METRIC, Judgement
from gh_stream.records.removal import Removal
from gh_stream.records.spans import objects
from gh_stream.records.totals import PlayerTotals, Progress, Tallies, Totals
from gh_stream.records.totals_batch import LISTS, NUMBERS, Status, Sum, TotalsBatch, read_sums
from gh_stream.results.chunks import Chunk, pack, unpack
from gh_stream.results.early_training import EarlyTraining
from gh_stream.results.episodes import COLUMNS, Episodes
from gh_stream.results.implied_results import imply_results, lift_implied_results
from gh_stream.results.lost_steps import void_partial_episodes
from gh_stream.results.memory import matches_to_keep
from gh_stream.results.migration import Version1Names, migrate
from gh_stream.results.reading import Results
from gh_stream.results.removal import idle_agents, rows_to_remove, without_opponent
from gh_stream.results.rolling import surplus_rows
from gh_stream.results.table import NO_ROOM, ResultsTable
from gh_stream.scoring.catalog import Catalog, decision_definition
from gh_stream.state import Recent, State
from gh_stream.stats.grouping import rows_by_group

logger = logging.getLogger(__name__)

_MOST_PARTS = 1_024
_COPIED = [name for name in NUMBERS.names or () if name in COLUMNS and name != "whole"]


class Aggregator:
    """With `is_live=False` every match is kept and is in the rows, as for finished logs.

    `is_in_order` says that episodes come in the order in which they were played.
    """

    def __init__(
        self, config: Config, state: State, is_live: bool = True, is_in_order: bool = True
    ) -> None:
        self.config, self.is_live, self.is_in_order = config, is_live, is_in_order
        self.lock = threading.RLock()
        self.tables: dict[str, ResultsTable] = {}
        self.on_change: Callable[[ResultsTable, Ints], None] | None = None  # hears of changed rows
        self._catalog = Catalog(config)
        self._judge_trouble = ""  # not stored: JUDGE says it again after each failed call
        self._version_1 = Version1Names(self._catalog)
        self.early_training = EarlyTraining(state)
        self._progress = state.table("partitions", str, Progress)
        self._counts = state.table("counts", str, float)
        remembered = config.limits.finished_episodes
        self._gone: Recent[tuple[str, str, str, int, str]] = Recent(state, "rolled out", remembered)
        self._judged: Recent[tuple[EpisodeKey, str]] = Recent(state, "judged", remembered)
        self._chunks, stored = state.keys_only("results", tuple[str, int], Chunk, self._packed)
        by_game = defaultdict(list)
        for key in sorted(stored):
            by_game[key[0]].append(stored.pop(key))
        for game, chunks in by_game.items():
            self._open(game, unpack(chunks, partial(self._version_1.rename, game)))
        last_changes = (table.columns.changed_at.max() for table in self.tables.values())
        self._clock = float(max(last_changes, default=0.0))
        self._changed: defaultdict[str, list[Ints]] = defaultdict(list)
        self._sweep_at: dict[str, int] = {}
        last_seen = {
            (game, agent): table.columns.changed_at[rows[-1]]
            for game, table in self.tables.items()
            for agent, rows in table.rows_of_agent.items()
        }
        self._quietest_first = OrderedDict.fromkeys(sorted(last_seen, key=last_seen.__getitem__))
        totals, judgements = migrate(state, self._version_1)
        self.apply(totals)
        for judgement in judgements:
            self._attach(judgement)
        self.apply(Totals())

    def apply(self, totals: Totals) -> None:
        with self.lock:
            for batch in totals.batches:
                self._set_episodes(batch)
            for player in totals.players:
                self._set_player(player)
            for judgement in totals.verdicts:
                self._add_judgement(judgement)
            if totals.judge_trouble is not None:
                self._judge_trouble = totals.judge_trouble
            if new := totals.progress:
                self._progress[new.source] = new.after(self._progress.get(new.source))
            for game in list(self._changed):
                table, rows = self.tables[game], np.unique(np.concatenate(self._changed.pop(game)))
                if totals.position:
                    table.columns.partition[rows], table.columns.offset[rows] = totals.position
                self._finish_update(table, rows)
            for removal, game in product(totals.removals, list(self.tables)):
                if game in self.tables:
                    self._forget(game, removal)
            while self.is_live and len(self._quietest_first) > self.config.limits.agents:
                game, agent = next(iter(self._quietest_first))
                self.remove(game, np.array(self.tables[game].rows_of_agent[agent]))
                self._count("retired")

    def pass_time(self, seconds: float) -> None:
        with self.lock:
            self._clock += seconds
            for game, table in list(self.tables.items()):
                if idle := list(idle_agents(self.config, table, self._clock)):
                    logger.info("Retiring from %s, after `retire_after_days`: %s", game, idle)
                    self.remove(game, np.concatenate([table.rows_of_agent[a] for a in idle]))

    def results(self) -> Results:
        with self.lock:
            versions = {
                (game, agent): version
                for game, table in self.tables.items()
                for agent, version in table.versions.items()
            }
            progress = tuple(self._progress.values())
            return Results(
                versions, progress, dict(self._counts), self._clock, self, self._judge_trouble
            )

    def holding(self, games: Mapping[str, Episodes]) -> "Aggregator":
        """Another aggregator, which has just these rows and is only read."""
        other = Aggregator(self.config, State(), is_live=False, is_in_order=self.is_in_order)
        for game, rows in games.items():
            if len(rows):
                other._open(game, rows)
        return other

    def remove(self, game: str, rows: Ints) -> None:
        """Take rows out of a table for good: totals of theirs that come again are ignored."""
        table = self.tables[game]
        columns = table.columns.take(rows)
        places = columns.run_id, columns.match_id, columns.block, columns.agent
        self._gone.add_hashes(_hashes_of_places(game, *places))
        table.remove(rows)
        for agent in set(places[-1].tolist()) - table.rows_of_agent.keys():
            del self._quietest_first[game, agent]
            self.early_training.forget(game, Removal(agent=agent), is_erased=False)
        if np.count_nonzero(table.all_rows()) <= 0.95 * table.size:
            table.sweep()
        if not table.size:
            del self.tables[game]
            self._sweep_at.pop(game, None)

    def _forget(self, game: str, removal: Removal) -> None:
        """Leave no row that names it, not even a hidden one, since those are stored too."""
        table = self.tables[game]
        chosen = rows_to_remove(removal, game, table.columns.take(slice(table.size)))
        self.remove(game, np.flatnonzero(chosen))
        self.early_training.forget(game, removal, is_erased=True)
        table.sweep()
        opponents = without_opponent(removal, game, table.columns)
        table.touch(np.flatnonzero(opponents != table.columns.opponent))
        table.columns.opponent[:] = opponents

    def _packed(self, chunks: Sequence[tuple[str, int]]) -> Iterator[Chunk]:
        return (pack(self.tables[game].chunk(number)) for game, number in chunks)

    def _open(self, game: str, rows: Episodes) -> ResultsTable:
        def on_change(chunk: int, has_rows: bool) -> None:
            if has_rows:
                self._chunks[game, chunk] = None
            else:
                del self._chunks[game, chunk]

        self.tables[game] = ResultsTable(game, rows, on_change)
        return self.tables[game]

    def _rows(self, game: str, keys: list[EpisodeKey], blocks: Ints) -> Ints:
        """Each episode's row, added if it is new. Below 0 for one that is left out."""
        table = self.tables.get(game) or self._open(game, Episodes.blank(0))
        are_gone = partial(self._are_gone, game) if self._gone else None
        size, rows = table.size, table.place(keys, blocks, are_gone)
        if left_out := int(np.count_nonzero(rows == NO_ROOM)):
            self._count("left out", left_out)
        newcomers = table.columns.agent[size : table.size].tolist()
        for agent in reversed(dict.fromkeys(reversed(newcomers))):
            self._quietest_first[game, agent] = None
            self._quietest_first.move_to_end((game, agent))
        if not table.size:
            del self.tables[game]
        return rows

    def _row(self, key: EpisodeKey) -> int | None:
        (row,) = self._rows(key.game, [key], np.zeros(1, np.int64)).tolist()
        return row if row >= 0 else None

    def _are_gone(self, game: str, *places: NDArray[Any]) -> Bools:
        return self._gone.has_hashes(_hashes_of_places(game, *places))

    def _set_episodes(self, batch: TotalsBatch) -> None:
        game, numbers = batch.episodes[0].game, batch.read_numbers()
        all_rows = self._rows(game, batch.episodes, numbers["block"])
        if not len(placed := np.flatnonzero(all_rows >= 0)):
            return
        table = self.tables[game]
        self._note_parts(table, all_rows[placed], numbers[placed])
        chosen = placed[_newest(table.columns, all_rows[placed], numbers[placed])]
        if not len(chosen):
            return
        if len(chosen) < len(batch):
            batch, numbers = batch.take(chosen), numbers[chosen]

        rows = all_rows[chosen]
        lift_implied_results(table, rows, self._catalog)
        for name in _COPIED:
            getattr(table.columns, name)[rows] = numbers[name]
        table.columns.fields[rows] = objects(map(_shared, batch.field_sets))[numbers["field_set"]]
        values = {name: getattr(batch, name) for name in LISTS if getattr(batch, name)}
        if any(batch.labels):
            shared: dict[object, object] = {}  # equal values are kept once
            values["labels"] = [shared.setdefault((*each.items(),), each) for each in batch.labels]
        table.set(rows, values)
        for name, luck in batch.luck.items():
            getattr(table.columns, name)[rows] = np.frombuffer(luck, "<f8")
        for definition, sums in batch.sums.items():
            table.update_scores(rows, self._version_1.rename(game, definition), read_sums(sums))
        self._changed[game].append(rows)

    def _note_parts(self, table: ResultsTable, rows: Ints, numbers: NDArray[Any]) -> None:
        """An episode is not whole if SCORE says so, or if several partitions each have a part."""
        parts, is_whole = table.columns.parts, numbers["whole"].copy()
        first_ids, places = np.unique(numbers["first_id"], return_inverse=True)
        own_part = objects(_with_part((), first_id) for first_id in first_ids.tolist())[places]
        first = np.flatnonzero(numbers["has_first_id"] & ~parts[rows].astype(np.bool_))[::-1]
        parts[rows[first]] = own_part[first]
        for at in np.flatnonzero(numbers["has_first_id"] & (parts[rows] != own_part)).tolist():
            known, (first_id,) = parts[rows[at]], own_part[at]
            if first_id not in known:
                if len(known) < _MOST_PARTS and not numbers["block"][at]:
                    self._count("further parts")
                parts[rows[at]] = _with_part(known, first_id)
            is_whole[at] = False
        if not is_whole.all():
            table.columns.whole[rows[~is_whole]] = False
            self._changed[table.game].append(rows[~is_whole])

    def _set_player(self, new: PlayerTotals) -> None:
        if (row := self._row(new.episode)) is None:
            return
        table = self.tables[new.episode.game]
        old = table.columns.decisions[row]
        if old and (new.records, new.status) <= (old.records, old.status):
            return
        table.columns.decisions[row] = new
        table.columns.role[row] = table.columns.role[row] or new.role
        scores = {metric: (own.rule_score, own.decisions) for metric, own in new.sums.items()}
        self._set_tallies(table, row, scores | new.tallies, new.definition)

    def _set_tallies(self, table: ResultsTable, row: int, tallies: Tallies, digest: str) -> None:
        cells = np.zeros((1, len(tallies), len(Sum)))
        for at, (total, count) in enumerate(tallies.values()):
            cells[0, at, : Sum.LENGTH] = total, count, count
        table.set_scores([row], [decision_definition(name, digest) for name in tallies], cells)
        self._changed[table.game].append(np.array([row]))

    def _add_judgement(self, judgement: Judgement) -> None:
        decision = judgement.decision
        if (decision.episode, decision.id) in self._judged:
            return
        self._judged.add((decision.episode, decision.id))
        self._count("verdicts")
        for answer in judgement.answers:
            self._count("prompt tokens", answer.prompt_tokens)
            self._count("completion tokens", answer.completion_tokens)
            if not answer.failure:  # perhaps from another worker than the one that had trouble
                self._judge_trouble = ""
        if judgement.ranks:
            self._add_ranks(judgement)
            return
        if judgement.light_score is not None:
            self._count("light")
            self._count("disagreement", abs(judgement.light_score - decision.score.overall))
        if judgement.panel_score is not None:
            self._count("panel")
            self._count("agreement", judgement.agreement or 0.0)
        lacks_panel = judgement.panel_chance and judgement.panel_score is None
        if judgement.light_score is None or lacks_panel:
            self._count("failed")
        self._attach(judgement)

    def _add_ranks(self, judgement: Judgement) -> None:
        """Each player's row gets its own part of the review of a match."""
        self._count("matches reviewed" if judgement.ranks[0].scores else "failed")
        for player in judgement.ranks:
            if (row := self._row(player.episode)) is None:
                continue
            table = self.tables[player.episode.game]
            table.columns.role[row] = table.columns.role[row] or player.role
            table.columns.judgements[row] += (judgement.of_player(player),)
            tallies = {f"review_{name}": (score, 1) for name, score in player.scores.items()}
            if tallies:
                tallies[REVIEW_METRIC] = sum(player.scores.values()) / len(tallies), 1
            self._set_tallies(table, row, tallies, judgement.rubric_hash)

    def _attach(self, judgement: Judgement) -> None:
        key = judgement.decision.episode
        if (row := self._row(key)) is not None:
            self.tables[key.game].columns.judgements[row] += (judgement,)
            self._changed[key.game].append(np.array([row]))

    def _finish_update(self, table: ResultsTable, rows: Ints) -> None:
        """Work out what follows from the rows that have changed."""
        columns = table.columns
        columns.changed_at[rows] = self._clock
        columns.seen_at[rows] = time.time() if self.is_live else nan
        columns.running[rows] = columns.status[rows] == Status.OPEN
        for row in rows[columns.decisions[rows].astype(bool)].tolist():
            columns.running[row] |= columns.decisions[row].status is Status.OPEN
        changed = np.concatenate([rows, self._settle_matches(table, rows)])
        table.touch(changed)
        if self.on_change:
            self.on_change(table, changed)

        if self.is_live and table.size >= self._sweep_at.get(table.game, 0):
            kept = matches_to_keep(self.tables, table.game, self.config, self._clock)
            if len(surplus := surplus_rows(table, self.config.rolling_matches, kept)):
                size = min(self.config.limits.kept_matches, max(kept.values())) // 4
                self.early_training.add(table.game, table.columns.copy(surplus), size)
                self.remove(table.game, surplus)
            self._sweep_at[table.game] = table.size * 11 // 10 + 16

    def _settle_matches(self, table: ResultsTable, rows: Ints) -> Ints:
        """Void partial episodes and imply results. It returns the rows that may have changed."""
        beside, match = table.rows_beside(rows)
        columns = table.columns
        is_implied = columns.forfeit[beside] | columns.from_team[beside]
        is_missing = np.isnan(columns.points[beside]) | is_implied
        lacks_some = (np.bincount(match, is_missing) > 0) & (np.bincount(match, ~is_missing) > 0)
        lost_steps = np.bincount(match, ~columns.whole[beside]) > 0
        unsettled = np.flatnonzero((lost_steps | lacks_some)[match])
        for own in rows_by_group(match[unsettled]):
            in_match = beside[unsettled[own]].tolist()
            if lost_steps[match[unsettled[own[0]]]]:
                void_partial_episodes(table, in_match, self._catalog)
            imply_results(table, in_match, self._catalog)
        return beside[unsettled]

    def _count(self, name: str, amount: float = 1.0) -> None:
        self._counts[name] = self._counts.get(name, 0.0) + amount


def _hashes_of_places(game: str, *places: NDArray[Any]) -> list[int]:
    """Of rows with these runs, matches, blocks and agents."""
    return list(stable_hashes(zip(repeat(game), *(each.tolist() for each in places))).tolist())


def _newest(columns: Episodes, rows: Ints, numbers: NDArray[Any]) -> Ints:
    """The places of the totals that are newer than their rows. Of several for one, the newest."""
    version = numbers["steps"] * len(Status) + numbers["status"]
    newer = np.flatnonzero(version > columns.steps[rows] * len(Status) + columns.status[rows])
    ranked = newer[np.lexsort((-version[newer], rows[newer]))]
    return np.sort(ranked[np.diff(rows[ranked], prepend=-1) > 0])


@lru_cache(maxsize=256)
def _shared(fields: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for all rows."""
    return fields


@lru_cache(maxsize=64)
def _with_part(parts: tuple[int, ...], first_id: int) -> tuple[int, ...]:
    """Cached, so that rows share the few usual values."""
    return (*parts, first_id)[:_MOST_PARTS]
