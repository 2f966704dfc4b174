"""A replay of kaggle-environments, and what its environment says of the match."""

import sys
from typing import Annotated, Any

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.records.json_text import parse_json

_FAULTS = ("ERROR", "TIMEOUT", "INVALID")
_NO_SUBMISSION = -1


class _SeatInfo(msgspec.Struct, rename="camel", gc=False):
    action_applied: Any = msgspec.UNSET  # OpenSpiel sets it for the seats that were to move


class SeatState(msgspec.Struct, gc=False):
    """It has no `observation`, which is most of a replay, so the parser skips that."""

    status: str
    action: Any = None  # the one that led to this state
    reward: Any = None  # so far
    info: _SeatInfo | None = None

    def __post_init__(self) -> None:
        self.reward = _reward(self.reward)


class _AgentInfo(msgspec.Struct, rename="pascal"):
    name: str | None = None


class _WerewolfPlayer(msgspec.Struct):
    id: str


class _WerewolfEnd(msgspec.Struct):
    terminated_with_agent_error: bool = False
    all_players: list[_WerewolfPlayer] = []  # by seat
    all_players_and_role: dict[str, str] = {}


class _ReplayInfo(msgspec.Struct, rename="pascal"):
    episode_id: int | str | None = None
    team_names: list[str | None] | None = None
    agents: list[_AgentInfo] | None = None
    seed: Any = msgspec.field(name="seed", default=None)
    game_end: _WerewolfEnd | None = msgspec.field(name="GAME_END", default=None)


class Replay(msgspec.Struct):
    steps: Annotated[list[list[SeatState]], msgspec.Meta(min_length=1)]
    name: str | None = None
    rewards: list[Any] | None = None
    info: _ReplayInfo | None = None
    configuration: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        sizes = {len(states) for states in [*self.steps, self.rewards or self.steps[0]]}
        if len(sizes) > 1 or 0 in sizes:
            raise ValueError("its steps and rewards don't all have one entry for each player")
        self.rewards = self.rewards and list(map(_reward, self.rewards))
        if self.is_open_spiel and len(self.steps) > 1:
            del self.steps[0]  # all are active while the game is set up, and none moves

    @property
    def is_open_spiel(self) -> bool:
        return (self.name or "").startswith("open_spiel")

    @property
    def is_over(self) -> bool:
        return all(state.status != "ACTIVE" for state in self.steps[-1])

    @property
    def is_void(self) -> bool:
        """Whether the environment refused to score it, as some do when any one agent fails."""
        last, end = self.steps[-1], self._info.game_end
        all_failed = len(last) > 1 and all(state.status in _FAULTS for state in last)
        return all_failed or bool(end and end.terminated_with_agent_error)

    @property
    def episode_id(self) -> int | str | None:
        return self._info.episode_id

    @property
    def seed(self) -> Any:
        """Some environments move it to `info`, where the agents can't see it."""
        settings = self.configuration or {}
        seeds = self._info.seed, settings.get("seed"), settings.get("randomSeed")
        return next((seed for seed in seeds if seed is not None), None)

    @property
    def _info(self) -> _ReplayInfo:
        return self.info or _ReplayInfo()

    def names(self) -> list[str | None]:
        names = self._info.team_names or [agent.name for agent in self._info.agents or ()]
        return names if len(names) == len(self.steps[0]) else [None] * len(self.steps[0])

    def final_rewards(self) -> list[float | None]:
        return self.rewards or [state.reward for state in self.steps[-1]]

    def roles_and_teams(self) -> list[tuple[str | None, str | None]]:
        seats = range(len(self.steps[0]))
        if end := self._info.game_end:  # Werewolf deals its roles, so a seat says nothing
            roles = [end.all_players_and_role.get(player.id) for player in end.all_players]
            if len(roles) == len(seats) and all(roles):
                return [(r, "Werewolves" if r == "Werewolf" else "Villagers") for r in roles]
        # Where all move at once the seats are alike, and roles would only split the evidence.
        takes_turns = any(state.status == "INACTIVE" for states in self.steps for state in states)
        has_seats = takes_turns and self.name != "werewolf"
        return [(f"player_{seat}" if has_seats else None, None) for seat in seats]

    def faults(self) -> list[str | None]:
        """For each seat, how it failed, if it did."""
        if self.is_void:
            return [_cause_of_void(states) for states in zip(*self.steps[-2:], strict=True)]
        faults = [self._fault(states) for states in zip(*self.steps, strict=True)]
        finals = self.final_rewards()
        if not self.is_over or set(finals) == {None}:
            return faults
        pairs = zip(faults, finals, strict=True)
        return [fault or ("no reward" if final is None else None) for fault, final in pairs]

    def _fault(self, states: tuple[SeatState, ...]) -> str | None:
        """OpenSpiel ends the game at an illegal move, and marks every seat as done."""
        last = states[-1]
        if self.is_open_spiel and _had_last_turn(states) and (last.reward or 0) < 0:
            was_refused = last.info is not None and last.info.action_applied is None
            if was_refused or move_of(last) is None:
                return "illegal move"
        return next((state.status for state in states if state.status in _FAULTS), None)


def parse_replay(text: str) -> Replay:
    replay: Replay | BadRecordError = parse_json(text, Replay)
    if isinstance(replay, BadRecordError):
        raise BadRecordError(f"not a Kaggle replay: {replay}")
    return replay


def move_of(state: SeatState) -> Any:
    """OpenSpiel games wrap the move with the agent's thoughts."""
    action = state.action
    if isinstance(action, dict) and "submission" in action:
        action = None if action["submission"] == _NO_SUBMISSION else action["submission"]
    return str(action) if type(action) is int and abs(action) > 2**53 else action


def _had_last_turn(states: tuple[SeatState, ...]) -> bool:
    return len(states) > 1 and states[-2].status == "ACTIVE"


def _cause_of_void(states: tuple[SeatState, ...]) -> str | None:
    """Every seat has the same status then. The one that failed gave no action on its turn."""
    if states[-1].status == "TIMEOUT":
        return "TIMEOUT"
    return "ERROR" if _had_last_turn(states) and states[-1].action is None else None


def _reward(value: Any) -> float | None:
    if value is None:
        return None
    if type(value) not in (int, float) or not abs(value) <= sys.float_info.max:
        raise ValueError(f"a reward must be a finite number or null, not {repr(value)[:40]}")
    return float(value)
