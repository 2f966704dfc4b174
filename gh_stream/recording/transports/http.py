"""Deliver to `POST /v1/steps`."""

import ssl
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import quote, urlsplit

from gh_stream.backoff import retry_after_seconds
from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.recording.http_access import read_token
from gh_stream.recording.transports.transport import (
    BusyError,
    DeniedError,
    RefusedError,
    Transport,
    UnavailableError,
)

_ROUTE = "/v1/steps"
_TIMEOUT_SECONDS = 30.0
_LONGEST_RETRY_AFTER_SECONDS = 300.0
_MAX_REPLY_BYTES = 300


class HttpTransport(Transport):
    """One connection a message: messages are few, and none is shared with a forked child."""

    def __init__(self, url: str, timeout_seconds: float = _TIMEOUT_SECONDS) -> None:
        try:
            parts = urlsplit(url)
            if parts.username or parts.query:
                raise ValueError("it takes no login or query; a token goes in GH_STREAM_TOKEN")
            if not parts.hostname:
                raise ValueError("it names no host")
            secure = parts.scheme == "https"
            connection = (
                partial(HTTPSConnection, context=ssl.create_default_context())
                if secure
                else HTTPConnection
            )
            port = parts.port or (443 if secure else 80)
            self._connect = partial(connection, parts.hostname, port, timeout=timeout_seconds)
            self._connect()  # checks the host's spelling, and does not connect yet
        except (ValueError, HTTPException) as error:
            raise ConfigError(f"can't use the evaluator's address: {error}") from None
        base = parts.path.rstrip("/").removesuffix(_ROUTE)
        self.name = f"{parts.scheme}://{parts.netloc}{base}"
        self._path = quote(base, safe="/%")
        self._headers = {"Content-Type": "application/msgpack"}
        if token := read_token():
            self._headers["Authorization"] = f"Bearer {token}"

    def deliver(self, message: bytes) -> None:
        self.ask("POST", _ROUTE, message, _MAX_REPLY_BYTES)

    def ask(
        self, method: str, route: str, body: bytes = b"", most_bytes: int | None = None
    ) -> bytes:
        connection = self._connect()
        try:
            # A server may refuse and hang up before it has read the body. Its answer says why.
            with suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, self._path + route, body, self._headers)
            response = connection.getresponse()
            reply = response.read(most_bytes)
        except ssl.SSLCertVerificationError as error:
            raise DeniedError(f"can't trust {self.name}: {error.verify_message}") from None
        except (OSError, HTTPException) as error:
            raise UnavailableError(f"can't reach {self.name}: {error!r}") from None
        finally:
            connection.close()
        if not 200 <= response.status < 300:
            text = reply[:_MAX_REPLY_BYTES].decode(errors="replace").strip()
            reason = f"{self.name} answered {response.status} {text!r}"
            raise _failure(response.status, reason, response.getheader("Retry-After", ""))
        return reply


def _failure(status: int, reason: str, retry_after: str) -> GhStreamError:
    if status == 429 or (status >= 500 and retry_after):
        return BusyError(
            reason, min(retry_after_seconds(retry_after), _LONGEST_RETRY_AFTER_SECONDS)
        )
    if status == 408 or status >= 500:
        return UnavailableError(reason)
    if status in (400, 413, 422):
        return RefusedError(reason)
    if status in (401, 403):
        return DeniedError(f"{reason}. Set GH_STREAM_TOKEN to the evaluator's token")
    return DeniedError(f"{reason}. Is that the address of `gh-stream serve`?")
