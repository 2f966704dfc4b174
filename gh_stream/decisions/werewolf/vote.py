"""A vote, by the goal of the voter's side."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from gh_stream.decisions.pack import Revision, weigh
from gh_stream.decisions.werewolf import dimensions
from gh_stream.decisions.werewolf.game_state import GameState
from gh_stream.decisions.werewolf.rules import Rules, default_rules
from gh_stream.records.decisions import Decision
from gh_stream.records.judging import DecisionScore


def score_vote(decision: Decision, state: GameState, rules: Rules | None = None) -> DecisionScore:
    """Its impact counts the votes cast so far."""
    rules = rules or default_rules()
    voter, target = state.place_of(decision.player), state.target_of(decision.target)
    with_wolves = state.seats[voter].with_wolves
    bands = rules.numbers.vote.wolves if with_wolves else rules.numbers.vote.village
    correctness, whom = dimensions.band(bands, target, state)
    reasoning, grounds = dimensions.reasoning_quality(decision.reasoning, state, rules)
    skill, chance = dimensions.skill(correctness, bands, state.suspects(voter), state)
    ballot = state.open_ballot(voter, decision.day)
    side = "wolf" if with_wolves else "village"
    score = DecisionScore(
        overall=0.0,
        correctness=correctness,
        reasoning_quality=reasoning,
        timeliness=dimensions.timeliness(decision, rules),
        impact=impact_of_round([*(ballot.votes.values() if ballot else ()), target], state),
        risk_flags=dimensions.target_flags(voter, target, state),
        reasons=[f"{side}-side vote for {whom}: {correctness:.2f}", *grounds, *chance],
        skill=skill,
    )
    return weigh(score, rules.numbers.weights["vote"])


def revise_vote(
    decision: Decision, score: DecisionScore, state: GameState, rules: Rules
) -> Revision:
    """Count the rest of the round, so that the order in which votes are logged doesn't matter."""
    ballot = next(b for b in reversed(state.ballots) if b.first_sequence <= decision.sequence)
    score = msgspec.structs.replace(score, impact=ballot.impact)
    return Revision(weigh(score, rules.numbers.weights["vote"]), final=ballot.closed)


def impact_of_round(targets: Iterable[int | None], state: GameState) -> float:
    """Half from how close the vote is, half from how near the wolves are to parity."""
    tally = Counter(target for target in targets if target is not None)
    first, second, *_ = [*sorted(tally.values(), reverse=True), 0, 0]
    closeness = 1 - (first - second) / max(len(state.living), tally.total(), 1)
    return round((closeness + dimensions.parity(state)) / 2, 3)
