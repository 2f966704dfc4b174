"""`--source sb3`: Stable-Baselines3 monitor files, one episode a row."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.records.envelope import Envelope, Rejection
from gh_stream.records.frame import Frame
from gh_stream.records.identity import DEFAULT_NAME, EpisodeKey, Outcome, as_name
from gh_stream.records.spelling import value_key
from gh_stream.sources.batches import list_names, plain_column
from gh_stream.sources.csv_cells import read_value
from gh_stream.sources.csv_files import CsvFile, CsvRow, in_runs
from gh_stream.sources.files import InputFile

_SUCCESS = plain_column("is_success")
_OUTCOMES: dict[str, Outcome] = {"1": "win", "0": "loss"}


def read_monitor(file: InputFile, game: str | None, agent: str | None) -> Iterator[Envelope]:
    table = CsvFile(file, ("r", "l", "t"))
    if not table.header:
        return
    places = {plain_column(name): at for at, name in enumerate(table.header)}
    if "r" not in places or "l" not in places:
        raise GhStreamError(
            f"{file} is not a Stable-Baselines3 monitor file, which has the columns r and l. "
            f"Its columns are {list_names(table.header)}"
        )
    env_id = _env_id(table.preamble)
    game = as_name(env_id or game or DEFAULT_NAME, "game")
    agent = as_name(agent or agent_of_folder(file.path.absolute().parent.name, game), "agent")
    number, commas = 0, False
    for rows in in_runs(table.rows()):
        if isinstance(rows, Rejection):
            yield Envelope(rejections=[rows])
            continue
        commas = commas or table.decimal_commas(rows, [at for n, at in places.items() if n])
        for row in rows:
            number += 1
            episode = EpisodeKey(game, file.content_hash, str(number), agent, str(number))
            try:
                yield Envelope(frames=[_frame(episode, row, places, commas)])
            except BadRecordError as error:
                yield Envelope(rejections=[Rejection.of(error, *table.evidence(*row[:2]))])


def agent_of_folder(folder: str, game: str) -> str:
    """The folder's name without the game's.

    >>> agent_of_folder("a2c-LunarLander-v2", "LunarLander-v2"), agent_of_folder("ppo_v2", "Pong")
    ('a2c', 'ppo_v2')
    """
    return re.sub(rf"[-_]?{re.escape(game)}", "", folder).strip("-_ ") or DEFAULT_NAME


def _env_id(preamble: list[str]) -> str | None:
    for line in preamble:
        with suppress(ValueError, RecursionError):
            header, _ = json.JSONDecoder().raw_decode(line[line.index("{") :])
            # Monitor writes str(None) for an environment that has no spec.
            return None if header.get("env_id") in (None, "None") else str(header["env_id"])
    return None


def _frame(episode: EpisodeKey, row: CsvRow, places: dict[str, int], commas: bool) -> Frame:
    def value(name: str) -> Any:
        return read_value(row.cells[places[name]], commas) if name in places else None

    total, length = value("r"), value("l")
    if type(total) not in (int, float) or not abs(total) <= sys.float_info.max:
        raise BadRecordError(f"r must be a finite number, not {row.cells[places['r']][:40]!r}")
    if type(length) not in (int, float) or not 0 <= length < 2**53 or length % 1:
        raise BadRecordError(f"l must be a count of steps, not {row.cells[places['l']][:40]!r}")
    return Frame(
        episode,
        outcome=_OUTCOMES.get(value_key(value(_SUCCESS))),
        end="terminated",
        episode_return=float(total),
        episode_length=int(length),
    )
