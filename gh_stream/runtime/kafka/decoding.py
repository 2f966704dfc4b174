"""Turn a topic's Avro, Protobuf and JSON Schema messages into JSON, in front of the mapper."""

import asyncio
import time
from typing import TYPE_CHECKING, NamedTuple

from aiokafka import TopicPartition

from gh_stream.errors import BadRecordError
from gh_stream.records.envelope import Rejection
from gh_stream.records.plain import NEEDS_REGISTRY
from gh_stream.runtime.kafka.cluster import Message, origin_at
from gh_stream.sources.registry import RegistryDownError, UnknownSchemaError

if TYPE_CHECKING:
    from gh_stream.sources.registry.decoder import Decoder

Fetched = dict[TopicPartition, list[Message]]

_SCHEMA_HEADER = "__value_schema_id"  # newer serializers can put the schema's GUID here
_LAG_SECONDS = 5.0  # how long a replica of the registry may take to hear of a new schema


class _Decoded(NamedTuple):
    """What the tap reads of a message. Kafka's own records can't be changed."""

    offset: int
    timestamp: int
    value: bytes | None


class MessageDecoder:
    """Plain JSON passes unchanged. With no `decoder`, a message that has a schema is rejected."""

    def __init__(self, decoder: "Decoder | None") -> None:
        self._decoder = decoder
        self._missing_since: float | None = None

    async def decode(self, fetched: Fetched) -> list[Rejection]:
        """Put JSON in the place of each message that has a schema, or a tombstone for a bad one.

        After a `RegistryDownError` nothing has changed, and the same messages may be tried again.
        """
        framed = [
            (partition, at, data)
            for partition, messages in fetched.items()
            for at, message in enumerate(messages)
            if (data := _framed(message))
        ]
        if not framed:
            return []
        values = await asyncio.to_thread(self._decode_all, [data for _, _, data in framed])
        rejections = []
        for (partition, at, data), value in zip(framed, values, strict=True):
            message = fetched[partition][at]
            if isinstance(value, BadRecordError):
                rejections.append(Rejection.of(value, data, origin_at(partition, message.offset)))
            json = value if isinstance(value, bytes) else None
            fetched[partition][at] = _Decoded(message.offset, message.timestamp, json)
        return rejections

    def _decode_all(self, framed: list[bytes]) -> list[bytes | BadRecordError]:
        if self._decoder is None:
            return [BadRecordError(NEEDS_REGISTRY)] * len(framed)
        values: list[bytes | BadRecordError] = []
        for data in framed:
            try:
                values.append(self._decoder.decode(data))
            except UnknownSchemaError as error:
                self._missing_since = self._missing_since or time.monotonic()
                if time.monotonic() - self._missing_since < _LAG_SECONDS:
                    self._decoder.forget_failures()
                    raise RegistryDownError(f"{error} yet") from None
                values.append(error)
            except BadRecordError as error:
                values.append(error)
        self._missing_since = None
        return values


def _framed(message: Message) -> bytes | None:
    """The value with its schema's id in front, or None if it has none."""
    value: bytes | None = message.value
    if value is None:
        return None
    for name, header in message.headers:
        if name == _SCHEMA_HEADER and header and not value.startswith(b'{"'):
            return header + value
    return value if value[:1] in (b"\0", b"\1") else None
