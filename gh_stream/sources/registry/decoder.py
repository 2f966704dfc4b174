"""Confluent's framing: a schema's id or GUID, and then a record written with that schema."""

import time
from collections.abc import Callable
from uuid import UUID

import msgspec

from gh_stream.errors import BadRecordError
from gh_stream.sources.registry.avro import avro_reader
from gh_stream.sources.registry.client import Registry, SchemaText
from gh_stream.sources.registry.protobuf import protobuf_reader

_KEY_ENDS = {0: 5, 1: 17}  # by the first byte: where an id ends, and where a GUID does
_MOST_SCHEMAS = 10_000
_MISSING_SECONDS = 60  # then the registry is asked again for a schema that it did not have

_Reader = Callable[[bytes], bytes]
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Decoder:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._readers: dict[bytes, _Reader] = {}
        self._failures: dict[bytes, tuple[str, float]] = {}  # why, and until when that holds

    def decode(self, framed: bytes) -> bytes:
        """The record as JSON. It raises `UnknownSchemaError` only when it has just asked."""
        end = _KEY_ENDS.get(framed[0], 0)
        if not 0 < end <= len(framed):
            raise BadRecordError("the message does not begin with the id of a schema")
        prefix = framed[:end]
        read = self._readers.get(prefix) or self._load(prefix)
        try:
            return read(framed[end:])
        except Exception as error:  # the libraries raise a dozen kinds for damaged bytes
            why = str(error) or type(error).__name__
            raise BadRecordError(f"it does not fit its schema {_key(prefix)}: {why}") from None

    def forget_failures(self) -> None:
        """Ask again for the schemas that were missing."""
        self._failures.clear()

    def _load(self, prefix: bytes) -> _Reader:
        reason, until = self._failures.get(prefix, ("", 0.0))
        if time.monotonic() < until:
            raise BadRecordError(reason)
        if len(self._readers) + len(self._failures) >= _MOST_SCHEMAS:
            self._readers.clear()
            self._failures.clear()
        try:
            self._readers[prefix] = _reader(_key(prefix), self._registry.schema(_key(prefix)))
        except BadRecordError as error:
            self._failures[prefix] = str(error), time.monotonic() + _MISSING_SECONDS
            raise
        return self._readers[prefix]


def _key(prefix: bytes) -> int | UUID:
    return UUID(bytes=prefix[1:]) if prefix[0] else int.from_bytes(prefix[1:], signed=True)


def _reader(key: int | UUID, schema: SchemaText) -> _Reader:
    if schema.kind == "JSON":
        return bytes
    try:
        read = {"AVRO": avro_reader, "PROTOBUF": protobuf_reader}[schema.kind](schema)
    except Exception as error:
        raise BadRecordError(f"its {schema.kind} schema {key} can't be read: {error}") from None
    return lambda body: _encode(read(body))
