"""Which episodes are open, in which slots, and which have gone quiet."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Sequence
from itertools import compress, repeat

import numpy as np

from gh_stream.config import Config
from gh_stream.records.frame import Ints, Objects
from gh_stream.records.identity import EpisodeKey, stable_hashes
from gh_stream.records.removal import Erasure
from gh_stream.records.spans import objects
from gh_stream.records.totals_batch import Status
from gh_stream.scoring.episode_slots import EpisodeSlots, Kind
from gh_stream.scoring.episode_state import EpisodeState
from gh_stream.scoring.finished_episodes import FinishedEpisodes
from gh_stream.scoring.frame_table import Ending, FrameTable
from gh_stream.scoring.holding import HeldSteps
from gh_stream.scoring.layouts import Layouts
from gh_stream.scoring.step_order import last_id_of
from gh_stream.state import Recent, State
from gh_stream.stats.grouping import group, rows_by_group

# An abandoned episode can still carry on, for this many times `abandon_after_seconds`.
RESUMABLE_TIMEOUTS = 12
FINISHED, REFUSED = -1, -2  # in place of a slot
_STORED_AT_ONCE = 1024


class OpenEpisodes:
    def __init__(
        self, config: Config, state: State, counts: Counter[str], layouts: Layouts, wait: float
    ) -> None:
        """Steps that leave a hole behind them are held for `wait` seconds."""
        self._config = config
        self._counts = counts
        self.slots = EpisodeSlots(layouts)
        self.finished = FinishedEpisodes(config, state, counts)
        self.on_close: Callable[[Ints], None] = lambda slots: None
        self.held = HeldSteps(wait, self._last_id)
        # An episode refused in part stays refused, or its return would be wrong. The limit is in
        # the key, so that dead letters can be sent again once it is raised.
        self._refused: Recent[tuple[int, EpisodeKey]] = Recent(
            state, "refused", config.limits.finished_episodes
        )
        self._abandoned: OrderedDict[EpisodeKey, int] = OrderedDict()
        self._slot_of, stored = state.keys_only("episodes", EpisodeKey, EpisodeState, self.stored)
        in_line = sorted(stored.values(), key=lambda episode: episode.heard_at)
        stored.clear()
        while some := in_line[:_STORED_AT_ONCE]:
            del in_line[:_STORED_AT_ONCE]
            self.load(some)

    def __len__(self) -> int:
        return len(self._slot_of) - len(self._abandoned)

    def load(self, episodes: list[EpisodeState]) -> None:
        for episode in episodes:
            tracks = self.slots.layouts.carry_on(episode.key.game, episode.tracks)
            if tracks.keys() != episode.tracks.keys():
                self._slot_of.touch(episode.key)
            episode.tracks = tracks
        keys, slots = [episode.key for episode in episodes], self.slots.load(episodes)
        self.slots["key_hash"][slots] = stable_hashes(keys)
        self._slot_of.update(zip(keys, slots.tolist(), strict=True))
        for episode, slot in zip(episodes, slots.tolist(), strict=True):
            if episode.status is Status.ABANDONED:
                self._abandoned[episode.key] = slot
            self.held.load(episode)

    def stored(self, keys: Sequence[EpisodeKey]) -> Iterator[EpisodeState]:
        for start in range(0, len(keys), _STORED_AT_ONCE):
            for episode in self.slots.stored(self.find(keys[start : start + _STORED_AT_ONCE])):
                self.held.store_in(episode)
                yield episode

    def hear(self, frames: FrameTable, clock: float) -> Ints:
        """The slot of each frame's episode, which is opened if it is new.

        An episode that can't have one is `FINISHED` or `REFUSED`.
        """
        keys = frames.keys.tolist()
        slots = self.find(keys)
        self._resume(slots[slots >= 0])
        if len(unknown := np.flatnonzero(slots < 0)):
            refused = self._open_new(frames, frames.keys[unknown].tolist())
            slots[unknown] = self.find(frames.keys[unknown].tolist())
            if refused:
                slots[[key in refused for key in keys]] = REFUSED
        self.slots["heard_at"][slots[slots >= 0]] = clock
        self._slot_of.changed.update(compress(keys, (slots >= 0).tolist()))
        return slots

    def end(self, slots: Ints, endings: Ints) -> None:
        """They keep their slots until `close`."""
        is_abandoned = endings == Ending.ABANDONED
        self.slots["status"][slots] = np.where(is_abandoned, Status.ABANDONED, Status.ENDED)
        self.slots["is_over"][slots] = True
        self._counts["abandoned"] += int(is_abandoned.sum())

    def close(self, slots: Ints) -> None:
        """Finish these episodes for good, and free their slots."""
        if len(slots):
            self.finished.add(self.slots, slots)
            self.on_close(slots)
            self._slot_of.delete_all(self.slots["key"][slots].tolist())
            self.slots.free(slots)

    def abandon_quiet(self, clock: float) -> Ints:
        """The slots of the episodes that are newly abandoned. Those that have long been, close."""
        slots = np.fromiter(self._slot_of.values(), np.int64, len(self._slot_of))
        silence, timeout = clock - self.slots["heard_at"][slots], self._config.abandon_after_seconds
        is_open = self.slots["status"][slots] == Status.OPEN
        expired = slots[~is_open & (silence >= timeout * RESUMABLE_TIMEOUTS)]
        for key in self.slots["key"][expired]:
            del self._abandoned[key]
        self.close(expired)

        quiet = slots[is_open & (silence >= timeout)]
        keys = self.slots["key"][quiet].tolist()
        self.slots["status"][quiet] = Status.ABANDONED
        self._abandoned.update(zip(keys, quiet.tolist(), strict=True))
        self._slot_of.changed.update(keys)
        self._counts["abandoned"] += len(quiet)
        return quiet

    def forget(self, erasure: Erasure) -> None:
        players, opponents = self.slots["player"], self.slots["opponent"]
        for key, slot in self._slot_of.items():
            if erasure.note(key, players[slot], opponents[slot]):
                opponents[slot] = erasure.shown(key, opponents[slot])
                self._slot_of.touch(key)
        keys = list(filter(erasure.takes, self._slot_of))
        for key in keys:
            self.held.drop(key)
            self._abandoned.pop(key, None)
        slots = self.find(keys)
        self.finished.keys.add_hashes(self.slots["key_hash"][slots].tolist())
        self.finished.forget(erasure.takes)
        self._slot_of.delete_all(keys)
        self.slots.free(slots)

    def open_among(self, keys: Sequence[EpisodeKey]) -> list[EpisodeKey]:
        return [key for key in keys if key in self._slot_of]

    def touch(self, keys: Sequence[EpisodeKey]) -> None:
        """Have those of these episodes that are open stored again."""
        self._slot_of.changed.update(self.open_among(keys))

    def find(self, keys: Sequence[EpisodeKey]) -> Ints:
        return np.fromiter(map(self._slot_of.get, keys, repeat(FINISHED)), np.int64, len(keys))

    def _last_id(self, key: EpisodeKey) -> int | None:
        return last_id_of(self.slots, self._slot_of[key]) if key in self._slot_of else None

    def _resume(self, slots: Ints) -> None:
        is_quiet = (self.slots["status"][slots] == Status.ABANDONED) & ~self.slots["is_over"][slots]
        for slot in np.unique(slots[is_quiet]).tolist():
            del self._abandoned[self.slots["key"][slot]]
            self.slots["status"][slot] = Status.OPEN
            self._counts["abandoned"] -= 1

    def _open_new(self, frames: FrameTable, unknown: list[EpisodeKey]) -> set[EpisodeKey]:
        """Open those that have not finished and have room. It returns those that have none."""
        keys = objects(dict.fromkeys(unknown))
        hashes = stable_hashes(keys)
        is_new = ~self.finished.keys.has_hashes(hashes.tolist())
        keys, hashes = keys[is_new], hashes[is_new]
        if refused := self._without_room(frames, keys):
            has_room = np.array([key not in refused for key in keys], np.bool_)
            keys, hashes = keys[has_room], hashes[has_room]

        slots = self.slots.take_free(len(keys))
        self.slots["key"][slots], self.slots["key_hash"][slots] = keys, hashes
        games = objects([key.game for key in keys.tolist()])
        for own in rows_by_group(group(games)):
            game = games[own[0]]
            self.slots["kind"][slots[own]] = Kind(game, self.slots.layouts.of_new_episodes(game))
        self._slot_of.update(zip(keys.tolist(), slots.tolist(), strict=True))
        self._counts["episodes"] += len(keys)
        return refused

    def _without_room(self, frames: FrameTable, new_keys: Objects) -> set[EpisodeKey]:
        """Go through the frames in order, as each end makes room for a later episode."""
        limit = self._config.limits.open_episodes
        refused = {k for k in new_keys if (limit, k) in self._refused} if self._refused else set()
        count = len(self._slot_of)
        if count + len(new_keys) <= limit:
            return refused
        waiting, playing, evicted = set(new_keys) - refused, set(self._slot_of), []
        is_result = (frames.size == 0) & np.isin(frames.end, (Ending.TERMINATED, Ending.TRUNCATED))
        for key, end, needs_no_room in zip(frames.keys, frames.end, is_result, strict=True):
            if key in waiting:
                waiting.remove(key)
                if len(playing) >= limit and self._abandoned and not needs_no_room:
                    oldest, slot = self._abandoned.popitem(last=False)
                    playing.remove(oldest)
                    evicted.append(slot)
                if len(playing) < limit or needs_no_room:
                    playing.add(key)
                else:
                    refused.add(key)
                    self._refused.add((limit, key))
            if end:
                playing.discard(key)
        self.close(np.array(evicted, np.int64))
        return refused
