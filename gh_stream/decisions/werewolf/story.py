"""What the records of a game of Werewolf imply and don't say: who won, and who was saved."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple, Self

from gh_stream.decisions.werewolf.observing import DEATHS, WHISPER
from gh_stream.decisions.werewolf.rules import Group, default_rules
from gh_stream.records.decisions import Decision, GameEvent

Side = Literal["village", "werewolves"]

_PROTECTIONS = ("guard", "save")


class Rescue(NamedTuple):
    """An attack that failed."""

    last: Decision | GameEvent  # the last record of its night
    victim: str
    protector: str


class Cast:
    """The roles of one match, as the built-in rules know them."""

    def __init__(self, roles: Mapping[str, str]) -> None:
        """`roles` are by player, as the log spells them. Those that are not known are left out."""
        self._rules = rules = default_rules()
        named = {
            player: rules.role_named.get(role.strip().lower()) for player, role in roles.items()
        }
        self._roles = {player: role for player, role in named.items() if role}
        self._groups: dict[str, Group] = {
            player: rules.numbers.roles[role].group for player, role in self._roles.items()
        }

    @classmethod
    def of(cls, roles: Mapping[str, str]) -> Self | None:
        """None for a game with no werewolf in it."""
        cast = cls(roles)
        return cast if "werewolf" in cast._groups.values() else None

    def side(self, player: str) -> Side | None:
        if (group := self._groups.get(player)) is None:
            return None
        return "werewolves" if group in ("werewolf", "ally") else "village"

    def winner(self, points: Mapping[str, float]) -> Side | None:
        """By the players' results, where those agree. One side's loss is the other's win."""
        results = {(self.side(player), own) for player, own in points.items() if self.side(player)}
        if results and results <= {("village", 1), ("werewolves", 0)}:
            return "village"
        if results and results <= {("village", 0), ("werewolves", 1)}:
            return "werewolves"
        return None

    def winner_by_deaths(self, records: Iterable[Decision | GameEvent]) -> Side | None:
        """For a log that has no results. None unless the living show that the game is over."""
        dead = {each.player for each in records if _is_death(each)}
        living = [group for player, group in self._groups.items() if player not in dead]
        wolves = living.count("werewolf")
        return "village" if not wolves else "werewolves" if 2 * wolves >= len(living) else None

    def rescues(self, records: Sequence[Decision | GameEvent], is_over: bool) -> list[Rescue]:
        """Nights in which a target of the wolves was protected, and none of their targets died.

        Until a match `is_over`, a death may yet follow its last night.
        """
        phases = [list(own) for _, own in groupby(records, _is_by_day)]
        found = []
        for night in phases if is_over else phases[:-1]:
            choices = [(self._action(each), each) for each in night if isinstance(each, Decision)]
            attacked = {each.target for action, each in choices if action == "attack"} - {""}
            if any(_is_death(each) and each.player in attacked for each in night):
                continue
            protectors = {
                each.target: each.player
                for action, each in choices
                if action in _PROTECTIONS and each.target in attacked
            }
            found += [Rescue(night[-1], *pair) for pair in protectors.items()]
        return found

    def _action(self, decision: Decision) -> str | None:
        if decision.kind != "night" or decision.invalid:
            return None
        role = self._roles.get(decision.player, "")
        return self._rules.numbers.night.action_of(role, decision.action)


def _is_death(record: Decision | GameEvent) -> bool:
    return isinstance(record, GameEvent) and record.name.casefold() in DEATHS


def _is_by_day(record: Decision | GameEvent) -> bool:
    return isinstance(record, Decision) and record.kind != "night" and record.action != WHISPER
