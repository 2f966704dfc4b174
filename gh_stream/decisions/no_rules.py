"""The pack of a game that has none. It scores nothing, and keeps the record for the judge."""

from collections.abc import Iterator

from gh_stream.decisions.pack import Note, RulePack
from gh_stream.records.decisions import Decision, GameEvent, Roles


class NoRules(RulePack[dict[str, str]]):
    """Its memory is each player's name, by id."""

    kinds = ()
    memory_type = dict[str, str]
    rules_of_game = "A game for several players. Work out its rules from the record."

    def start(self, roles: Roles) -> dict[str, str]:
        return {player.player: player.label for player in roles.players}

    def score(self, decision: Decision, memory: dict[str, str]) -> None:
        return None

    def observe(
        self, record: Roles | Decision | GameEvent, memory: dict[str, str]
    ) -> Iterator[Note]:
        if isinstance(record, Decision):
            act = [record.action or record.kind, memory.get(record.target, record.target)]
            text = f": {record.text}" if record.text else ""
            yield Note(f"{memory[record.player]} ({' '.join(filter(None, act))}){text}")
        elif isinstance(record, GameEvent):
            whom = memory.get(record.player, record.player)
            yield Note(f"Event: {record.name} {whom}", lasting=True)
