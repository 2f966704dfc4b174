"""Read Avro records by the schema that they were written with."""

import json
from collections.abc import Callable
from io import BytesIO
from typing import Any

from fastavro import parse_schema, schemaless_reader

from gh_stream.sources.registry import SCHEMA_KEY
from gh_stream.sources.registry.client import SchemaText


def avro_reader(schema: SchemaText) -> Callable[[bytes], Any]:
    """The record, and each one in a union of several, has the name of its type in `_schema`."""
    named: dict[str, Any] = {}
    for text in schema.imports.values():
        parse_schema(_load(text), named)
    parsed: Any = parse_schema(_load(schema.text), named)
    own_name = parsed.get("name") if isinstance(parsed, dict) else None
    has_choices = any(map(_has_choices, [parsed, *named.values()]))

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        record = schemaless_reader(stream, parsed, None, return_record_name=has_choices)
        if stream.tell() < len(body):
            raise ValueError("bytes are left over")
        if has_choices:
            record = _with_names(record)
        return _named(own_name, record) if own_name else record

    return read


def _load(text: str) -> Any:
    """A time stays the number that it is on the wire, so that `unit` means what it does in JSON."""

    def without_logical_type(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("logicalType") != "decimal":
            node.pop("logicalType", None)
        return node

    return json.loads(text, object_hook=without_logical_type)


def _has_choices(node: Any) -> bool:
    """Whether a part of this schema is a union of more than one type beside null."""
    if isinstance(node, list):
        return any(map(_has_choices, node)) or len([each for each in node if each != "null"]) > 1
    if not isinstance(node, dict):
        return False
    parts = [node.get("type"), node.get("items"), node.get("values"), *node.get("fields", ())]
    return any(map(_has_choices, parts))


def _with_names(value: Any) -> Any:
    """fastavro gives a member of a union as a pair of its name and its value."""
    if isinstance(value, tuple):
        return _named(value[0], _with_names(value[1]))
    if isinstance(value, dict):
        return {key: _with_names(each) for key, each in value.items()}
    return [_with_names(each) for each in value] if isinstance(value, list) else value


def _named(full_name: str, value: Any) -> Any:
    if isinstance(value, dict):
        value.setdefault(SCHEMA_KEY, full_name.rpartition(".")[2])
    return value
