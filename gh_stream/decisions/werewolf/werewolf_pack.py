"""Werewolf, as the cascade sees it."""

from collections.abc import Iterable, Mapping
from typing import Any

from gh_stream.decisions.pack import Note, Revision, RulePack
from gh_stream.decisions.werewolf import observing
from gh_stream.decisions.werewolf.game_state import GameState
from gh_stream.decisions.werewolf.night import revise_night, score_night
from gh_stream.decisions.werewolf.rules import Rules, default_rules
from gh_stream.decisions.werewolf.speech import revise_speech, score_speech
from gh_stream.decisions.werewolf.vote import revise_vote, score_vote
from gh_stream.records.decisions import Decision, GameEvent, Roles
from gh_stream.records.judging import DecisionScore

_SCORE = {"vote": score_vote, "speech": score_speech, "night": score_night}
_REVISE = {"vote": revise_vote, "speech": revise_speech, "night": revise_night}


class Werewolf(RulePack[GameState]):
    kinds = tuple(_SCORE)
    version = 2
    memory_type = GameState
    rules_of_game = (
        "Werewolf. Roles are hidden. By day all talk, then vote to execute one player. By night "
        "the werewolves, who know each other, attack one. The village wins when no werewolf is "
        "left, and the werewolves when they equal the rest in number. Each night the seer learns "
        "whether one player is a werewolf, and the guard protects one. The medium learns whether "
        "an executed player was one. The witch can save once and poison once. The hunter shoots "
        "a player on dying. The possessed checks as human, does not know the werewolves, and wins "
        "with them. Anyone may lie."
    )

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__(settings)
        self._rules = Rules(settings) if settings else default_rules()

    def start(self, roles: Roles) -> GameState:
        return GameState.of(roles, self._rules)

    def score(self, decision: Decision, memory: GameState) -> DecisionScore | None:
        if decision.kind == "speech" and (
            decision.action == observing.WHISPER or self._rules.phrases.is_pass(decision.text)
        ):
            return None
        return _SCORE[decision.kind](decision, memory, self._rules)

    def observe(self, record: Roles | Decision | GameEvent, memory: GameState) -> Iterable[Note]:
        if isinstance(record, Roles):
            return observing.observe_roles(memory)
        if isinstance(record, GameEvent):
            return observing.observe_event(record, memory)
        return observing.observe_decision(record, memory, self._rules)

    def revise(self, decision: Decision, score: DecisionScore, memory: GameState) -> Revision:
        return _REVISE[decision.kind](decision, score, memory, self._rules)
