"""Avro, Protobuf and JSON Schema messages in Confluent's framing, turned into JSON for the mapper.

The modules of this package need the extra `registry`.
"""

from typing import TYPE_CHECKING

from gh_stream.errors import BadRecordError, GhStreamError

if TYPE_CHECKING:
    from gh_stream.sources.registry.decoder import Decoder

SCHEMA_KEY = "_schema"  # the key under which a decoded record has the name of its type


class RegistryDownError(GhStreamError):
    """The registry can't give a schema now, and may later."""


class UnknownSchemaError(BadRecordError):
    """The registry answers, and does not have the schema."""


def open_decoder(url: str) -> "Decoder":
    """A decoder that asks the registry at `url` for each schema when it first meets it."""
    try:
        from gh_stream.sources.registry.client import Registry
        from gh_stream.sources.registry.decoder import Decoder
    except ModuleNotFoundError as error:
        raise GhStreamError(
            f"--schema-registry needs {error.name}: pip install 'gh-stream[registry]'"
        ) from None
    return Decoder(Registry(url))
