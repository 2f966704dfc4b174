"""What a batch has recorded and not yet sent, and how that becomes a `FrameBatch`."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gh_stream.records.columns import VECTOR_NAMES, action_code, stacked
from gh_stream.records.frame import ENDS, Bools, Floats, Frame, Ints, Objects, pack_columns
from gh_stream.records.frame_batch import FACTS, NO_EPISODE, FrameBatch
from gh_stream.records.identity import EpisodeKey, MatchKey
from gh_stream.records.slots import boxed
from gh_stream.records.spans import objects
from gh_stream.stats.grouping import group, rows_by_group

RUNNING = len(ENDS)  # in place of a place in `ENDS`
_REMIND_SECONDS = 10.0  # well within the silence after which an evaluator abandons a match
_ENDS = objects([*ENDS, None])
_OUTCOMES = objects(["loss", "draw", "win", None])  # by twice the points


@dataclass(frozen=True, eq=False)
class Labelling:
    """What is said of the matches that begin: by fact, a value for each environment and seat."""

    facts: dict[str, Objects]


class Matches(NamedTuple):
    """An entry a match. The last five have a column for each seat."""

    number: Ints
    environment: Ints
    labelling: Objects
    is_sampled: Bools
    end: Ints
    lengths: Ints
    returns: Floats  # NaN where no reward was given
    luck: Floats  # of a match that sends no steps; NaN where none was given
    points: Floats
    rank: Floats


class Moves(NamedTuple):
    """An entry a step. An episode's number is that of its match times the seats, plus its seat."""

    episode: Ints
    step_id: Ints
    columns: dict[str, NDArray[Any]]
    flags: dict[str, Bools]

    def take(self, rows: Ints) -> "Moves":
        return Moves(
            self.episode[rows],
            self.step_id[rows],
            {name: column.take(rows, axis=0) for name, column in self.columns.items()},
            {name: mask[rows] for name, mask in self.flags.items()},
        )


class Rewards(NamedTuple):
    """Rewards that a player got on another's move. Each goes to the player's own step before."""

    episode: Ints
    step_id: Ints
    value: Floats


@dataclass
class Packed:
    batch: FrameBatch
    next_match: int  # all earlier ones had begun by then
    lost: int  # steps that are left out, since their match had lost others


