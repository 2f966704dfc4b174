"""Real Stable-Baselines3 runs, for the Python of scripts/torch.sh. Each leaves files in a folder.

NAME.jsonl is the recording, NAME/ has the trainer's own logs, and NAME.json what the test needs of
the trainer's side.
"""

import json
import os
import sys
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.envs import SimpleMultiObsEnv
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gh_stream import Recorder
from gh_stream.sb3 import RecordTraining


def tiny():
    return {"seed": 1, "policy_kwargs": {"net_arch": [8]}}


@contextmanager
def run(name, game, envs=2, **settings):
    env = make_vec_env(game, envs, seed=1, monitor_dir=f"logs/{name}", **settings)
    facts = {}
    game = game if isinstance(game, str) else "grid"
    with Recorder(f"{name}.jsonl", game=game, agent=name) as recorder:
        yield env, recorder, facts
    facts["episodes"] = [
        list(zip(each.episode_lengths, each.episode_returns, strict=True)) for each in env.envs
    ]
    Path(f"{name}.json").write_text(json.dumps(facts))


class AskThePolicy(BaseCallback):
    """The probabilities of the first environment's actions, from a pass of its own."""

    def __init__(self, asked):
        super().__init__()
        self.asked = asked

    def _on_step(self):
        distribution = self.model.policy.get_distribution(self.locals["obs_tensor"]).distribution
        self.asked.append(distribution.probs[0].tolist())
        return True


def ruined_late():
    with run("ppo", "CartPole-v1", 4, env_kwargs={"max_episode_steps": 100}) as (
        env,
        recorder,
        facts,
    ):
        settings = {"n_steps": 128, "batch_size": 256, "n_epochs": 8, "seed": 1}
        rate = lambda left: 2e-3 if left > 0.2 else 100.0  # noqa: E731
        model = PPO("MlpPolicy", env, learning_rate=rate, **settings)
        model.set_logger(configure("tensorboard", ["tensorboard", "log"]))
        model.learn(14_000, callback=RecordTraining(recorder, log_every=512))
        events = EventAccumulator("tensorboard").Reload()
        facts["tensorboard"] = {
            tag: {event.step: event.value for event in events.Scalars(tag)}
            for tag in events.Tags()["scalars"]
        }


def beside_an_evaluation():
    with run("a2c", "CartPole-v1") as (env, recorder, facts):
        judged = make_vec_env("CartPole-v1", 2, seed=2)
        evaluation = EvalCallback(
            judged, eval_freq=50, n_eval_episodes=3, log_path="logs/a2c", verbose=0
        )
        callbacks = [
            evaluation,
            RecordTraining(recorder),
            AskThePolicy(facts.setdefault("asked", [])),
        ]
        A2C("MlpPolicy", env, **tiny()).learn(400, callback=callbacks)
        facts["evaluations"] = np.array(evaluation.evaluations_results).tolist()


def resumed_and_renamed():
    with run("dqn", "CartPole-v1") as (env, recorder, _):
        greedy = {"exploration_initial_eps": 0.2, "exploration_final_eps": 0.2}
        model = DQN("MlpPolicy", env, learning_starts=40, buffer_size=1000, **greedy, **tiny())
        callback = RecordTraining(recorder, labels={"gravity": 9.8})
        model.learn(200, callback=callback)
        callback.label_episodes(agent="later")
        model.learn(200, callback=callback, reset_num_timesteps=False)
        model.learn(200, callback=RecordTraining(recorder, agent="last"), reset_num_timesteps=False)


def normalized():
    with run("sac", "Pendulum-v1", env_kwargs={"max_episode_steps": 20}) as (env, recorder, _):
        model = SAC("MlpPolicy", VecNormalize(env), learning_starts=110, buffer_size=1000, **tiny())
        model.learn(120, callback=RecordTraining(recorder, log_every=None))


def stacked():
    """Frames are stacked outside the normalizing, as the RL Zoo does it."""
    with run("stacked", "Pendulum-v1", env_kwargs={"max_episode_steps": 10}) as (
        env,
        recorder,
        facts,
    ):

        def describe(result):
            facts.setdefault("radii", []).append(float(np.hypot(*result.observation[:2])))

        model = A2C("MlpPolicy", VecFrameStack(VecNormalize(env), 3), **tiny())
        model.learn(60, callback=RecordTraining(recorder, describe=describe))


def failing():
    with run("failing", "Pendulum-v1", 1, env_kwargs={"max_episode_steps": 10}) as (
        env,
        recorder,
        facts,
    ):
        steps = count(1)
        model = A2C("MlpPolicy", env, **tiny())
        callback = RecordTraining(recorder, describe=lambda _: {"lead": 1 / (next(steps) - 15)})
        model.learn(40, callback=callback)
        recorder.close()
        facts["steps"] = model.learn(20, callback=RecordTraining(recorder)).num_timesteps


def parts_of_an_observation():
    with run("grid", SimpleMultiObsEnv) as (env, recorder, _):
        A2C("MultiInputPolicy", env, **tiny()).learn(40, callback=RecordTraining(recorder))


def half_precision():
    with Recorder("bfloat16.jsonl") as recorder, recorder.episode() as episode:
        probabilities = torch.tensor([0.25, 0.75], dtype=torch.bfloat16, requires_grad=True)
        episode.step(action_prob=probabilities, reward=probabilities[0])


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    torch.set_num_threads(1)
    ruined_late()
    beside_an_evaluation()
    resumed_and_renamed()
    normalized()
    stacked()
    failing()
    parts_of_an_observation()
    half_precision()
