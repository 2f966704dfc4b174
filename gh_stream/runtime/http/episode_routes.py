"""`GET /v1/episodes`: each ended episode that is still kept, as JSON Lines or Parquet."""

import asyncio
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from aiohttp import web

from gh_stream.errors import GhStreamError
from gh_stream.outputs.arrow_tables import results_table
from gh_stream.records.episode_result import EpisodeResult
from gh_stream.results import Results
from gh_stream.results.ended_episodes import ended_results
from gh_stream.results.episodes import Episodes
from gh_stream.results.selection import Selection
from gh_stream.runtime.http.driver import LIVE_RESULTS, refusal, snapshot_of
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.grouping import rows_by_group

_PARAMETERS = ("game", "agent", "since", "until", "where", "format")
_CONTENT_TYPES = {"jsonl": "application/x-ndjson", "parquet": "application/vnd.apache.parquet"}
_MATCHES_A_PART = 2_000  # so that only a few episodes are Python objects at a time


async def get_episodes(request: web.Request) -> web.StreamResponse:
    query, results = request.query, snapshot_of(request).results
    if query.keys() - set(_PARAMETERS):
        raise refusal(400, f"the parameters of /v1/episodes are {', '.join(_PARAMETERS)}")
    file_format = query.get("format", "jsonl")
    if file_format not in _CONTENT_TYPES:
        raise refusal(400, f"format must be {' or '.join(_CONTENT_TYPES)}")
    try:
        selection = Selection.of(query.get("since"), query.get("until"), query.getall("where", []))
        games = await asyncio.to_thread(_copy_games, results, query.get("game"), selection)
    except GhStreamError as error:
        raise refusal(400, str(error)) from None
    parts = _parts(games, selection, query.get("agent"), request.app[LIVE_RESULTS].catalog)

    content_type = _CONTENT_TYPES[file_format]
    if file_format == "parquet":
        body = await asyncio.to_thread(_parquet, parts)
        return web.Response(body=body, content_type=content_type)
    response = web.StreamResponse(headers={"Content-Type": content_type})
    await response.prepare(request)
    blocks = map(msgspec.json.Encoder().encode_lines, filter(None, parts))
    while block := await asyncio.to_thread(next, blocks, b""):
        await response.write(block)
    return response


def _copy_games(
    results: Results, only: str | None, selection: Selection | None
) -> dict[str, Episodes]:
    games = {game: results.episodes(game) for game in results.games if only in (None, game)}
    if selection:
        selection.check(games.values())
    return games


def _parts(
    games: Mapping[str, Episodes], selection: Selection | None, agent: str | None, catalog: Catalog
) -> Iterator[list[EpisodeResult]]:
    """The results of whole matches, a few at a time, in the order in which they appeared."""
    for game, episodes in games.items():
        is_chosen = selection.rows(episodes) if selection else np.ones(len(episodes), np.bool_)
        if agent is not None:
            is_chosen &= episodes.agent == agent
        chosen = episodes.take(is_chosen)
        matches = np.unique(chosen.match, return_inverse=True)[1]
        for rows in rows_by_group(matches // _MATCHES_A_PART):
            yield ended_results(game, chosen.take(rows), catalog, episodes.step_fields)


def _parquet(parts: Iterator[list[EpisodeResult]]) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(results_table(parts), sink)
    return bytes(sink.getvalue())
