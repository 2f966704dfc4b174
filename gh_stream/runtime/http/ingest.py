"""`POST /v1/steps`: read a body within its limits, and answer once it is stored."""

import asyncio
import codecs
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from gzip import GzipFile
from io import BytesIO

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from prometheus_client import CollectorRegistry, Counter

from gh_stream.errors import BadRecordError
from gh_stream.limits import MAX_BODY_BYTES, MAX_MESSAGE_BYTES
from gh_stream.records.envelope import ENVELOPE, Envelope, is_envelope
from gh_stream.records.plain import PlainReader, split_records
from gh_stream.runtime.http.driver import DRIVER, NotStoredError, refusal

MAX_BODY_LINES = 500_000
MAX_PARSED_BYTES = 4 * MAX_BODY_BYTES  # a digit becomes 8 bytes, and short vectors are padded
MAX_BYTES_IN_FLIGHT = 4 * MAX_BODY_BYTES

_BODY_SECONDS = 60.0
_LINES_AT_ONCE = 4_096  # parsed steps take many times the room of the frames made of them
_PARSED_IN_LINE_BYTES = 16_384  # less work than a hand-over to a thread
_REASONS_SHOWN = 5
_GZIP_MAGIC = b"\x1f\x8b"
_ORIGIN = "POST /v1/steps"
_TOO_LARGE = f"a body may have {MAX_BODY_BYTES} bytes, once decompressed: send it in parts"


class Ingest:
    def __init__(self, reader: PlainReader, registry: CollectorRegistry) -> None:
        self._reader = reader
        self._posts = Counter(
            "gh_stream_posts", "Requests to /v1/steps, by answer.", ["status"], registry=registry
        )
        for status in (200, 400, 408, 413, 415, 429, 503, 507):
            self._posts.labels(status)  # an increase shows only after a zero
        self._bytes_in_flight = 0
        # Large bodies take turns, which bounds memory, and never hold up a recorder's messages.
        self._small_bodies = ThreadPoolExecutor(1, "parse small")
        self._large_bodies = ThreadPoolExecutor(1, "parse large")
        self._unpacker = ThreadPoolExecutor(1, "unpack")

    async def post(self, request: web.Request) -> web.Response:
        try:
            response = await self._store(request)
        except web.HTTPException as refused:
            self._posts.labels(refused.status).inc()
            raise
        self._posts.labels(response.status).inc()
        return response

    async def _store(self, request: web.Request) -> web.Response:
        body = bytearray()
        try:
            await self._receive(request, body)
            envelope = await self._parse(bytes(body))
            envelope.recorded_at = envelope.recorded_at or time.time()
            await request.app[DRIVER].accept(envelope)
        except NotStoredError as error:
            raise refusal(error.status, str(error)) from None
        except BadRecordError as error:
            raise refusal(413, str(error)) from None
        finally:
            self._bytes_in_flight -= len(body)
        first = envelope.rejections[:_REASONS_SHOWN]
        return web.json_response(
            {
                "accepted": envelope.steps,
                "match_records": len(envelope.match_records),
                "rows": sum(len(match.rows) for match in envelope.rows),
                "unmapped": envelope.omissions.unmapped,
                "rejected": len(envelope.rejections),
                "reasons": [{"origin": each.origin, "reason": each.reason} for each in first],
            }
        )

    async def _receive(self, request: web.Request, body: bytearray) -> None:
        encoding = request.headers.get("Content-Encoding", "identity").lower()
        if encoding not in ("identity", "gzip"):
            raise refusal(415, "a body must be plain, or have `Content-Encoding: gzip`")
        if (request.content_length or 0) > MAX_BODY_BYTES:
            raise refusal(413, _TOO_LARGE)
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                async for chunk in request.content.iter_any():
                    self._add(body, chunk)
        except TimeoutError:
            raise refusal(408, f"the body took more than {_BODY_SECONDS:.0f} s") from None
        except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
            raise refusal(400, "the body is cut short") from None
        if encoding == "gzip":
            plain = await asyncio.get_running_loop().run_in_executor(self._unpacker, _unpack, body)
            self._bytes_in_flight -= len(body)
            body.clear()
            self._add(body, plain)

    def _add(self, body: bytearray, more: bytes) -> None:
        if len(body) + len(more) > MAX_BODY_BYTES:
            raise refusal(413, _TOO_LARGE)
        if self._bytes_in_flight + len(more) > MAX_BYTES_IN_FLIGHT:
            raise refusal(429, "too many bodies are arriving at once")
        body += more
        self._bytes_in_flight += len(more)

    async def _parse(self, body: bytes) -> Envelope:
        if len(body) <= _PARSED_IN_LINE_BYTES:
            return self._read(body)
        threads = self._small_bodies if len(body) <= MAX_MESSAGE_BYTES else self._large_bodies
        return await asyncio.get_running_loop().run_in_executor(threads, self._read, body)

    def _read(self, body: bytes) -> Envelope:
        if is_envelope(body):
            return self._reader.read(body, _ORIGIN)
        if body.startswith(_GZIP_MAGIC):
            raise refusal(415, "the body is gzipped: send it with `Content-Encoding: gzip`")
        if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise refusal(415, "the body is UTF-16: send it as UTF-8")
        if max(body.count(b"\n"), body.count(b"\r")) > MAX_BODY_LINES:
            raise BadRecordError(f"a body may have {MAX_BODY_LINES} lines: send it in parts")
        whole, lines, size = Envelope(), split_records(body), 0
        for start in range(0, len(lines), _LINES_AT_ONCE):
            part = self._reader.read_lines(
                lines[start : start + _LINES_AT_ONCE], _ORIGIN, start + 1
            )
            if (size := size + len(ENVELOPE.encode(part))) > MAX_PARSED_BYTES:
                raise BadRecordError(f"a body may take {MAX_PARSED_BYTES} bytes once it is parsed")
            whole.extend(part)
        return whole


def _unpack(packed: bytearray) -> bytes:
    """It stops one byte past the limit."""
    try:
        return GzipFile(fileobj=BytesIO(packed)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise refusal(400, f"the body is not valid gzip: {error}") from None
