"""A worker that has no figures passes reads on to the one that has."""

from collections.abc import AsyncIterator

from aiohttp import ClientError, ClientSession, ClientTimeout, web
from aiohttp.typedefs import Handler
from yarl import URL

from gh_stream.runtime.http.driver import DRIVER, LIVE_RESULTS, refusal
from gh_stream.runtime.http.guards import PROBES

_SESSION = web.AppKey("session", ClientSession)
_PASSED_ON = "Gh-Stream-Passed-On"  # only once, so that a stale address can't make a loop
_KEPT_HEADERS = ("Content-Type", "Content-Security-Policy", "Retry-After")
_OWN_ROUTES = ("/metrics", "/runbook", "/static/style.css", *PROBES)


async def keep_session(app: web.Application) -> AsyncIterator[None]:
    async with ClientSession(timeout=ClientTimeout(total=15, connect=3)) as app[_SESSION]:
        yield


@web.middleware
async def forward_reads(request: web.Request, handler: Handler) -> web.StreamResponse:
    if (
        request.app[LIVE_RESULTS].snapshot
        or request.method != "GET"
        or request.path in _OWN_ROUTES
        or request.match_info.http_exception
        or _PASSED_ON in request.headers
        or not (base := await request.app[DRIVER].aggregator_url())
    ):
        return await handler(request)
    url = URL(base).with_path(request.path).with_query(request.query)
    headers = {_PASSED_ON: "1"}
    if "Authorization" in request.headers:
        headers["Authorization"] = request.headers["Authorization"]
    try:
        async with request.app[_SESSION].get(url, headers=headers, allow_redirects=False) as reply:
            kept = {name: reply.headers[name] for name in _KEPT_HEADERS if name in reply.headers}
            return web.Response(status=reply.status, body=await reply.read(), headers=kept)
    except (ClientError, TimeoutError):
        raise refusal(503, f"the aggregator at {base} does not answer") from None
