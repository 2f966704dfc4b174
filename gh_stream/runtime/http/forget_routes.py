"""The routes behind `gh-stream forget`. GET says what would go, and POST removes it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web

from gh_stream.records.removal import Removal, RemovalPreview
from gh_stream.results.removal import preview_removal
from gh_stream.runtime.http.app import json_reply
from gh_stream.runtime.http.driver import NotStoredError, refusal, snapshot_of

logger = logging.getLogger(__name__)


def add_forget_routes(app: web.Application, forget: Callable[[Removal], Awaitable[None]]) -> None:
    """`forget` returns once the removal is stored, or raises `NotStoredError`."""

    async def remove(request: web.Request) -> web.Response:
        removal = _removal(request)
        try:
            await forget(removal)
        except NotStoredError as error:
            raise refusal(error.status, str(error)) from None
        logger.info("%s asked to forget %s", request.remote, msgspec.to_builtins(removal))
        return json_reply(removal)

    app.router.add_get("/v1/forget", _preview)
    app.router.add_post("/v1/forget", remove)


async def _preview(request: web.Request) -> web.Response:
    removal, results = _removal(request), snapshot_of(request).results

    def work_out() -> RemovalPreview:
        games = {game for game, _ in results.versions}
        return preview_removal(removal, {game: results.episodes(game) for game in games})

    return json_reply(await asyncio.to_thread(work_out))


def _removal(request: web.Request) -> Removal:
    if len(request.query) > len(set(request.query)):
        raise refusal(400, "give each of game, agent and run_id at most once")
    try:
        return msgspec.convert(dict(request.query), Removal, strict=False)
    except msgspec.ValidationError as error:
        raise refusal(400, f"{error}: /v1/forget?game=...&agent=...&run_id=...") from None
