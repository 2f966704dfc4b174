"""A night action, or the hunter's shot, by its actor's goal."""

import msgspec

from gh_stream.decisions.pack import Revision, weigh
from gh_stream.decisions.werewolf import dimensions
from gh_stream.decisions.werewolf.game_state import GameState
from gh_stream.decisions.werewolf.rules import Rules, default_rules
from gh_stream.errors import BadRecordError
from gh_stream.records.decisions import Decision
from gh_stream.records.judging import DecisionScore


def score_night(decision: Decision, state: GameState, rules: Rules | None = None) -> DecisionScore:
    rules = rules or default_rules()
    actor, target = state.place_of(decision.player), state.target_of(decision.target)
    night, role = rules.numbers.night, state.seats[actor].role
    if (action := night.action_of(role, decision.action)) is None:
        has = ", ".join(name for name, rule in night.actions.items() if role in rule.by) or "none"
        raise BadRecordError(f"a {role} has no night action {decision.action!r}; it has {has}")
    correctness, whom = dimensions.band(night.actions[action].bands, target, state)
    flags = dimensions.target_flags(actor, target, state)
    if action in ("guard", "save") and flags == ["targets_self"]:
        flags = []
    if action == "check" and (target == actor or target in state.seats[actor].checked):
        correctness, whom = night.wasted_check, "a player already known"
        flags.append("wasted_check")
    reasoning, grounds = dimensions.reasoning_quality(decision.reasoning, state, rules)
    choices = _choices(action, actor, state) if flags or not _is_blind(decision, state) else []
    skill, chance = dimensions.skill(correctness, night.actions[action].bands, choices, state)
    score = DecisionScore(
        overall=0.0,
        correctness=correctness,
        reasoning_quality=reasoning,
        timeliness=dimensions.timeliness(decision, rules),
        impact=dimensions.parity(state),
        risk_flags=flags,
        reasons=[f"{action} on {whom}: {correctness:.2f}", *grounds, *chance],
        skill=skill,
    )
    return weigh(score, rules.numbers.weights["night"])


def _is_blind(decision: Decision, state: GameState) -> bool:
    """Before any debate, a choice is luck. Day 0 is for greetings."""
    has_debated = state.speeches and max(decision.day, state.day) > 0
    return not (has_debated or state.ballots or len(state.living) < len(state.seats))


def _choices(action: str, actor: int, state: GameState) -> list[int]:
    if action == "save":
        return []  # the wolves chose whom
    if action == "check":
        known = {actor, *state.seats[actor].checked}
        return [at for at, seat in enumerate(state.seats) if seat.alive and at not in known]
    return state.suspects(actor)


def revise_night(
    decision: Decision, score: DecisionScore, state: GameState, rules: Rules
) -> Revision:
    """A guard's choice is known to be right once the wolves have chosen the same player."""
    target, night = state.target_of(decision.target), state.night
    role = state.seats[state.place_of(decision.player)].role
    action = rules.numbers.night.action_of(role, decision.action)
    if action != "guard" or target is None or state.seats[target].with_wolves:
        return Revision(score, final=True)
    if night is None or night.first_sequence > decision.sequence:
        return Revision(score, final=True)
    if target not in night.attacked or not state.seats[target].alive:
        return Revision(score, final=False)
    correctness = rules.numbers.night.guarded_victim
    reasons = [f"guard on the wolves' target: {correctness:.2f}", *score.reasons[1:]]
    score = msgspec.structs.replace(score, correctness=correctness, reasons=reasons)
    return Revision(weigh(score, rules.numbers.weights["night"]), final=True)
