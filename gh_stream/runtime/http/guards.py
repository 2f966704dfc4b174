"""Keep out strangers on the network, and web pages in the user's own browser."""

import hmac
import ipaddress
from base64 import b64decode

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from yarl import URL

from gh_stream.runtime.http.driver import refusal
from gh_stream.runtime.http.endpoint import Endpoint

PROBES = ("/healthz", "/readyz")

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def guard(endpoint: Endpoint) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in PROBES:
            if _is_from_another_site(request):
                raise refusal(403, "pages of other sites may not use this evaluator")
            if endpoint.token:
                _check_token(request, endpoint.token)
            elif not _is_ours(request.headers.get("Host", "localhost"), endpoint):
                raise refusal(403, "this host name is not known here: pass it to --allow-host")
        return await handler(request)

    return check


def _is_from_another_site(request: web.Request) -> bool:
    headers = request.headers
    if (site := headers.get("Sec-Fetch-Site")) in ("same-origin", "none"):
        return False
    if site:  # a link may be followed, since the page that held it can't read the answer
        followed = (request.method, headers.get("Sec-Fetch-Mode"), headers.get("Sec-Fetch-Dest"))
        return followed != ("GET", "navigate", "document")
    return "Origin" in headers and headers["Origin"].partition("://")[2] != request.host


def _check_token(request: web.Request, token: str) -> None:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    given = value.strip().encode(errors="replace")
    if scheme.lower() == "basic":  # what a browser can send: any user, and the token as password
        try:
            given = b64decode(given).partition(b":")[2]
        except ValueError:
            given = b""
    if not hmac.compare_digest(given, token.encode()):
        error = refusal(401, "send GH_STREAM_TOKEN as a bearer token, or as the password")
        # A browser would hold a page's own refresh behind its login box until it timed out.
        scheme = "Bearer" if "Gh-Stream-Refresh" in request.headers else "Basic"
        error.headers["WWW-Authenticate"] = f'{scheme} realm="gh-stream"'
        raise error


def _is_ours(host: str, endpoint: Endpoint) -> bool:
    """DNS rebinding points a public name at this machine. It can't do that with an address."""
    try:
        name = (URL(f"http://{host}").host or "").removesuffix(".")
        known = ("localhost", endpoint.host, *endpoint.allowed_hosts)
        if name in map(str.lower, known) or name.endswith(".localhost"):
            return True
        if "." not in name and not endpoint.is_loopback:  # such as a container's
            return True
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
