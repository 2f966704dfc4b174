"""Each player of a match: who it was, how it ended, and what each of its steps changed."""

from functools import cached_property
from math import inf, isnan
from typing import Literal, NamedTuple

import numpy as np

from gh_stream.outputs.numbers import number
from gh_stream.records.decisions import Roles
from gh_stream.records.frame import Floats, episode_facts
from gh_stream.records.identity import POINTS, EpisodeKey
from gh_stream.records.match_log import MatchLog
from gh_stream.records.totals_batch import Status
from gh_stream.results.episodes import Episodes
from gh_stream.results.trajectory import Trajectory, trajectories
from gh_stream.stats.win_chance_model import WinChanceModel

_LARGEST = 1e150  # so that no difference or sum overflows
_LEAST_CODE = 2**52  # see `action_code`
_NUMBERS_SHOWN = 6


class Swing(NamedTuple):
    step: int
    action: str
    text: str
    is_fall: bool


class MatchPlayer:
    def __init__(self, key: EpisodeKey, steps: Trajectory, model: WinChanceModel | None) -> None:
        self.key, self.steps, self.ids = key, steps, steps.ids
        self._model = model
        facts = episode_facts(steps.frames)
        self._stated_return: float = facts.get("episode_return", np.nan)
        self.name = key.agent
        self.role: str = facts.get("role", "")
        self.origin: str = facts.get("origin", "")
        self.labels: dict[str, str] = {}
        self.team = ""  # as the log gives it
        self.points, self.rank = POINTS[facts.get("outcome")], facts.get("rank") or np.nan
        self.counted_steps = len(self.ids)  # which is more where some are not at hand
        self.began_at = inf
        self.luck = self.action_luck = np.nan  # as logged, over all its blocks
        self.state = ""  # why it has no result yet, or none that counts
        self.decision_means: dict[str, float] = {}

    def take_row(self, rows: Episodes, row: int) -> None:
        """What the table says comes first. A later block says more than an earlier one."""
        self.role, self.origin = rows.role[row] or self.role, rows.origin[row] or self.origin
        self.points, self.rank = rows.points[row], rows.rank[row]
        self.counted_steps = max(int(rows.steps[row]), self.counted_steps)
        self.began_at = float(np.fmin(self.began_at, rows.began_at[row]))
        self.luck = _sum_of_known(self.luck, rows.luck[row])
        self.action_luck = _sum_of_known(self.action_luck, rows.action_luck[row])
        named = {name: getattr(rows, name)[row] for name in ("team", "seed")} | rows.labels[row]
        self.team = rows.team[row]
        if not isnan(rows.training_step[row]):
            named["training step"] = f"{rows.training_step[row]:,.0f}"
        self.labels = {name: value for name, value in named.items() if value}
        states = {
            "still playing": rows.running[row],
            "forfeit": rows.forfeit[row],
            "abandoned": rows.status[row] == Status.ABANDONED,
            "steps were lost": not rows.whole[row],
        }
        self.state = next((state for state, holds in states.items() if holds), "")
        if decided := rows.decisions[row]:
            sums = sorted(decided.sums.items())
            self.decision_means = {m: s.rule_score / s.decisions for m, s in sums if s.decisions}

    @property
    def result(self) -> str:
        outcome = {1.0: "won", 0.5: "drew", 0.0: "lost"}.get(self.points, "")
        place = "" if isnan(self.rank) else f"place {self.rank:.0f}"
        return ", ".join(filter(None, [outcome, place, self.state]))

    def numbers(self, name: str) -> Floats:
        return self.steps.column(name)[:, 0].clip(-_LARGEST, _LARGEST)

    @cached_property
    def reward(self) -> Floats:
        return self.numbers("reward")

    @cached_property
    def lead(self) -> Floats:
        return self.numbers("lead")

    @cached_property
    def probabilities(self) -> Floats:
        """Of the chosen actions."""
        return self.numbers("chosen_prob")

    @property
    def episode_return(self) -> float:
        """NaN unless the log states it, or all of its steps are at hand."""
        is_known = len(self.ids) == self.counted_steps and _has_values(self.reward)
        return float(np.nansum(self.reward)) if is_known else self._stated_return

    @property
    def total_reward(self) -> str:
        return short(self.episode_return)

    @property
    def logged_luck(self) -> dict[str, str]:
        """By the title of its column."""
        sums = {"luck": self.luck, "luck of its actions": self.action_luck}
        return {title: short(own, signed=True) for title, own in sums.items() if not isnan(own)}

    @cached_property
    def is_fitted(self) -> bool:
        """Whether its win chance comes of the game's model. That needs each step's position."""
        is_logged = _has_values(self.numbers("win_chance"))
        is_whole = len(self.ids) == self.counted_steps
        return bool(self._model) and is_whole and not is_logged and _has_values(self.lead)

    @cached_property
    def chance(self) -> Floats:
        """Before each step."""
        if self._model and self.is_fitted:
            return self._model.chances(self.lead, np.arange(len(self.ids), dtype=np.float64))
        return self.numbers("win_chance").clip(0, 1)

    @cached_property
    def measure(self) -> Literal["win chance", "lead", "reward", ""]:
        """What tells a good step from a bad one."""
        if _has_values(self.chance):
            return "win chance"
        return "lead" if _has_values(self.lead) else "reward" if _has_values(self.reward) else ""

    @cached_property
    def before_and_after(self) -> tuple[Floats, Floats]:
        """The win chance or lead on both sides of each step. A hole keeps the last value."""
        level = self.chance if self.measure == "win chance" else self.lead
        known = np.maximum.accumulate(np.where(np.isnan(level), 0, np.arange(len(level))))
        before = level[known]
        has_end = self.measure == "win chance" and len(self.ids) == self.counted_steps
        return before, np.append(before[1:], self.points if has_end else np.nan)[: len(before)]

    @cached_property
    def changes(self) -> Floats:
        """What each step did."""
        if self.measure == "reward":
            return _reward_swings(self.reward)
        before, after = self.before_and_after
        return after - before

    def worst_step(self, first: int | None = None, last: int | None = None) -> int | None:
        """The largest fall among these step ids, and the latest of equals. None without a fall."""
        falls = self.changes < 0
        if first is not None and last is not None:
            falls &= (first <= self.ids) & (self.ids <= last)
        rows = np.flatnonzero(falls)[::-1]
        return int(self.ids[rows[self.changes[rows].argmin()]]) if len(rows) else None

    def swings(self, count: int) -> list[Swing]:
        """The worst step and the largest changes either way, in order of play."""
        sizes = np.abs(np.nan_to_num(self.changes))
        if (worst := self.worst_step()) is not None:
            sizes[self.row_of(worst)] = np.inf
        rows = np.argsort(sizes, kind="stable")[::-1][:count]
        return [self.swing(row) for row in sorted(rows[sizes[rows] > 0].tolist())]

    def swing(self, row: int) -> Swing:
        is_fall = bool(self.changes[row] < 0)
        if self.measure == "reward":
            usual = short(float(np.nanmedian(self.reward)))
            text = f"a reward of {short(self.reward[row])}, where the median is {usual}"
            if row + 1 < len(self.ids) and (self.reward[row:] == self.reward[row]).all():
                text += ", and so on to the last step"
        else:
            before, after = (self.level(side[row]) for side in self.before_and_after)
            text = f"{self.measure} {'fell' if is_fall else 'rose'} from {before} to {after}"
            text += ", as the match ended" if row == len(self.ids) - 1 else ""
        return Swing(int(self.ids[row]), self.action(row), text, is_fall)

    def level(self, value: float, signed: bool = False) -> str:
        if self.measure == "win chance" and not isnan(value):
            return f"{value:{'+' if signed and round(value, 2) else ''}z.0%}"
        return short(value, signed)

    def row_of(self, step: int) -> int:
        """Of this step id, or else of the next that there is, or else the last."""
        return min(int(self.ids.searchsorted(step)), len(self.ids) - 1)

    def action(self, row: int, field: str = "action") -> str:
        codes, vectors = self._actions[field]
        if not isnan(code := codes[row, 0]):
            unnamed = f"#{int(code) % 16**6:06x}" if code >= _LEAST_CODE else f"{code:.10g}"
            return self._names.get(code, unnamed)
        values = [f"{value:.4g}" for value in vectors[row] if not isnan(value)]
        more = ", …" if values[_NUMBERS_SHOWN:] else ""
        return f"[{', '.join(values[:_NUMBERS_SHOWN])}{more}]" if values else ""

    @cached_property
    def events(self) -> dict[int, list[str]]:
        return self.steps.events()

    @cached_property
    def _actions(self) -> dict[str, tuple[Floats, Floats]]:
        column = self.steps.column
        return {f: (column(f), column(f"{f}_vector")) for f in ("action", "optimal_action")}

    @cached_property
    def _names(self) -> dict[float, str]:
        return self.steps.action_names()


