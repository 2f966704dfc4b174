"""The one way a record becomes bytes: msgpack, as `[format, version, record]`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import msgspec

from gh_stream.errors import BadRecordError, NewerFormatError

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

_encoder = msgspec.msgpack.Encoder()
_wrapper = msgspec.msgpack.Decoder(tuple[str, int, msgspec.Raw])


def check_version(what: str, found: int, known: int) -> None:
    if found > known:
        raise NewerFormatError(
            f"{what} has format version {found}, and this gh-stream reads up to {known}: "
            "upgrade gh-stream"
        )


class Format(Generic[T]):
    """A named, versioned encoding of one record type.

    Where earlier versions had another shape, `earlier` is their type and its migration.

    >>> numbers = Format("numbers", 1, list[int])
    >>> numbers.decode(numbers.encode([1, 2]))
    [1, 2]
    """

    def __init__(
        self,
        name: str,
        version: int,
        record_type: "TypeForm[T]",
        earlier: tuple[type, Callable[[Any], T]] | None = None,
    ) -> None:
        self._earlier = earlier
        self.name = name
        self.version = version
        self.record_type = record_type
        self._decoder: msgspec.msgpack.Decoder[T] = msgspec.msgpack.Decoder(record_type)

    def encode(self, record: T) -> bytes:
        return _encoder.encode((self.name, self.version, record))

    def decode(self, data: bytes) -> T:
        try:
            name, version, body = _wrapper.decode(data)
            if name != self.name:
                raise BadRecordError(f"expected a {self.name} message, got {name[:40]!r}")
            check_version(f"this {self.name} message", version, self.version)
            if self._earlier and version < self.version:
                earlier_type, migrate = self._earlier
                return migrate(msgspec.msgpack.decode(body, type=earlier_type))
            return self._decoder.decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadRecordError(f"not a valid {self.name} message: {error}") from None
