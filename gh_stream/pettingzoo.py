"""Wrappers that record PettingZoo environments: each game is a match, each player an episode."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from gymnasium import Space
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils.wrappers import BaseParallelWrapper, BaseWrapper

from gh_stream.recording import Episode, Match, Recorder
from gh_stream.recording.transitions import (
    Describe,
    Fields,
    StepWriter,
    Transition,
    relabelled,
    snapshot,
)

__all__ = ["RecordAECSteps", "RecordParallelSteps", "Transition"]

_MAX_ROLES = 8  # in a larger crowd, a row for every seat would bury the results


@dataclass
class _Seat:
    episode: Episode
    space: Space[Any]
    side: object  # team-mates share one
    move: Fields | None = None  # a step whose result is not in yet
    reward: float | None = 0.0  # since the last recorded step; None if it could not be read
    total: float | None = 0.0
    truncated: bool | None = None  # None while the player is in the game


class _Players:
    """The players of one game."""

    def __init__(self, recorder: Recorder, writer: StepWriter, highest_return_wins: bool) -> None:
        self._recorder, self._writer, self._highest_return_wins = (
            recorder,
            writer,
            highest_return_wins,
        )
        self._match: Match | None = None
        self._seats: dict[Any, _Seat] = {}
        self._open_seat: Callable[[Match, Any], _Seat] | None = None
        self._notes: dict[Any, Fields] = {}
        self.labels: Fields = {}
        self._match_labels: Fields = {}  # as they were when this match began

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy made for looking ahead records nothing until it is reset."""
        settings = self._recorder, self._writer, self._highest_return_wins
        return type(self), settings, {"labels": self.labels}

    @property
    def is_set(self) -> bool:
        return self._open_seat is not None

    @property
    def has_begun(self) -> bool:
        return bool(self._seats)

    def relabel(self, **changes: Any) -> None:
        self.labels = relabelled(self.labels, changes, ("labels", "training_step"))

    def start(
        self, env: Any, agent_names: Mapping[Any, str], teams: Mapping[Any, str], seed: int | None
    ) -> None:
        self.close()
        names, teams = dict(agent_names), dict(teams)
        players = list(getattr(env, "possible_agents", ()))
        for what, given in ("agent_names", names), ("teams", teams):
            if players and (unknown := [player for player in given if player not in players]):
                raise ValueError(f"{what} has {unknown[0]!r}, but the players are {players}")

        def open_seat(match: Match, player: Any) -> _Seat:
            others = [other for other in players if other != player]
            episode = match.episode(
                agent=names.get(player),
                opponent=names.get(others[0]) if len(others) == 1 else None,
                role=player if 0 < len(players) <= _MAX_ROLES else None,
                seed=seed,
                team=teams.get(player),
                **self._match_labels,
            )
            side = ("team", teams[player]) if player in teams else ("player", player)
            return _Seat(episode, env.action_space(player), side)

        self._open_seat = open_seat

    def annotate(self, player: Any, fields: Mapping[str, Any]) -> None:
        self._notes[player] = self._notes.get(player, {}) | snapshot(fields)

    def move(self, player: Any, state: Any, action: Any) -> None:
        if seat := self._seat(player):
            seat.move = self._writer.begin(state, action, self._notes.pop(player, {}))

    def pay(self, rewards: Mapping[Any, Any]) -> None:
        for player, given in rewards.items():
            if seat := self._seat(player):
                reward = self._writer.reward(given)
                seat.reward = (
                    None if reward is None or seat.reward is None else seat.reward + reward
                )
                seat.total = None if reward is None or seat.total is None else seat.total + reward

    def settle(
        self, player: Any, observation: Any, terminated: Any, truncated: Any, info: Any
    ) -> None:
        """Record the player's last move, with all that it has been paid since."""
        seat = self._seat(player)
        if seat is None:
            return
        ends = bool(terminated or truncated)
        # A reward that came before the first move goes to that move, or to a step of its own.
        if seat.move is not None or (ends and seat.reward):
            move = seat.move or {}
            result = Transition(
                player=player,
                action=move.get("action"),
                reward=seat.reward,
                observation=observation,
                terminated=bool(terminated),
                truncated=bool(truncated),
                info=info or {},
            )
            seat.move, seat.reward = None, 0.0
            self._writer.write(seat.episode, move, seat.space, result)
        if ends:
            seat.truncated = not terminated
            if not self._highest_return_wins:
                seat.episode.end(truncated=seat.truncated)

    def finish(self) -> None:
        """The game is over, unless some player left it without an end."""
        seats = self._seats.values()
        decided = all(seat.total is not None and seat.truncated is not None for seat in seats)
        if self._highest_return_wins and decided and len(sides := {s.side for s in seats}) > 1:
            means = {side: fmean(s.total or 0 for s in seats if s.side == side) for side in sides}
            tied = len(set(means.values())) == 1
            for seat in seats:
                rank = 1 + sum(mean > means[seat.side] for mean in means.values())
                seat.episode.end(
                    "draw" if tied else "win" if rank == 1 else "loss",
                    truncated=bool(seat.truncated),
                    rank=rank if len(sides) > 2 else None,
                )
        self.close()

    def close(self) -> None:
        for seat in self._seats.values():
            if seat.truncated is None:
                seat.episode.abandon()
            else:
                seat.episode.end(truncated=seat.truncated)
        self._match, self._seats, self._open_seat, self._notes = None, {}, None, {}

    def _seat(self, player: Any) -> _Seat | None:
        """None outside a game, and for a player who has left it."""
        if self._open_seat is None:
            return None
        if player not in self._seats:
            if self._match is None:
                self._match, self._match_labels = self._recorder.match(), self.labels
            self._seats[player] = self._open_seat(self._match, player)
        seat = self._seats[player]
        return seat if seat.truncated is None else None


