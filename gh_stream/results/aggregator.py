"""Merge running totals into each game's table. Sending the same totals twice changes nothing."""

import logging
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from math import nan
from operator import attrgetter

import numpy as np

from gh_stream.config import Config
from gh_stream.records.frame import Ints
from gh_stream.records.identity import POINTS, EpisodeKey
from gh_stream.records.judging import REVIEW_METRIC, Judgement
from gh_stream.records.removal import Removal
from gh_stream.records.totals import (
    EpisodeTotals,
    PlayerTotals,
    Progress,
    Status,
    Sum,
    Tallies,
    Totals,
)
from gh_stream.results.chunks import Chunk, pack, unpack
from gh_stream.results.early_training import EarlyTraining
from gh_stream.results.episodes import COLUMNS, Episodes
from gh_stream.results.forfeits import mark_forfeits
from gh_stream.results.lost_steps import void_partial_episodes
from gh_stream.results.migration import Version1Names, migrate
from gh_stream.results.reading import Results
from gh_stream.results.removal import idle_agents, rows_to_remove
from gh_stream.results.rolling import surplus_rows
from gh_stream.results.table import ResultsTable
from gh_stream.scoring.catalog import Catalog, decision_definition
from gh_stream.state import Recent, State

logger = logging.getLogger(__name__)

MAX_EPISODES_IN_MATCH = 1_024  # of one agent
_AGENTS_KEPT_IN_FULL = 20
_MOST_PARTS = 1_024
_COPIED = [name for name in EpisodeTotals.__struct_fields__ if name in COLUMNS and name != "whole"]
_copied = attrgetter(*_COPIED)


