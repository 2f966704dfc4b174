"""The recorder that a game holds, across threads, forks and the interpreter's exit."""

import multiprocessing.util
import os
import secrets
import threading
from collections.abc import Mapping
from itertools import count
from os import PathLike
from pathlib import Path
from types import TracebackType
from typing import Any, Self
from weakref import WeakSet, WeakValueDictionary

import msgspec

from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.limits import MAX_NAME_CHARS
from gh_stream.recording.buffer import Buffer
from gh_stream.recording.episode import Episode
from gh_stream.recording.match import Match
from gh_stream.recording.match_batch import Autoreset, MatchBatch
from gh_stream.recording.outbox import MemoryOutbox, Outbox
from gh_stream.recording.termination import Termination
from gh_stream.recording.tracks import EpisodeTrack
from gh_stream.recording.transports import open_destination
from gh_stream.recording.transports.file import FileTransport
from gh_stream.records.identity import DEFAULT_NAME, EpisodeKey, MatchKey, as_name

_MEMORY_BYTES = 64 * 2**20
_SPOOL_BYTES = 16 * 2**30
_PATIENCE_SECONDS = 5.0
_MAX_ID_CHARS = MAX_NAME_CHARS - 32  # leaves room for a made-up suffix


class Recorder:
    """Records episodes and decisions to an evaluator or a file, and never holds up the game.

    `destination` is `http://HOST:PORT`, `https://...`, `kafka://HOST:PORT` or a path. `run_id`
    tells apart runs that reuse ids, and is made up unless given. What the destination can't take
    yet waits in memory, or in the folder `spool`, up to `buffer_bytes` (64 MiB in memory, 16 GiB
    in a spool). Past that, steps are dropped and counted. What still waits in memory at `close`
    is kept in a file, and the log says how to send it.

    >>> with Recorder(os.devnull, game="chess", agent="v7") as recorder:
    ...     with recorder.episode(opponent="v6", seed=3) as episode:
    ...         episode.step(state=[0.1, 0.2], action=1, action_prob=[0.3, 0.7], reward=1.0)
    ...         episode.end(outcome="win")
    >>> recorder.dropped
    0
    """

    def __init__(
        self,
        destination: str | PathLike[str],
        *,
        game: str = DEFAULT_NAME,
        agent: str = DEFAULT_NAME,
        run_id: object = None,
        buffer_bytes: int | None = None,
        spool: str | PathLike[str] | None = None,
    ) -> None:
        if buffer_bytes is not None and buffer_bytes < 1:
            raise ConfigError(f"buffer_bytes must be at least 1, not {buffer_bytes}")
        self._game = as_name(game, "game") or DEFAULT_NAME
        self._agent = as_name(agent, "agent") or DEFAULT_NAME
        self._given_run_id = None if run_id is None else as_name(run_id, "run_id")
        self._spool = None if spool is None else Path(spool).expanduser().absolute()
        self._buffer_bytes = buffer_bytes or (_SPOOL_BYTES if self._spool else _MEMORY_BYTES)
        transport = open_destination(destination)  # a wrong one is refused here and now
        to_file = isinstance(transport, FileTransport)
        if to_file and self._spool:
            raise ConfigError("a spool is for an http:// or kafka:// destination, not for a file")
        self._destination = Path(transport.name) if to_file else transport.name
        self._identity = secrets.token_hex(8)
        self._closed = False
        self._start_afresh()
        _recorders.add(self)
        _watch_for_sigterm()
        if self._spool:
            self._open_buffer()  # what an earlier run left there can go at once

    @property
    def run_id(self) -> str:
        return self._run_id

    @property
    def dropped(self) -> int:
        """How many steps and decisions this process has dropped, or left undelivered at `close`."""
        return self._buffer.dropped if self._buffer else 0

    def episode(
        self,
        *,
        agent: object = None,
        opponent: object = None,
        role: object = None,
        seed: object = None,
        match_id: object = None,
        episode_id: object = None,
        team: object = None,
        player: object = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
        rank: int | None = None,
    ) -> Episode:
        """Begin one player's episode. Ids that are not given are made up.

        `labels`, such as `{"map": "dust"}`, are what results can be sliced by. `training_step` is
        how far the learner has trained. `player` is who sits in the seat, such as an account id.
        """
        buffer = self._open_buffer()
        given_id = as_name(episode_id, "episode_id")
        match_name = as_name(match_id, "match_id") or given_id or self._new_id(buffer)
        agent_name = as_name(agent, "agent") or self._agent
        role_name, player_name = as_name(role, "role"), as_name(player, "player")
        # In self-play the same agent has several episodes in one match.
        usual_id = player_name or (f"{match_name}/{role_name}" if role_name else match_name)
        key = EpisodeKey(
            self._game, self._run_id, match_name, agent_name, given_id or usual_id[-MAX_NAME_CHARS:]
        )
        track = EpisodeTrack(key, as_name(opponent, "opponent"), role_name, as_name(seed, "seed"))
        track.player = player_name
        track.has_others = bool(track.opponent or role_name) or not (match_id is team is None)
        while not buffer.open_episode(track):
            unique = f"{key.episode_id[:_MAX_ID_CHARS]}/{self._new_id(buffer)}"
            track.key = msgspec.structs.replace(key, episode_id=unique)
        if labels is not None or not (team is training_step is rank is None):
            facts = {"team": team, "labels": labels, "training_step": training_step, "rank": rank}
            buffer.set_facts(track, 0, facts)
        return Episode(buffer, track)

    def match(self, match_id: object = None) -> Match:
        """Begin a match, to record several players' episodes or decisions together."""
        buffer = self._open_buffer()
        name = as_name(match_id, "match_id") or self._new_id(buffer)
        return Match(buffer, MatchKey(self._game, self._run_id, name), self.episode)

    def batch(
        self,
        size: int,
        *,
        agents: Any = None,
        highest_return_wins: bool = False,
        sample: float = 1.0,
        autoreset: Autoreset = "same_step",
        **labels: Any,
    ) -> MatchBatch:
        """Begin recording `size` environments that step together, as arrays.

        `agents` has a name for each seat, and one seat is the default. `sample` is the share of
        matches that send their steps; all send their result. `labels` are as for `label_episodes`.

        >>> with Recorder(os.devnull, game="nim") as recorder:
        ...     batch = recorder.batch(2, agents=["v8", "v7"], highest_return_wins=True)
        ...     batch.step(seat=[0, 1], action=[3, 1])
        ...     batch.step(seat=[1, 0], action=[2, 2], reward=[[-1, 1], [0, 0]], terminated=[1, 0])
        """
        buffer = self._open_buffer()
        agents = self._agent if agents is None else agents
        is_table = not isinstance(agents, str) and getattr(agents, "ndim", 1) == 2
        seats = 1 if isinstance(agents, str) else agents.shape[1] if is_table else len(agents)
        first_match = MatchKey(self._game, self._run_id, self._new_id(buffer))
        labels["agents"] = agents
        return MatchBatch(
            buffer, first_match, (size, seats), labels, highest_return_wins, sample, autoreset
        )

    def flush(self, timeout: float = _PATIENCE_SECONDS) -> bool:
        """Wait until nothing recorded so far is waiting. False after `timeout` s of no progress."""
        buffer = self._buffer
        return buffer is None or buffer.closed or buffer.flush(timeout)

    def close(self, timeout: float = _PATIENCE_SECONDS) -> None:
        """Abandon open episodes, flush, and stop. SIGTERM and the interpreter's exit do too."""
        self._closed = True
        with self._closing:  # so that no thread ends the process while another is delivering
            if self._buffer and self._at_exit:
                self._at_exit.cancel()
                self._buffer.close(timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        """Copies of an environment record to the same place."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A spawned process gets a recorder of its own with the same settings, as a fork does."""
        settings = {
            "game": self._game,
            "agent": self._agent,
            "run_id": self._given_run_id,
            "buffer_bytes": self._buffer_bytes,
            "spool": self._spool,
        }
        return _copy_of, (self._identity, self._destination, settings)

    def _start_afresh(self) -> None:
        self._run_id = secrets.token_hex(6) if self._given_run_id is None else self._given_run_id
        self._numbers = count()
        self._opening, self._closing = threading.Lock(), threading.RLock()
        self._buffer: Buffer | None = None
        self._at_exit: multiprocessing.util.Finalize[None] | None = None

    def _new_id(self, buffer: Buffer) -> str:
        return f"{buffer.token}-{next(self._numbers)}"

    def _open_buffer(self) -> Buffer:
        with self._opening:
            if self._closed:
                raise GhStreamError("this recorder is closed")
            if self._buffer is None:
                transport = open_destination(self._destination)
                self._buffer = Buffer(transport, self._new_outbox(), self._buffer_bytes)
                # Unlike `atexit`, this also runs when a multiprocessing child ends.
                self._at_exit = multiprocessing.util.Finalize(None, self.close, exitpriority=0)
                _watch_for_sigterm()
            return self._buffer

    def _new_outbox(self) -> Outbox:
        if self._spool is None:
            return MemoryOutbox()
        if os.name != "posix":
            raise ConfigError("a spool needs the file locks of Linux or macOS")
        from gh_stream.recording.spool import Spool

        return Spool(self._spool)

    def _leave_parent(self) -> None:
        if self._buffer:
            self._buffer.disown()
            _inherited.append(self._buffer)
        self._start_afresh()


def _copy_of(identity: str, destination: str | Path, settings: dict[str, Any]) -> Recorder:
    """One for each original, since a pool's worker is sent the recorder again with every task."""
    copy = _copies.get(identity)
    if copy is None or copy._closed:
        copy = _copies[identity] = Recorder(destination, **settings)
    return copy


def _close_all() -> None:
    for recorder in list(_recorders):
        recorder.close()


def _watch_for_sigterm() -> None:
    if _termination:
        _termination.watch()


def _after_fork() -> None:
    for recorder in _recorders:
        recorder._leave_parent()


_recorders: WeakSet[Recorder] = WeakSet()
_copies: WeakValueDictionary[str, Recorder] = WeakValueDictionary()
_inherited: list[Buffer] = []  # kept alive, so that a child never closes its parent's connections
_termination: Termination | None = None
if hasattr(os, "register_at_fork"):  # Windows has no forks, and no handler runs on its SIGTERM
    os.register_at_fork(after_in_child=_after_fork)
    _termination = Termination(_close_all)
