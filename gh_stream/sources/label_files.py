"""A user's labels: a score for each of some decisions, or a rank or score for each agent."""

import csv
import io
from math import isfinite
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.sources.files import InputFile

Subject = Literal["decisions", "agents"]

_SUBJECTS: dict[str, Subject] = {"id": "decisions", "agent": "agents", "team": "agents"}
_SIGNS = {"label": 1, "score": 1, "rank": -1}
_LINES_ABOVE_HEADER = 20


class LabelSet(NamedTuple):
    subject: Subject
    merits: dict[str, float]  # higher is better
    name: str = ""  # of a contest, where the file has several


def read_labels(path: Path, encoding: str | None = None) -> list[LabelSet]:
    text = InputFile(path, encoding=encoding).text()
    found = _of_json(path, text) if text.lstrip().startswith("{") else [_of_csv(path, text)]
    if not any(each.merits for each in found):
        raise BadRecordError(f"{path} has no labels yet: fill in its column `label`")
    return found


def _of_json(path: Path, text: str) -> list[LabelSet]:
    try:
        given = msgspec.json.decode(text, type=dict[str, float | dict[str, float]])
    except msgspec.DecodeError as error:
        raise BadRecordError(
            f"{path} must map agents to ranks, or contests to those: {error}"
        ) from None
    contests = {name: ranks for name, ranks in given.items() if isinstance(ranks, dict)}
    contests[""] = {name: rank for name, rank in given.items() if not isinstance(rank, dict)}
    return [
        LabelSet("agents", {agent: -rank for agent, rank in ranks.items()}, name)
        for name, ranks in contests.items()
        if ranks
    ]


def _of_csv(path: Path, text: str) -> LabelSet:
    csv.field_size_limit(max(len(text), csv.field_size_limit()))
    for separator in ",;\t":
        rows = list(csv.reader(io.StringIO(text), delimiter=separator))
        for at, row in enumerate(rows[:_LINES_ABOVE_HEADER]):
            header = [cell.strip().lower() for cell in row]
            key = next((name for name in _SUBJECTS if name in header), None)
            value = next((name for name in _SIGNS if name in header), None)
            if key and value:
                merits: dict[str, float] = {}
                for number, cells in enumerate(rows[at + 1 :], at + 2):
                    named = dict(zip(header, map(str.strip, cells), strict=False))
                    if cell := named.get(value):
                        if (name := named.get(key, "")) in merits:
                            raise BadRecordError(f"{path} row {number}: {name!r} is given twice")
                        merits[name] = _SIGNS[value] * _number(cell, f"{path} row {number}")
                return LabelSet(_SUBJECTS[key], merits)
    raise BadRecordError(f"{path} needs the columns `id` and `label`, or `agent` and `rank`")


def _number(cell: str, where: str) -> float:
    try:
        if isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    raise BadRecordError(f"{where}: {cell[:40]!r} is not a number")
