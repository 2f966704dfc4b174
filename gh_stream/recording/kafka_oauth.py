"""Tokens for Kafka's OAUTHBEARER login. Each new connection asks for one."""

import asyncio
import time
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import msgspec
from aiokafka.abc import AbstractTokenProvider

_ANSWER_SECONDS = 5


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float = 60.0


class _Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """A failure is an `OSError`, which clients take for a failed connection and try again."""

    def __init__(self, extensions: dict[str, str]) -> None:
        self._extensions = extensions

    def extensions(self) -> dict[str, str]:
        return self._extensions


class TokenFile(_Tokens):
    """A file that something else keeps fresh, as Kubernetes does for a service account."""

    def __init__(self, path: Path, extensions: dict[str, str]) -> None:
        super().__init__(extensions)
        self._path = path

    async def token(self) -> str:
        return self._path.read_text().strip()


class ClientCredentials(_Tokens):
    """OAuth's client credentials grant (RFC 6749, 4.4). A token is kept for half of its life."""

    def __init__(
        self, url: str, client: str, secret: str, scope: str | None, extensions: dict[str, str]
    ) -> None:
        super().__init__(extensions)
        form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        login = b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        self._request = Request(url, urlencode(form).encode())
        self._request.add_unredirected_header("Authorization", f"Basic {login}")
        self._token, self._renew_at = "", 0.0

    async def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            grant = await asyncio.get_running_loop().run_in_executor(None, self._ask)
            self._token = grant.access_token
            self._renew_at = time.monotonic() + grant.expires_in / 2
        return self._token

    def _ask(self) -> _Grant:
        try:
            with urlopen(self._request, timeout=_ANSWER_SECONDS) as reply:
                return msgspec.json.decode(reply.read(), type=_Grant, strict=False)
        except (OSError, HTTPException, msgspec.DecodeError) as error:
            raise OSError(f"GH_STREAM_KAFKA_OAUTH_TOKEN_URL gave no token: {error}") from None
