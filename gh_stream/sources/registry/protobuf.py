"""Read Protobuf messages by the schema that they were written with."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from gh_stream.sources.registry import SCHEMA_KEY
from gh_stream.sources.registry.client import SchemaText
from gh_stream.sources.registry.proto_files import load_file

_Convert = Callable[[Any], Any]


def protobuf_reader(schema: SchemaText) -> Callable[[bytes], Any]:
    """Fields have the names of the .proto file, and the message's own name is in `_schema`."""
    file = load_file(schema)

    @cache
    def type_at(indexes: tuple[int, ...]) -> type[Message]:
        descriptor = list(file.message_types_by_name.values())[indexes[0]]
        for index in indexes[1:]:
            descriptor = descriptor.nested_types[index]
        return GetMessageClass(descriptor)

    def read(body: bytes) -> Any:
        indexes, start = _message_indexes(body)
        message = type_at(indexes).FromString(body[start:])
        return {SCHEMA_KEY: message.DESCRIPTOR.name} | _as_dict(message)

    return read


def _message_indexes(body: bytes) -> tuple[tuple[int, ...], int]:
    r"""The path to the message's type among those of its file, and where the message begins.

    >>> _message_indexes(b"\x00..."), _message_indexes(b"\x04\x02\x00...")
    (((0,), 1), ((1, 0), 3))
    """
    count, at = _zigzag_varint(body, 0)
    indexes = []
    for _ in range(count):
        index, at = _zigzag_varint(body, at)
        indexes.append(index)
    return tuple(indexes) or (0,), at


def _zigzag_varint(body: bytes, start: int) -> tuple[int, int]:
    """A number that must not be negative, and where it ends."""
    number = 0
    for place, byte in enumerate(body[start : start + 5]):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            if number % 2:
                break
            return number // 2, start + place + 1
    raise ValueError("the index of its message type is damaged")


def _as_dict(message: Message) -> dict[str, Any]:
    """Unlike in Protobuf's own JSON, long numbers stay numbers, and a oneof names its member."""
    defaults, converters = _plan(message.DESCRIPTOR)
    record = defaults.copy()
    for field, value in message.ListFields():
        name, oneof, convert = converters.get(field.number, (field.name, None, None))
        record[name] = convert(value) if convert else value
        if oneof:
            record[oneof] = name
    return record


@cache
def _plan(
    descriptor: Descriptor,
) -> tuple[dict[str, Any], dict[int, tuple[str, str | None, _Convert | None]]]:
    """The values of fields that are not sent, and each field's name, oneof and converter.

    Proto3 sends neither a zero nor empty text. The first is a value, such as a score. The second
    is how it says that there is none.
    """
    defaults, converters = {}, {}
    for field in descriptor.fields:
        oneof = field.containing_oneof
        is_choice = oneof and not oneof.name.startswith("_")  # `optional` makes one of its own
        convert = _field_converter(field)
        converters[field.number] = field.name, oneof.name if is_choice else None, convert
        is_implied = field.has_default_value or not (field.has_presence or field.is_repeated)
        if is_implied and field.default_value not in ("", b""):
            defaults[field.name] = convert(field.default_value) if convert else field.default_value
    return defaults, converters


def _field_converter(field: FieldDescriptor) -> _Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_value = _value_converter(field.message_type.fields_by_name["value"]) or _unchanged
        return lambda entries: {str(key): of_value(value) for key, value in entries.items()}
    convert = _value_converter(field)
    if not field.is_repeated:
        return convert
    return (lambda values: list(map(convert, values))) if convert else list


def _value_converter(field: FieldDescriptor) -> _Convert | None:
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number, number)
    if not field.message_type:
        return None
    if field.message_type.file.package == "google.protobuf":  # such as a Timestamp or a Struct
        return partial(
            MessageToDict, preserving_proto_field_name=True, descriptor_pool=field.file.pool
        )
    return _as_dict


def _unchanged(value: Any) -> Any:
    return value
