"""Append plain JSON records to a file, one a line."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from gh_stream.errors import ConfigError
from gh_stream.recording.batch import RecordedBatch, RecordedSteps
from gh_stream.recording.packing import ROW_FIELDS, rows_of
from gh_stream.recording.transports.transport import Transport, UnavailableError
from gh_stream.recording.values import unpack_vector
from gh_stream.records.identity import OUTCOMES
from gh_stream.records.json_text import json_line
from gh_stream.records.plain import VERSION, VERSION_KEY

_OTHER_FORMATS = (".csv", ".tsv", ".parquet", ".gz", ".zst")
_ON_EVERY_LINE = ("opponent", "role", "seed", "team", "player", "labels", "training_step")
_AT_THE_END = ("end", "outcome", "rank", "episode_return", "episode_length", "luck")
_UNCOUNTED = (b'"record":"episode_start"', b'"record":"episode_end"', b'"record":"rejected"')


class FileTransport(Transport):
    """Each message is one appending write, so several processes can share a file."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() in _OTHER_FORMATS:
            raise ConfigError(f"a recording is JSON Lines: name it *.jsonl, not {path.name!r}")
        self._path = path.expanduser().absolute()  # the game may change its folder later
        self.name = str(self._path)
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.open("ab").close()
        except OSError as error:
            raise ConfigError(f"can't record to {path}: {error.strerror}") from None

    def encode(self, batch: RecordedBatch) -> Iterator[bytes]:
        frames = (frame for each in batch.batches for frame in each.frames())
        runs = [*batch.runs, *(RecordedSteps(frame, rows_of(frame)) for frame in frames)]
        records = [record for run in runs for record in _episode_records(run)]
        records += map(msgspec.to_builtins, batch.match_records)
        # No reader takes this kind of record, so a file counts rejections as an evaluator does.
        records += [
            {"record": "rejected", "reason": rejection.reason, "origin": rejection.origin}
            for rejection in batch.rejections
        ]
        if records:
            yield b"".join(json_line({VERSION_KEY: VERSION} | record) for record in records)

    def count(self, message: bytes) -> int:
        return message.count(b"\n") - sum(map(message.count, _UNCOUNTED))

    def deliver(self, message: bytes) -> None:
        try:
            with self._path.open("a+b") as file:
                if file.tell():
                    file.seek(-1, os.SEEK_END)
                    if file.read(1) != b"\n":  # a write was cut off, and must not spoil this one
                        message = b"\n" + message
                file.write(message)
        except OSError as error:
            raise UnavailableError(f"can't write to {self.name}: {error.strerror}") from None


def _episode_records(run: RecordedSteps) -> Iterator[dict[str, Any]]:
    frame = run.frame
    facts = {name: getattr(frame, name) for name in _ON_EVERY_LINE}
    labels = msgspec.structs.asdict(frame.episode)
    labels |= {name: value for name, value in facts.items() if value or value == 0}
    outcome_rows = {row for outcome in OUTCOMES for row in frame.flags.get(outcome, ())}
    for number, row in enumerate(run.rows):
        pairs = zip(ROW_FIELDS, row, strict=False)
        step = labels | {field: unpack_vector(value) for field, value in pairs if value is not None}
        # Such a flag would end the episode by itself, ahead of the record that does.
        yield step | {"terminated": False} if number in outcome_rows else step
    if frame.end:
        result = {
            name: value for name in _AT_THE_END if (value := getattr(frame, name)) is not None
        }
        yield {"record": "episode_end", **labels, **result}
    elif not run.rows:
        yield {"record": "episode_start", **labels}
