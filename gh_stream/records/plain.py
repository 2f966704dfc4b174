"""Read plain JSON records into an envelope. One that can't be read costs only itself."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, ParsedBatch
from gh_stream.records.envelope import Envelope, Rejection, decode_envelope, is_envelope
from gh_stream.records.framing import to_envelope
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.step import VERSION, VERSION_KEY
from gh_stream.records.step_table import StepTable

__all__ = ["VERSION", "VERSION_KEY", "PlainReader", "parse_json", "parse_object"]

# Not orjson, which rounds integers past 64 bits, and so would join matches whose ids differ.
_decode_json = msgspec.json.Decoder().decode


def parse_json(text: bytes) -> Any:
    try:
        try:
            return _decode_json(text)
        except msgspec.DecodeError:
            return json.loads(text)  # slower, but it reads the NaN that Python writes
    except RecursionError:
        return BadRecordError("the record is nested too deeply")
    except ValueError as error:
        return BadRecordError(f"not JSON: {error}")


def parse_object(line: bytes) -> dict[str, Any] | BadRecordError:
    if len(line) > MAX_RECORD_BYTES:
        return BadRecordError(f"the record has {len(line)} bytes; the limit is {MAX_RECORD_BYTES}")
    if isinstance(value := parse_json(line), dict | BadRecordError):
        return value
    return BadRecordError("a record must be one JSON object, on a line of its own")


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
            return self.read_lines(body.splitlines(), origin)
        try:
            return decode_envelope(body)
        except GhStreamError as error:
            return Envelope(rejections=[Rejection.of(error, body, origin)])

    def read_lines(self, lines: Iterable[bytes], origin: str = "", first_line: int = 1) -> Envelope:
        filled = [each for each in enumerate(lines, first_line) if each[1].strip()]
        if not filled:
            return Envelope()
        batch = ParsedBatch(
            [parse_object(line) for _, line in filled],
            lambda row: filled[row][1],
            lambda rows: [f"{origin} line {filled[row][0]}".lstrip() for row in rows],
        )
        table = self.table(batch)
        if (is_result := table.has("outcome", "rank") & ~table.has("step_id")).any():
            table.make_stepless(is_result & table.bare_rows())
        return to_envelope(table)

    def table(self, batch: Batch, sequences: list[int] | None = None) -> StepTable:
        return StepTable(batch, self.mapper, self.game, self.agent, sequences)
