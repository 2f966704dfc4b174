"""A callback that records a Stable-Baselines3 run, and logs its rows beside the trainer's own."""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecFrameStack

from gh_stream.config import Config
from gh_stream.config.loading import load_config
from gh_stream.recording import Recorder
from gh_stream.recording.transitions import Describe, Fields, StepWriter, Transition, relabelled
from gh_stream.recording.vector_lanes import VectorLanes
from gh_stream.records.envelope import Envelope
from gh_stream.records.frame_batch import FrameBatch
from gh_stream.results import Aggregator, Reporter
from gh_stream.results.scalars import row_scalars
from gh_stream.scoring import Scorer
from gh_stream.state import State

__all__ = ["RecordTraining"]

log = logging.getLogger(__name__)

_ROLLING_EPISODES = 100  # as in the trainer's own ep_rew_mean
# These print keys cut to 36 characters, and raise where two are then alike.
_TEXT_OUTPUTS = ("stdout", "log")


class RecordTraining(BaseCallback):  # type: ignore[misc]
    """Records every training episode of any VecEnv, with its training step.

    Rewards and states are those from before `VecNormalize`. Discrete actions get the policy's
    probabilities. At the end of a rollout, at most once in `log_every` steps, the rolling rows go
    to the trainer's logger; `None` logs nothing. `config` sets their metrics, and the other
    options are those of `gh_stream.gymnasium.RecordSteps`. An error in recording is logged, and
    training goes on.
    """

    def __init__(
        self,
        recorder: Recorder,
        *,
        describe: Describe | None = None,
        agent: str | None = None,
        opponent: str | None = None,
        role: str | None = None,
        team: str | None = None,
        labels: Mapping[str, object] | None = None,
        config: Config | str | PathLike[str] | None = None,
        log_every: int | None = 2048,
    ) -> None:
        super().__init__()
        self._recorder, self._writer, self._log_every = recorder, StepWriter(describe), log_every
        self._labels: Fields = {"agent": agent, "opponent": opponent, "role": role, "team": team}
        self._labels["labels"] = labels
        if config is None:
            config = Config(rolling_matches=_ROLLING_EPISODES)
        elif not isinstance(config, Config):
            config = load_config(Path(config))
        self._rows = None if log_every is None else _RollingRows(config)
        self._lanes: VectorLanes | None = None
        self._logged_at = 0
        self._errors_logged: set[type] = set()
        self._left_at: Any = None  # the observations on which the last `learn` ended

    def label_episodes(self, **changes: Any) -> None:
        """Change `agent` or another label, for episodes that have no step yet."""
        self._labels = relabelled(self._labels, changes)
        if self._lanes:
            self._lanes.relabel(changes)

    def _on_training_start(self) -> None:
        with self._never_raising():
            self._begin()

    def _on_step(self) -> bool:
        is_recorded = False
        with self._never_raising():
            self._record_step()
            is_recorded = True
        if not is_recorded:
            with self._never_raising():
                self._skip_step()
        return True

    def _on_rollout_end(self) -> None:
        if self._log_every is not None and self.num_timesteps >= self._logged_at + self._log_every:
            with self._never_raising():
                self._log_rows()

    def _on_training_end(self) -> None:
        self._left_at = self.model._last_obs
        with self._never_raising():
            self._log_last_rows()

    @contextmanager
    def _never_raising(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error) not in self._errors_logged:
                self._errors_logged.add(type(error))
                log.exception("Recording failed. Training goes on, and like errors are not logged")

    def _begin(self) -> None:
        self._logged_at = self.model.num_timesteps
        if self._left_at is self.model._last_obs:
            return
        if self._lanes:
            self._lanes.close()
        env, on_batch = self.training_env, self._rows.batches.append if self._rows else None
        labels = self._labels | {"training_step": self.model.num_timesteps}
        scaler = self.model.get_vec_normalize_env()
        spaces = (scaler.venv if scaler else env).observation_space, env.action_space
        self._lanes = VectorLanes(
            self._recorder, self._writer, labels, env.num_envs, spaces, on_batch
        )
        # Training that goes on may be in mid-episode, and a part of one has no true return.
        # Only on-policy trainers keep track of that.
        is_known = self.model.num_timesteps == 0 or hasattr(self.model, "rollout_buffer")
        is_at_start = np.array(self.model._last_episode_starts, np.bool_) & is_known
        self._lanes.reset(self._unscaled(self.model._last_obs), is_at_start)

    def _record_step(self) -> None:
        assert self._lanes
        given, scaler = self.locals, self.model.get_vec_normalize_env()
        actions, infos = given.get("clipped_actions", given["actions"]), given["infos"]
        rewards = scaler.get_original_reward() if scaler else given["rewards"]
        observations, dones = self._unscaled(given["new_obs"]), np.array(given["dones"], np.bool_)
        truncated = dones & [bool(info.get("TimeLimit.truncated")) for info in infos]

        def result_of(index: int) -> Transition:
            last = _of_env(observations, index)
            if dones[index] and "terminal_observation" in infos[index]:
                last = self._unscaled_last(infos[index]["terminal_observation"])
            return Transition(
                action=actions[index],
                reward=rewards[index],
                observation=last,
                terminated=bool(dones[index] and not truncated[index]),
                truncated=bool(truncated[index]),
                info=infos[index],
            )

        # The time between two steps holds the gradient updates, so it is no latency.
        self._lanes.annotate({"timestamp": None, "action_prob": self._probabilities()})
        begun = self._lanes.begin(actions)
        self._lanes.finish(begun, rewards, dones & ~truncated, truncated, result_of)
        if dones.any():
            self._lanes.relabel({"training_step": self.num_timesteps})
        self._lanes.observe(observations, were_reset=dones)

    def _skip_step(self) -> None:
        """Episodes that lack a step have no true return, so they are abandoned."""
        if self._lanes:
            self._lanes.close()
            self._lanes.relabel({"training_step": self.num_timesteps})
            dones = np.array(self.locals["dones"], np.bool_)
            self._lanes.observe(self._unscaled(self.locals["new_obs"]), were_reset=dones)

    def _log_last_rows(self) -> None:
        if self._rows and self.num_timesteps > self._logged_at:
            self._log_rows()
        if self._rows and any(key.startswith("gh_stream/") for key in self.logger.name_to_value):
            self.logger.dump(self.num_timesteps)

    def _unscaled(self, observations: Any) -> Any:
        scaler = self.model.get_vec_normalize_env()
        return scaler.get_original_obs() if scaler else observations

    def _unscaled_last(self, observation: Any) -> Any:
        """An episode's last observation, which has come through every wrapper."""
        wrapper, scaler = self.training_env, self.model.get_vec_normalize_env()
        if scaler is None:
            return observation
        while wrapper is not scaler:
            if isinstance(wrapper, VecFrameStack):
                observation = _newest_frame(wrapper.stacked_obs, observation)
            wrapper = wrapper.venv
        with suppress(ValueError, LookupError):  # another wrapper has given it another shape
            return scaler.unnormalize_obs(observation)
        return observation

    def _probabilities(self) -> Any:
        """For each environment the distribution that its action was drawn from, where known."""
        model, envs = self.model, self.training_env.num_envs
        if not isinstance(model.action_space, Discrete):
            return None
        if hasattr(model, "exploration_rate"):  # DQN and its kin
            is_warming_up = model.num_timesteps - envs < model.learning_starts
            rate, choices = 1.0 if is_warming_up else model.exploration_rate, model.action_space.n
            greedy = model.policy.predict(model._last_obs, deterministic=True)[0]
            return rate / choices + (1 - rate) * np.eye(choices)[greedy]
        if "log_probs" not in self.locals:
            return None
        chosen = np.exp(self.locals["log_probs"].float().cpu().numpy())
        # The policy keeps its last distribution, with any mask, so no second pass is needed.
        kept = getattr(getattr(model.policy, "action_dist", None), "distribution", None)
        if (whole := getattr(kept, "probs", None)) is not None and len(whole) == envs:
            whole = whole.detach().float().cpu().numpy()
            if np.abs(whole[np.arange(envs), self.locals["actions"]] - chosen).max() < 1e-5:
                return whole
        return chosen  # another callback, such as an evaluation, has run the policy since

    def _log_rows(self) -> None:
        self._logged_at = self.num_timesteps
        self._recorder.flush(timeout=0)
        for key, value in self._rows.values().items() if self._rows else ():
            self.logger.record(key, value, exclude=_TEXT_OUTPUTS)


