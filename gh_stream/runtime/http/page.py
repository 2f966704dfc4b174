"""The routes of the live page."""

import asyncio
import shlex
import time
from collections.abc import Sequence

from aiohttp import web

from gh_stream.outputs.health import health_of
from gh_stream.outputs.html import asset
from gh_stream.outputs.live import LivePage
from gh_stream.outputs.runbook import runbook_html
from gh_stream.runtime.http.driver import DRIVER, LIVE_RESULTS, refusal, snapshot_of

_ASSETS = {"style.css": "text/css", "live.js": "text/javascript"}
_RENDERING = web.AppKey("rendering", asyncio.Lock)
_DEAD_LETTERS = web.AppKey("dead letters", str)


def add_page(app: web.Application, store_options: Sequence[str]) -> None:
    app[_DEAD_LETTERS] = shlex.join(["gh-stream", "dead-letters", *store_options])
    # One page at a time, so that visitors can't take every thread from storing steps.
    app[_RENDERING] = asyncio.Lock()
    app.add_routes([web.get("/", _page), web.get("/static/{name}", _asset)])
    app.add_routes([web.get("/runbook", _runbook)])


async def _page(request: web.Request) -> web.Response:
    live, driver = request.app[LIVE_RESULTS], request.app[DRIVER]
    async with request.app[_RENDERING]:
        snapshot, now = snapshot_of(request), time.time()
        health = health_of(
            *(snapshot.report, snapshot.incidents, now, snapshot.last_data_at),
            lag=driver.lag(),
            unsummarized=snapshot.results.counted_episodes - snapshot.summarized_episodes,
            trouble=driver.unhealthy() or live.trouble() or driver.unready(),
            dead_letters=request.app[_DEAD_LETTERS],
        )
        page = LivePage(
            report=snapshot.report,
            summary=snapshot.summary,
            results=snapshot.results,
            history=snapshot.history,
            timeline=snapshot.timeline,
            catalog=live.catalog,
            health=health,
            now=now,
            query={name: value for name, value in request.query.items() if name != "open"},
            opened=request.query.getall("open", ()),
            origin=f"{request.scheme}://{request.host}",
        )
        text = await asyncio.to_thread(page.html)
        return web.Response(
            text=text, status=404 if page.missing else 200, content_type="text/html"
        )


async def _runbook(request: web.Request) -> web.Response:
    return web.Response(text=runbook_html(), content_type="text/html")


async def _asset(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _ASSETS:
        raise refusal(404, "there is no such file")
    return web.Response(text=asset(name), content_type=_ASSETS[name])
