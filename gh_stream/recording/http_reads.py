"""Read from a running evaluator."""

from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.recording.http_access import read_token

_REASON_BYTES = 500


class NotReadyError(GhStreamError):
    """The evaluator has no answer just now, and may have one soon."""


def check_address(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ConfigError("this needs the evaluator's address, such as http://127.0.0.1:8700")


def read_route(url: str, route: str, query: Mapping[str, object], timeout: float) -> bytes:
    """The body of the answer. A list in `query` repeats its name, and None leaves it out."""
    check_address(url)
    given = urlencode({name: each for name, each in query.items() if each is not None}, doseq=True)
    request = Request(f"{url.rstrip('/')}{route}" + f"?{given}" * bool(given))
    if token := read_token():
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        # No proxy, like the Recorder: both must reach the same evaluator.
        with build_opener(ProxyHandler({})).open(request, timeout=timeout) as response:
            return bytes(response.read())
    except HTTPError as error:
        with error:
            reason = repr(error.read(_REASON_BYTES).decode(errors="replace").strip())
        hint = ". Set GH_STREAM_TOKEN to its token" if error.code in (401, 403) else f": {reason}"
        kind = NotReadyError if error.code == 503 else GhStreamError
        raise kind(f"{url} answered {error.code}{hint}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise GhStreamError(
            f"can't read {route.removeprefix('/v1/')} from {url}: {error}"
        ) from None
