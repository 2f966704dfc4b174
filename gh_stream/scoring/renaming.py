"""Give ids of their own to episodes that came under the ids of another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gh_stream.limits import MAX_NAME_CHARS
from gh_stream.records.frame import Frame
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.records.identity import EpisodeKey, stable_hash
from gh_stream.state import Recent, State

MAX_USES = 100  # of one episode's ids
_USE = re.compile(r" \(use ([1-9][0-9]{0,2})\)\Z")


def with_use(match_id: str, use: int) -> str:
    """The id of a later match that was sent under this one.

    >>> with_use("7", 2), with_use("7 (use 2)", 3), with_use("7 (use 3)", 1)
    ('7 (use 2)', '7 (use 3)', '7')
    """
    sent, suffix = _USE.sub("", match_id), f" (use {use})" * (use > 1)
    return sent[: MAX_NAME_CHARS - len(suffix)] + suffix


def family_of(key: EpisodeKey) -> tuple[int, int]:
    """The hash of the key as it was sent, and which use of it this is."""
    found = _USE.search(key.match_id)
    if not found:
        return stable_hash(key), 1
    return stable_hash(replace(key, match_id=with_use(key.match_id, 1))), int(found[1])


class Renaming:
    def __init__(self, state: State, capacity: int, counts: Counter[str]) -> None:
        self._capacity, self._counts = capacity, counts
        self.latest_uses = state.table("latest uses", int, int)  # by family, if it is not 1
        # For an episode, the key alone and the key with each role that it has had.
        self._roles: Recent[tuple[object, ...]] = Recent(state, "roles", 2 * capacity)

    def begin_use(self, family: int, use: int) -> None:
        """From now on, the family's frames go to this use."""
        self.latest_uses[family] = use
        if len(self.latest_uses) > self._capacity:
            del self.latest_uses[next(iter(self.latest_uses))]

    def by_role(self, arrivals: Iterable[Frame | FrameBatch]) -> Iterator[Frame | FrameBatch]:
        """Where an episode has only its match's id, each further role is an episode of its own."""
        keys: dict[tuple[EpisodeKey, str], EpisodeKey] = {}
        for item in arrivals:
            if isinstance(item, Frame) and item.role:
                if (item.episode, item.role) not in keys:
                    keys[item.episode, item.role] = self._key_of_role(item.episode, item.role)
                key = keys[item.episode, item.role]
                yield item if key == item.episode else replace(item, episode=key)
            else:
                yield item

    def by_use(self, arrivals: Iterable[Frame | FrameBatch]) -> list[Frame | FrameBatch]:
        if not self.latest_uses:
            return list(arrivals)
        return [
            replace(item, episode=self._latest(item.episode))
            if isinstance(item, Frame)
            else replace(item, episodes=list(map(self._latest, item.episodes)))
            for item in arrivals
        ]

    def _latest(self, key: EpisodeKey) -> EpisodeKey:
        use = self.latest_uses.get(family_of(key)[0])
        return replace(key, match_id=with_use(key.match_id, use)) if use else key

    def _key_of_role(self, key: EpisodeKey, role: str) -> EpisodeKey:
        if key.episode_id != key.match_id or (key, "first", role) in self._roles:
            return key
        if self._roles.add((key,)):
            self._roles.add((key, "first", role))
            return key
        if self._roles.add((key, "further", role)):
            self._counts["further roles"] += 1
        return replace(key, episode_id=f"{key.episode_id}/{role}"[-MAX_NAME_CHARS:])
