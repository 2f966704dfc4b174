"""The routes behind `gh-stream forget`. GET says what would go, and POST removes it."""

import asyncio
import logging
from typing import Protocol

import msgspec
from aiohttp import web

from gh_stream.errors import GhStreamError
from gh_stream.records.removal import Removal, RemovalPreview, Traces
from gh_stream.results.removal import preview_removal
from gh_stream.runtime.http.driver import NotStoredError, json_reply, refusal, snapshot_of

logger = logging.getLogger(__name__)


class Forgetting(Protocol):
    async def forget(self, removal: Removal) -> None:
        """Return once the removal is stored, or raise `NotStoredError`."""

    async def traces(self, removal: Removal) -> Traces: ...


def add_forget_routes(app: web.Application, driver: Forgetting) -> None:
    async def preview(request: web.Request) -> web.Response:
        removal, results = _removal(request), snapshot_of(request).results

        def work_out() -> RemovalPreview:
            return preview_removal(removal, {g: results.episodes(g) for g in results.games})

        found = await asyncio.to_thread(work_out)
        try:
            found.traces = await driver.traces(removal)
        except GhStreamError as error:
            raise refusal(503, str(error)) from None
        return json_reply(found)

    async def remove(request: web.Request) -> web.Response:
        removal = _removal(request)
        try:
            await driver.forget(removal)
        except NotStoredError as error:
            raise refusal(error.status, str(error)) from None
        logger.info("%s asked to forget %s", request.remote, msgspec.to_builtins(removal))
        return json_reply(removal)

    app.router.add_get("/v1/forget", preview)
    app.router.add_post("/v1/forget", remove)


def _removal(request: web.Request) -> Removal:
    if len(request.query) > len(set(request.query)):
        raise refusal(400, "give each of game, agent, player and run_id at most once")
    try:
        return msgspec.convert(dict(request.query), Removal, strict=False)
    except msgspec.ValidationError as error:
        raise refusal(400, f"{error}: /v1/forget?game=...&agent=...&run_id=...") from None