@dataclass(eq=False)
class BatchTrack:
    """The game's thread adds to the lists, under `lock`. Any thread may `pack`, one at a time."""

    first_match: MatchKey  # each match's id is this one's, and its number
    seats: int
    running: Callable[[], Matches]
    lock: threading.RLock = field(default_factory=threading.RLock)
    moves: list[Moves] = field(default_factory=list)
    rewards: list[Rewards] = field(default_factory=list)
    ended: list[Matches] = field(default_factory=list)
    action_names: set[str] = field(default_factory=set)
    next_match: int = 0
    lost_below: int = 0  # the matches with lower numbers have lost steps
    on_batch: Callable[[FrameBatch], None] | None = None  # sees each batch as it is packed
    _announced_below: int = 0
    _reminded_at: float = field(default_factory=time.monotonic)

    def pack(self) -> Packed:
        """A player's latest step in a running match stays here, as rewards may yet be added."""
        with self.lock:
            recorded, rewards, ended = self.moves, self.rewards, self.ended
            self.moves, self.rewards, self.ended = [], [], []
            matches, next_match = _joined([*ended, self.running()]), self.next_match
            action_names, self.action_names = sorted(self.action_names), set()
        matches = _take(matches, matches.number.argsort())
        moves = _joined_moves(recorded)
        order = moves.episode.argsort(kind="stable")
        unclaimed = _add_rewards(moves, order, _joined(rewards)) if rewards else None

        episodes = moves.episode[order]
        is_running = matches.end[matches.number.searchsorted(episodes // self.seats)] == RUNNING
        stays = is_running & (np.diff(episodes, append=-1) != 0) & (self.seats > 1)
        is_lost = episodes < self.lost_below * self.seats
        with self.lock:
            self.moves.insert(0, staying := moves.take(order[stays & ~is_lost]))
            self.action_names.update(_names_in(staying, action_names))
            if unclaimed:
                waits = np.isin(
                    unclaimed.episode // self.seats, matches.number[matches.end == RUNNING]
                )
                self.rewards.insert(0, _take(unclaimed, waits))
        matches = _take(matches, matches.number >= self.lost_below)
        is_announced = self._to_announce(matches, next_match)
        batch = self._as_batch(moves.take(order[~stays & ~is_lost]), matches, is_announced)
        batch.steps.action_names = action_names
        if self.on_batch and len(batch):
            self.on_batch(batch)
        return Packed(batch, next_match, int(is_lost.sum()))

    def lose(self, packed: Packed) -> FrameBatch:
        """Give up the matches that these steps were of. It returns the frames that abandon them."""
        self.lost_below, batch = packed.next_match, packed.batch
        sizes = np.array(batch.sizes, np.int64)
        stepped = np.flatnonzero(sizes)
        was_begun = stepped[batch.steps.ids()[(sizes.cumsum() - sizes)[stepped]] > 0]
        keys = [batch.episodes[at] for at in was_begun.tolist()]
        return FrameBatch(keys, [0] * len(keys), Frame(NO_EPISODE), end=["abandoned"] * len(keys))

    def _to_announce(self, matches: Matches, next_match: int) -> Bools:
        """The running matches that send no steps, when they are new and then now and again.

        An evaluator that heard only of their ends would take the short ones for the first to begin.
        """
        since, self._announced_below = self._announced_below, next_match
        if time.monotonic() - self._reminded_at > _REMIND_SECONDS:
            since, self._reminded_at = 0, time.monotonic()
        return (matches.end == RUNNING) & ~matches.is_sampled & (matches.number >= since)

    def _as_batch(self, moves: Moves, matches: Matches, is_announced: Bools) -> FrameBatch:
        """A frame for each episode that has steps here, has ended or is announced."""
        places = matches.number.searchsorted(moves.episode // self.seats)
        cells = places * self.seats + moves.episode % self.seats
        sizes = np.bincount(cells, minlength=matches.lengths.size).reshape(-1, self.seats)
        has_result = matches.end < ENDS.index("abandoned")
        # With no result, a player that has not moved has no episode.
        is_told = (matches.end != RUNNING) | is_announced
        match, seat = np.nonzero(
            (sizes > 0) | has_result[:, None] | (is_told[:, None] & (matches.lengths > 0))
        )

        facts = _facts(matches, match, seat)
        game, run_id, stem = (
            self.first_match.game,
            self.first_match.run_id,
            self.first_match.match_id,
        )
        match_ids = objects([f"{stem}-{number}" for number in matches.number.tolist()])[match]
        episode_ids = objects(map(str, range(self.seats)))[seat]
        names = match_ids.tolist(), facts.pop("agent"), episode_ids.tolist()
        keys = list(map(EpisodeKey, repeat(game), repeat(run_id), *names))

        flags = {name: np.flatnonzero(mask).tolist() for name, mask in moves.flags.items()}
        steps = Frame(NO_EPISODE, moves.step_id.astype("<i8").tobytes())
        if steps.size:
            steps.columns, steps.buffers = pack_columns(moves.columns)
            steps.flags = {name: rows for name, rows in flags.items() if rows}
        results = _results(matches, match, seat, has_result[match])
        return FrameBatch(keys, sizes[match, seat].tolist(), steps, **facts, **results)


def _names_in(moves: Moves, names: list[str]) -> Iterable[str]:
    """Those of these names of actions that the moves have."""
    actions = [moves.columns[field] for field in VECTOR_NAMES if field in moves.columns]
    return compress(names, np.isin(list(map(action_code, names)), actions)) if names else ()


def _facts(matches: Matches, match: Ints, seat: Ints) -> dict[str, Any]:
    """For each frame, what was said of its match when that began."""
    facts: dict[str, Objects] = {}
    environment = matches.environment[match]
    for own in rows_by_group(group(matches.labelling)[match]):
        for name, values in matches.labelling[match[own[0]]].facts.items():
            if name not in facts:
                facts[name] = np.full(len(match), boxed(FACTS.get(name, "")))
            facts[name][own] = values[environment[own], seat[own]]
    return {"agent": []} | {name: values.tolist() for name, values in facts.items()}


def _results(matches: Matches, match: Ints, seat: Ints, has_result: Bools) -> dict[str, Any]:
    """How each frame's episode ended. One that sends no steps states its return and length."""
    points, rank = matches.points[match, seat], matches.rank[match, seat]
    lengths, returns = matches.lengths[match, seat], matches.returns[match, seat]
    luck = matches.luck[match, seat]
    states_totals = has_result & (~matches.is_sampled[match] | (lengths == 0))
    outcomes = _OUTCOMES[np.nan_to_num(2 * points, nan=-1).astype(np.int64)]
    return {
        "end": _ENDS[matches.end[match]].tolist(),
        "outcome": _where(~np.isnan(points), outcomes),
        "rank": _where(~np.isnan(rank), np.nan_to_num(rank).astype(np.int64)),
        "episode_return": _where(states_totals & np.isfinite(returns), returns),
        "episode_length": _where(states_totals, lengths),
        "luck": _where(has_result & np.isfinite(luck), luck),
    }


def _where(is_given: Bools, values: NDArray[Any]) -> list[Any]:
    if not is_given.any():
        return []
    return list(np.where(is_given, values.astype(object), np.array(None)).tolist())


def _add_rewards(moves: Moves, order: Ints, rewards: Rewards) -> Rewards:
    """It returns those whose player has had no step yet. `order` sorts the moves by episode."""
    episodes = moves.episode[order]
    firsts = episodes.searchsorted(rewards.episode)
    has_step = np.append(episodes, -1)[firsts] == rewards.episode
    firsts = firsts[has_step]
    rows = order[firsts + rewards.step_id[has_step] - moves.step_id[order[firsts]]]
    if len(rows):
        column = moves.columns.setdefault("reward", np.full(len(order), np.nan))
        column[rows[np.isnan(column[rows])]] = 0.0
        np.add.at(column, rows, rewards.value[has_step])
    return _take(rewards, ~has_step)


def _take(table: Any, rows: Ints | Bools) -> Any:
    return table._make(column[rows] for column in table)


def _joined(tables: list[Any]) -> Any:
    return tables[0]._make(map(np.concatenate, zip(*tables, strict=True)))


def _joined_moves(parts: list[Moves]) -> Moves:
    """A field that some parts lack is absent from their steps."""
    parts = [part for part in parts if len(part.episode)]
    sizes, none = [len(part.episode) for part in parts], np.empty(0, np.int64)
    columns = dict.fromkeys(name for part in parts for name in part.columns)
    flags = dict.fromkeys(name for part in parts for name in part.flags)
    return Moves(
        np.concatenate([none, *(part.episode for part in parts)]),
        np.concatenate([none, *(part.step_id for part in parts)]),
        {name: stacked(name, [p.columns.get(name) for p in parts], sizes) for name in columns},
        {name: _joined_flag(name, parts) for name in flags},
    )


def _joined_flag(name: str, parts: list[Moves]) -> Bools:
    return np.concatenate([p.flags.get(name, np.zeros(len(p.episode), np.bool_)) for p in parts])
