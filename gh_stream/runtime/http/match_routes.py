"""The routes of one match: its page, and its scores as JSON."""

import asyncio
from typing import Protocol

import msgspec
from aiohttp import web

from gh_stream.errors import GhStreamError
from gh_stream.outputs.html import asset, render
from gh_stream.outputs.match.view import MatchView
from gh_stream.outputs.match_links import MatchPlace
from gh_stream.records.identity import DEFAULT_NAME, MatchKey
from gh_stream.records.match_log import MatchLog, MatchScores
from gh_stream.results.episodes import Episodes
from gh_stream.results.reading import count_ended
from gh_stream.runtime.http.driver import figures_reply, refusal, snapshot_of
from gh_stream.runtime.replay import luck_of, models_of


class KeptMatches(Protocol):
    """Where a driver finds a match again. `rows` are the match's rows of the table, if any."""

    @property
    def kept(self) -> str:
        """Ends the sentence "Steps and decisions are kept ..."."""

    async def log(self, match: MatchKey, rows: Episodes, step: int | None) -> MatchLog:
        """Of a very long match, the part around this step id, or else its end."""

    async def scores(self, match: MatchKey, rows: Episodes) -> MatchScores: ...


def add_match_routes(app: web.Application, matches: KeptMatches) -> None:
    routes = _Routes(matches)
    app.router.add_get("/v1/match", routes.scores)
    app.router.add_get("/match", routes.page)
    app.router.add_get("/match.css", _style)


class _Routes:
    def __init__(self, matches: KeptMatches) -> None:
        self._matches = matches
        self._reading = asyncio.Lock()  # so that visitors can't take every thread from scoring

    async def scores(self, request: web.Request) -> web.Response:
        match, *others = _meant(request)
        if others:
            names = "; ".join(f"game={m.game}&run_id={m.run_id}" for m in (match, *others[:4]))
            raise refusal(400, f"{len(others) + 1} matches have this id. Name one, as in {names}")
        async with self._reading:
            try:
                rows = snapshot_of(request).results.of_match(match)
                found = await self._matches.scores(match, rows)
            except GhStreamError as error:
                raise refusal(503, str(error)) from None
        if not (found.windows or found.decisions or found.truncated):
            raise refusal(404, "no scores of this match are stored: it is unknown, new or too old")
        return figures_reply(count_ended(rows), **msgspec.structs.asdict(found))

    async def page(self, request: web.Request) -> web.Response:
        match, *others = _meant(request)
        place = _place(request)._replace(game=match.game, run_id=match.run_id)
        if others:
            places = [place._replace(game=m.game, run_id=m.run_id) for m in (match, *others)]
            text = render("match_choice.html", title=f"Match {place.match_id}", places=places)
            return web.Response(text=text, content_type="text/html")
        async with self._reading:
            snapshot = snapshot_of(request)
            rows = snapshot.results.of_match(place.match)
            model = models_of(snapshot.summary).get(place.game)
            luck = luck_of(snapshot.summary).get(place.game)
            try:
                log = await self._matches.log(place.match, rows, place.step)
            except GhStreamError as error:
                raise refusal(503, str(error)) from None

            def html() -> str:
                view = MatchView(log, rows, [place], model, self._matches.kept, luck)
                return render("match.html", title=f"Match {place.match_id}", view=view)

            text = await asyncio.to_thread(html)
        return web.Response(
            text=text, content_type="text/html", status=200 if log or len(rows) else 404
        )


async def _style(_: web.Request) -> web.Response:
    return web.Response(text=asset("match.css"), content_type="text/css")


def _meant(request: web.Request) -> list[MatchKey]:
    """The known matches that fit the address, or else just the one that it names.

    `game` and `run_id` may be left out. A match that has their defaults is then the one meant.
    """
    named, query = _place(request).match, request.query
    if "game" in query and "run_id" in query:
        return [named]
    fitting = [
        match
        for match in snapshot_of(request).results.matches_named(named.match_id)
        if query.get("game", match.game) == match.game
        if query.get("run_id", match.run_id) == match.run_id
    ]
    return fitting if fitting and named not in fitting else [named]


def _place(request: web.Request) -> MatchPlace:
    query = request.query
    if "match_id" not in query:
        raise refusal(400, f"name the match: {request.path}?game=...&run_id=...&match_id=...")

    def step(name: str) -> int | None:
        try:
            if -(2**63) <= (number := int(query[name])) < 2**63:
                return number
        except KeyError:
            return None
        except ValueError:
            pass
        raise refusal(400, f"{name} must be a step id, which is a whole number of 64 bits")

    return MatchPlace(
        game=query.get("game", DEFAULT_NAME),
        run_id=query.get("run_id", ""),
        match_id=query["match_id"],
        agent=query.get("agent", ""),
        episode_id=query.get("episode_id", ""),
        step=step("step"),
        last_step=step("last_step"),
        decision=query.get("decision", ""),
        counted=1 if query.get("counted") == "1" else None,
    )
