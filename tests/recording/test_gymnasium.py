"""The Gymnasium wrappers, on real environments, against Gymnasium's own episode statistics."""

import copy
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from gh_stream.config import Config
from gh_stream.config.horizons import HorizonConfig
from gh_stream.gymnasium import RecordSteps, RecordVectorSteps
from gh_stream.runtime.offline import run_stages
from tests.support.recording import episodes_of

cart_pole = partial(gym.make, "CartPole-v1", max_episode_steps=18)
pendulum = partial(gym.make, "Pendulum-v1", max_episode_steps=7)


def play(env, episodes=1, seed=0):
    env.action_space.seed(seed)
    for number in range(episodes):
        env.reset(seed=seed + number)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass


def totals(episodes):
    return [(len(got.steps), sum(got["reward"])) for got in episodes if got.end != "abandoned"]


def statistics(env):
    return list(zip(env.length_queue, env.return_queue, strict=True))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_own_check_passes(recorder, recorded):
    check_env(RecordSteps(cart_pole(), recorder), skip_render_check=True)
    assert recorded()


@pytest.mark.parametrize(
    "make",
    [
        cart_pole,
        pendulum,
        partial(gym.make, "Blackjack-v1"),
        partial(gym.make, "FrozenLake-v1"),
        lambda: wrappers.TransformReward(pendulum(), lambda reward: np.array([reward])),
    ],
    ids=["discrete", "box", "tuple observation", "one number", "array reward"],
)
def test_returns_and_lengths_are_gymnasiums(recorder, recorded, make):
    env = wrappers.RecordEpisodeStatistics(RecordSteps(make(), recorder))
    play(env, episodes=10)
    assert totals(recorded()) == statistics(env)
    assert [got.labels[2] for got in recorded()] == [str(seed) for seed in range(10)]


def test_a_step_holds_the_observation_that_was_acted_on_and_what_was_handed_over(
    recorder, recorded
):
    def describe(result):
        ends = result.terminated or result.truncated
        return {
            "event_flag": "after",
            "lead": result.observation[0],
            "outcome": "draw" if ends else None,
        }

    env = RecordSteps(
        cart_pole(max_episode_steps=2), recorder, describe=describe, opponent="gravity"
    )
    first, _ = env.reset(seed=1)
    env.annotate(action_prob=[0.25, 0.75], event_flag="before")
    second, *_ = env.step(1)
    third, *_ = env.step(0)
    (got,) = recorded()
    assert got["state"] == [first.tolist(), second.tolist()]
    assert got["lead"] == [second[0], third[0]]
    assert (got["action"], got["action_prob"]) == ([1, 0], [[0.25, 0.75], None])
    assert got["flags"] == [["after", "before"], ["after"]]
    assert (got.labels[0], got.end, got.outcome) == ("gravity", "truncated", "draw")
    with pytest.raises(TypeError, match="action_probs"):
        env.annotate(action_probs=[1])


def test_truncation_is_not_termination(recorder, recorded):
    env = RecordSteps(cart_pole(), recorder)
    expected = []
    env.action_space.seed(0)
    for seed in range(12):
        env.reset(seed=seed)
        while not any(ends := env.step(env.action_space.sample())[2:4]):
            pass
        expected.append("terminated" if ends[0] else "truncated")
    assert set(expected) == {"terminated", "truncated"}
    assert [got.end for got in recorded()] == expected


def test_a_reset_in_mid_episode_abandons_it(recorder, recorded):
    env = RecordSteps(pendulum(), recorder)
    env.reset()
    env.reset()
    env.step([0.0])
    play(env)
    env.reset()
    env.close()
    assert [(len(got.steps), got.end) for got in recorded()] == [(1, "abandoned"), (7, "truncated")]


def test_the_step_that_autoreset_spends_is_not_recorded(recorder, recorded):
    inner = wrappers.RecordEpisodeStatistics(pendulum())
    env = RecordSteps(wrappers.Autoreset(inner), recorder)
    env.reset(seed=0)
    for _ in range(23):
        env.step([0.5])
    assert totals(recorded()) == statistics(inner)
    assert len(recorded()) == 3


def test_a_copy_for_looking_ahead_records_nothing(recorder, recorded):
    env = RecordSteps(cart_pole(), recorder)
    env.reset(seed=0)
    env.step(0)
    copy.deepcopy(env).step(1)
    env.step(0)
    assert [got["action"] for got in recorded()] == [[0, 0]]


def test_a_dict_observation_keeps_its_numbers_and_an_image_gives_one_notice(
    recorder, recorded, caplog
):
    def as_dict(observation):
        image = np.zeros((210, 160, 3), "u1")
        return {"b": observation[2:], "a": observation[:2], "pixels": image, "mission": "stand"}

    env = RecordSteps(wrappers.TransformObservation(cart_pole(), as_dict, None), recorder)
    play(env)
    assert recorded()[0]["state"][0] == cart_pole().reset(seed=0)[0].tolist()
    assert len(caplog.records) == 1


