"""One game played: its players' episodes, and its decisions in the order they were made."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from types import TracebackType
from typing import Any, Self

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.recording.buffer import RECORD_BYTES, Buffer
from gh_stream.recording.episode import Episode
from gh_stream.recording.tracks import MatchTrack
from gh_stream.recording.values import to_number
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, MatchRecord, Player, Roles
from gh_stream.records.identity import MatchKey, as_name

_NAME_FIELDS = ("kind", "name", "player", "action", "target", "agent", "role")
_NUMBER_FIELDS = ("day", "seconds_taken", "time_limit_seconds")


class Match:
    """Made by `Recorder.match`. As a context manager it ends when the block does.

    A record that can't be read costs itself and one warning, and raises nothing.
    """

    def __init__(self, buffer: Buffer, key: MatchKey, open_episode: Callable[..., Episode]) -> None:
        self._buffer = buffer
        self._key = key
        self._open_episode = open_episode
        self._track = MatchTrack()
        self._episodes: list[Episode] = []
        self._sequence = count()
        self._in_order = threading.RLock()  # players may decide on threads of their own
        self._has_records = False
        self._ended = False

    @property
    def match_id(self) -> str:
        return self._key.match_id

    def episode(
        self,
        *,
        agent: object = None,
        opponent: object = None,
        role: object = None,
        seed: object = None,
        episode_id: object = None,
        team: object = None,
        player: object = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
        rank: int | None = None,
    ) -> Episode:
        """One player's episode in this match. If it is still open, it ends with the match."""
        with self._in_order:
            episode = self._open_episode(
                agent=agent,
                opponent=opponent,
                role=role,
                seed=seed,
                match_id=self.match_id,
                episode_id=len(self._episodes) if episode_id is None else episode_id,
                team=team,
                player=player,
                labels=labels,
                training_step=training_step,
                rank=rank,
            )
            self._episodes.append(episode)
        return episode

    def roles(self, players: Iterable[Player], allowed_claims: Sequence[str] = ()) -> None:
        """Say who really was who, at the start or at the end. Decisions wait for this.

        `allowed_claims` are the roles whose claim is normal play at this table.
        """
        self._add(Roles, players=players, allowed_claims=allowed_claims)

    def decision(
        self,
        *,
        kind: str,
        player: object,
        day: int = 0,
        action: object = None,
        target: object = None,
        text: str = "",
        reasoning: str | None = None,
        seconds_taken: float | None = None,
        time_limit_seconds: float | None = None,
        tokens: int | None = None,
        cost: float | None = None,
        invalid: bool | None = None,
    ) -> None:
        """Record a choice, such as a vote, a speech or a night action."""
        self._add(
            Decision,
            kind=kind,
            player=player,
            day=day,
            action=action,
            target=target,
            text=text,
            reasoning=reasoning,
            seconds_taken=seconds_taken,
            time_limit_seconds=time_limit_seconds,
            tokens=tokens,
            cost=cost,
            invalid=invalid,
        )

    def event(self, name: str, *, player: object = None, day: int = 0) -> None:
        """Record something that the game did, such as an execution."""
        self._add(GameEvent, name=name, player=player, day=day)

    def end(self) -> None:
        """End the match and its open episodes. Later calls do nothing."""
        with self._in_order:
            for episode in self._episodes:
                episode.end()
            if self._has_records and not self._ended:
                self._add(MatchEnd)
            self._ended = True

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if kind is not None:
            for episode in self._episodes:
                episode.abandon()
        self.end()

    def _add(self, record_type: type[MatchRecord], **fields: Any) -> None:
        what = record_type.__struct_config__.tag
        with self._in_order:
            try:
                if self._ended:
                    raise BadRecordError("the match has already ended")
                if record_type in (Decision, GameEvent):
                    fields["sequence"] = next(self._sequence)
                given = msgspec.structs.asdict(self._key) | _plain(fields)
                record = msgspec.convert(given, record_type, strict=False)
                size = len(msgspec.msgpack.encode(record))
                if size > MAX_RECORD_BYTES:
                    raise BadRecordError(f"it has {size} bytes; the limit is {MAX_RECORD_BYTES}")
            except Exception as error:  # a game's own types may raise anything
                self._buffer.reject(f"can't read {what}: {error}", f"a record of {self.match_id}")
            else:
                self._has_records = True
                self._buffer.add_record(self._track, record, RECORD_BYTES + size)


def _plain(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as JSON would give them. Those that are None take their defaults."""
    plain = {}
    for name, value in fields.items():
        if value is None:
            continue
        if name in _NAME_FIELDS:
            value = as_name(value, name)
        elif name in _NUMBER_FIELDS:
            value = to_number(value)
        elif name == "players":
            value = [
                _plain(msgspec.structs.asdict(each) if isinstance(each, Player) else each)
                for each in value
            ]
        plain[name] = value
    return plain
