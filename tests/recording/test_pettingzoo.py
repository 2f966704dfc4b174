"""The PettingZoo wrappers, on real games, against the rewards that a player's own loop sees."""

from collections import Counter

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv
from pettingzoo.butterfly.cooperative_pong import cooperative_pong
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.rps import rps
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.test.example_envs import generated_agents_env_v0, generated_agents_parallel_v0
from pettingzoo.utils.wrappers import BaseWrapper

from gh_stream.pettingzoo import RecordAECSteps, RecordParallelSteps

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = {"player_0": "v7", "player_1": "v6"}


def label(result):
    return {"event_flag": result.player}


def by_player(episodes):
    """Moves and return, for episodes that `label` has marked."""
    return {
        got["flags"][0][0]: (sum(a is not None for a in got["action"]), sum(got["reward"]))
        for got in episodes
        if got.steps and got.end != "abandoned"
    }


def play(env, columns, dead_steps=True):
    env.reset(seed=3)
    for column in columns:
        env.step(column)
    while dead_steps and env.agents:
        env.step(None)


@pytest.mark.parametrize("game", [connect_four, rps, generated_agents_env_v0])
def test_pettingzoos_own_check_passes(recorder, recorded, game):
    api_test(RecordAECSteps(game.env(), recorder), num_cycles=20)
    assert recorded()


@pytest.mark.parametrize("game", [rps, generated_agents_parallel_v0])
def test_pettingzoos_own_parallel_check_passes(recorder, recorded, game):
    parallel_api_test(RecordParallelSteps(game.parallel_env(), recorder), num_cycles=20)
    assert recorded()


@pytest.mark.parametrize("game", [connect_four, tictactoe, rps, generated_agents_env_v0])
def test_turns_and_returns_are_those_that_last_gives(recorder, recorded, game):
    env = RecordAECSteps(game.env(), recorder, describe=label)
    env.reset(seed=1)
    moves, returns, finished = Counter(), Counter(), []
    for player in env.agent_iter(700):
        observation, reward, terminated, truncated, _ = env.last()
        returns[player] += reward
        if terminated or truncated:
            finished.append(player)
            env.step(None)
        else:
            moves[player] += 1
            mask = observation["action_mask"] if isinstance(observation, dict) else None
            env.step(env.action_space(player).sample(mask))
    expected = {p: (moves[p], returns[p]) for p in finished if moves[p] or returns[p]}
    assert len(expected) >= 2
    assert by_player(got for got in recorded() if got.end) == expected


@pytest.mark.parametrize("dead_steps", [True, False])
def test_a_loss_on_the_others_turn_goes_to_the_losers_last_move(recorder, recorded, dead_steps):
    env = RecordAECSteps(connect_four.env(), recorder, agent_names=NAMES, highest_return_wins=True)
    play(env, [0, 1, 0, 1, 0, 1, 0], dead_steps)
    env.reset()
    env.close()
    loser, winner = sorted(recorded(), key=lambda got: got.key.agent)
    assert winner.key.match == loser.key.match
    assert (winner["reward"], winner.outcome) == ([0, 0, 0, 1], "win")
    assert (loser["reward"], loser.outcome) == ([0, 0, -1], "loss")
    assert (winner.labels, loser.labels) == (("v6", "player_0", "3"), ("v7", "player_1", "3"))
    # The board without its mask, as it was before each move.
    assert [(len(state), sum(state)) for state in loser["state"]] == [(84, 1), (84, 3), (84, 5)]


class PaysOnDeadSteps(BaseWrapper):
    def step(self, action):
        super().step(action)
        for player in self.agents if action is None else ():
            self.rewards[player] += 10
            self.unwrapped._cumulative_rewards[player] += 10


def test_a_reward_paid_on_a_dead_step_counts(recorder, recorded):
    env = RecordAECSteps(PaysOnDeadSteps(connect_four.env()), recorder, describe=label)
    play(env, [0, 1, 0, 1, 0, 1, 0])
    assert by_player(recorded()) == {"player_0": (4, 11), "player_1": (3, -1)}


def test_a_masked_move_loses_even_to_a_player_who_is_paid_nothing(recorder, recorded):
    env = RecordAECSteps(connect_four.env(), recorder, agent_names=NAMES, highest_return_wins=True)
    play(env, [0] * 7)
    assert {got.key.agent: got.outcome for got in recorded()} == {"v7": "loss", "v6": "win"}