def players_of(log: MatchLog, rows: Episodes, model: WinChanceModel | None) -> list[MatchPlayer]:
    """Everyone that the roles, the table or the steps know of, with names that tell them apart."""
    match, steps = log.match, trajectories(log.frames)
    roles = next((record for record in log.records if isinstance(record, Roles)), None)
    seats = {
        EpisodeKey(match.game, match.run_id, match.match_id, seat.agent, seat.player): seat
        for seat in (roles.players if roles else ())
    }
    keys = [rows.key(match.game, row) for row in range(len(rows))]
    players = {
        key: MatchPlayer(key, steps.get(key) or Trajectory([]), model)
        for key in dict.fromkeys([*seats, *keys, *steps])
    }
    for row in np.argsort(rows.block, kind="stable").tolist():
        players[keys[row]].take_row(rows, row)
    agents = [key.agent for key in players]
    for key, player in players.items():
        if seat := seats.get(key):
            player.name, player.role = seat.label, seat.role
        elif agents.count(key.agent) > 1:
            player.name = f"{key.agent} ({key.episode_id})"
    return list(players.values())


def short(value: float, signed: bool = False) -> str:
    """
    >>> short(1.0), short(-0.25), short(14287.2), short(0.5, signed=True), short(float("nan"))
    ('1', '-0.25', '14,287', '+0.5', '')
    """
    if isnan(value):
        return ""
    text = number(value, signed=signed and value != 0)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _sum_of_known(first: float, second: float) -> float:
    return float(second if isnan(first) else first + np.nan_to_num(second))


def _reward_swings(rewards: Floats) -> Floats:
    """Each reward's distance from the median. A run of equal rewards swings at its first step.

    A reward falls only from a level that was reached, so a slow start is no fall. The first step
    falls if it is a penalty from which the next recovers.

    >>> _reward_swings(np.array([0.0, 1, 2, 2, 2, 3, 2, 1, 1]))
    array([ 0.,  0.,  0.,  0.,  0.,  1.,  0., -1.,  0.])
    """
    median = np.nanmedian(rewards)
    reached = np.fmax.accumulate(rewards)
    reached[0] = np.fmin.reduce(rewards[1:2], initial=0.0)
    falls = np.minimum(rewards - np.minimum(reached, median), 0)
    swings = np.where(rewards > median, rewards - median, falls)
    swings[1:][rewards[1:] == rewards[:-1]] = 0
    return swings


def _has_values(values: Floats) -> bool:
    return not np.isnan(values).all()
