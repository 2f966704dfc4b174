"""Game logs of the AIWolf contest server: one match a file."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, Player, Roles
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame import Frame
from gh_stream.records.identity import EpisodeKey, Outcome, as_name
from gh_stream.sources.files import InputFile
from gh_stream.sources.source import Source

Record = TypeVar("Record", Decision, GameEvent, Roles)

DEFAULT_GAME = "werewolf"
MAX_LOG_BYTES = 16 * 2**20

_PASSES = ("Over", "Skip", "ForceSkip")
_NOBODY = "-1"
_NIGHT_ACTIONS = {"attackVote": "attack", "divine": "check", "guard": "guard"}
_WOLF_SIDE = ("WEREWOLF", "POSSESSED")
_UNIX_TIME_DIGITS = (10, 13)  # seconds or milliseconds
# After the day and the type of the line.
_FIELDS = {
    "status": "seat,ROLE,ALIVE|DEAD,team",
    "talk": "number,turn,seat,text",
    "whisper": "number,turn,seat,text",
    "vote": "voter,target",
    "attackVote": "voter,target",
    "divine": "seer,target",
    "guard": "guard,target",
    "execute": "seat",
    "attack": "target,true|false",
    "result": "humans,wolves,VILLAGER|WEREWOLF",
}


class AiwolfSource(Source):
    endings = (".log",)

    def read(self, file: InputFile) -> Iterator[Envelope]:
        for envelope in read(file, self.game, self.agent):
            envelope.origins = [(envelope.match_records[0].match, f"{file} line 1")]
            yield envelope


def read(file: InputFile, game: str | None = None, agent: str | None = None) -> Iterator[Envelope]:
    """`agent` stands in for a team that has no name."""
    lines = _lines(file)
    content = "\n".join(line.rstrip(",") for _, line in lines).encode()
    log = _Log(game or DEFAULT_GAME, blake2b(content, digest_size=8).hexdigest(), agent)
    rejections = []
    # Seats first, so that the line of a player who has none can be refused where it stands.
    for number, line in sorted(lines, key=lambda item: item[1].split(",", 2)[1:2] != ["status"]):
        try:
            log.take(line)
        except (BadRecordError, msgspec.ValidationError) as error:
            rejections.append((number, file.rejection(error, number, line.encode())))
    if not log.players:
        raise BadRecordError(
            f"{file} is not an AIWolf log: it has no line like `0,status,1,SEER,ALIVE,team`, "
            "with commas and no quotes"
        )
    envelope = log.envelope()
    envelope.rejections = [rejection for _, rejection in sorted(rejections, key=lambda r: r[0])]
    yield envelope


def _lines(file: InputFile) -> list[tuple[int, str]]:
    """Those that are not blank, numbered. Speech may hold separators that `splitlines` cuts at."""
    numbered = enumerate(file.text(MAX_LOG_BYTES).split("\n"), 1)
    return [(number, line.strip()) for number, line in numbered if line.strip(" \t,")]


class _Log:
    def __init__(self, game: str, match_id: str, agent: str | None) -> None:
        self._match = {"game": game, "match_id": match_id}
        self._agent = agent
        self.players: dict[str, Player] = {}
        self._roles: Roles | None = None
        self._records: list[Decision | GameEvent] = []
        self._winner: str | None = None

    def take(self, line: str) -> None:
        day, _, rest = line.partition(",")
        kind, *raw = rest.split(",")
        if (expected := _FIELDS.get(kind := kind.strip())) is None:
            raise BadRecordError(f"expected `day,type,...` with one of {', '.join(_FIELDS)}")
        fields = [field.strip() for field in raw]
        if len(fields) <= expected.count(",") or not day.strip().isdecimal():
            raise BadRecordError(f"expected `day,{kind},{expected}`")
        place = {"day": day.strip(), "sequence": len(self._records)}
        if kind == "status":
            self._seat(*fields[:2], *fields[3:5])
        elif kind in ("talk", "whisper"):
            self._speak(place, kind, fields[2], raw[3:])
        elif kind == "vote":
            self._decide(place, fields[0], kind="vote", target=self._target(fields[1]))
        elif action := _NIGHT_ACTIONS.get(kind):
            target = self._target(fields[1])
            self._decide(place, fields[0], kind="night", action=action, target=target)
        elif kind == "execute":
            self._die(place, "executed", fields[0])
        elif kind == "attack":
            if _one_of(fields[1], "TRUE", "FALSE") == "TRUE":
                self._die(place, "killed", fields[0])
        else:
            self._winner = _one_of(fields[2], "VILLAGER", "WEREWOLF", "NONE")

    def envelope(self) -> Envelope:
        assert self._roles is not None
        game, match_id = self._roles.game, self._roles.match_id
        frames = [
            Frame(
                EpisodeKey(game, "", match_id, player.agent, player.player),
                role=player.role,
                outcome=self._outcome(player),
                end="terminated" if self._winner else "truncated",
            )
            for player in self.players.values()
        ]
        end = MatchEnd(game=game, match_id=match_id)
        return Envelope(frames=frames, match_records=[self._roles, *self._records, end])

    def _outcome(self, player: Player) -> Outcome | None:
        if self._winner in (None, "NONE"):
            return None
        return "win" if (player.role in _WOLF_SIDE) == (self._winner == "WEREWOLF") else "loss"

    def _seat(self, seat: str, role: str, team: str, character: str = "") -> None:
        if not (seat.isascii() and seat.isdecimal() and role):
            raise BadRecordError(f"expected `day,status,{_FIELDS['status']}`")
        if seat in self.players:
            return
        player = {
            "player": seat,
            "agent": team.rstrip("0123456789") or team or self._agent or "default",
            "role": role.upper(),
            "aliases": [as_name(character, "the character") or f"Agent[{seat:0>2}]"],
        }
        players = [*msgspec.to_builtins(list(self.players.values())), player]
        self._roles = self._record(Roles, players=players, allowed_claims=["seer", "medium"])
        self.players[seat] = self._roles.players[-1]

    def _speak(self, place: dict[str, Any], kind: str, seat: str, parts: list[str]) -> None:
        while len(parts) > 1 and not parts[-1]:  # a spreadsheet pads rows to one width
            parts.pop()
        if len(parts) > 1 and parts[-1].isdecimal() and len(parts[-1]) in _UNIX_TIME_DIGITS:
            parts.pop()
        if (text := ",".join(parts).strip()) not in _PASSES:
            action = "whisper" if kind == "whisper" else ""
            self._decide(place, seat, kind="speech", action=action, text=text)

    def _decide(self, place: dict[str, Any], seat: str, **choice: str) -> None:
        self._records.append(self._record(Decision, player=self._known(seat), **place, **choice))

    def _die(self, place: dict[str, Any], name: str, seat: str) -> None:
        if player := self._target(seat):
            self._records.append(self._record(GameEvent, name=name, player=player, **place))

    def _record(self, record_type: type[Record], **fields: Any) -> Record:
        """Converted, not constructed, so that the record's limits are checked."""
        return msgspec.convert(self._match | fields, record_type, strict=False)

    def _target(self, seat: str) -> str:
        return "" if seat == _NOBODY else self._known(seat)

    def _known(self, seat: str) -> str:
        if seat not in self.players:
            raise BadRecordError(f"seat {seat[:20]!r} has no status line")
        return seat


def _one_of(value: str, *allowed: str) -> str:
    if value.upper() not in allowed:
        raise BadRecordError(f"expected {' or '.join(allowed)}, got {value[:20]!r}")
    return value.upper()
