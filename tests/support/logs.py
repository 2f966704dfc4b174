"""Small logs of results as users keep them, and the commands' answers on them."""

import json

from click.testing import CliRunner

from gh_stream.cli import main
from tests.support.files import write_lines

OUTCOMES = {1: "win", 0.5: "draw", 0: "loss", None: None}
MONDAY = 1_772_409_600


def result(match, agent, score=None, **fields):
    return {"match_id": match, "agent": agent, "step_id": 0, "outcome": OUTCOMES[score], **fields}


def duel(match, score, first="A", second="B", **fields):
    """Both sides' rows. `first` has the score, and is white in the even matches."""
    roles = ("black", "white") if match % 2 else ("white", "black")
    return [
        result(match, first, score, opponent=second, role=roles[0], **fields),
        result(match, second, 1 - score, opponent=first, role=roles[1], **fields),
    ]


def canary(rng, count, chance, share=lambda match: 0.2, **fields):
    """A match a minute against people. `chance(agent, match)` is that of a win."""
    rows = []
    for match in range(count):
        agent = "A" if rng.random() < share(match) else "B"
        own = {"opponent": "human"} | {name: make(match) for name, make in fields.items()}
        won = rng.random() < chance(agent, match)
        rows.append(result(match, agent, won, timestamp=MONDAY + 60 * match, **own))
    return rows


def pgn_game(number, score, first="A", second="B", **tags):
    white, black, points = (second, first, 1 - score) if number % 2 else (first, second, score)
    outcome = {1: "1-0", 0.5: "1/2-1/2", 0: "0-1"}[points]
    head = {"White": white, "Black": black, "Result": outcome, **tags}
    moves = f"1. e4 e5 2. Nf3 Nc6 3. {'abcdefgh'[number // 2 % 8]}3 a6 {outcome}"
    return "".join(f'[{name} "{value}"]\n' for name, value in head.items()) + f"\n{moves}\n\n"


class Commands:
    """Runs `compare`, `gate` and `report` on rows or on paths, and gives their JSON."""

    def __init__(self, folder):
        self.folder = folder

    def text(self, *arguments, log):
        if isinstance(log, list):
            write_lines(self.folder / "log.jsonl", log)
            log = self.folder / "log.jsonl"
        self.done = CliRunner().invoke(main, [*map(str, arguments), str(log)])
        return self.done.output

    def json(self, *arguments, log):
        self.text(*arguments, "--format", "json", log=log)
        assert self.done.exit_code != 2, self.done.output
        return json.loads(self.done.stdout)

    def compare(self, log, *options, names=("A", "B")):
        """The first game's entry, with the row that decides and all the rest."""
        found = self.json("compare", *names, *options, log=log)
        game = found["games"][0]
        rows = (row for row in found["rows"] if row["metric"] == game["decided_by"])
        return found | game | {"row": next(rows, None)}

    def gate(self, log, *options, names=("A", "B")):
        return self.json("gate", *names, *options, log=log)

    def report(self, log, *options):
        return self.json("report", *options, log=log)

    def headline(self, log, *options):
        return self.text("report", *options, log=log).splitlines()[0]
