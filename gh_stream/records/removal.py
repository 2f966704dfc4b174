"""What `gh-stream forget` asks for, and what it is told."""

from dataclasses import dataclass, field

import msgspec

from gh_stream.records.decisions import Player
from gh_stream.records.identity import EpisodeKey, MatchKey
from gh_stream.records.match_rows import MatchRows

FORGOTTEN = "forgotten"  # what others' episodes then call the opponent


class Removal(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """The episodes that agree with all that is given, of those in the table when it arrives."""

    game: str | None = None
    agent: str | None = None
    run_id: str | None = None
    whole_matches: bool = False  # also those of whoever played with or against them
    player: str | None = None

    def __post_init__(self) -> None:
        if self.player == "":
            raise ValueError("a player's name can't be empty")
        if self.agent is None and self.run_id is None and self.player is None:
            raise ValueError("name an agent, a player or a run")

    @property
    def as_opponent(self) -> str | None:
        """The name by which others' episodes may know what goes."""
        return self.player or self.agent

    def reaches(self, match: MatchKey | EpisodeKey) -> bool:
        return self.game in (None, match.game) and self.run_id in (None, match.run_id)


@dataclass
class Erasure:
    """What a removal takes of records that do not each say who played, such as windows."""

    removal: Removal
    episodes: set[EpisodeKey] = field(default_factory=set)  # that are known to be its player's
    matches: set[MatchKey] = field(default_factory=set)  # in which it is known to have played

    def note(self, key: EpisodeKey, player: str = "", opponent: str = "") -> bool:
        """Learn from what a record says of an episode. It returns whether that names what goes."""
        removal = self.removal
        if not removal.reaches(key):
            return False
        is_own = removal.agent in (None, key.agent) and removal.player in (None, player)
        is_against = bool(opponent) and opponent == removal.as_opponent
        if is_own and removal.player:
            self.episodes.add(key)
        if is_own or is_against:
            self.matches.add(key.match)
        return is_own or is_against

    def note_seats(self, match: MatchKey, seats: list[Player]) -> bool:
        names = match.game, match.run_id, match.match_id
        keys = [EpisodeKey(*names, seat.agent, seat.player) for seat in seats]
        return sum(self.note(key, key.episode_id) for key in keys) > 0

    def is_named_in(self, held: MatchRows) -> bool:
        """Whether rows that are not yet joined name what goes."""
        removal, named = self.removal, {held.default_agent}
        for row in held.rows:
            facts = row.facts or {}
            named |= {row.player, facts.get("agent", ""), facts.get("opponent", "")}
        return removal.reaches(held.match) and removal.as_opponent in {None, *named}

    def takes(self, key: EpisodeKey) -> bool:
        removal = self.removal
        if removal.whole_matches and key.match in self.matches:
            return True
        if removal.player:
            return key in self.episodes
        return removal.reaches(key) and removal.agent in (None, key.agent)

    def takes_transcript(self, match: MatchKey) -> bool:
        """All of a match's decisions go with any of its players, as they speak of one another."""
        is_of_run = self.removal.as_opponent is None and self.removal.reaches(match)
        return is_of_run or match in self.matches

    def shown(self, key: EpisodeKey, opponent: str) -> str:
        """What an episode that stays calls its opponent from now on."""
        is_erased = opponent and opponent == self.removal.as_opponent and self.removal.reaches(key)
        return FORGOTTEN if is_erased else opponent


class AgentLoss(msgspec.Struct):
    game: str
    agent: str
    episodes: int
    running: int  # of those
    matches: int
    runs: int
    episodes_left: int


class KeepingTopic(msgspec.Struct):
    """A Kafka topic, from which nothing can be erased."""

    name: str
    until: float | None  # the Unix time by which all that it holds now has expired, if there is one
    is_compacted: bool = False


class Traces(msgspec.Struct):
    """What a driver holds beside the table."""

    are_stored: bool = False  # `serve` has steps, scores or dead letters to erase
    topics: list[KeepingTopic] = []


class RemovalPreview(msgspec.Struct):
    removed: list[AgentLoss]
    episodes_of_others: int  # these stay, and would go with `whole_matches`
    traces: Traces = msgspec.field(default_factory=Traces)
