"""The routes."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from math import isnan
from typing import TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from gh_stream.analysis import Summarizer
from gh_stream.analysis.summary import Summary
from gh_stream.errors import GhStreamError
from gh_stream.outputs.prometheus import render_figures
from gh_stream.outputs.series_limit import within_limit
from gh_stream.records.plain import PlainReader
from gh_stream.results import Reporter, Results
from gh_stream.results.selection import Selection
from gh_stream.runtime.http.driver import (
    DRIVER,
    LIVE_RESULTS,
    Driver,
    figures_reply,
    refusal,
    snapshot_of,
    summarized_snapshot,
)
from gh_stream.runtime.http.endpoint import Endpoint
from gh_stream.runtime.http.episode_routes import get_episodes
from gh_stream.runtime.http.forwarding import forward_reads, keep_session
from gh_stream.runtime.http.guards import add_safety_headers, guard
from gh_stream.runtime.http.ingest import Ingest
from gh_stream.runtime.http.page import add_page
from gh_stream.runtime.http.trainer_routes import add_trainer_routes
from gh_stream.runtime.live_results import LiveResults, Snapshot

T = TypeVar("T")

_PARAMETERS = {"game", "agent", "baseline", "since", "until", "where"}


def create_app(
    live: LiveResults,
    driver: Driver,
    registry: CollectorRegistry,
    reader: PlainReader,
    endpoint: Endpoint,
    store_options: Sequence[str] = (),
) -> web.Application:
    """`registry` holds the process's own series; the live figures are added to them.

    `store_options` are those with which `gh-stream dead-letters` finds this evaluator's.
    """
    app = web.Application(middlewares=[guard(endpoint), _refuse_repeats, forward_reads])
    app[LIVE_RESULTS], app[DRIVER] = live, driver
    app.cleanup_ctx.append(keep_session)
    app.on_response_prepare.append(add_safety_headers)
    ProcessCollector(registry=registry)
    app.add_routes(
        [
            web.post("/v1/steps", Ingest(reader, registry).post),
            web.get("/v1/report", _report),
            web.get("/v1/comparisons", _comparisons),
            web.get("/v1/self-play", _self_play),
            web.get("/v1/feedback", _feedback),
            web.get("/v1/episodes", get_episodes),
            web.get("/v1/history", _history),
            web.get("/v1/timeline", _timeline),
            web.get("/metrics", _Metrics(registry).get),
            web.get("/healthz", _health),
            web.get("/readyz", _readiness),
        ]
    )
    add_trainer_routes(app)
    add_page(app, store_options)
    return app


@web.middleware
async def _refuse_repeats(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A route reads one value of most parameters, and would pass over the others."""
    counts = Counter(name for name, _ in request.query.items() if request.path.startswith("/v1/"))
    for name, count in counts.items():
        if count > 1 and name not in ("where", "among"):
            raise refusal(400, f"{name[:40]!r} takes one value. For several, use where=LABEL=VALUE")
    return await handler(request)


async def _report(request: web.Request) -> web.Response:
    snapshot = snapshot_of(request)
    report, counted = snapshot.report, snapshot.results.counted_episodes
    if results := await _selected(request):
        config = request.app[LIVE_RESULTS].config
        report = await asyncio.to_thread(Reporter(config).report, results)
        counted = results.counted_episodes
    return figures_reply(
        counted, **msgspec.structs.asdict(report) | {"rows": _chosen(request, report.rows)}
    )


async def _comparisons(request: web.Request) -> web.Response:
    summary, counted = await _summary(request)
    comparisons, drops = _chosen(request, summary.comparisons), _chosen(request, summary.drops)
    shifts = _chosen(request, summary.shifts)
    watched = {n: _chosen(request, getattr(summary, n)) for n in ("shares", "stalls", "imbalances")}
    return figures_reply(counted, comparisons=comparisons, drops=drops, shifts=shifts, **watched)


async def _self_play(request: web.Request) -> web.Response:
    summary, counted = await _summary(request)
    return figures_reply(counted, self_play=_chosen(request, summary.self_play))


