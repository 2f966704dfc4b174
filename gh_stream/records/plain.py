"""Read plain JSON records into an envelope. One that can't be read costs only itself."""

from collections.abc import Callable, Iterable
from typing import Any

from gh_stream.errors import BadRecordError, GhStreamError
from gh_stream.limits import MAX_RECORD_BYTES
from gh_stream.records.batch import Batch, Cells, ParsedBatch
from gh_stream.records.envelope import Envelope, Rejection, decode_envelope, is_envelope
from gh_stream.records.framing import to_envelope
from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.json_text import parse_json
from gh_stream.records.step import VERSION, VERSION_KEY
from gh_stream.records.step_table import StepTable

__all__ = ["VERSION", "VERSION_KEY", "PlainReader", "parse_json", "parse_object"]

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
        table = self._table_of([(origin, *each) for each in enumerate(lines, first_line)])
        return to_envelope(table) if table else Envelope()

    def read_each(self, bodies: dict[str, bytes]) -> list[Envelope]:
        """As `read` for each message, by its origin, but much quicker for many small ones."""
        read = {at: self.read(body, at) for at, body in bodies.items() if is_envelope(body)}
        plain = {at: Envelope() for at in bodies if at not in read}
        lines = [(at, *each) for at in plain for each in enumerate(bodies[at].splitlines(), 1)]
        if table := self._table_of(lines):
            owners = [at for at, _, line in lines if line.strip()]
            whole = to_envelope(table, with_origins=True, apart=Cells.of(owners).distinct())
            for frame in whole.frames:
                plain[frame.origin.rpartition(" line ")[0]].frames.append(frame)
                frame.origin = ""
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
        if (is_result := table.has("outcome", "rank") & ~table.has("step_id")).any():
            table.make_stepless(is_result & table.bare_rows())
        return table

    def table(self, batch: Batch, sequences: list[int] | None = None) -> StepTable:
        return StepTable(batch, self.mapper, self.game, self.agent, sequences)
