"""`--source kaggle`: replays of kaggle-environments, one JSON document a match."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Annotated, Any

import msgspec

from gh_stream.records.identity import stable_hash
from gh_stream.sources.episode_rows import EpisodeRows, most_common
from gh_stream.sources.files import InputFile
from gh_stream.sources.source import Rows, Source

_FORFEITS = ("ERROR", "TIMEOUT", "INVALID")
_ACTION_CHARS = 100
_NUMBER_OR_NONE = (int, float, type(None))


class _SeatState(msgspec.Struct):
    status: str
    action: Any = None  # the one that led to this state
    reward: float | None = None  # so far


class _AgentInfo(msgspec.Struct, rename="pascal"):
    name: str | None = None


class _ReplayInfo(msgspec.Struct, rename="pascal"):
    episode_id: int | str | None = None
    team_names: list[str | None] | None = None
    agents: list[_AgentInfo] | None = None


class _Replay(msgspec.Struct):
    steps: Annotated[list[list[_SeatState]], msgspec.Meta(min_length=1)]
    name: str | None = None
    rewards: list[float | None] | None = None
    info: _ReplayInfo | None = None
    configuration: dict[str, Any] = {}


class KaggleSource(Source):
    endings = (".json",)

    def read_all(self, files: Iterable[InputFile]) -> Iterator[tuple[InputFile, Rows]]:
        self._forfeits: Counter[str] = Counter()
        self._unfinished: list[InputFile] = []
        self._unnamed = 0
        for file in files:
            yield from ((file, rows) for rows in self.read(file))
        if self._forfeits:
            file.warn(
                "Players that failed have lost, and are ranked last. Where their reward is null "
                f"they have no return, which flatters their mean: {most_common(self._forfeits)}."
            )
        if self._unfinished:
            file.warn(
                f"Replays that stop in mid-game have no result: {len(self._unfinished)}, such as "
                f"{self._unfinished[0]}."
            )
        if self._unnamed and not self.agent:
            file.warn(
                f"Replays with no info.TeamNames have their agents named by seat: {self._unnamed}."
            )

    def read(self, file: InputFile) -> Iterator[Rows]:
        try:
            with file.open() as content:
                replay = msgspec.convert(json.load(content), _Replay)
            sizes = {len(states) for states in [*replay.steps, replay.rewards or replay.steps[0]]}
            if len(sizes) > 1 or 0 in sizes:
                raise ValueError("its steps and rewards don't all have one entry for each player")
        except (ValueError, RecursionError) as error:
            yield file.rejection(f"not a Kaggle replay: {error}")
        else:
            yield self._rows(replay, file)

    def _rows(self, replay: _Replay, file: InputFile) -> Rows:
        seats, names = list(zip(*replay.steps, strict=True)), self._names(replay)
        finals = replay.rewards or [states[-1].reward for states in seats]
        faults = [next((s.status for s in own if s.status in _FORFEITS), None) for own in seats]
        self._forfeits.update(f"{n}, {f}" for n, f in zip(names, faults, strict=True) if f)
        if not (is_over := all(state.status != "ACTIVE" for state in replay.steps[-1])):
            self._unfinished.append(file)
        results = _results(finals, faults) if is_over else [(None, None)] * len(seats)
        # Where all move at once the seats are alike, and roles would only split the evidence.
        takes_turns = any(state.status == "INACTIVE" for states in seats for state in states)
        seed = replay.configuration.get("seed", replay.configuration.get("randomSeed"))
        rows = EpisodeRows()
        for seat, steps in enumerate(_steps(seats, finals)):
            facts = {
                "game": replay.name,
                "match_id": str((replay.info and replay.info.episode_id) or file.content_hash),
                "episode_id": str(seat),
                "agent": names[seat],
                "opponent": names[1 - seat] if len(seats) == 2 else None,
                "role": f"player_{seat}" if takes_turns else None,
                "labels": {"seat": str(seat)},
                "seed": None if seed is None else str(seed),
                "outcome": results[seat][0],
                "rank": results[seat][1],
                "end": "terminated" if is_over else "abandoned",
                "episode_return": None if steps["action"] else finals[seat],
                "origin": str(file),
            }
            rows.add(facts, None, **steps)
        return rows.take()

    def _names(self, replay: _Replay) -> list[str]:
        info, seats = replay.info or _ReplayInfo(), len(replay.steps[0])
        names = info.team_names or [agent.name for agent in info.agents or ()]
        if len(names) != seats:
            names = [None] * seats
        self._unnamed += not all(names)
        return [name or self.agent or f"player_{seat}" for seat, name in enumerate(names)]


def _steps(
    seats: list[tuple[_SeatState, ...]], finals: list[float | None]
) -> Iterator[dict[str, list[Any]]]:
    """For each seat, the fields of the turns in which it was active."""
    totals = [_running_totals(states) for states in seats]
    as_numbers = all(type(_move(s.action)) in _NUMBER_OR_NONE for states in seats for s in states)
    has_leads = any(own[:-1] != totals[0][:-1] for own in totals)
    for seat, (states, own, final) in enumerate(zip(seats, totals, finals, strict=True)):
        turns = [at for at, state in enumerate(states[:-1]) if state.status == "ACTIVE"]
        moves = [_move(states[at + 1].action) for at in turns]
        # A move is paid all that comes before the next, and the first also the starting total.
        paid = pairwise([0.0, *(own[at] for at in turns[1:]), final or 0.0])
        others = totals[:seat] + totals[seat + 1 :]
        yield {
            "action": moves if as_numbers else list(map(_as_text, moves)),
            "reward": [None if final is None else after - before for before, after in paid],
            "lead": [own[at] - max(o[at] for o in others) if has_leads else None for at in turns],
        }


def _running_totals(states: Iterable[_SeatState]) -> list[float]:
    total = 0.0
    return [total := total if state.reward is None else state.reward for state in states]


def _results(
    finals: list[float | None], faults: list[str | None]
) -> list[tuple[str | None, int | None]]:
    """Each seat's outcome and rank.

    >>> _results([5, 9, None, 5], [None, None, "ERROR", None])
    [('loss', 2), ('win', 1), ('loss', 4), ('loss', 2)]
    """
    if len(finals) == 1 or all(faults) or (set(finals) == {None} and not any(faults)):
        return [("loss" if fault else None, None) for fault in faults]
    pairs = zip(finals, faults, strict=True)
    scores = [
        (0, 0.0) if fault else (1 + (final is not None), final or 0.0) for final, fault in pairs
    ]
    ranks = [1 + sum(other > score for other in scores) for score in scores]
    return [("draw" if max(ranks) == 1 else "win" if r == 1 else "loss", r) for r in ranks]


def _move(action: Any) -> Any:
    """OpenSpiel games wrap the move with the agent's thoughts, and write -1 for none."""
    if isinstance(action, dict) and "submission" in action:
        action = None if action["submission"] == -1 else action["submission"]
    return str(action) if type(action) is int and abs(action) > 2**53 else action


def _as_text(move: Any) -> str | None:
    """A move of any shape as a name, so that equal moves are still known as equal."""
    if move is None:
        return None
    text = move if isinstance(move, str) else json.dumps(move, sort_keys=True)
    text = text.encode(errors="replace").decode()
    return text if len(text) <= _ACTION_CHARS else f"{text[:_ACTION_CHARS]}… {stable_hash(text):x}"
