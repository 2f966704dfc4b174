"""A trainer's `progress.csv`, which has a row of means for each iteration."""

import re
from collections.abc import Iterator
from math import isfinite
from typing import Any

import pyarrow as pa

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.envelope import Rejection
from gh_stream.sources.column_names import list_names, plain_column
from gh_stream.sources.csv_cells import has_decimal_commas, read_value
from gh_stream.sources.csv_files import CsvFile
from gh_stream.sources.files import InputFile

# Ours, and theirs in order of preference: RLlib's new API stack, its old one, Stable-Baselines3.
_COLUMNS = {
    "episode_return": (
        *("env_runners/episode_return_mean", "env_runners/episode_reward_mean"),
        *("episode_reward_mean", "rollout/ep_rew_mean"),
    ),
    "episode_length": ("env_runners/episode_len_mean", "episode_len_mean", "rollout/ep_len_mean"),
    "training_step": (
        *("num_env_steps_sampled_lifetime", "env_runners/num_env_steps_sampled_lifetime"),
        *("timesteps_total", "time/total_timesteps", "training_iteration"),
    ),
}
RETURN_COLUMNS = _COLUMNS["episode_return"]

# As Ray Tune names a trial's folder: PPO_CartPole-v1_1a2b3_00000_0_lr=0.01_2025-01-31_12-00-00.
_TRIAL = re.compile(
    r"(?P<trainer>[^_]+)_(?P<game>.+)_[0-9a-f]{5}_\d{5}_\d+_(?P<settings>.*?)_?[\d-]{10}_[\d-]{8}"
)


def read_progress(
    file: InputFile, game: str | None, agent: str | None
) -> Iterator[pa.Table | Rejection]:
    """Each iteration counts as one episode that has its means."""
    table = CsvFile(file, [name for names in _COLUMNS.values() for name in names])
    header = list(map(plain_column, table.header))
    places = {
        ours: header.index(name)
        for ours, theirs in _COLUMNS.items()
        for name in map(plain_column, reversed(theirs))
        if name in header
    }
    if not table.header:  # the trial failed before its first iteration
        return
    if "episode_return" not in places:
        raise GhStreamError(
            f"{file} has no mean return, such as {RETURN_COLUMNS[0]}. Its columns are "
            f"{list_names(table.header)}"
        )
    lines = {}
    for row in table.rows():
        if isinstance(row, Rejection):
            yield row
        else:
            cells = row.cells
            lines[row.line] = {name: cells[at] for name, at in places.items()}
    commas = has_decimal_commas(
        (c for row in lines.values() for c in row.values()), table.delimiter
    )
    shared, rows = _names(file, game, agent) | {"run_id": file.run_name, "end": "terminated"}, []
    for line, texts in lines.items():
        try:
            means = {name: _number(name, text, commas) for name, text in texts.items()}
        except BadRecordError as error:
            yield file.rejection(error, line)
            continue
        if means["episode_return"] is not None:  # until then no episode has ended
            rows.append(shared | means | {"match_id": str(line), "line": line})
        elif rows:
            file.warn(f"{file} has iterations with no finite mean return, which are left out.")
    yield pa.Table.from_pylist(rows)
    file.warn(
        "progress.csv has each iteration's means, and no episodes. So an iteration counts as one "
        "match, with its mean length rounded, and spreads are those of the means."
    )


def _number(field: str, text: str, has_commas: bool) -> float | None:
    value = read_value(text, has_commas)
    if value is not None and type(value) not in (int, float):
        raise BadRecordError(f"{field} must be a number, not {text[:40]!r}")
    if value is None or not isfinite(number := float(str(value))):
        return None
    return number if field == "episode_return" else float(round(number))


def _names(file: InputFile, game: str | None, agent: str | None) -> dict[str, Any]:
    """Trials that differ only in their seed are runs of one agent."""
    folder = file.path.absolute().parent.name
    if not (trial := _TRIAL.fullmatch(folder)):
        return {"game": game, "agent": agent or folder}
    settings = [each for each in trial["settings"].split(",") if not each.startswith("seed=")]
    own_name = f"{trial['trainer']} {','.join(settings)}".strip()
    return {"game": game or trial["game"], "agent": agent or own_name}
