"""Read an evaluator's feedback from a training loop."""

import msgspec

from gh_stream.errors import GhStreamError
from gh_stream.recording.http_reads import read_route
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
    try:
        return msgspec.json.decode(read_route(url, "/v1/feedback", {}, timeout), type=_Reply)
    except msgspec.DecodeError as error:
        raise GhStreamError(f"can't read feedback from {url}: {error}") from None