def test_a_reset_in_mid_game_abandons_it_and_names_may_change(recorder, recorded):
    env = RecordAECSteps(connect_four.env(), recorder, agent_names=NAMES, highest_return_wins=True)
    env.reset()
    env.annotate(action_prob=np.eye(7)[4])
    env.step(4)
    env.step(5)
    env.agent_names = {"player_0": "v6", "player_1": "v7"}
    play(env, [0, 1, 0, 1, 0, 1, 0])
    results = [(got.key.agent, got.end, got.outcome) for got in recorded()]
    assert results[:2] == [("v7", "abandoned", None), ("v6", "abandoned", None)]
    assert sorted(results[2:]) == [("v6", "terminated", "win"), ("v7", "terminated", "loss")]
    assert [got["action_prob"] for got in recorded()[:2]] == [[np.eye(7)[4].tolist()], [None]]
    assert len({got.key.match for got in recorded()}) == 2


def test_a_name_for_a_player_who_is_not_there_is_refused(recorder):
    with pytest.raises(ValueError, match="player_1"):
        RecordAECSteps(tictactoe.env(), recorder, agent_names=NAMES).reset()


@pytest.mark.parametrize(
    ("second", "outcomes", "reward"), [(0, ["draw", "draw"], 0), (1, ["loss", "win"], -1)]
)
def test_a_parallel_game_is_truncated_and_decided(recorder, recorded, second, outcomes, reward):
    env = RecordParallelSteps(rps.parallel_env(max_cycles=3), recorder, highest_return_wins=True)
    for _ in range(2):
        env.reset()
        env.annotate("player_1", action_prob=0.5)
        while env.agents:
            env.step({"player_0": 0, "player_1": second})
    rock, other, *_ = recorded()
    assert [(got.end, got.outcome) for got in recorded()] == [
        ("truncated", o) for o in outcomes
    ] * 2
    assert (rock["reward"], other["chosen_prob"]) == ([reward] * 3, [0.5, None, None])
    assert rock["state"] == [[3], [second], [second]]


def test_players_may_come_and_go_in_a_parallel_game(recorder, recorded):
    env = RecordParallelSteps(generated_agents_parallel_v0.parallel_env(), recorder, describe=label)
    env.reset(seed=1)
    moves, returns, finished = Counter(), Counter(), set()
    for _ in range(60):
        moves.update(env.agents)
        _, rewards, terminations, truncations, _ = env.step(
            {player: env.action_space(player).sample() for player in env.agents}
        )
        returns.update(rewards)
        finished |= {player for player in rewards if terminations[player] or truncations[player]}
    env.close()
    expected = {p: (moves[p], returns[p]) for p in finished if moves[p] or returns[p]}
    assert len(expected) >= 2
    assert by_player(recorded()) == expected


def test_a_game_of_images_is_recorded_without_them(recorder, recorded, caplog):
    env = RecordParallelSteps(cooperative_pong.parallel_env(max_cycles=3), recorder)
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, 0))
    assert [(got["state"], got.outcome) for got in recorded()] == [([None] * 3, None)] * 2
    assert len(caplog.records) == 1


class PaysBySeat(ParallelEnv):
    possible_agents = ["a", "b", "c", "d"]

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        self.agents, over = [], dict.fromkeys(actions, True)
        return dict.fromkeys(actions, 0), {"a": 9, "b": 0, "c": 5, "d": 5}, over, {}, {}


@pytest.mark.parametrize(
    ("teams", "outcomes", "ranks"),
    [
        ({}, ["win", "loss", "loss", "loss"], [1, 4, 2, 2]),
        (dict(zip("abcd", "xxyy", strict=True)), ["loss", "loss", "win", "win"], [None] * 4),
    ],
)
def test_returns_rank_a_crowd_and_decide_between_teams(recorder, recorded, teams, outcomes, ranks):
    env = RecordParallelSteps(
        PaysBySeat(), recorder, teams=teams, highest_return_wins=True, labels={"map": "dust"}
    )
    env.reset()
    env.label_episodes(training_step=5)
    env.step(dict.fromkeys("abcd", 0))
    facts = [got.facts for got in recorded()]
    assert ([f["outcome"] for f in facts], [f.get("rank") for f in facts]) == (outcomes, ranks)
    assert [f.get("team") for f in facts] == [teams.get(player) for player in "abcd"]
    assert {(f["labels"]["map"], f["training_step"]) for f in facts} == {("dust", 5)}
