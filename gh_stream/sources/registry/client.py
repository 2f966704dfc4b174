"""Ask a schema registry for schemas. Its password is in no message and no URL."""

import os
import re
from collections.abc import Callable
from typing import NamedTuple, TypeVar
from urllib.parse import unquote
from uuid import UUID

import httpx2
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.sources.registry import RegistryDownError, UnknownSchemaError

T = TypeVar("T")

_VARIABLES = "GH_STREAM_SCHEMA_REGISTRY_"
_FILES = {
    "CA_FILE": "ssl.ca.location",
    "CERT_FILE": "ssl.certificate.location",
    "KEY_FILE": "ssl.key.location",
}
_URL = re.compile(r"(https?://)(?:(.*)@)?((?:[\w.-]+|\[[\da-f:]+\])(?::\d+)?(?:/[^\s?#,]*)?)")
_TIMEOUT_SECONDS = 5
_FORMAT = "serialized"  # Protobuf as a descriptor. It changes nothing for other kinds of schema.


class SchemaText(NamedTuple):
    kind: str  # AVRO, PROTOBUF or JSON
    text: str
    imports: dict[str, str]  # the schemas that it refers to by name, each after those that it needs


class Registry:
    def __init__(self, url: str) -> None:
        parts = _URL.fullmatch(url.strip())
        if not parts:
            raise ConfigError("--schema-registry must be one URL, such as http://127.0.0.1:8081")
        scheme, login, place = parts.groups()
        self.url = scheme + place
        settings = {"url": self.url, "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        try:
            self._client = SchemaRegistryClient(settings | _access(unquote(login or "")))
        except (OSError, ValueError) as error:
            raise ConfigError(f"can't use the files that {_VARIABLES}* name: {error}") from None

    def schema(self, key: int | UUID) -> SchemaText:
        """The schema with this id or GUID, and all that it refers to."""
        if isinstance(key, UUID):
            found = self._ask(key, lambda: self._client.get_schema_by_guid(str(key), _FORMAT))
        else:
            found = self._ask(key, lambda: self._client.get_schema(key, fmt=_FORMAT))
        imports: dict[str, str] = {}
        self._ask(key, lambda: self._add_imports(found, imports, set()))
        return SchemaText(found.schema_type or "AVRO", found.schema_str or "", imports)

    def _add_imports(self, schema: Schema, imports: dict[str, str], seen: set[str]) -> None:
        for reference in schema.references or ():
            name, subject, version = reference.name, reference.subject, reference.version
            if name and subject and version and name not in seen:
                seen.add(name)
                found = self._client.get_version(subject, version, True, _FORMAT).schema
                self._add_imports(found, imports, seen)
                imports[name] = found.schema_str or ""

    def _ask(self, key: int | UUID, request: Callable[[], T]) -> T:
        """The body of a refusal is never quoted, since a proxy may repeat the login in it."""
        registry = f"the schema registry at {self.url}"
        try:
            return request()
        except httpx2.HTTPError as error:
            why = str(error) or type(error).__name__
            raise RegistryDownError(f"{registry} gives no answer ({why})") from None
        except SchemaRegistryError as error:
            status = error.http_status_code
            if status >= 500 or status in (408, 429):
                raise RegistryDownError(f"{registry} answers {status}") from None
            if status in (401, 403):
                raise GhStreamError(
                    f"{registry} refuses the login ({status}): set {_VARIABLES}USERNAME and "
                    f"{_VARIABLES}PASSWORD to those of a user who may read its schemas"
                ) from None
            if error.error_code // 100 == 404:  # its own codes, such as 40403, and not a proxy's
                raise UnknownSchemaError(f"{registry} has no schema {key}") from None
            answer = f"the status {status}"
        except (ValueError, TypeError, KeyError):
            answer = "something that is not a schema"
        raise GhStreamError(
            f"{registry} answers a request for schema {key} with {answer}: --schema-registry must "
            "be the URL that /schemas/ids is under"
        )


def _access(login_in_url: str) -> dict[str, str]:
    """The client's settings for a login and for TLS, from the environment."""
    settings = {
        setting: path for name, setting in _FILES.items() if (path := os.getenv(_VARIABLES + name))
    }
    user, _, password = login_in_url.partition(":")
    user = os.getenv(_VARIABLES + "USERNAME") or user
    password = os.getenv(_VARIABLES + "PASSWORD") or password
    if user or password:
        settings["basic.auth.user.info"] = f"{user}:{password}"
    return settings