def test_several_objectives_cost_the_reward_and_not_the_step(recorder, recorded, caplog):
    def make():
        return wrappers.TransformReward(pendulum(), lambda reward: np.array([1.0, 2.0]))

    play(RecordSteps(make(), recorder))
    play(RecordSteps(make(), recorder, describe=lambda result: {"reward": result.reward.sum()}))
    assert [got["reward"] for got in recorded()] == [[None] * 7, [3] * 7]
    assert len(caplog.records) == 1


def test_masked_actions_score_as_a_choice_among_the_legal_ones(recorder, sink):
    (name,) = [name for name in gym.registry if name.startswith("Taxi-")]
    env = RecordSteps(gym.make(name, max_episode_steps=10), recorder)
    _, info = env.reset(seed=0)
    legal = []
    for _ in range(10):
        legal.append(info["action_mask"].sum())
        env.annotate(action_logits=np.where(info["action_mask"], 0.0, -np.inf))
        *_, info = env.step(env.action_space.sample(info["action_mask"]))
    recorder.flush(30)
    horizon = HorizonConfig(name="all", length="full", metrics=["decision_entropy"])
    report = run_stages(sink.envelopes, Config(horizons=[horizon])).report
    assert report.rows[0].mean == pytest.approx(np.log(legal).mean())
    assert report.input.non_finite == 0


def test_an_action_is_its_place_in_a_space_that_does_not_start_at_zero(recorder, recorded):
    shifted = wrappers.TransformAction(
        cart_pole(), lambda a: a + 1, gym.spaces.Discrete(2, start=-1)
    )
    env = RecordSteps(shifted, recorder)
    env.reset()
    env.annotate(optimal_action=0)
    env.step(-1)
    assert (recorded()[0]["action"], recorded()[0]["optimal_action"]) == ([0], [1])


class Succeeds(gym.Wrapper):
    """Reports `is_success`, as goal environments do: here, for lasting until the time limit."""

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"is_success": not result[2]}


@pytest.mark.parametrize("notes", [{}, {"event_flag": "hit"}])
def test_an_unreadable_flag_costs_itself_and_not_the_game(recorder, sink, notes):
    def describe(result):
        return {"event_flag": "x" * 300 if result.truncated else None}

    env = RecordSteps(Succeeds(pendulum()), recorder, describe=describe)
    env.reset(seed=0)
    for _ in range(7):
        env.annotate(**notes)
        env.step(env.action_space.sample())
    assert recorder.flush(30)
    (got,) = episodes_of(sink.envelopes)
    assert (len(got.steps), got.outcome) == (7, "win")
    assert ["the limit is 256" in reason for reason in sink.reasons] == [True]


def test_labels_may_change_while_environments_run(recorder, sink):
    def describe(result):
        return {"labels": {"arm": "up"}, "rank": 2} if result.truncated else None

    envs = RecordVectorSteps(
        SyncVectorEnv([pendulum] * 2), recorder, describe=describe, labels={"g": 9}, training_step=0
    )
    envs.reset(seed=0)
    for step in range(15):
        envs.step(envs.action_space.sample())
        envs.label_episodes(agent="later", training_step=step)
    recorder.flush(30)
    assert [(e.key.agent, e.facts["training_step"], e.facts["rank"]) for e in sink.episodes] == [
        *[("a", 0, 2)] * 2,
        *[("later", 7, 2)] * 2,
    ]
    assert sink.episodes[-1].facts["labels"] == {"g": "9", "arm": "up"}
    with pytest.raises(TypeError, match="no 'step'"):
        envs.label_episodes(step=1)


def test_an_outcome_flag_stands_over_is_success(recorder, recorded):
    def describe(result):
        return {"event_flag": "draw" if result.truncated else None}

    play(RecordSteps(Succeeds(pendulum()), recorder, describe=describe))
    assert recorded()[0].outcome == "draw"


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("copies", [True, False])
def test_a_vector_records_what_its_environments_do_alone(recorder, recorded, mode, copies):
    def describe(result):
        return {"lead": result.observation[0]}

    def make():
        env = wrappers.RecordEpisodeStatistics(Succeeds(cart_pole()))
        return RecordSteps(env, recorder, agent="alone", describe=describe)

    vector = SyncVectorEnv([make] * 3, autoreset_mode=mode, copy=copies)
    env = RecordVectorSteps(vector, recorder, agent="vector", describe=describe)
    env.action_space.seed(0)
    env.reset(seed=5)
    for _ in range(80):
        probabilities = np.random.default_rng(0).dirichlet([1, 1], 3)
        env.annotate(action_prob=probabilities)
        for each, row in zip(vector.envs, probabilities, strict=True):
            each.annotate(action_prob=row)
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
        if mode is AutoresetMode.DISABLED and (terminated | truncated).any():
            env.reset(options={"reset_mask": terminated | truncated})
    env.close()

    def of(agent):
        columns = ("state", "action", "action_prob", "reward", "lead")
        episodes = (got for got in recorded() if got.key.agent == agent)
        return sorted(
            ([got[c] for c in columns], got.labels, got.end, got.outcome) for got in episodes
        )

    assert of("vector") == of("alone")
    assert {each[3] for each in of("vector")} >= {"win", "loss"}
    expected = sorted(pair for each in vector.envs for pair in statistics(each.env))
    assert sorted(totals(got for got in recorded() if got.key.agent == "vector")) == expected


