"""Move the game's state on by one record, and say who learnt what from it."""

from collections.abc import Iterator

from gh_stream.decisions.pack import Note
from gh_stream.decisions.werewolf import wording
from gh_stream.decisions.werewolf.game_state import (
    QUESTION_CHARS_KEPT,
    SPEECH_CHARS_KEPT,
    SPEECHES_KEPT,
    Ballot,
    GameState,
    Night,
    Pledge,
    Question,
    Speech,
)
from gh_stream.decisions.werewolf.rules import Rules
from gh_stream.decisions.werewolf.speech import failure_of
from gh_stream.decisions.werewolf.statements import read
from gh_stream.decisions.werewolf.vote import impact_of_round
from gh_stream.records.decisions import Decision, GameEvent

WHISPER = "whisper"
_EXECUTIONS = ("executed", "lynched")
DEATHS = (*_EXECUTIONS, "killed", "eliminated")
_QUESTIONS_KEPT = 3
_PLEDGES_KEPT = 8


def observe_roles(state: GameState) -> Iterator[Note]:
    yield Note(f"Players: {', '.join(seat.label for seat in state.seats)}.", lasting=True)
    roles = sorted(seat.role for seat in state.seats)
    counted = ", ".join(f"{roles.count(role)} {role}" for role in dict.fromkeys(roles))
    yield Note(f"Roles in play: {counted}.", lasting=True)
    wolves = [seat.label for seat in state.seats if seat.group == "werewolf"]
    yield Note(f"The werewolves are: {', '.join(wolves)}.", _wolves(state), lasting=True)


def observe_event(event: GameEvent, state: GameState) -> Iterator[Note]:
    if (fate := event.name.casefold()) not in DEATHS:
        return
    dead = state.seats[state.place_of(event.player)]
    yield from _turn_to_day(event.day, state)
    yield from _close_ballot(state)
    dead.alive, dead.pledge = False, None
    yield Note(f"Day {state.day}: {dead.label} was {fate}.", lasting=True)
    mediums = tuple(seat.names[0] for seat in state.living if seat.role == "medium")
    if fate in _EXECUTIONS and mediums:
        was = "a werewolf" if dead.group == "werewolf" else "human"
        yield Note(f"As the medium, you learnt that {dead.label} was {was}.", mediums, lasting=True)


def observe_decision(decision: Decision, state: GameState, rules: Rules) -> Iterator[Note]:
    actor = state.place_of(decision.player)
    yield from _turn_to_day(decision.day, state)
    if decision.kind == "vote":
        yield from _observe_vote(decision, actor, state)
    elif decision.kind == "night":
        yield from _observe_night(decision, actor, state, rules)
    elif not rules.phrases.is_pass(decision.text):
        speaker = f"Day {state.day}, {state.seats[actor].label}"
        if decision.action == WHISPER:
            yield Note(f"{speaker} whispers: {decision.text}", _wolves(state))
        else:
            _remember_speech(decision, actor, state, rules)
            yield Note(f"{speaker}: {decision.text}")


def _wolves(state: GameState) -> tuple[str, ...]:
    return tuple(seat.names[0] for seat in state.seats if seat.group == "werewolf")


def _turn_to_day(day: int, state: GameState) -> Iterator[Note]:
    if day > state.day:  # a record that leaves `day` out does not turn it back
        yield from _close_ballot(state)
        state.day, state.night = day, None
        for seat in state.seats:
            seat.pledge, seat.questions = None, []


def _close_ballot(state: GameState) -> Iterator[Note]:
    """Votes are cast at the same time, so they become known together."""
    if state.ballots and not (ballot := state.ballots[-1]).closed:
        ballot.closed = True
        labels: dict[int | None, str] = {place: s.label for place, s in enumerate(state.seats)}
        votes = (f"{labels[by]} > {labels.get(on, 'nobody')}" for by, on in ballot.votes.items())
        yield Note(f"Day {state.day} votes: {', '.join(votes)}.", lasting=True)


def _observe_vote(decision: Decision, voter: int, state: GameState) -> Iterator[Note]:
    target = state.target_of(decision.target)
    if (ballot := state.open_ballot(voter, decision.day)) is None:
        yield from _close_ballot(state)
        ballot = Ballot(decision.sequence)
        state.ballots = [*state.ballots[-1:], ballot]
    ballot.votes[voter] = target
    ballot.impact = impact_of_round(ballot.votes.values(), state)
    state.night = None
    if (pledge := state.seats[voter].pledge) and pledge.kept is None:
        pledge.kept = pledge.target == target
    if len(ballot.votes) >= len(state.living):
        yield from _close_ballot(state)


def _observe_night(
    decision: Decision, actor: int, state: GameState, rules: Rules
) -> Iterator[Note]:
    seat, target = state.seats[actor], state.target_of(decision.target)
    action = rules.numbers.night.action_of(seat.role, decision.action)
    yield from _close_ballot(state)
    state.night = state.night or Night(decision.sequence)
    whom = "nobody" if target is None else state.seats[target].label
    line = f"Night {state.day}: {seat.label} chose to {decision.action} {whom}."
    if target is not None and action == "attack":
        state.night.attacked.add(target)
    if target is not None and action == "check":
        seat.checked.add(target)
        line += f" Result: {'werewolf' if state.seats[target].group == 'werewolf' else 'human'}."
    # Wolves choose at the same time: each knows only their own choice until someone dies.
    yield Note(line, (decision.player,), lasting=True)


def _remember_speech(decision: Decision, speaker: int, state: GameState, rules: Rules) -> None:
    said, seat = read(decision.text, state.names, rules.phrases), state.seats[speaker]
    state.night, seat.questions = None, []
    if failure_of(said, rules):
        return
    kept, words = said.text[:SPEECH_CHARS_KEPT], wording.word_count(said.text)
    state.speeches.append(Speech(speaker, state.day, kept, words, wording.is_unspaced(kept)))
    del state.speeches[:-SPEECHES_KEPT]
    seat.claim = "" if seat.claim in said.denials else seat.claim
    seat.claim = said.claims[-1] if said.claims else seat.claim
    seat.findings |= said.findings
    for asked, question in said.questions.items():
        if asked != speaker:
            questions = state.seats[asked].questions
            questions.append(Question(speaker, question[-QUESTION_CHARS_KEPT:]))
            del questions[:-_QUESTIONS_KEPT]
    if said.pledge is not None and seat.alive and state.seats[said.pledge].alive:
        if not seat.pledge or seat.pledge.kept is not None or seat.pledge.target != said.pledge:
            seat.pledge = Pledge(said.pledge, [])
        seat.pledge.sequences = [*seat.pledge.sequences, decision.sequence][-_PLEDGES_KEPT:]
