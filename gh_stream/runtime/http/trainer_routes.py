"""The routes that a training loop asks: whom to play, and whether its games are counted."""

import asyncio
import re

import msgspec
import numpy as np
from aiohttp import web

from gh_stream.analysis.matchmaking import next_matches, opponent_weights
from gh_stream.analysis.summary import Forecast
from gh_stream.runtime.http.driver import (
    DRIVER,
    LIVE_RESULTS,
    NotStoredError,
    figures_reply,
    json_reply,
    refusal,
    snapshot_of,
    summarized_snapshot,
)
from gh_stream.runtime.replica import Replica

MOST_MATCHES = 10_000  # in one answer
_WAIT_SECONDS = 5.0  # well within the time that a worker waits for the one it passes a read to
_COSTLY = web.AppKey("costly", asyncio.Lock)


def add_trainer_routes(app: web.Application) -> None:
    app[_COSTLY] = asyncio.Lock()  # so that clients can't take every thread from storing steps
    app.router.add_get("/v1/next-matches", _next_matches)
    app.router.add_get("/v1/opponents", _opponents)
    app.router.add_get("/v1/wait", _wait)
    app.router.add_get("/v1/replica", _replica)


async def _next_matches(request: web.Request) -> web.Response:
    forecast, among, counted = _league(request, "count")
    count = request.query.get("count", "1")
    if not (re.fullmatch("[0-9]{1,9}", count) and 1 <= int(count) <= MOST_MATCHES):
        raise refusal(400, f"count must be a whole number from 1 to {MOST_MATCHES:,}")
    if len(among) < 2:
        raise refusal(400, "a match needs two agents: name those that can play with among=")
    async with request.app[_COSTLY]:
        rng = np.random.default_rng()  # so that workers who ask at once get different matches
        matches = await asyncio.to_thread(next_matches, forecast, int(count), among, rng)
    listed = [{"agent": agent, "opponent": opponent} for agent, opponent in matches]
    return figures_reply(counted, matches=listed)


async def _opponents(request: web.Request) -> web.Response:
    forecast, among, counted = _league(request, "agent")
    if not (agent := request.query.get("agent")):
        raise refusal(400, "name the learner: /v1/opponents?game=...&agent=...")
    if agent not in forecast.agents and "among" not in request.query:
        raise refusal(404, f"{agent[:40]!r} has not played this game: name its pool with among=")
    if not (others := [name for name in among if name != agent]):
        raise refusal(400, "it has no opponent but itself: name some with among=")
    weights = opponent_weights(forecast, agent, others)
    return figures_reply(counted, weights=weights)


def _league(request: web.Request, parameter: str) -> tuple[Forecast, list[str], int]:
    """The game's forecast, the agents to choose among, and the episodes that it rests on.

    `?among=` may name agents, and a game, that have not played yet.
    """
    snapshot, query = summarized_snapshot(request), request.query
    if unknown := sorted(query.keys() - {"game", "among", parameter}):
        raise refusal(400, f"there is no parameter {unknown[0][:40]!r}")
    forecasts = {each.game: each for each in snapshot.summary.forecasts}
    among = [name for name in dict.fromkeys(query.getall("among", [])) if name]
    games = ", ".join(map(repr, list(forecasts)[:10])) or "none yet"
    if "game" not in query and len(forecasts) != 1:
        raise refusal(400, f"name the game with game=. Games: {games}")
    game = query["game"] if "game" in query else next(iter(forecasts))
    if game not in forecasts and not among:
        raise refusal(404, f"no match of {game[:40]!r} is counted. Games: {games}")
    forecast = forecasts.get(game) or Forecast(game=game)
    return forecast, among or forecast.agents, snapshot.summarized_episodes


async def _wait(request: web.Request) -> web.Response:
    """Answer once all the figures hold what was stored before, or else with a `mark` to ask by."""
    live, driver = request.app[LIVE_RESULTS], request.app[DRIVER]
    snapshot_of(request)
    mark = request.query.get("mark")
    if mark is not None and not re.fullmatch(r"[0-9]{1,19}(-[0-9]{1,19})*", mark):
        raise refusal(400, "mark must be as an earlier answer gave it")
    try:
        position = list(map(int, mark.split("-"))) if mark else await driver.input_position()
        await asyncio.wait_for(driver.catch_up(position), _WAIT_SECONDS)
    except TimeoutError:
        return json_reply({"mark": "-".join(map(str, position))})
    except NotStoredError as error:
        raise refusal(error.status, str(error)) from None
    async with request.app[_COSTLY]:
        snapshot_of(request)  # another worker may have taken over meanwhile
        await asyncio.to_thread(live.refresh)
    if trouble := live.trouble():
        raise refusal(503, trouble)
    return figures_reply(summarized_snapshot(request).summarized_episodes)


async def _replica(request: web.Request) -> web.Response:
    snapshot, config = snapshot_of(request), request.app[LIVE_RESULTS].config

    def encoded() -> bytes:
        replica = Replica.of(config, snapshot.report, snapshot.results)
        return msgspec.msgpack.encode(replica, enc_hook=np.generic.item)

    async with request.app[_COSTLY]:
        body = await asyncio.to_thread(encoded)
    return web.Response(body=body, content_type="application/vnd.msgpack")