class Aggregator:
    """With `is_live=False` every match is kept and is in the rows, as for finished logs."""

    def __init__(self, config: Config, state: State, is_live: bool = True) -> None:
        self.config, self.is_live = config, is_live
        self.lock = threading.RLock()
        self.tables: dict[str, ResultsTable] = {}
        self._catalog = Catalog(config)
        self._judge_trouble = ""  # not stored: JUDGE says it again after each failed call
        self._version_1 = Version1Names(self._catalog)
        self.early_training = EarlyTraining(state)
        self._progress = state.table("partitions", str, Progress)
        self._counts = state.table("counts", str, float)
        remembered = config.limits.finished_episodes
        self._gone: Recent[tuple[str, str, str, int, str]] = Recent(state, "rolled out", remembered)
        self._judged: Recent[tuple[EpisodeKey, str]] = Recent(state, "judged", remembered)
        self._chunks, stored = state.keys_only(
            "results", tuple[str, int], Chunk, lambda key: pack(self.tables[key[0]].chunk(key[1]))
        )
        by_game = defaultdict(list)
        for key in sorted(stored):
            by_game[key[0]].append(stored.pop(key))
        for game, chunks in by_game.items():
            self._open(game, unpack(chunks, partial(self._version_1.rename, game)))
        self._clock = max((t.columns.changed_at.max() for t in self.tables.values()), default=0.0)
        self._changed: defaultdict[str, set[int]] = defaultdict(set)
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
            by_game: defaultdict[str, dict[int, EpisodeTotals]] = defaultdict(dict)
            for episode in totals.episodes:
                self._offer(episode, by_game[episode.episode.game])
            for game, episodes in by_game.items():
                if episodes:
                    self._set_episodes(self.tables[game], episodes, totals.layouts)
            for player in totals.players:
                self._set_player(player)
            for judgement in totals.verdicts:
                self._add_judgement(judgement)
            if totals.judge_trouble is not None:
                self._judge_trouble = totals.judge_trouble
            if new := totals.progress:
                old = self._progress.get(new.source)
                if old is None or (new.envelopes, new.clock) > (old.envelopes, old.clock):
                    self._progress[new.source] = new
            for game in list(self._changed):
                table, rows = self.tables[game], list(self._changed.pop(game))
                if totals.position:
                    table.columns.partition[rows], table.columns.offset[rows] = totals.position
                self._finish_update(table, rows)
            for removal, game in product(totals.removals, list(self.tables)):
                if game in self.tables:
                    table = self.tables[game]
                    chosen = rows_to_remove(removal, game, table.columns.take(slice(table.size)))
                    self.remove(game, np.flatnonzero(chosen))
                    self.early_training.forget(game, partial(rows_to_remove, removal, game))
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

    def remove(self, game: str, rows: Ints) -> None:
        """Take rows out of a table for good: totals of theirs that come again are ignored."""
        table = self.tables[game]
        names = ("run_id", "match_id", "block", "agent")
        columns = [getattr(table.columns, name)[rows].tolist() for name in names]
        for run_id, match_id, block, agent in zip(*columns, strict=True):
            self._gone.add((game, run_id, match_id, block, agent))
        table.remove(rows)
        for agent in set(columns[-1]) - table.rows_of_agent.keys():
            del self._quietest_first[game, agent]
            self.early_training.forget(game, partial(rows_to_remove, Removal(agent=agent), game))
        if np.count_nonzero(table.all_rows()) <= 0.95 * table.size:
            table.sweep()
        if not table.size:
            del self.tables[game]
            self._sweep_at.pop(game, None)

    def _open(self, game: str, rows: Episodes) -> ResultsTable:
        def on_change(chunk: int, has_rows: bool) -> None:
            if has_rows:
                self._chunks[game, chunk] = None
            else:
                del self._chunks[game, chunk]

        self.tables[game] = ResultsTable(game, rows, on_change)
        return self.tables[game]

    def _row(self, key: EpisodeKey, block: int = 0) -> int | None:
        """The episode's row, added if it is new. None for one that is left out."""
        table = self.tables.get(key.game)
        row, others = table.find(key, block) if table else (None, [])
        if row is not None:
            return row
        if len(others) >= MAX_EPISODES_IN_MATCH:
            self._count("left out")
            return None
        if self.is_live and (key.game, key.run_id, key.match_id, block, key.agent) in self._gone:
            return None
        self._quietest_first[key.game, key.agent] = None
        self._quietest_first.move_to_end((key.game, key.agent))
        return (table or self._open(key.game, Episodes.blank(0))).add(key, block, others)

    def _offer(self, new: EpisodeTotals, newest: dict[int, EpisodeTotals]) -> None:
        if (row := self._row(new.episode, new.block)) is None:
            return
        columns = self.tables[new.episode.game].columns
        if new.first_id is not None and new.first_id not in (parts := columns.parts[row]):
            columns.parts[row] = (*parts, new.first_id)[:_MOST_PARTS]
            if 0 < len(parts) < _MOST_PARTS and not new.block:
                self._count("further parts")
        if not new.whole or len(columns.parts[row]) > 1:
            columns.whole[row] = False
            self._changed[new.episode.game].add(row)
        old = newest.get(row)
        known = (old.records, old.status) if old else (columns.steps[row], columns.status[row])
        if (new.records, new.status) > known:
            newest[row] = new

    def _set_episodes(
        self,
        table: ResultsTable,
        episodes: Mapping[int, EpisodeTotals],
        layouts: Mapping[str, Sequence[str]],
    ) -> None:
        rows, totals = list(episodes), list(episodes.values())
        values = dict(zip(_COPIED, zip(*map(_copied, totals), strict=True), strict=True))
        shared: dict[object, object] = {}  # equal values are kept once
        table.set(
            rows,
            values
            | {
                "steps": [each.records for each in totals],
                "points": [POINTS[each.outcome] for each in totals],
                "forfeit": [False] * len(rows),
                "fields": [shared.setdefault(fields, fields) for fields in values["fields"]],
                "labels": [shared.setdefault((*d.items(), None), d) for d in values["labels"]],
            },
        )
        by_layout: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        for row, each in episodes.items():
            for layout, sums in each.sums.items():
                by_layout[layout][row] = sums
        for layout, stored in by_layout.items():
            cells = np.frombuffer(b"".join(stored.values()), "<f8")
            cells = cells.reshape(len(stored), -1, len(Sum))
            definitions = layouts.get(layout) or [
                self._version_1.rename(table.game, f"{layout}#{at}") for at in range(cells.shape[1])
            ]
            table.set_scores(list(stored), definitions, cells)
        self._changed[table.game].update(rows)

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
        self._changed[table.game].add(row)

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
            self._changed[key.game].add(row)

    def _finish_update(self, table: ResultsTable, rows: list[int]) -> None:
        """Work out what follows from the rows that have changed."""
        columns, at = table.columns, np.array(rows)
        columns.changed_at[at] = self._clock
        columns.seen_at[at] = time.time() if self.is_live else nan
        players: Iterable[PlayerTotals | None] = columns.decisions[at].tolist()
        is_deciding = [bool(player and player.status is Status.OPEN) for player in players]
        columns.running[at] = (columns.status[at] == Status.OPEN) | is_deciding
        touched, are_whole = set(rows), columns.whole[: table.size].all()
        for match in set(zip(columns.run_id[at], columns.match_id[at], strict=True)):
            in_match = table.rows_of_match(*match)
            if not (are_whole or columns.whole[in_match].all()):
                touched.update(in_match)
                void_partial_episodes(table, in_match, self._catalog)
            if len(in_match) > 1 and (columns.points[in_match] == 1).any():
                touched.update(in_match)
                if np.isnan(columns.points[in_match]).any():
                    mark_forfeits(table, in_match, self._catalog)
        table.touch(touched)
        if self.is_live and table.size >= self._sweep_at.get(table.game, 0):
            kept = self.config.limits.kept_matches
            kept = min(kept, kept * _AGENTS_KEPT_IN_FULL // len(self._quietest_first))
            if len(surplus := surplus_rows(table, self.config.rolling_matches, kept)):
                self.early_training.add(table.game, table.columns.copy(surplus), kept // 4)
                self.remove(table.game, surplus)
            self._sweep_at[table.game] = table.size * 11 // 10 + 16

    def _count(self, name: str, amount: float = 1.0) -> None:
        self._counts[name] = self._counts.get(name, 0.0) + amount
