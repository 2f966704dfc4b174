"""What a game reports about a match's decisions. Rule packs give the names their meaning."""

from typing import Annotated

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_TEXT_CHARS
from gh_stream.records.identity import DEFAULT_NAME, MatchKey, Name

MAX_PLAYERS = 64
MAX_ALIASES = 8
MAX_DAY = 1_000_000

Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT_CHARS)]
# Rises within a match, across its decisions and events. It may have holes.
SequenceNumber = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Day = Annotated[int, msgspec.Meta(ge=0, le=MAX_DAY)]


class _OfMatch(msgspec.Struct, kw_only=True, omit_defaults=True, tag_field="record"):
    game: Name
    run_id: Name = ""
    match_id: Name

    @property
    def match(self) -> MatchKey:
        return MatchKey(self.game, self.run_id, self.match_id)


class Decision(_OfMatch, kw_only=True, tag="decision"):
    """One choice by one player, such as a vote, a speech or a night action."""

    sequence: SequenceNumber
    kind: Name
    player: Name
    day: Day = 0
    action: Name = ""
    target: Name = ""
    text: Text = ""
    reasoning: Text | None = None
    seconds_taken: float | None = None
    time_limit_seconds: float | None = None
    tokens: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None  # that the player spent
    cost: Annotated[float, msgspec.Meta(ge=0, le=1e15)] | None = None
    invalid: bool | None = None  # whether the game refused it


class GameEvent(_OfMatch, kw_only=True, tag="event"):
    """Something that the game server did, such as an execution."""

    sequence: SequenceNumber
    name: Name
    player: Name = ""
    day: Day = 0


class Player(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One seat. `aliases` are the other names by which players speak of it."""

    player: Name
    agent: Name = DEFAULT_NAME
    role: Name
    aliases: Annotated[list[Name], msgspec.Meta(max_length=MAX_ALIASES)] = []

    @property
    def label(self) -> str:
        """The name for people and judges to read."""
        return self.aliases[0] if self.aliases else self.player


class Roles(_OfMatch, kw_only=True, tag="roles"):
    """Who really was who. It may come at the start of a match or at its end."""

    players: Annotated[list[Player], msgspec.Meta(min_length=1, max_length=MAX_PLAYERS)]
    # Roles whose public claim is normal play at this table.
    allowed_claims: Annotated[list[Name], msgspec.Meta(max_length=MAX_PLAYERS)] = []

    def __post_init__(self) -> None:
        ids = {seat.player for seat in self.players}
        if "" in ids or len(ids) < len(self.players):
            raise BadRecordError("each of `players` needs a `player` id of its own")


class MatchEnd(_OfMatch, kw_only=True, tag="match_end"):
    """No more decisions will come."""


MatchRecord = Decision | GameEvent | Roles | MatchEnd