async def _feedback(request: web.Request) -> web.Response:
    summary, counted = await _summary(request)
    return figures_reply(counted, feedback=_chosen(request, summary.feedback))


async def _history(request: web.Request) -> web.Response:
    snapshot, query = snapshot_of(request), request.query
    rows = [
        row
        for row in _chosen(request, snapshot.report.rows)
        if row.is_overall and query.get("horizon", row.horizon) == row.horizon
        if query.get("metric") == row.metric
    ]
    if "metric" not in query or len(rows) > 1:
        raise refusal(400, "name one row: /v1/history?game=...&agent=...&horizon=...&metric=...")
    points = [
        {"time": time, "mean": mean, "ci": None if isnan(low) else (low, high)}
        for row in rows
        for own in [snapshot.history[row.game, row.agent].points(row.horizon, row.metric)]
        for time, mean, low, high in own.tolist()
    ]
    return figures_reply(snapshot.results.counted_episodes, points=points)


async def _timeline(request: web.Request) -> web.Response:
    snapshot = summarized_snapshot(request)
    return figures_reply(snapshot.summarized_episodes, timeline=_chosen(request, snapshot.timeline))


async def _selected(request: web.Request) -> Results | None:
    """The results that `?since=`, `?until=` and `?where=` choose, or None if none is given."""
    query, results = request.query, snapshot_of(request).results
    if unknown := sorted(query.keys() - _PARAMETERS):
        name = unknown[0][:40]
        raise refusal(
            400, f"there is no parameter {name!r}. To select by a label, use where=LABEL=VALUE"
        )
    try:
        selection = Selection.of(query.get("since"), query.get("until"), query.getall("where", []))
        return await asyncio.to_thread(results.selected, selection) if selection else None
    except GhStreamError as error:
        raise refusal(400, str(error)) from None


async def _summary(request: web.Request) -> tuple[Summary, int]:
    """With the ended episodes that it rests on."""
    if results := await _selected(request):
        summarizer = Summarizer(request.app[LIVE_RESULTS].catalog)
        return await asyncio.to_thread(summarizer.summarize, results), results.counted_episodes
    snapshot = summarized_snapshot(request)
    return snapshot.summary, snapshot.summarized_episodes


def _chosen(request: web.Request, items: Iterable[T]) -> list[T]:
    """Those that agree with `?game=`, `?agent=` and `?baseline=`, as far as they have them."""
    wanted = [(n, request.query[n]) for n in ("game", "agent", "baseline") if n in request.query]
    return [item for item in items if all(getattr(item, n, value) == value for n, value in wanted)]


async def _health(request: web.Request) -> web.Response:
    if reason := request.app[DRIVER].unhealthy() or request.app[LIVE_RESULTS].trouble():
        raise refusal(503, reason)
    return web.Response(text="ok\n")


async def _readiness(request: web.Request) -> web.Response:
    if reason := request.app[DRIVER].unready():
        raise refusal(503, reason)
    return await _health(request)


class _Metrics:
    """Renders a snapshot once, in a thread, however many ask for it."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._registry = registry
        self._rendering = asyncio.Lock()
        self._rendered: Snapshot | None = None
        self._figures = b""

    async def get(self, request: web.Request) -> web.Response:
        async with self._rendering:
            if (snapshot := request.app[LIVE_RESULTS].snapshot) is not self._rendered:
                limit = request.app[LIVE_RESULTS].config.limits.series
                self._figures = await asyncio.to_thread(_render, snapshot, limit)
                self._rendered = snapshot
        return web.Response(
            body=self._figures + generate_latest(self._registry),
            headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"},
        )


def _render(snapshot: Snapshot | None, limit: int) -> bytes:
    if snapshot is None:
        return b""
    quiet = snapshot.results.quiet_seconds()
    report, summary, left_out = within_limit(snapshot.report, snapshot.summary, quiet, limit)
    return render_figures(
        report,
        summary,
        snapshot.last_data_at,
        left_out,
        snapshot.timeline,
        snapshot.results.live_counts(),
    )
