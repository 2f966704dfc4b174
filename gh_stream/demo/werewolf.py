"""Nine-player Werewolf, played to its end by scripted players of three levels of skill."""

import random
from collections import Counter

from gh_stream.demo.werewolf_players import Detective, Follower, Parrot, PublicRecord
from gh_stream.recording import Match, Player, Recorder

_NAMES = ("Ada", "Boris", "Chen", "Dara", "Emil", "Farah", "Goro", "Hana", "Ivo")
_ROLES = ("werewolf", "werewolf", "seer", "guard", *["villager"] * 5)
_TURNS_A_DAY = 2


def play_match(recorder: Recorder, rng: random.Random) -> None:
    with recorder.match() as match:
        _Game(match, rng).play()


class _Game:
    """The game server: it alone knows every role."""

    def __init__(self, match: Match, rng: random.Random) -> None:
        self._match, self._rng = match, rng
        self._table = PublicRecord(list(_NAMES))
        roles = dict(zip(_NAMES, rng.sample(_ROLES, len(_ROLES)), strict=True))
        self._wolves = {name for name, role in roles.items() if role == "werewolf"}
        kinds = rng.sample([Detective, Follower, Parrot] * 3, len(_NAMES))
        self._players = {
            name: kind(name, role, self._wolves if name in self._wolves else set(), rng)
            for (name, role), kind in zip(roles.items(), kinds, strict=True)
        }

    def play(self) -> None:
        players = self._players.values()
        seats = [Player(player=each.name, agent=each.agent, role=each.role) for each in players]
        self._match.roles(seats, allowed_claims=["seer"])
        self._check()
        while not self._is_over():
            self._table.begin_day()
            self._talk()
            self._vote()
            if not self._is_over():
                self._check()
                self._attack()
        wolves_won = not self._wolves.isdisjoint(self._table.living)
        for each in players:
            episode = self._match.episode(agent=each.agent, role=each.role, episode_id=each.name)
            episode.end("win" if (each.name in self._wolves) == wolves_won else "loss")

    def _is_over(self) -> bool:
        wolves = len(self._wolves.intersection(self._table.living))
        return not wolves or 2 * wolves >= len(self._table.living)

    def _living(self, role: str) -> list[Parrot]:
        players = [self._players[name] for name in self._table.living]
        return [each for each in players if each.role == role]

    def _talk(self) -> None:
        table = self._table
        for _ in range(_TURNS_A_DAY):
            for name in self._rng.sample(table.living, len(table.living)):
                text = self._players[name].speak(table)
                self._match.decision(kind="speech", player=name, day=table.day, text=text)

    def _vote(self) -> None:
        table = self._table
        votes = {name: self._players[name].vote(table) for name in table.living}
        for name, target in votes.items():
            self._match.decision(kind="vote", player=name, day=table.day, target=target)
        table.ballots.append(votes)
        self._die("executed", self._most_chosen(list(votes.values())))

    def _check(self) -> None:
        for seer in self._living("seer"):
            target = self._act(seer, "check", seer.check(self._table))
            seer.known[target] = target in self._wolves

    def _attack(self) -> None:
        table = self._table
        guarded = [self._act(each, "guard", each.guard(table)) for each in self._living("guard")]
        chosen = [
            self._act(each, "attack", each.attack(table)) for each in self._living("werewolf")
        ]
        if (victim := self._most_chosen(chosen)) not in guarded:
            table.victims.append(victim)
            self._die("killed", victim)

    def _act(self, actor: Parrot, action: str, target: str) -> str:
        day = self._table.day
        self._match.decision(kind="night", player=actor.name, day=day, action=action, target=target)
        return target

    def _most_chosen(self, targets: list[str]) -> str:
        self._rng.shuffle(targets)  # a tie goes to whoever comes first
        return Counter(targets).most_common(1)[0][0]

    def _die(self, how: str, name: str) -> None:
        self._table.living.remove(name)
        self._match.event(how, player=name, day=self._table.day)
