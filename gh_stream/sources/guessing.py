"""Guess `fields` from the names of columns, checked against their values."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gh_stream.config.fields import FieldsConfig, MappingsConfig
from gh_stream.records.batch import Cells
from gh_stream.records.columns import to_columns
from gh_stream.records.figures import Better
from gh_stream.records.identity import OUTCOMES
from gh_stream.records.spelling import READERS, read_number, value_key
from gh_stream.records.step import STEP_FIELDS, VALUE_FIELDS
from gh_stream.sources.column_names import plain_column
from gh_stream.sources.mapping import OUR_KEYS

Columns = dict[str, list[Any]]

# Names that other programs use, the likeliest first.
_SYNONYMS = {
    "game": "env_id env env_name environment game_name",
    "agent": "agent_name agent_id policy policy_id model bot player player_id driver driver_id",
    "run_id": "run",
    "match_id": "match game_id mdp_id eps_id battle_id race_id",
    "episode_id": "episode ep ep_id episode_index episode_idx episode_num episode_number traj_id "
    "traj_ids trajectory_id",
    "step_id": "step steps step_index step_idx step_num step_number timestep sequence_number "
    "seq tick frame frame_index turn ply t global_step",
    "timestamp": "tstamp time ts wall_time elapsed datetime t",
    "state": "obs observation observations state_features features",
    "action": "actions act move a",
    "action_prob": "action_probs action_probability action_probabilities probs probabilities prob",
    "action_logits": "logits",
    "reward": "rewards rew r step_reward",
    "potential_reward": "shaped_reward",
    "event_flag": "event events event_type event_name flag flags",
    "terminated": "done dones is_done terminal terminals is_terminal terminateds game_over",
    "truncated": "truncateds is_truncated timeout timeouts",
    "optimal_action": "best_action expert_action best_move",
    "opponent": "opponent_name opponent_id opp opp_id",
    "seed": "env_seed",
    "lead": "score_diff",
    "resources": "resource",
}
_OUTCOME_COLUMNS = "outcome result episode_status game_result end_reason status"
_SUCCESS_COLUMNS = "is_success success won win is_win result"
_PLACE_COLUMNS = "position_order finish_position finishing_position final_position placement"
_OUTCOME_WORDS = {
    "win": "win won w victory success succeeded lap_complete solved",
    "loss": "loss lose lost l defeat fail failed failure off_track crashed reversed immobilized",
    "draw": "draw drawn d tie tied stalemate",
}
_STEMS = {
    "state": "state obs observation feature s",
    "action": "action act a",
    "action_prob": "action_prob prob p pi",
    "action_logits": "action_logits action_logit logits logit",
}
_POSITION = "x y z yaw pitch roll heading pos_x pos_y pos_z vx vy vz"
_FITTING_SHARE = 0.9
_CHECKED_VALUES = 100
_MAX_COLUMNS = 20_000
_MAX_DEPTH = 4

KNOWN_NAMES = (*STEP_FIELDS, *" ".join([*_SYNONYMS.values(), _OUTCOME_COLUMNS]).split())
OUTCOME_OF_WORD = {word: ours for ours in OUTCOMES for word in _OUTCOME_WORDS[ours].split()}


@dataclass
class Guesses:
    fields: FieldsConfig = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)  # by field
    found: set[str] = field(default_factory=set)  # with those that go by our own names
    unused: list[str] = field(default_factory=list)
    mappings: MappingsConfig = field(default_factory=list)
    event_rates: dict[str, Better] = field(default_factory=dict)
    kinds: list[str] = field(default_factory=list)  # of mixed events, each with count and example
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, origin: Any, reason: str) -> None:
        self.fields[name], self.reasons[name] = origin, reason


def to_columns_by_path(records: Iterable[dict[str, Any]]) -> Columns:
    """The values that are not null, by column or dotted path. Our own records are never mapped."""
    columns: Columns = {}
    for record in records:
        for name, value in flattened(record) if record.keys().isdisjoint(OUR_KEYS) else ():
            if name in columns or len(columns) < _MAX_COLUMNS:
                columns.setdefault(name, []).append(value)
    return columns


def flattened(
    record: dict[str, Any], parent: str = "", depth: int = 1
) -> Iterator[tuple[str, Any]]:
    """Each value that is not null, with its dotted path."""
    for key, value in record.items():
        if value is not None and value == value:  # NaN tells nothing of a column's kind
            yield f"{parent}{key}", value
        # A mapping with numbers for keys is a vector, not a group of fields.
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            named = {k: v for k, v in value.items() if isinstance(k, str) and not k.isdecimal()}
            yield from flattened(named, f"{parent}{key}.", depth + 1)


def guess_fields(columns: Columns) -> Guesses:
    guesser = _Guesser(columns)
    guesser.guess_numbered_games()
    guesser.guess_place()
    guesser.guess_transitions()
    guesser.take_own_names()
    guesser.guess_by_name()
    guesser.guess_team_as_agent()
    guesser.guess_vectors()
    guesser.guess_outcome()
    return guesser.finish()


class _Guesser:
    def __init__(self, columns: Columns) -> None:
        self._free = dict(columns)
        self._rows = max(map(len, columns.values()), default=0)
        self._guesses = Guesses()
        self._found = self._guesses.found

    def guess_numbered_games(self) -> None:
        """Our `game` is the kind of game. A column that counts games holds match ids."""
        for column in self._called("game", nested=False):
            if not all(type(value) is int for value in self._free[column]):
                continue
            if self._called("game_id"):  # it numbers the games of a series
                del self._free[column]
                self._leave_out("game")
            elif not self._called("match_id"):
                self._take("match_id", [column], column, "guessed: it numbers the games")
                self._leave_out("game")

    def guess_place(self) -> None:
        """Beside a column of finishing places, one called `rank` ranks something else."""
        for column in self._called(_PLACE_COLUMNS, nested=False):
            if "rank" not in self._found and fits("rank", self._free[column]):
                self._take("rank", [column], column, "guessed from its name")

    def guess_transitions(self) -> None:
        """Where a step's reward is under `next`, as TorchRL has it, so is the mark of its end."""
        if "next.reward" in self._free and "reward" not in self._free:
            for name in ("reward", "terminated", "truncated"):
                columns = [f"next.{name}", *(["next.done"] if name == "terminated" else [])]
                if column := next(filter(self._free.__contains__, columns), None):
                    self._take(name, [column], column, "guessed: it is what followed the action")

    def guess_team_as_agent(self) -> None:
        """A table with a row for each team of a match has no other agents."""
        if self._found & {"opponent", "match_id"} and "agent" not in self._found:
            has_both = self._found >= {"team", "opponent"}
            teams = ["team"] if has_both else self._called("team_name team_id")
            for column in teams[:1]:
                self._take("agent", [column], column, "guessed: it is who played")

    def take_own_names(self) -> None:
        for name in STEP_FIELDS:
            for column in self._called(name, nested=False):
                if name not in self._found and fits(name, self._free[column]):
                    self._take(name, [column], None if column == name else column, "by its name")
                elif name not in self._found:
                    self._leave_out(name)

    def guess_by_name(self) -> None:
        for name, synonyms in _SYNONYMS.items():
            for column in self._called(f"{name} {synonyms}"):
                if name not in self._found and fits(name, self._free[column]):
                    self._take(name, [column], column, "guessed from its name")

    def guess_vectors(self) -> None:
        for name, stems in _STEMS.items():
            for stem in stems.split():
                pattern = re.compile(rf"{plain_column(stem)}[\[.]?(\d+)\]?")
                numbered = sorted(
                    (int(match[1]), column)
                    for column in self._free
                    if (match := pattern.fullmatch(plain_column(column)))
                )
                self._take_numbers(name, [column for _, column in numbered], "numbered columns")
        self._take_numbers("state", self._called(_POSITION), "they look like a position")

    def guess_outcome(self) -> None:
        if "outcome" in self._found:
            return
        meanings = OUTCOME_OF_WORD
        for column in self._called(_OUTCOME_COLUMNS):
            seen = sorted({value_key(value) for value in self._free[column]})
            if not meanings.keys().isdisjoint(seen):
                # The sample is a log's start, and an agent that learns has its wins at the end.
                letters = any(len(word) == 1 and word in meanings for word in seen)
                values = {word: ours for word, ours in meanings.items() if letters or len(word) > 1}
                others = ", ".join([word[:30] for word in seen if word not in values][:8])
                reason = "guessed from its values" + (others and f"; no outcome for {others}")
                self._take("outcome", [column], {"from": column, "values": values}, reason)
                return
        for column in self._called(_SUCCESS_COLUMNS):
            # With nothing else to go by, an outcome on every step would end an episode at each.
            has_ends = self._found & {"terminated", "match_id", "episode_id"}
            is_rare = len(self._free[column]) <= self._rows / 2
            if (has_ends or is_rare) and fits("terminated", self._free[column]):
                source = {"from": column, "values": {True: "win", False: "loss"}}
                reason = "guessed from its name"
                if not is_rare and "terminated" not in self._found:
                    reason += "; an episode's last row decides. Live, map `terminated` too"
                self._take("outcome", [column], source, reason)
                return

    def finish(self) -> Guesses:
        self._guesses.unused = [
            column for column in self._free if column.split(".")[0] in self._free
        ]
        return self._guesses

    def _called(self, names: str, nested: bool = True) -> list[str]:
        """The free columns with one of these names, in the order of the names."""
        rank = {plain_column(name): at for at, name in reversed(list(enumerate(names.split())))}
        ranked = [
            (column.count("."), rank[last], column)
            for column in self._free
            if (last := plain_column(column.split(".")[-1] if nested else column)) in rank
            # The next step's copy of a field is not the field.
            and not re.match(r"(next|prev)[^.]*\.(?!reward$|done$)", column)
        ]
        return [column for *_, column in sorted(ranked)]

    def _take_numbers(self, name: str, columns: list[str], reason: str) -> None:
        columns = [column for column in columns if fits("lead", self._free[column])]
        if name not in self._found and len(columns) > 1:
            self._take(name, columns, columns, f"guessed: {reason}")

    def _leave_out(self, name: str) -> None:
        self._guesses.add(name, None, "left out: the column of this name holds something else")

    def _take(self, name: str, columns: list[str], source: Any, reason: str) -> None:
        self._found.add(name)
        inside = tuple(f"{column}." for column in columns)
        for column in [c for c in self._free if c in columns or c.startswith(inside)]:
            del self._free[column]
        if source is not None:
            self._guesses.add(name, source, reason)


def fits(name: str, values: list[Any]) -> bool:
    """Whether nearly all of these values can be read as this field."""

    def read(value: Any) -> None:
        value = READERS[name](value) if name in READERS else read_number(value)
        if name in VALUE_FIELDS:
            to_columns({name: [value]})

    def is_readable(value: Any) -> bool:
        return Cells.of([value]).map(read).values == [None]

    if name == "outcome":  # its rare words are the ones that matter
        return all(map(is_readable, set(map(str, values))))
    some = values[:: -(-len(values) // _CHECKED_VALUES)]
    return sum(map(is_readable, some)) >= _FITTING_SHARE * len(some)
