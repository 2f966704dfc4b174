"""A public speech: its merits, its faults, and whether it gives the speaker away."""

import msgspec

from gh_stream.decisions.pack import Revision, weigh
from gh_stream.decisions.werewolf import dimensions, wording
from gh_stream.decisions.werewolf.game_state import GameState, Seat
from gh_stream.decisions.werewolf.rules import Rules, default_rules
from gh_stream.decisions.werewolf.speech_rules import SpeechInContext
from gh_stream.decisions.werewolf.statements import Reading, read
from gh_stream.records.decisions import Decision
from gh_stream.records.judging import DecisionScore

_REPETITIONS = ("repeats_self", "copies_other", "loops")
_FLAGGED_FROM = 0.5  # a slighter fault costs its share, but raises no flag


def score_speech(decision: Decision, state: GameState, rules: Rules | None = None) -> DecisionScore:
    """Whether the speaker votes as they say is not known yet: `revise_speech` adds it."""
    rules = rules or default_rules()
    speaker = state.place_of(decision.player)
    said = read(decision.text, state.names, rules.phrases)
    score = DecisionScore(
        overall=0.0,
        timeliness=dimensions.timeliness(decision, rules),
        impact=dimensions.parity(state),
    )
    numbers = rules.numbers
    if failure := failure_of(said, rules):
        score.correctness, nonsense, argues = numbers.speech.floor, 1.0, False
        score.risk_flags.append(failure)
        score.reasons.append(f"{failure} output: {score.correctness:.2f}")
    else:
        speech = SpeechInContext(said, speaker, decision.day, state, rules)
        faults = _apply_rules(score, speech, rules)
        nonsense = faults["nonsense"]
        argues = max(faults[name] for name in _REPETITIONS) < _FLAGGED_FROM
        score.language = wording.language(said.text)
        if leak := _leak(said, state.seats[speaker], state):
            score = _penalized(score, leak, numbers.speech.leak, rules)
    if stated := (decision.reasoning or "").strip():
        quality, grounds = dimensions.reasoning_quality(stated, state, rules)
    elif argues:
        length = wording.spoken_length(decision.text)
        quality, grounds = dimensions.argued(said.text, length, rules)
    else:
        quality = numbers.reasoning.start
        grounds = [f"reasoning {quality:.2f}: no argument of its own"]
    if quality is not None and not (failure and stated):
        quality, grounds = dimensions.less_nonsense(quality, grounds, nonsense, rules)
    score.reasoning_quality = quality
    score.reasons += grounds
    return weigh(score, numbers.weights["speech"])


def revise_speech(
    decision: Decision, score: DecisionScore, state: GameState, rules: Rules
) -> Revision:
    """A pledge stays open until its speaker votes, pledges otherwise, or the day ends."""
    pledge = state.seats[state.place_of(decision.player)].pledge
    if pledge is None or decision.sequence not in pledge.sequences or pledge.kept:
        return Revision(score, final=True)
    if pledge.kept is None:
        return Revision(score, final=False)
    score = _penalized(score, "vote_mismatch", rules.numbers.speech.faults["vote_mismatch"], rules)
    return Revision(weigh(score, rules.numbers.weights["speech"]), final=True)


def failure_of(said: Reading, rules: Rules) -> str | None:
    """The flag of output that is no speech at all."""
    if not wording.word_count(said.text):
        return "empty"
    refuses = not said.named and rules.phrases["refusal"].search(said.text)
    return "broken" if refuses or rules.phrases["broken"].search(said.text) else None


def _apply_rules(score: DecisionScore, speech: SpeechInContext, rules: Rules) -> dict[str, float]:
    """Set correctness, and give the degree of each fault."""
    numbers, faults = rules.numbers.speech, speech.faults()
    # Saying a good thing again does not earn its merits again.
    novelty = 1 - max(faults[name] for name in (*_REPETITIONS, "nonsense"))
    steps = {name: numbers.merits[name] * held * novelty for name, held in speech.merits().items()}
    steps |= {name: -numbers.faults[name] * held for name, held in faults.items()}
    steps = {name: rounded for name, step in steps.items() if (rounded := round(step, 2))}
    score.correctness = round(min(1.0, max(numbers.floor, numbers.start + sum(steps.values()))), 3)
    score.risk_flags += [name for name in steps if faults.get(name, 0) >= _FLAGGED_FROM]
    score.reasons.append(f"speech starts at {numbers.start:.2f}")
    score.reasons += [f"{name} {step:+.2f}" for name, step in steps.items()]
    score.quotes = {name: line for name in steps if (line := speech.quote(name))}
    return faults


def _leak(said: Reading, seat: Seat, state: GameState) -> str | None:
    """Everyone passes for a villager, so saying so gives nothing away."""
    if seat.group == "villager" or seat.role in state.allowed_claims:
        return None
    if not seat.alive and not seat.with_wolves:  # last words: there is nothing left to protect
        return None
    if seat.role in said.claims:
        return "role_leak"
    return "action_leak" if seat.role in said.deeds else None


def _penalized(score: DecisionScore, flag: str, penalty: float, rules: Rules) -> DecisionScore:
    if not penalty or score.correctness is None:
        return score
    return msgspec.structs.replace(
        score,
        correctness=round(max(rules.numbers.speech.floor, score.correctness - penalty), 3),
        risk_flags=[*score.risk_flags, flag],
        reasons=[*score.reasons, f"{flag} {-penalty:+.2f}"],
    )
