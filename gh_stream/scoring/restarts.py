"""Tell a replay from a new episode under old ids, such as a restarted game sends.

Frames that begin an episode again are a retake. It is compared with the fingerprint of each episode
that has had those ids, and is a repeat as long as it agrees with one of them. Once it differs from
all, it becomes an episode of its own. A replay may lack frames, so only what it has can differ.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from math import nan

import msgspec
import numpy as np

from gh_stream.config import Config
from gh_stream.records.frame import Frame, Ints
from gh_stream.records.identity import POINTS, EpisodeKey
from gh_stream.scoring.fingerprints import (
    HASH_MASK,
    Fingerprint,
    FinishedFingerprints,
    as_facts,
    as_stamps,
    code_of,
    hash_steps,
    take_fingerprints,
)
from gh_stream.scoring.frame_table import Arrivals
from gh_stream.scoring.holding import bytes_of
from gh_stream.scoring.open_episodes import OpenEpisodes
from gh_stream.scoring.redeals import Redeals
from gh_stream.scoring.renaming import MAX_USES, Renaming, family_of
from gh_stream.state import Recent, State

_RETAKE_BYTES, _ALL_BYTES = 2**23, 2**26
_RUNS_KEPT = 10_000
_RESULTS = 4  # the facts that are final only at an episode's end come first

Steps = list[tuple[int, int, int]]  # the id, hash and stamp of each


class _Retake(msgspec.Struct):
    heard_at: float
    frames: list[Frame] = []  # kept in case that it is no repeat
    size: int = 0  # their bytes
    is_whole: bool = True  # False once there was no room for them
    ruled_out: set[int] = set()  # the uses that it differs from
    steps: int = 0
    last_id: int = 0
    total: int = 0


@dataclass
class SortedOut:
    """What to do with frames, in this order."""

    of_finished: list[Frame] = field(default_factory=list)  # repeats, or late
    cleared: list[Frame] = field(default_factory=list)  # admit them to their open episodes
    again: list[Frame] = field(default_factory=list)  # take them as if they had just arrived


@dataclass
class _Family:
    """The episodes that have had one key."""

    hash: int
    use: int  # the latest
    known: list[Fingerprint]
    is_open: bool


class Restarts:
    def __init__(
        self, config: Config, state: State, episodes: OpenEpisodes, counts: Counter[str]
    ) -> None:
        self._config, self._episodes, self._counts = config, episodes, counts
        self.renaming = Renaming(state, config.limits.finished_episodes, counts)
        self.redeals = Redeals(state, self.renaming, counts)
        self.retakes = state.table("retakes", EpisodeKey, _Retake)
        self._bytes = sum(retake.size for retake in self.retakes.values())
        self._finished = FinishedFingerprints(state, config.limits.finished_episodes)
        self._restarted_runs: Recent[tuple[str, str]] = Recent(state, "restarted", _RUNS_KEPT)
        episodes.on_close = self._remember

    def sort_out(self, frames: Sequence[Frame], clock: float) -> SortedOut:
        """For frames that admission has set aside, once all before them have been scored."""
        out, hashed = SortedOut(), hash_steps(Arrivals(frames).table)
        families = self._families(list(dict.fromkeys(frame.episode for frame in frames)))
        all_steps = list(zip(*(column.tolist() for column in hashed[:3]), strict=True))
        moved_on: set[EpisodeKey] = set()  # what is known of these is out of date
        for frame, (start, stop) in zip(frames, pairwise(hashed.bounds.tolist()), strict=True):
            key, steps = frame.episode, sorted(all_steps[start:stop], key=lambda step: step[0])
            if key in moved_on:
                out.again.append(frame)
            elif self._take(frame, steps, families[key], clock, out):
                moved_on.add(key)
        return out

    def pass_time(self, clock: float) -> None:
        """A retake that has gone quiet was part of a replay."""
        oldest = clock - self._config.abandon_after_seconds
        self.drop(lambda key: self.retakes[key].heard_at <= oldest)

    def drop(self, is_unwanted: Callable[[EpisodeKey], bool]) -> None:
        for key in list(filter(is_unwanted, self.retakes)):
            self._end_retake(key)

    def _take(
        self, frame: Frame, steps: Steps, family: _Family, clock: float, out: SortedOut
    ) -> bool:
        """It returns whether the frame changes the latest episode of its family, or begins one."""
        key = frame.episode
        retake = self._retake_of(frame, steps, family, clock)
        standing = family.known
        if retake:
            self._compare(retake, frame, steps, family)
            standing = [each for each in family.known if each.use not in retake.ruled_out]
            if not standing:
                return self._begin_episode(retake, frame, family, out)
            self._keep(retake, frame, clock)
        elif not family.is_open:
            self._count_strays(frame, steps, family)

        if retake and all(each.use != family.use for each in standing):
            self._counts["duplicates"] += frame.size
            return False
        if not family.is_open:
            out.of_finished.append(frame)
            return False
        out.cleared.append(frame)
        latest = family.known[-1]
        goes_on = bool(frame.end or (steps and (steps[-1][0] > latest.last_id or not latest.steps)))
        if goes_on:
            self._end_retake(key)
        return goes_on

    def _retake_of(
        self, frame: Frame, steps: Steps, family: _Family, clock: float
    ) -> _Retake | None:
        """The retake that the frame begins or goes on with, if any."""
        key, known = frame.episode, family.known
        retake = self.retakes.get(key)
        if any(each.steps and not each.first for each in known):
            return None
        if not steps:
            is_result = frame.end and not family.is_open and any(not each.steps for each in known)
            return retake or (_Retake(clock) if is_result else None)
        first_id = steps[0][0]
        if any(each.steps and each.first_id == first_id for each in known):
            self._end_retake(key)
            return _Retake(clock)
        if retake and family.is_open and retake.last_id < known[-1].last_id == first_id - 1:
            self._end_retake(key)  # it is the open episode that goes on
            return None
        return retake

    def _compare(self, retake: _Retake, frame: Frame, steps: Steps, family: _Family) -> None:
        """Add the frame to the retake, and rule out the episodes that it differs from."""
        is_first = not retake.steps
        reached = {}  # by step id: its hash, and the number and total of the steps so far
        for step_id, step_hash, _ in steps:
            if not retake.steps or step_id > retake.last_id:
                retake.steps, retake.last_id = retake.steps + 1, step_id
                retake.total = (retake.total + step_hash) & HASH_MASK
                reached[step_id] = step_hash, retake.steps, retake.total
        # Two short games may be alike in all but their time, once a run is known to reuse ids.
        stamp = 0
        if is_first and (frame.episode.game, frame.episode.run_id) in self._restarted_runs:
            stamp = steps[0][2] if steps else int(as_stamps(np.array([frame.ended_at or nan]))[0])

        for known in family.known:
            is_over = not (family.is_open and known.use == family.use)
            differs = _facts_differ(frame, known, is_over) or 0 != stamp != known.stamp != 0
            if is_first and steps:
                differs |= steps[0][1] != known.first
            if known.last_id in reached:
                last, count, total = reached[known.last_id]
                differs |= last != known.last or (count == known.steps and total != known.total)
            if steps and is_over:
                differs |= retake.last_id > known.last_id
            if steps and frame.end:
                differs |= retake.last_id < known.last_id
            if differs:
                retake.ruled_out.add(known.use)

    def _begin_episode(
        self, retake: _Retake, frame: Frame, family: _Family, out: SortedOut
    ) -> bool:
        key = frame.episode
        if not retake.is_whole or family.use >= MAX_USES:
            self._counts["clashes"] += frame.size or 1
            retake.is_whole = False
            self._keep(retake, frame, retake.heard_at)
            return False
        self._end_retake(key)
        self._counts["reused ids"] += 1
        self._restarted_runs.add((key.game, key.run_id))
        self.renaming.begin_use(family.hash, max(each.use for each in family.known) + 1)
        if family.is_open:
            out.cleared.append(Frame(key, end="abandoned"))
        out.again += [*retake.frames, frame]
        return True

    def _keep(self, retake: _Retake, frame: Frame, clock: float) -> None:
        self._end_retake(frame.episode)
        if frame.end:
            return
        retake.frames.append(frame)
        retake.size, retake.heard_at = retake.size + bytes_of([frame]), clock
        if retake.size > _RETAKE_BYTES or not retake.is_whole:
            retake.frames, retake.is_whole = [], False
            retake.size = bytes_of([Frame(frame.episode)])
        self.retakes[frame.episode] = retake
        self._bytes += retake.size
        while self._bytes > _ALL_BYTES:
            self._end_retake(next(iter(self.retakes)))

    def _end_retake(self, key: EpisodeKey) -> None:
        if key in self.retakes:
            self._bytes -= self.retakes[key].size
            del self.retakes[key]

    def _count_strays(self, frame: Frame, steps: Steps, family: _Family) -> None:
        """Count what belongs to no episode that has had these ids, and begins none."""
        if not family.known:
            return
        last_id = max(each.last_id for each in family.known)
        strays = sum(step_id > last_id for step_id, _, _ in steps)
        if not steps and all(_facts_differ(frame, each, True) for each in family.known):
            strays = 1
        if strays:
            self._counts["clashes"] += strays

    def _families(self, keys: list[EpisodeKey]) -> dict[EpisodeKey, _Family]:
        """In each, an episode that is open comes last."""
        names = dict(zip(keys, map(family_of, keys), strict=True))
        finished = self._finished.of_families(family for family, _ in names.values())
        families = {key: _Family(*name, [*finished[name[0]]], False) for key, name in names.items()}
        open_keys = self._episodes.open_among(keys)
        taken = take_fingerprints(self._episodes.slots, self._episodes.find(open_keys))
        for key, record in zip(open_keys, taken.tolist(), strict=True):
            family = families[key]
            family.known.append(Fingerprint._make(record)._replace(use=family.use))
            family.is_open = True
        return families

    def _remember(self, slots: Ints) -> None:
        records = take_fingerprints(self._episodes.slots, slots)
        if self.renaming.latest_uses:
            families, uses = zip(*map(family_of, self._episodes.slots["key"][slots]), strict=True)
            records["family"], records["use"] = np.array(families, np.uint64), uses
        self._finished.add(records)


def _facts_differ(frame: Frame, known: Fingerprint, is_over: bool) -> bool:
    """Whether both give one of the facts, and not the same."""
    results = POINTS[frame.outcome], frame.rank, frame.episode_return, frame.episode_length
    facts = as_facts(*results, code_of(frame.seed), code_of(frame.opponent))
    start = 0 if frame.end and is_over else _RESULTS
    pairs = zip(facts[start:].tolist(), known.facts[start:].tolist(), strict=True)
    return any(new < old or new > old for new, old in pairs)
