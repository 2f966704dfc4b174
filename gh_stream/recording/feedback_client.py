"""Read an evaluator's feedback from a training loop."""

from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import msgspec

from gh_stream.errors import ConfigError, GhStreamError
from gh_stream.limits import MAX_BODY_BYTES
from gh_stream.recording.http_access import read_token
from gh_stream.records.feedback import Feedback


class _Reply(msgspec.Struct):
    feedback: list[Feedback]


def fetch_feedback(
    url: str,
    agent: str,
    *,
    game: str | None = None,
    baseline: str | None = None,
    timeout: float = 5.0,
) -> Feedback | None:
    """The agent's standing on each horizon, or None until it has enough matches for one.

    Name `game` and `baseline` if the agent has several. A token is read from GH_STREAM_TOKEN.
    Raises GhStreamError if the evaluator does not answer within `timeout` seconds.
    """
    found = [
        one
        for one in _read(url, timeout).feedback
        if one.agent == agent and game in (None, one.game) and baseline in (None, one.baseline)
    ]
    if len(found) > 1:
        choices = ", ".join(f"game={one.game!r} baseline={one.baseline!r}" for one in found)
        raise GhStreamError(f"{agent!r} has several comparisons; name one of: {choices}")
    return found[0] if found else None


def _read(url: str, timeout: float) -> _Reply:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query:
        raise ConfigError("feedback needs the evaluator's address, such as http://127.0.0.1:8700")
    request = Request(f"{url.rstrip('/')}/v1/feedback")
    if token := read_token():
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        # No proxy, like the Recorder: both must reach the same evaluator.
        with build_opener(ProxyHandler({})).open(request, timeout=timeout) as response:
            return msgspec.json.decode(response.read(MAX_BODY_BYTES), type=_Reply)
    except HTTPError as error:
        error.close()
        hint = ". Set GH_STREAM_TOKEN to its token" if error.code in (401, 403) else ""
        raise GhStreamError(f"{url} answered {error.code}{hint}") from None
    except (OSError, HTTPException, ValueError, msgspec.DecodeError) as error:
        raise GhStreamError(f"can't read feedback from {url}: {error}") from None
