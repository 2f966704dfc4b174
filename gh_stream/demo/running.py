"""Play a game into an evaluator at a watchable pace, and say how it is going."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from gh_stream.analysis import Summary
from gh_stream.client import connect
from gh_stream.config import Config
from gh_stream.demo.games import Game
from gh_stream.errors import GhStreamError
from gh_stream.outputs.document import Block, Heading, Paragraph
from gh_stream.outputs.formats import format_blocks, write
from gh_stream.outputs.headline import headline, leaderboard_blocks
from gh_stream.outputs.league import league_of, rating_blocks
from gh_stream.outputs.numbers import counted, with_interval
from gh_stream.outputs.row_tables import TOO_FEW, cascade_sentence, input_sentence, row_blocks
from gh_stream.recording import Recorder
from gh_stream.records.figures import Report, Row
from gh_stream.runtime.embedded import Server, serving_in_background
from gh_stream.runtime.http import Endpoint
from gh_stream.runtime.live_results import Snapshot

_NEWS_SECONDS = 3.0
_PLACES_SHOWN = 20


def play_into(game: Game, destination: str, seconds: float | None) -> None:
    """Play into someone else's evaluator, or a file."""
    with _stop_request() as stop, Recorder(destination, game=game.name) as recorder:
        _say(f"Playing {game.name} into {destination}. Ctrl-C stops.")
        live = connect(destination) if destination.startswith(("http://", "https://")) else None
        matches = _play(game, game.play(recorder, live), seconds, stop, lambda: "")
    if recorder.dropped:
        raise GhStreamError(
            f"{recorder.dropped:,} steps or decisions did not reach {destination}. "
            "Is the evaluator running?"
        )
    click.echo(f"Sent {counted(matches, 'match')} of {game.name}.")


def play_embedded(
    game: Game, config: Config, endpoint: Endpoint, data_dir: Path | None, seconds: float | None
) -> None:
    """Play into an evaluator of our own, and end with its table."""
    with (
        _stop_request() as stop,
        TemporaryDirectory(prefix="gh-stream-demo-") as scratch,
        serving_in_background(config, data_dir or Path(scratch), endpoint) as server,
    ):
        url = server.url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        _say(f"Playing {game.name}. Watch it at {url}/ (Ctrl-C stops).")
        live = connect(url)
        with Recorder(url, game=game.name) as recorder:
            _play(game, game.play(recorder, live), seconds, stop, lambda: _news(game, server))
            live.wait_for(recorder)
        snapshot = _snapshot(server)
    assert snapshot, "it has counted the matches"
    if game.headline:
        blocks = _final_blocks(game, snapshot.report)
    else:
        blocks = _league_blocks(game, snapshot.summary)
    write(format_blocks("table", game.name, list(blocks)))


def _play(
    game: Game,
    playing: Iterator[None],
    seconds: float | None,
    stop: threading.Event,
    news: Callable[[], str],
) -> int:
    """Whole matches, until it is time to stop. Returns how many."""
    started = told_at = due = time.monotonic()
    deadline = started + (math.inf if seconds is None else seconds)
    matches = 0
    for _ in playing:
        matches += 1
        now = time.monotonic()
        if now - told_at >= _NEWS_SECONDS:
            told_at = now
            _say(f"{now - started:4.0f} s, {counted(matches, 'match')}{news()}")
        due = max(due + 1 / game.matches_a_second, now)
        time.sleep(due - now)
        if stop.is_set() or due >= deadline:
            break
    return matches


@contextmanager
def _stop_request() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM lets the match in play finish. A second does not."""
    stop = threading.Event()

    def request(*_: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    usual = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def _snapshot(server: Server) -> Snapshot | None:
    if server.ended.done():
        server.ended.result()
    return server.live.snapshot


def _news(game: Game, server: Server) -> str:
    if (snapshot := _snapshot(server)) is None:
        return ""
    if game.headline:
        return _headline(game, snapshot.report)
    return f". {headline(snapshot.summary, game.name)}" if snapshot.summary.self_play else ""


def _overall_rows(game: Game, report: Report) -> list[Row]:
    return [row for row in report.rows if row.game == game.name and row.is_overall]


def _headline(game: Game, report: Report) -> str:
    rows = [row for row in _overall_rows(game, report) if row.metric == game.headline]
    figures = [
        "{} {} ({})".format(row.agent, *with_interval(row.mean, row.ci))
        for row in sorted(rows, key=lambda row: -row.mean)
    ]
    return f". {game.headline}: {', '.join(figures)}" if figures else ""


def _final_blocks(game: Game, report: Report) -> Iterator[Block]:
    rows = _overall_rows(game, report)
    for horizon in dict.fromkeys(row.horizon for row in rows):
        of_horizon = [row for row in rows if row.horizon == horizon]
        metrics = list(dict.fromkeys(row.metric for row in of_horizon))
        of_horizon.sort(key=lambda row: metrics.index(row.metric))  # agents side by side
        yield Heading(horizon)
        yield from row_blocks(of_horizon, labels=("metric", "agent"))
    if any(row.ci is None for row in rows):
        yield Paragraph(TOO_FEW, quiet=True)
    yield Paragraph(f"{input_sentence(report.input)} {cascade_sentence(report.cascade)}".strip())


def _league_blocks(game: Game, summary: Summary) -> Iterator[Block]:
    yield Heading(headline(summary, game.name))
    if league := league_of(summary, game.name):
        yield from rating_blocks(league)
    for board in summary.leaderboards:
        if board.game == game.name:
            yield from leaderboard_blocks(board, league, _PLACES_SHOWN)


def _say(text: str) -> None:
    click.echo(text, err=True)
