"""The episodes in one of Stable-Baselines3's files: a monitor, or `evaluations.npz`."""

import io
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from math import isfinite, prod
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import numpy as np

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.envelope import Rejection
from gh_stream.records.json_text import parse_json
from gh_stream.records.spelling import value_key
from gh_stream.sources.column_names import list_names, plain_column
from gh_stream.sources.csv_cells import has_decimal_commas, read_value
from gh_stream.sources.csv_files import CsvFile
from gh_stream.sources.files import InputFile

MAX_EVALUATED_EPISODES = 250_000  # in one file
_MAX_NPZ_BYTES = 64 * 2**20

_OUTCOMES = {"1": "win", "0": "loss"}


class LoggedEpisode(NamedTuple):
    time: float  # when it ended; for an evaluation, its training step
    training_step: int  # of its own environment, when it began
    episode_return: float
    episode_length: int
    outcome: str | None
    origin: str


@dataclass
class TrainerLog:
    file: InputFile
    is_evaluation: bool = False
    env_id: str | None = None
    episodes: list[LoggedEpisode] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)


def read_monitor(file: InputFile) -> TrainerLog:
    log, table = TrainerLog(file), CsvFile(file, ("r", "l", "t"))
    places = {plain_column(name): at for at, name in enumerate(table.header)}
    if table.header and ("r" not in places or "l" not in places):
        raise GhStreamError(
            f"{file} is not a Stable-Baselines3 monitor file, which has the columns r and l. "
            f"Its columns are {list_names(table.header)}"
        )
    log.env_id, clock = _settings(table.preamble)
    wanted = [places.get(plain_column(name)) for name in ("r", "l", "t", "is_success")]
    rows = []
    for row in table.rows():
        if isinstance(row, Rejection):
            log.rejections.append(row)
        else:
            cells = row.cells
            rows.append((row, ["" if at is None else cells[at] for at in wanted]))
    commas = has_decimal_commas((cell for _, cells in rows for cell in cells), table.delimiter)
    steps, last = 0, 0.0
    for row, cells in rows:
        try:
            total, length, seconds, success = (read_value(cell, commas) for cell in cells)
        except BadRecordError as error:
            log.rejections.append(file.rejection(error, row.line, row.text.encode()))
            continue
        if not _is_number(length) or not 0 <= length < 2**40 or length % 1:
            problem = f"l must be a count of steps, not {cells[1][:40]!r}"
        else:
            steps += int(length)
            problem = (
                "" if _is_number(total) else f"r must be a finite number, not {cells[0][:40]!r}"
            )
        if problem:
            log.rejections.append(file.rejection(problem, row.line, row.text.encode()))
            continue
        if _is_number(seconds):
            clock += last if seconds < last else 0  # a resumed run appends, and counts from 0
            last = seconds
        result = float(total), int(length), _OUTCOMES.get(value_key(success))
        log.episodes.append(
            LoggedEpisode(clock + last, steps - int(length), *result, f"{file} line {row.line}")
        )
    return log


def read_evaluations(file: InputFile) -> TrainerLog:
    """What `EvalCallback` saves: for each evaluation, its training step and its episodes."""
    log = TrainerLog(file, is_evaluation=True)
    try:
        with np.load(_checked_archive(file)) as saved:
            steps, returns, lengths = (saved[n] for n in ("timesteps", "results", "ep_lengths"))
            returns = returns.astype(float).reshape(lengths.shape)
            successes = saved["successes"] if "successes" in saved else np.empty(0)
        if lengths.ndim != 2 or len(steps) != len(lengths):
            raise ValueError("it needs one row of results for each of its timesteps")
    except (ValueError, TypeError, KeyError, EOFError, BadZipFile, zlib.error) as error:
        raise GhStreamError(f"{file} is not as EvalCallback writes it: {error}") from None
    for (row, column), total in np.ndenumerate(returns):
        origin, step = f"{file} evaluation {row + 1}", int(steps[row])
        if not isfinite(total):
            log.rejections.append(Rejection.of(f"a return is {total}", origin=origin))
            continue
        is_judged = successes.shape == lengths.shape
        outcome = ("win" if successes[row, column] else "loss") if is_judged else None
        length = int(lengths[row, column])
        log.episodes.append(LoggedEpisode(step, step, float(total), length, outcome, origin))
    return log


def _checked_archive(file: InputFile) -> io.BytesIO:
    """Its arrays' sizes are known from their headers, before any is unpacked."""
    with file.open() as content:
        stored = io.BytesIO(content.read(_MAX_NPZ_BYTES + 1))
    if stored.getbuffer().nbytes > _MAX_NPZ_BYTES:
        raise GhStreamError(f"{file} is over the limit of {_MAX_NPZ_BYTES // 2**20} MiB")
    with ZipFile(stored) as archive:
        for name in archive.namelist():
            with archive.open(name) as array:
                np.lib.format.read_magic(array)
                shape, _, dtype = np.lib.format.read_array_header_1_0(array)
            if prod(shape) * max(dtype.itemsize // 8, 1) > MAX_EVALUATED_EPISODES:
                raise GhStreamError(
                    f"{file} has {prod(shape):,} values in {name[:40]!r}, and the limit is "
                    f"{MAX_EVALUATED_EPISODES:,} episodes a file"
                )
    stored.seek(0)
    return stored


def _settings(preamble: list[str]) -> tuple[str | None, float]:
    """The environment's id and the clock's start, from the line of JSON above the header."""
    for line in preamble:
        with suppress(ValueError, TypeError, OverflowError):
            text = line[line.index("{") : line.rindex("}") + 1]
            if not isinstance(given := parse_json(text), dict):
                continue
            # Monitor writes str(None) for an environment that has no spec.
            env_id = None if given.get("env_id") in (None, "None") else str(given["env_id"])
            return env_id, float(given.get("t_start", 0))
    return None, 0.0


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
