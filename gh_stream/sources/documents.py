"""JSON that is not a step a line: an array, or a document for each match with its steps inside."""

import json
import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_NESTING
from gh_stream.records.batch import Batch, ParsedBatch, look_up
from gh_stream.records.plain import parse_json
from gh_stream.records.step import VALUE_FIELDS
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapping import OUR_KEYS, Mapper

MAX_DOCUMENT_BYTES = 256 * 2**20

# The names of lists whose objects are rows.
_PLAYERS = ("players", "agents", "seats")
_LISTS = (
    *("steps", "turns", "moves", "frames", "trajectory", "transitions", *_PLAYERS),
    *("episodes", "matches", "games", "results", "records", "rows", "events", "data"),
)
_BETWEEN = re.compile(r"[\s\[\],]*")
_BATCH_ROWS = 4_096

_Record = dict[str, Any] | BadRecordError


def holds_documents(file: InputFile, mapper: Mapper) -> bool:
    with file.open() as content:
        line = content.readline(MAX_DOCUMENT_BYTES).decode("utf-8-sig", "replace").strip()
    if line in ("[", "{") or re.match(r"\[\s*\{", line):
        return True
    record = parse_json(line.encode())
    return isinstance(record, dict) and _list_of_rows(record, mapper) is not None


def read_documents(file: InputFile, mapper: Mapper) -> Iterator[Batch]:
    matches = count(1)
    rows = (
        (line, row)
        for line, document in _documents(file)
        for row in (
            _unnest(document, mapper, matches) if isinstance(document, dict) else [document]
        )
    )
    while some := list(islice(rows, _BATCH_ROWS)):
        yield _batch(file, *map(list, zip(*some, strict=True)))


def _batch(file: InputFile, lines: list[int], records: list[_Record]) -> Batch:
    return ParsedBatch(
        records,
        lambda row: json.dumps(records[row], default=str).encode(),
        lambda rows: file.lines([lines[row] for row in rows]),
    )


def _documents(file: InputFile) -> Iterator[tuple[int, _Record]]:
    """Each outermost object, with its line. After a broken one, the next is at its indentation."""
    blocks, decode = file.blocks(MAX_DOCUMENT_BYTES), json.JSONDecoder().raw_decode
    text, at, line = "", 0, 1
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        document: Any
        try:
            document, at = decode(text, start)
        except (ValueError, RecursionError) as error:
            if len(text) - start > MAX_DOCUMENT_BYTES:
                limit = f"{MAX_DOCUMENT_BYTES:,} bytes: write one step or one match a line"
                raise GhStreamError(f"{file} has a line or a document of over {limit}") from None
            is_at_end = getattr(error, "pos", 0) >= len(text.rstrip())
            if is_at_end and (block := next(blocks, None)):
                text, at = text[start:] + block.decode(errors="replace"), 0
                continue
            if start == len(text):
                return
            indentation = text[text.rfind("\n", 0, start) + 1 : start]
            at = text.find(f"\n{indentation * indentation.isspace()}{{", start) + 1 or len(text)
            document = BadRecordError(f"not JSON: {getattr(error, 'msg', 'nested too deeply')}")
        is_record = isinstance(document, dict | BadRecordError)
        yield line, document if is_record else BadRecordError("a record must be a JSON object")
        line += text.count("\n", start, at)


def _list_of_rows(record: dict[str, Any], mapper: Mapper) -> str | None:
    """The key of the rows that a record holds, if it is not a row itself."""

    def has(row: dict[str, Any], *fields: str) -> bool:
        paths = (path for path, uses in mapper.uses.items() if not uses.isdisjoint(fields))
        return any(look_up(row, path) is not None for path in paths)

    for key in _LISTS:
        rows = record.get(key)
        if not (isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows)):
            continue
        is_row = has(record, "step_id", "state", "action") or not record.keys().isdisjoint(OUR_KEYS)
        if key in (*_PLAYERS, "events"):  # a step or a result may list these
            is_row = is_row or has(record, "reward", "agent" if key in _PLAYERS else "reward")
        if not is_row and not any(path.split(".")[0] == key for path in mapper.uses):
            return key
    return None


def _unnest(
    record: dict[str, Any], mapper: Mapper, matches: Iterator[int], depth: int = 0
) -> Iterator[dict[str, Any]]:
    """Rows inherit what is said around them, but for a step's own values, such as a reward."""
    if depth > MAX_NESTING or (key := _list_of_rows(record, mapper)) is None:
        yield record
        return
    own = {path.split(".")[0] for path, uses in mapper.uses.items() if uses & set(VALUE_FIELDS)}
    around = {name: value for name, value in record.items() if name != key and name not in own}
    if key in _LISTS[: _LISTS.index("episodes")] and "match_id" not in around:
        around.setdefault("episode_id", next(matches))
    for row in record[key]:
        yield from _unnest(around | row, mapper, matches, depth + 1)