class RecordAECSteps(BaseWrapper):  # type: ignore[misc]
    """Records a turn-based game. A move's reward is all that its player gets until its next turn.

    `agent_names` maps players to the agents that play them; it may be replaced before any `reset`.
    `teams` maps players to their teams. With `highest_return_wins`, the players or teams with the
    highest mean return win, a tie of all is a draw, and three or more are ranked.
    `describe` gets each `Transition` and may return more step fields.
    """

    def __init__(
        self,
        env: AECEnv,
        recorder: Recorder,
        *,
        agent_names: Mapping[Any, str] | None = None,
        highest_return_wins: bool = False,
        describe: Describe | None = None,
        teams: Mapping[Any, str] | None = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
    ) -> None:
        super().__init__(env)
        self.agent_names = agent_names or {}
        self._teams = teams or {}
        self._writer = StepWriter(describe)
        self._table = _Players(recorder, self._writer, highest_return_wins)
        self._table.relabel(labels=labels, training_step=training_step)
        # Observing again could cost much, or draw from the game's random numbers.
        self._seen: dict[Any, tuple[Any, Any]] = {}

    def annotate(self, **fields: Any) -> None:
        """Add step fields, such as `action_prob`, to the move that is about to be made."""
        self._table.annotate(self.agent_selection, fields)

    def label_episodes(self, **changes: Any) -> None:
        """Change `labels` or `training_step`, for games that have no move yet."""
        self._table.relabel(**changes)

    def observe(self, agent: Any) -> Any:
        observation = super().observe(agent)
        self._seen[agent] = observation, self._writer.state(observation)
        return observation

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._leave_game()
        super().reset(seed=seed, options=options)
        self._table.start(self.env, self.agent_names, self._teams, seed)
        self._seen = {}

    def step(self, action: Any) -> None:
        if not self._table.is_set:
            super().step(action)
            return
        player = self.agent_selection
        self._settle(player)
        self._table.move(player, self._seen[player][1], action)
        super().step(action)
        self._seen = {}
        self._table.pay(self.rewards)
        if not self.agents:
            self._leave_game()

    def close(self) -> None:
        self._leave_game()
        super().close()

    def _settle(self, player: Any) -> None:
        if player not in self._seen:
            self.observe(player)
        terminated, truncated = self.terminations[player], self.truncations[player]
        self._table.settle(player, self._seen[player][0], terminated, truncated, self.infos[player])

    def _leave_game(self) -> None:
        """Many loops stop at the first `terminated`, and never take the dead steps."""
        if self._table.has_begun:
            for player in self.agents:
                self._settle(player)
        self._table.finish()


class RecordParallelSteps(BaseParallelWrapper):  # type: ignore[misc]
    """Records a game whose players move at once. It takes the options of `RecordAECSteps`."""

    def __init__(
        self,
        env: ParallelEnv,
        recorder: Recorder,
        *,
        agent_names: Mapping[Any, str] | None = None,
        highest_return_wins: bool = False,
        describe: Describe | None = None,
        teams: Mapping[Any, str] | None = None,
        labels: Mapping[str, object] | None = None,
        training_step: int | None = None,
    ) -> None:
        super().__init__(env)
        self.agent_names = agent_names or {}
        self._teams = teams or {}
        self._writer = StepWriter(describe)
        self._table = _Players(recorder, self._writer, highest_return_wins)
        self._table.relabel(labels=labels, training_step=training_step)
        self._states: dict[Any, Any] = {}

    def annotate(self, player: Any, **fields: Any) -> None:
        """Add step fields, such as `action_prob`, to this player's next step."""
        self._table.annotate(player, fields)

    def label_episodes(self, **changes: Any) -> None:
        """Change `labels` or `training_step`, for games that have no move yet."""
        self._table.relabel(**changes)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observations, infos = super().reset(seed=seed, options=options)
        self._table.start(self.env, self.agent_names, self._teams, seed)
        self._remember(observations)
        return observations, infos

    def step(self, actions: Mapping[Any, Any]) -> Any:
        players = [player for player in self._states if player in actions]
        for player in players:
            self._table.move(player, self._states[player], actions[player])
        observations, rewards, terminations, truncations, infos = super().step(actions)
        self._table.pay(rewards)
        for player in dict.fromkeys([*players, *rewards]):
            ends = terminations.get(player), truncations.get(player)
            self._table.settle(player, observations.get(player), *ends, infos.get(player))
        self._remember(observations)
        if not self.agents:
            self._table.finish()
        return observations, rewards, terminations, truncations, infos

    def close(self) -> None:
        self._table.close()
        super().close()

    def _remember(self, observations: Mapping[Any, Any]) -> None:
        self._states = {each: self._writer.state(observations.get(each)) for each in self.agents}
