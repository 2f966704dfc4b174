"""A table of Werewolf players, for writing games by hand."""

from collections import Counter

from gh_stream.config import Config
from gh_stream.config.loading import parse_config
from gh_stream.decisions.decision_scorer import DecisionScorer
from gh_stream.records.decisions import Decision, GameEvent, MatchEnd, Player, Roles
from gh_stream.state import State

CAST = {
    "1": ("werewolf", "Wanda"),
    "2": ("werewolf", "Walt"),
    "3": ("seer", "Sana"),
    "4": ("guard", "Gus"),
    "5": ("witch", "Wren"),
    "6": ("hunter", "Hugo"),
    "7": ("possessed", "Pia"),
    "8": ("villager", "May"),
    "9": ("medium", "リン"),
}
WOLF, WOLF_2, SEER, GUARD, WITCH, HUNTER, POSSESSED, VILLAGER, MEDIUM = CAST
JUDGE_ALL = {"judge": {"url": "http://127.0.0.1:1/v1", "model": "m", "budget": 1, "audit": 0}}


class Game:
    """Each method adds a record, and returns the game."""

    def __init__(self, match_id="m", allowed_claims=(), game="werewolf"):
        self.key = {"game": game, "match_id": match_id}
        players = [
            Player(player=seat, agent=f"team-{seat}", role=role, aliases=[name])
            for seat, (role, name) in CAST.items()
        ]
        self.roles = Roles(players=players, allowed_claims=list(allowed_claims), **self.key)
        self.end = MatchEnd(**self.key)
        self.moves = []
        self.day = 1

    def decide(self, kind, player, **fields):
        place = {"sequence": len(self.moves), "day": self.day}
        self.moves.append(Decision(kind=kind, player=player, **place, **self.key, **fields))
        return self

    def say(self, player, text, **fields):
        return self.decide("speech", player, text=text, **fields)

    def vote(self, player, target, **fields):
        return self.decide("vote", player, target=target, **fields)

    def night(self, player, action, target, **fields):
        return self.decide("night", player, action=action, target=target, **fields)

    def die(self, player, how="executed"):
        place = {"sequence": len(self.moves), "day": self.day}
        self.moves.append(GameEvent(name=how, player=player, **place, **self.key))
        return self

    def next_day(self):
        self.day += 1
        return self

    @property
    def records(self):
        return [self.roles, *self.moves, self.end]

    def output(self, config=None):
        return scorer_for(config).apply(self.records, 0)

    def scores(self, config=None):
        """In the order in which the decisions were made."""
        output = self.output(config)
        assert not output.rejections
        return [each.score for each in sorted(output.decisions, key=sequence_of)]

    def last(self, config=None):
        return self.scores(config)[-1]


def scorer_for(config=None, state=None):
    return DecisionScorer(parse_config(config) if config else Config(), state or State())


def sequence_of(scored):
    return int(scored.id.rsplit("-", 1)[1])


def merged(outputs):
    """What an aggregator would hold after these outputs: the highest version of each total."""
    totals = {}
    for player in (player for output in outputs for player in output.players):
        kept = totals.setdefault(player.episode, player)
        if (player.records, player.status) > (kept.records, kept.status):
            totals[player.episode] = player
    return {
        "totals": totals,
        "decisions": [each for output in outputs for each in output.decisions],
        "reviews": [each for output in outputs for each in output.reviews],
        "rejections": [each for output in outputs for each in output.rejections],
        "counts": sum((output.counts for output in outputs), Counter()),
    }
