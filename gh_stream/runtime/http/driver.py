"""What the routes need of the driver behind them."""

from collections.abc import Sequence
from typing import Protocol

import msgspec
from aiohttp import web

from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import Envelope
from gh_stream.runtime.live_results import LiveResults, Snapshot


class NotStoredError(GhStreamError):
    """Input was not stored, and may be sent again: 429 for overload, 507 for a full disk."""

    def __init__(self, reason: str, status: int = 503) -> None:
        super().__init__(reason)
        self.status = status


class Driver(Protocol):
    async def accept(self, envelope: Envelope) -> None:
        """Return once it is stored, or raise `NotStoredError`. It may be larger than a message."""

    def unhealthy(self) -> str | None:
        """Why this process needs a restart, if it does."""

    def unready(self) -> str | None:
        """Why it should get no requests just now, if so."""

    def lag(self) -> int:
        """Messages that are stored and are not in the figures yet."""

    async def input_position(self) -> list[int]:
        """Where the input that is stored now ends."""

    async def catch_up(self, position: Sequence[int]) -> None:
        """Return once the table holds all the input up to there."""

    async def aggregator_url(self) -> str | None:
        """Of the process that has the figures. It is asked only while this one has none."""


LIVE_RESULTS = web.AppKey("live", LiveResults)
DRIVER: web.AppKey[Driver] = web.AppKey("driver")


def snapshot_of(request: web.Request) -> Snapshot:
    if (snapshot := request.app[LIVE_RESULTS].snapshot) is None:
        raise refusal(503, "there are no figures yet: no aggregator is ready")
    return snapshot


def summarized_snapshot(request: web.Request) -> Snapshot:
    if not (snapshot := snapshot_of(request)).summarized:
        raise refusal(503, "the verdicts are being worked out")
    return snapshot


def json_reply(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


class _Refusal(web.HTTPError):
    status_code = 400


def figures_reply(counted_episodes: int, **figures: object) -> web.Response:
    """Figures, with the number of ended episodes that they rest on."""
    return json_reply(figures | {"counted_episodes": counted_episodes})


def refusal(status: int, reason: str) -> web.HTTPException:
    """An error to raise from a route. Its body is one line of plain text."""
    error = _Refusal(text=f"{reason}\n")
    error.set_status(status)
    if status in (429, 503, 507):
        error.headers["Retry-After"] = "1"
    return error
