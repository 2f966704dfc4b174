"""Scripted Werewolf players. Each acts only on the public table and on what its role knows."""

import random
from collections import Counter
from dataclasses import dataclass, field

_OPENINGS = (
    "I will vote for {suspect}, because {ground}.",
    "My vote goes to {suspect}, since {ground}.",
    "Look at the record: {ground}. So I am voting for {suspect}.",
    "Unless someone has better evidence, note that {ground}. Let's vote for {suspect}.",
)
_AGREEMENTS = (
    "I agree with {leader}, and I will vote for {suspect}.",
    "{leader} makes a fair point. My vote goes to {suspect}.",
    "Let's vote for {suspect}, just as {leader} said.",
    "What {leader} says sounds right to me, so I am voting for {suspect}.",
    "Nobody has a better idea than {leader}. We should vote out {suspect}.",
)
_QUESTIONS = (
    "{other}, who do you suspect, and why?",
    "{other}, can you explain where your vote is going today?",
    "{other}, what do you make of the claims so far?",
    "{other}, do you see anything that clears them?",
)


@dataclass
class PublicRecord:
    """What everyone has seen and heard."""

    living: list[str]
    day: int = 0
    seer: str | None = None  # who has claimed to be
    reported: dict[str, bool] = field(default_factory=dict)  # whether the seer found a wolf
    pledges: dict[str, str] = field(default_factory=dict)
    ballots: list[dict[str, str]] = field(default_factory=list)
    victims: list[str] = field(default_factory=list)

    def begin_day(self) -> None:
        self.day += 1
        self.pledges = {}


class Parrot:
    """Chooses at random, says the same thing every turn, and lets its role slip."""

    agent = "parrot"

    def __init__(self, name: str, role: str, wolves: set[str], rng: random.Random) -> None:
        self.name, self.role, self.rng = name, role, rng
        self.known = dict.fromkeys(wolves, True)  # whether each is a werewolf

    def speak(self, table: PublicRecord) -> str:
        if self.rng.random() < 0.1:
            return f"I am the {self.role}."
        table.pledges[self.name] = self._anyone(table)
        return f"I will vote for {table.pledges[self.name]}."

    def vote(self, table: PublicRecord) -> str:
        return self._anyone(table)

    def check(self, table: PublicRecord) -> str:
        return self._anyone(table)

    def guard(self, table: PublicRecord) -> str:
        return self._anyone(table)

    def attack(self, table: PublicRecord) -> str:
        return self.rng.choice([name for name in table.living if name not in self.known])

    def _others(self, table: PublicRecord) -> list[str]:
        others = [name for name in table.living if name != self.name]
        return self.rng.sample(others, len(others))  # so that ties fall at random

    def _anyone(self, table: PublicRecord) -> str:
        return self._others(table)[0]


class Follower(Parrot):
    """Goes with the crowd but spares its friends, keeps its word, and reports as the seer."""

    agent = "follower"

    def speak(self, table: PublicRecord) -> str:
        if report := self._report(table):
            return report
        spared = {name for name, is_wolf in self.known.items() if is_wolf == (self.role != "seer")}
        tally = Counter(table.pledges.values())
        suspect = max(self._others(table), key=lambda name: (name not in spared, tally[name]))
        leaders = [
            name for name, on in table.pledges.items() if on == suspect and name != self.name
        ]
        table.pledges[self.name] = suspect
        if leaders:
            return self.rng.choice(_AGREEMENTS).format(leader=leaders[0], suspect=suspect)
        return f"I have no read yet. I will vote for {suspect}."

    def vote(self, table: PublicRecord) -> str:
        return table.pledges.get(self.name) or self._anyone(table)

    def check(self, table: PublicRecord) -> str:
        return min(self._others(table), key=lambda name: name in self.known)

    def _report(self, table: PublicRecord) -> str | None:
        news = [name for name in self.known if name not in table.reported]
        if self.role != "seer" or not news:
            return None
        table.seer, table.reported[news[0]] = self.name, self.known[news[0]]
        found = "a werewolf" if self.known[news[0]] else "human"
        return f"I am the seer. I checked {news[0]} last night, and found {found}."


class Detective(Follower):
    """Weighs the seer's results and past votes, gives its grounds, and asks questions."""

    agent = "detective"

    def speak(self, table: PublicRecord) -> str:
        if report := self._report(table):
            return report
        suspect = max(self._others(table), key=lambda name: self._suspicion(name, table)[0])
        table.pledges[self.name] = suspect
        ground = self._suspicion(suspect, table)[1]
        opening = self.rng.choice(_OPENINGS).format(suspect=suspect, ground=ground)
        return f"{opening} {self.rng.choice(_QUESTIONS).format(other=self._anyone(table))}"

    def guard(self, table: PublicRecord) -> str:
        return max(self._others(table), key=lambda name: name == table.seer)

    def attack(self, table: PublicRecord) -> str:
        prey = [name for name in self._others(table) if name not in self.known]
        return max(prey, key=lambda name: (name == table.seer, name in table.reported))

    def _suspicion(self, name: str, table: PublicRecord) -> tuple[float, str]:
        """How much this player wants `name` executed, and what it says of them."""
        last_resort = -9, f"{name} is all that is left"
        if self.role == "werewolf":
            if name in self.known:
                return last_resort
            if name == table.seer:
                return 2, f"{name} claimed seer too eagerly, and no result is proven"
        elif name == table.seer:
            return last_resort
        elif (is_wolf := (table.reported | self.known).get(name)) is not None:
            return (9, f"the seer's result on {name} was werewolf") if is_wolf else last_resort
        innocent = {table.seer, *table.victims} | {
            n for n, wolf in table.reported.items() if not wolf
        }
        wronged = [ballot[name] for ballot in table.ballots if ballot.get(name, "") in innocent]
        if wronged:
            return len(wronged), f"{name} voted against {wronged[-1]}, who looks innocent now"
        backers = list(table.pledges.values()).count(name)
        return backers / 10, f"no result has cleared {name} by day {table.day}"
