"""The dimensions that votes, speeches and night actions measure in the same way."""

import math
from statistics import fmean

from gh_stream.decisions.werewolf.game_state import GameState
from gh_stream.decisions.werewolf.phrases import PLAYER
from gh_stream.decisions.werewolf.rules import Bands, Rules
from gh_stream.decisions.werewolf.sense import nonsense
from gh_stream.records.decisions import Decision

_GROUP_IN_WORDS = {
    "werewolf": "a werewolf",
    "ally": "an ally of the wolves",
    "power": "a power role",
    "villager": "a villager",
}


def band(bands: Bands, target: int | None, state: GameState) -> tuple[float, str]:
    """Correctness by who the target really is, and that in words."""
    if target is None:
        return bands.nobody, "nobody"
    seat = state.seats[target]
    if not seat.alive:
        return bands.nobody, "a dead player"
    return getattr(bands, seat.group), _GROUP_IN_WORDS[seat.group]


def skill(
    correctness: float, bands: Bands, choices: list[int], state: GameState
) -> tuple[float | None, list[str]]:
    """How much better a choice is than one made at random among `choices`, and that in words."""
    if not choices:
        return None, []
    chance = fmean(band(bands, choice, state)[0] for choice in choices)
    return round(correctness - chance, 3), [f"a choice at random would get {chance:.2f}"]


def target_flags(actor: int, target: int | None, state: GameState) -> list[str]:
    if target is None:
        return []
    if not state.seats[target].alive:
        return ["targets_dead"]
    return ["targets_self"] if target == actor else []


def reasoning_quality(
    argument: str | None, state: GameState, rules: Rules
) -> tuple[float | None, list[str]]:
    """None where no reasoning was stated."""
    if not (argument := (argument or "").strip()):
        return None, []
    text = rules.phrases.normalize(argument, state.names)
    return less_nonsense(*argued(text, len(argument), rules), nonsense(text, (), (), rules), rules)


def less_nonsense(
    quality: float, grounds: list[str], degree: float, rules: Rules
) -> tuple[float, list[str]]:
    """Length and connectives are worth nothing in what makes no sense."""
    if not degree:
        return quality, grounds
    quality = round(quality * (1 - degree) + rules.numbers.speech.floor * degree, 3)
    return quality, [f"reasoning {quality:.2f}: it makes {'no' if degree == 1 else 'little'} sense"]


def argued(text: str, length: int, rules: Rules) -> tuple[float, list[str]]:
    """The quality of normalized text as an argument, by its form."""
    steps = rules.numbers.reasoning
    earned = [
        (step, reason)
        for holds, step, reason in (
            (length > 80, steps.over_80_characters, "over 80 characters"),
            (length > 200, steps.over_200_characters, "over 200 characters"),
            (rules.phrases["connective"].search(text), steps.connective, "a connective"),
            (PLAYER.search(text), steps.names_player, "names a player"),
        )
        if holds
    ]
    quality = round(min(1.0, steps.start + sum(step for step, _ in earned)), 3)
    grounds = ", ".join(reason for _, reason in earned) or "nothing beyond the start"
    return quality, [f"reasoning {quality:.2f}: {grounds}"]


def timeliness(decision: Decision, rules: Rules) -> float | None:
    """The share of the time limit that was left. None without a sound time and limit."""
    taken, limit = decision.seconds_taken, decision.time_limit_seconds
    if limit is None:
        limit = rules.numbers.time_limit_seconds
    if taken is None or limit is None or not (0 <= taken < math.inf and 0 < limit < math.inf):
        return None
    return round(max(0.0, 1 - taken / limit), 3)


def parity(state: GameState) -> float:
    """How near the wolves are to equalling the rest: 1 when they do."""
    living = state.living
    wolves = sum(seat.group == "werewolf" for seat in living)
    return round(min(1.0, (wolves + 1) / (len(living) - wolves + 1)), 3)
