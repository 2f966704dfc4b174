"""Record OpenSpiel's Leduc poker with its luck, so that a verdict takes a tenth of the hands.

pip install open-spiel
python examples/leduc_luck.py hands.jsonl  # or the address of `gh-stream serve`
gh-stream compare new old hands.jsonl
"""

import random
import sys

import pyspiel

import gh_stream

GAME = pyspiel.load_game("leduc_poker")


def train(*iterations: int) -> list[pyspiel.Policy]:
    """The policies that counterfactual regret minimization has after so many iterations."""
    solver, policies = pyspiel.CFRSolver(GAME), {}
    for done in range(1, max(iterations) + 1):
        solver.evaluate_and_update_policy()
        if done in iterations:
            policies[done] = solver.tabular_average_policy()
    return [policies[each] for each in iterations]


def chances_of(state: pyspiel.State, policy: pyspiel.Policy) -> dict[int, float]:
    if state.is_chance_node():
        return dict(state.chance_outcomes())
    return policy.action_probabilities(state)


class Values:
    """What the first seat can expect if both play one policy. Any guess would do as well."""

    def __init__(self, policy: pyspiel.Policy) -> None:
        self._policy = policy
        self._known: dict[str, dict[int, float]] = {}

    def after(self, state: pyspiel.State) -> dict[int, float]:
        """The value after each card or action that may come next."""
        if (history := state.history_str()) not in self._known:
            self._known[history] = {a: self.of(state.child(a)) for a in state.legal_actions()}
        return self._known[history]

    def of(self, state: pyspiel.State) -> float:
        if state.is_terminal():
            return state.returns()[0]
        after = self.after(state)
        return sum(p * after[action] for action, p in chances_of(state, self._policy).items())


def play_hand(
    seats: list[gh_stream.Episode],
    policies: list[pyspiel.Policy],
    values: Values,
    rng: random.Random,
) -> None:
    state, luck = GAME.new_initial_state(), 0.0
    while not state.is_terminal():
        seat = state.current_player()
        chances = chances_of(state, policies[max(seat, 0)])
        (action,) = rng.choices(list(chances), list(chances.values()))
        after = values.after(state)
        if state.is_chance_node():
            luck += after[action] - sum(p * after[card] for card, p in chances.items())
        else:
            # The cards' luck goes with the next move. Each seat logs from its own point of view.
            sign = 1 if seat == 0 else -1
            seats[seat].step(
                action=action,
                action_prob=chances,
                action_values={each: sign * value for each, value in after.items()},
                luck=sign * luck,
            )
            luck = 0.0
        state.apply_action(action)
    for episode, chips in zip(seats, state.returns(), strict=True):
        episode.end(reward=chips)


def play(
    destination: str, policies: dict[str, pyspiel.Policy], values: Values, hands: int, seed: int = 0
) -> None:
    rng, names = random.Random(seed), list(policies)
    with gh_stream.Recorder(destination, game="leduc") as recorder:
        for hand in range(hands):
            names.reverse()
            seats = [
                recorder.episode(match_id=hand, agent=name, role=role)
                for name, role in zip(names, ("first", "second"), strict=True)
            ]
            play_hand(seats, [policies[name] for name in names], values, rng)


if __name__ == "__main__":
    old, new, third = train(20, 60, 40)
    play(sys.argv[1], {"new": new, "old": old}, Values(third), hands=2_000)