class _RollingRows:
    """The stages that an evaluator runs, on this trainer's episodes alone."""

    def __init__(self, config: Config) -> None:
        self.batches: deque[FrameBatch] = deque()  # the recorder's thread adds to it
        self._scorer, self._aggregator = Scorer(config, State()), Aggregator(config, State())
        self._reporter = Reporter(config)
        self._agent = ""

    def values(self) -> dict[str, float]:
        """The rows of the agent that played last, by the logger's keys."""
        if batches := [self.batches.popleft() for _ in range(len(self.batches))]:
            self._agent = batches[-1].episodes[-1].agent
            self._aggregator.apply(self._scorer.apply([Envelope(batches=batches)]).totals)
        return row_scalars(self._reporter.report(self._aggregator.results()).rows, self._agent)


def _newest_frame(stack: Any, observation: Any) -> Any:
    if isinstance(observation, Mapping):
        stacks = stack.sub_stacked_observations
        return {name: _newest_frame(stacks[name], part) for name, part in observation.items()}
    return np.split(observation, stack.n_stack, axis=0 if stack.channels_first else -1)[-1]


def _of_env(observations: Any, index: int) -> Any:
    if isinstance(observations, Mapping):
        return {name: part[index] for name, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(part[index] for part in observations)
    return observations[index]
