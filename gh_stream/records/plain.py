"""Read plain JSON records into an envelope. One that can't be read costs only itself."""

import re
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, Cells, ParsedBatch
from gh_stream.records.envelope import Envelope, Rejection, decode_envelope, is_envelope
from gh_stream.records.framing import to_envelope
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.json_text import parse_json
from gh_stream.records.step import VERSION, VERSION_KEY
from gh_stream.records.step_table import UNTRANSLATED, StepTable

__all__ = ["VERSION", "VERSION_KEY", "PlainReader", "parse_json", "parse_object"]

LISTED = "listed records"  # the key under which a message that is a list is an object
_MANY_LINES = re.compile(rb"\s*(\[|\{\s*\n)")

NEEDS_REGISTRY = (
    "not JSON: it begins like Avro, Protobuf or JSON Schema in Confluent's framing. Read such "
    "messages with `gh-stream tap --schema-registry URL`"
)


def parse_object(line: bytes) -> dict[str, Any] | BadRecordError:
    if len(line) > MAX_RECORD_BYTES:
        return BadRecordError(f"the record has {len(line)} bytes; the limit is {MAX_RECORD_BYTES}")
    if line.startswith(b"\0"):
        return BadRecordError(NEEDS_REGISTRY)
    if isinstance(value := parse_json(line), dict | BadRecordError):
        return value
    error = BadRecordError("a record must be one JSON object, on a line of its own")
    if isinstance(value, list) and (not value or any(isinstance(each, dict) for each in value)):
        return {LISTED: [each if isinstance(each, dict) else {"record": error} for each in value]}
    return error


def split_records(body: bytes) -> list[bytes]:
    """A body's lines. If it is one array or one indented object, the records in it.

    >>> split_records(b'[{"a": 1},\\n {"a": 2}]'), split_records(b'[{"a": 1}]\\n[{"a": 2}]')
    ([b'{"a": 1}', b'{"a": 2}'], [b'[{"a": 1}]', b'[{"a": 2}]'])
    """
    if opening := _MANY_LINES.match(body):
        is_array = opening[1] == b"["
        parsed = parse_json(body, list[msgspec.Raw] if is_array else msgspec.Raw)
        if not isinstance(parsed, BadRecordError):
            return list(map(bytes, parsed)) if is_array else [body]
    return body.splitlines()


class PlainReader:
    """Reads JSON records. `mapper` renames a step's fields; `game` and `agent` fill gaps.

    >>> envelope = PlainReader().read(b'{"match_id": 1, "step_id": 0, "reward": 2}\\nnonsense')
    >>> envelope.steps, len(envelope.rejections)
    (1, 1)
    """

    def __init__(
        self,
        mapper: Callable[[Batch], Batch] | None = None,
        game: str = DEFAULT_NAME,
        agent: str = DEFAULT_NAME,
    ) -> None:
        self.mapper, self.game, self.agent = mapper, game, agent

    def read(self, body: bytes, origin: str = "") -> Envelope:
        """A message of either kind: frames, or JSON Lines. It never raises on bad input."""
        if not is_envelope(body):
            return self.read_lines(split_records(body), origin)
        try:
            return decode_envelope(body)
        except GhStreamError as error:
            return Envelope(rejections=[Rejection.of(error, body, origin)])

    def read_lines(self, lines: Iterable[bytes], origin: str = "", first_line: int = 1) -> Envelope:
        table = self._table_of([(origin, *each) for each in enumerate(lines, first_line)])
        if table:  # two matches may be written alike, and nothing else tells them apart
            table.name_records(
                "match_id", lambda rows: [uuid.uuid4().hex for _ in rows], table.whole
            )
        return to_envelope(table) if table else Envelope()

    def read_each(self, bodies: dict[str, bytes]) -> list[Envelope]:
        """As `read` for each message, by its origin, but much quicker for many small ones."""
        read = {at: self.read(body, at) for at, body in bodies.items() if is_envelope(body)}
        plain = {at: Envelope() for at in bodies if at not in read}
        lines = [(at, *each) for at in plain for each in enumerate(split_records(bodies[at]), 1)]
        if table := self._table_of(lines):
            owners = [at for at, _, line in lines if line.strip()]
            owners = [owners[source] for source in table.layout.sources.tolist()]
            table.name_records("match_id", table.batch.origins, table.whole)
            whole = to_envelope(table, with_origins=True, apart=Cells.of(owners).distinct())
            for frame in whole.frames:
                plain[frame.origin.rpartition(" line ")[0]].frames.append(frame)
                frame.origin = ""
            for rows in whole.rows:
                plain[rows.origin.rpartition(" line ")[0]].rows.append(rows)
            next(iter(plain.values())).omissions = whole.omissions
            for rejection in whole.rejections:
                plain[rejection.origin.rpartition(" line ")[0]].rejections.append(rejection)
            for row, record in table.match_records.items():
                plain[owners[row]].match_records.append(record)
        return [read[at] if at in read else plain[at] for at in bodies]

    def _table_of(self, lines: list[tuple[str, int, bytes]]) -> StepTable | None:
        """From lines with their origins and numbers."""
        if not (filled := [each for each in lines if each[2].strip()]):
            return None
        batch = ParsedBatch(
            [parse_object(line) for _, _, line in filled],
            lambda row: filled[row][2],
            lambda rows: ["{} line {}".format(*filled[row][:2]).lstrip() for row in rows],
        )
        table = self.table(batch)
        if (is_result := table.has("outcome", "rank", UNTRANSLATED) & ~table.has("step_id")).any():
            table.make_stepless(is_result & table.bare_rows())
        return table

    def table(self, batch: Batch, sequences: list[int] | None = None) -> StepTable:
        table = StepTable(batch, self.mapper, self.game, self.agent, sequences)
        is_listed = np.bincount(table.layout.sources)[table.layout.sources] > 1
        table.join(table.loose_rows() | (is_listed & ~table.has("step_id")))
        return table
