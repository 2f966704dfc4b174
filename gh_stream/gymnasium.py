"""Wrappers that record Gymnasium environments."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import iterate

from gh_stream.recording import Recorder
from gh_stream.recording.lanes import Lane
from gh_stream.recording.transitions import (
    Describe,
    StepWriter,
    Transition,
    check_fields,
    snapshot,
)
from gh_stream.recording.values import to_array
from gh_stream.recording.vector_lanes import VectorLanes

__all__ = ["RecordSteps", "RecordVectorSteps", "Transition"]


class RecordSteps(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Records every episode of an environment, and changes nothing that it returns.

    A step's `state` is the observation that the action was chosen on. `describe` gets each
    `Transition` and may return more step fields, such as `event_flag` or `outcome`.

    >>> import os
    >>> env = RecordSteps(gym.make("CartPole-v1"), Recorder(os.devnull, game="cartpole"))
    >>> observation, info = env.reset(seed=1)
    >>> env.annotate(action_prob=[0.25, 0.75])
    >>> observation, reward, terminated, truncated, info = env.step(1)
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        recorder: Recorder,
        *,
        describe: Describe | None = None,
        agent: str | None = None,
        opponent: str | None = None,
        role: str | None = None,
        team: str | None = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
    ) -> None:
        given: dict[str, Any] = {"agent": agent, "opponent": opponent, "role": role, "team": team}
        given |= {"labels": labels, "training_step": training_step}
        gym.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, recorder=recorder, describe=describe, **given
        )
        gym.Wrapper.__init__(self, env)
        self._lane = Lane(recorder, StepWriter(describe), given)

    def annotate(self, **fields: Any) -> None:
        """Add step fields, such as `action_prob`, to the next step."""
        self._lane.notes |= snapshot(fields)

    def label_episodes(self, **changes: Any) -> None:
        """Change `agent`, `training_step` or another label, for episodes that have no step yet."""
        self._lane.relabel(changes)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        self._lane.reset(observation, seed)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        begun = self._lane.begin(action)
        observation, reward, terminated, truncated, info = super().step(action)
        result = Transition(
            action=action,
            reward=reward,
            observation=observation,
            terminated=bool(terminated),
            truncated=bool(truncated),
            info=info,
        )
        self._lane.finish(begun, self.action_space, result)
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        self._lane.close()
        super().close()


class RecordVectorSteps(VectorWrapper):
    """`RecordSteps` for a vector environment, in any autoreset mode.

    `annotate` takes one value for each sub-environment, and `describe` is called for each.
    """

    def __init__(
        self,
        env: VectorEnv,
        recorder: Recorder,
        *,
        describe: Describe | None = None,
        agent: str | None = None,
        opponent: str | None = None,
        role: str | None = None,
        team: str | None = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
    ) -> None:
        super().__init__(env)
        given: dict[str, Any] = {"agent": agent, "opponent": opponent, "role": role, "team": team}
        given |= {"labels": labels, "training_step": training_step}
        spaces = self.single_observation_space, self.single_action_space
        self._lanes = VectorLanes(recorder, StepWriter(describe), given, self.num_envs, spaces)
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resets_at_once = mode is AutoresetMode.SAME_STEP

    def annotate(self, **fields: Any) -> None:
        """Add step fields to the next step, each as a batch with one entry an environment."""
        check_fields(fields)
        for name, batch in fields.items():
            sized = hasattr(batch, "__len__") and not isinstance(batch, str | Mapping)
            if not sized or len(batch) != self.num_envs:
                raise ValueError(f"{name} needs one entry for each of {self.num_envs} environments")
        self._lanes.annotate(fields)

    def label_episodes(self, **changes: Any) -> None:
        """Change `agent`, `training_step` or another label, for episodes that have no step yet."""
        self._lanes.relabel(changes)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        # Read first: the environment takes the mask out of `options`.
        chosen = (options or {}).get("reset_mask", [True] * self.num_envs)
        observations, infos = super().reset(seed=seed, options=options)
        seeds = [_seed_of(seed, index) for index in range(self.num_envs)]
        self._lanes.reset(observations, np.array(chosen, np.bool_), seeds)
        return observations, infos

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        is_composite = isinstance(self.action_space, gym.spaces.Dict | gym.spaces.Tuple)
        each_action = list(iterate(self.action_space, actions)) if is_composite else actions
        begun = self._lanes.begin(each_action)
        observations, rewards, terminations, truncations, infos = super().step(actions)
        terminated, truncated = (to_array(e).astype(np.bool_) for e in (terminations, truncations))
        each_observation = cache(lambda: list(iterate(self.observation_space, observations)))

        def result_of(index: int) -> Transition:
            info = _info_of(infos, index)
            return Transition(
                action=each_action[index],
                reward=rewards[index],
                observation=info.get("final_obs", each_observation()[index]),
                terminated=bool(terminated[index]),
                truncated=bool(truncated[index]),
                info=info.get("final_info", info),
            )

        self._lanes.finish(begun, rewards, terminated, truncated, result_of)
        self._lanes.observe(observations, terminated | truncated if self._resets_at_once else None)
        return observations, rewards, terminations, truncations, infos

    def close(self, **options: Any) -> None:
        self._lanes.close()
        super().close(**options)


def _seed_of(seed: Any, index: int) -> Any:
    if isinstance(seed, int | np.integer):
        return seed + index
    return None if seed is None else seed[index]


def _info_of(infos: Any, index: int) -> dict[str, Any]:
    """One environment's info. In a batch, `_key` says which environments have `key`."""
    if isinstance(infos, Sequence):  # behind DictInfoToList
        return dict(infos[index])
    info = {}
    for key, batch in infos.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in infos
        if is_mask or (f"_{key}" in infos and not infos[f"_{key}"][index]):
            continue
        if isinstance(batch, Mapping):
            info[key] = _info_of(batch, index)
        else:
            per_environment = isinstance(batch, list | tuple) or getattr(batch, "ndim", 0) > 0
            info[key] = batch[index] if per_environment else batch
    return info