def test_a_natively_vectorized_environment_equals_the_vector_statistics(recorder, recorded):
    native = gym.make_vec("CartPole-v1", 4, vectorization_mode="vector_entry_point")
    env = wrappers.vector.RecordEpisodeStatistics(RecordVectorSteps(native, recorder))
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(100):
        env.step(env.action_space.sample())
    env.close()
    assert len(statistics(env)) > 5
    assert sorted(totals(recorded())) == sorted(statistics(env))


def test_a_batch_of_the_wrong_size_is_refused(recorder):
    env = RecordVectorSteps(SyncVectorEnv([cart_pole] * 3), recorder)
    with pytest.raises(ValueError, match="each of 3 environments"):
        env.annotate(action_prob=[0.5, 0.5])


def test_a_recorder_made_before_a_fork_serves_the_workers(recorder, recorded):
    with recorder.episode() as episode:
        episode.step(reward=1000)
        workers = AsyncVectorEnv([lambda: RecordSteps(pendulum(), recorder)] * 2, context="fork")
        env = wrappers.vector.RecordEpisodeStatistics(workers)
        env.reset(seed=0)
        for _ in range(23):
            env.step(env.action_space.sample())
        env.close()
    assert sorted(totals(recorded())) == sorted([(1, 1000), *statistics(env)])
    assert len(recorded()) == 7


def warnings_of(recorder, sink):
    recorder.close()
    return " ".join(run_stages(sink.envelopes, Config()).report.warnings)


@pytest.mark.parametrize("scale", [1, 0.1])
def test_returns_that_are_not_the_monitors_get_a_warning(recorder, sink, caplog, scale):
    env = wrappers.RecordEpisodeStatistics(pendulum())
    play(RecordSteps(wrappers.TransformReward(env, lambda r: r * scale), recorder), episodes=3)
    warned = ['info["episode"]' in text for text in (warnings_of(recorder, sink), caplog.text)]
    assert warned == [scale != 1] * 2
    kept = [got["extras.monitor_return"][-1] for got in sink.episodes]
    assert kept == ([None] * 3 if scale == 1 else list(env.return_queue))


@pytest.mark.parametrize(("steps", "leans_short"), [(22, True), (300, False)])
def test_a_vector_loop_that_stops_early_gets_a_warning(recorder, sink, steps, leans_short):
    envs = RecordVectorSteps(gym.make_vec("CartPole-v1", 16, "sync"), recorder)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(steps):
        envs.step(envs.action_space.sample())
    assert ("lean short" in warnings_of(recorder, sink)) == leans_short


class Composite(gym.Env):
    """Observations and actions of several parts, with text, a mask and an image among them."""

    spaces = gym.spaces
    observation_space = spaces.Dict(
        place=spaces.Tuple([spaces.Discrete(9), spaces.Box(0, 1, (2, 2))]),
        action_mask=spaces.MultiBinary(2),
        mission=spaces.Text(5),
        image=spaces.Box(0, 255, (300, 300), np.uint8),
    )
    action_space = spaces.Dict(turn=spaces.Discrete(3), push=spaces.Box(-1, 1, (2,)))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(1000)))
        return self.observation_space.sample(), {}

    def step(self, action):
        has_ended = self.np_random.random() < 0.2
        return self.observation_space.sample(), float(action["turn"]), has_ended, False, {}


def test_a_vector_records_composite_spaces_and_described_fields_as_one_alone(recorder, recorded):
    def describe(result):
        if result.reward == 1:
            return {"event_flag": "one", "extras": {"push": result.action["push"][0]}, "team": "t"}
        return {"outcome": "draw", "labels": {"last": result.reward}} if result.terminated else None

    def make():
        return RecordSteps(Composite(), recorder, agent="alone", describe=describe)

    env = RecordVectorSteps(SyncVectorEnv([make] * 3), recorder, agent="vector", describe=describe)
    env.action_space.seed(0)
    env.reset(seed=5)
    for _ in range(30):
        env.step(env.action_space.sample())
    env.close()

    def of(agent):
        columns = ("state", "action_vector", "reward", "extras.push")
        episodes = (got for got in recorded() if got.key.agent == agent)
        found = [([e[c] for c in columns], e.facts, e.outcome) for e in episodes]
        return sorted(found, key=lambda episode: episode[0][0])  # no two have the same states

    assert len(of("alone")) > 10
    assert of("vector") == of("alone")
