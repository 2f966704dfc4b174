"""JSON that is not a short record a line: an array, indented objects, or whole matches."""

import json
import re
from collections.abc import Iterator
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, ParsedBatch
from gh_stream.records.plain import parse_json
from gh_stream.sources.files import InputFile
from gh_stream.sources.mapping import Mapper

MAX_DOCUMENT_CHARS = 64 * 2**20  # once parsed, it takes up to fifteen times as much
MAX_LINE_CHARS = 256 * 2**20  # an array on one line is read item by item

_BETWEEN = re.compile(r"[\s\[\],]*")
_OPENS_A_LIST = re.compile(r'"\s*:\s*\[\s*\{')
_PIECE_CHARS = 4 * 2**20
_LONGEST_TOKEN = 32  # a number, a word or an escape that the end of the text may cut in two
_BATCH_RECORDS = 4_096

_Record = dict[str, Any] | BadRecordError


def holds_documents(file: InputFile, mapper: Mapper) -> bool:
    line = file.start(MAX_RECORD_BYTES).partition("\n")[0]
    if line.strip() in ("[", "{") or re.match(r"\s*\[\s*\{", line):
        return True
    if len(line) == MAX_RECORD_BYTES:
        return bool(_OPENS_A_LIST.search(line))
    record = parse_json(line.encode(errors="replace"))
    return isinstance(record, dict) and mapper.list_in(record) is not None


def read_documents(file: InputFile) -> Iterator[Batch]:
    lines: list[int] = []
    records: list[_Record] = []
    held = 0
    for line, size, record in _documents(file):
        lines.append(line)
        records.append(record)
        held += size
        if held >= _PIECE_CHARS or len(records) == _BATCH_RECORDS:
            yield _batch(file, lines, records)
            lines, records, held = [], [], 0
    if records:
        yield _batch(file, lines, records)


def _batch(file: InputFile, lines: list[int], records: list[_Record]) -> Batch:
    return ParsedBatch(records, origins=lambda rows: file.lines([lines[row] for row in rows]))


def _documents(file: InputFile) -> Iterator[tuple[int, int, _Record]]:
    """Each outermost object, with its line and size.

    After a broken one, the next is looked for at the same indentation.
    """
    pieces, decode = _pieces(file), json.JSONDecoder().raw_decode
    text, at, line = "", 0, 1
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        document: Any
        try:
            document, at = decode(text, start)
        except (ValueError, RecursionError) as error:
            if _is_cut_short(error, text):
                if len(text) - start >= MAX_DOCUMENT_CHARS:
                    raise _too_large(file, "a document", MAX_DOCUMENT_CHARS) from None
                if more := _more(pieces, len(text) - start):
                    text, at = text[start:] + more, 0
                    continue
            if start == len(text):
                return
            indentation = text[text.rfind("\n", 0, start) + 1 : start]
            at = text.find(f"\n{indentation * indentation.isspace()}{{", start) + 1 or len(text)
            document = BadRecordError(f"not JSON: {getattr(error, 'msg', 'nested too deeply')}")
        if not isinstance(document, dict | BadRecordError):
            document = BadRecordError("a record must be a JSON object")
        yield line, at - start, document
        line += text.count("\n", start, at)


def _pieces(file: InputFile) -> Iterator[str]:
    for block in file.texts(MAX_LINE_CHARS):
        if len(block) > MAX_LINE_CHARS:
            raise _too_large(file, "a line", MAX_LINE_CHARS)
        yield from (block[at : at + _PIECE_CHARS] for at in range(0, len(block), _PIECE_CHARS))


def _more(pieces: Iterator[str], held: int) -> str:
    """Three times the text that is held, so that all tries at a document cost as much as two."""
    taken, room = [], min(3 * held, MAX_DOCUMENT_CHARS - held)
    for piece in pieces:
        taken.append(piece)
        room -= len(piece)
        if room <= 0:
            break
    return "".join(taken)


def _is_cut_short(error: Exception, text: str) -> bool:
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated") or error.pos >= len(text) - _LONGEST_TOKEN


def _too_large(file: InputFile, what: str, limit: int) -> GhStreamError:
    return GhStreamError(
        f"{file} has {what} over the limit of {limit // 2**20} MiB: write one step or one match "
        "a line"
    )
