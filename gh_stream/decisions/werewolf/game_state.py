"""The state of one game of Werewolf. Players are known by their place in `seats`."""

import msgspec

from gh_stream.decisions.werewolf.phrases import Aliases
from gh_stream.decisions.werewolf.rules import Group, Rules, default_rules
from gh_stream.errors import BadRecordError
from gh_stream.records.decisions import Roles

SPEECHES_KEPT = 120
SPEECH_CHARS_KEPT = 400
QUESTION_CHARS_KEPT = 120


class Speech(msgspec.Struct, array_like=True):
    seat: int
    day: int
    text: str  # normalized, and cut short
    words: float
    unspaced: bool


class Question(msgspec.Struct, array_like=True):
    asker: int
    text: str


class Pledge(msgspec.Struct, array_like=True):
    """How a player last said they would vote today."""

    target: int
    sequences: list[int]  # the speeches that said so
    kept: bool | None = None


class Ballot(msgspec.Struct, array_like=True):
    """One round of votes."""

    first_sequence: int
    votes: dict[int, int | None] = {}
    impact: float = 0.0  # as of its last vote, before anyone is executed
    closed: bool = False


class Night(msgspec.Struct, array_like=True):
    first_sequence: int
    attacked: set[int] = set()


class Seat(msgspec.Struct, omit_defaults=True):
    names: tuple[str, ...]  # its id, then its aliases
    label: str
    role: str
    group: Group
    alive: bool = True
    checked: set[int] = set()
    claim: str = ""
    findings: dict[int, bool] = {}  # as told in public
    pledge: Pledge | None = None
    questions: list[Question] = []  # put to this player today, since they last spoke

    @property
    def with_wolves(self) -> bool:
        return self.group in ("werewolf", "ally")


class GameState(msgspec.Struct):
    seats: list[Seat]
    allowed_claims: list[str] = []
    day: int = 0
    speeches: list[Speech] = []
    ballots: list[Ballot] = []  # the last two
    night: Night | None = None

    @classmethod
    def of(cls, roles: Roles, rules: Rules | None = None) -> "GameState":
        """The state before anything has happened."""
        rules = rules or default_rules()
        seats = []
        for player in roles.players:
            role = _role(player.role, rules)
            group = rules.numbers.roles[role].group
            seats.append(Seat((player.player, *player.aliases), player.label, role, group))
        return cls(seats, [_role(name, rules) for name in roles.allowed_claims])

    @property
    def names(self) -> Aliases:
        return tuple(seat.names for seat in self.seats)

    @property
    def living(self) -> list[Seat]:
        return [seat for seat in self.seats if seat.alive]

    def suspects(self, actor: int) -> list[int]:
        """The living whom the player's role gives no reason to spare, and none to prefer."""
        own = self.seats[actor]
        others = [at for at, seat in enumerate(self.seats) if seat.alive and at != actor]
        wolves = [at for at in others if self.seats[at].group == "werewolf"]
        if own.group == "werewolf":
            return [at for at in others if at not in wolves]
        found = [at for at in wolves if at in own.checked]
        return found or [at for at in others if at not in own.checked]

    def place_of(self, player: str) -> int:
        for place, seat in enumerate(self.seats):
            if seat.names[0] == player:
                return place
        raise BadRecordError(f"{player!r} is not the id of a player in this match's roles")

    def target_of(self, player: str) -> int | None:
        return self.place_of(player) if player else None

    def open_ballot(self, voter: int, day: int) -> Ballot | None:
        """The round that a vote would join. None where it would begin one."""
        if not self.ballots or day > self.day:
            return None
        ballot = self.ballots[-1]
        return None if ballot.closed or voter in ballot.votes else ballot


def _role(name: str, rules: Rules) -> str:
    if (role := rules.role_named.get(name.strip().lower())) is None:
        raise BadRecordError(
            f"Werewolf has no role {name!r}: use one of {', '.join(rules.numbers.roles)}, add it "
            "under decisions.settings.werewolf.roles, name this game's pack in decisions.packs, "
            "or have the judge review it by judge.rubric"
        )
    return role
