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

from gh_stream.config import Config
from gh_stream.demo.games import Game
from gh_stream.errors import GhStreamError
from gh_stream.outputs.document import Block, Heading, Paragraph
from gh_stream.outputs.formats import format_blocks, write
from gh_stream.outputs.numbers import counted, with_interval
from gh_stream.outputs.row_tables import TOO_FEW, cascade_sentence, input_sentence, row_blocks
from gh_stream.recording import Recorder
from gh_stream.records.figures import Report, Row
from gh_stream.runtime.embedded import Server, serving_in_background
from gh_stream.runtime.http import Endpoint

_NEWS_SECONDS = 3.0
_CATCH_UP_SECONDS = 30.0


def play_into(game: Game, destination: str, seconds: float | None) -> None:
    """Play into someone else's evaluator, or a file."""
    with _stop_request() as stop, Recorder(destination, game=game.name) as recorder:
        _say(f"Playing {game.name} into {destination}. Ctrl-C stops.")
        matches = _play(game, recorder, seconds, stop, lambda: "")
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
        earlier = _report(server).input.episodes
        with Recorder(url, game=game.name) as recorder:
            matches = _play(game, recorder, seconds, stop, lambda: _headline(game, _report(server)))
        report = _report_with(server, episodes=earlier + matches * game.players)
    write(format_blocks("table", game.name, list(_final_blocks(game, report))))


def _play(
    game: Game,
    recorder: Recorder,
    seconds: float | None,
    stop: threading.Event,
    news: Callable[[], str],
) -> int:
    """Whole matches, until it is time to stop. Returns how many."""
    started = told_at = due = time.monotonic()
    deadline = started + (math.inf if seconds is None else seconds)
    matches = 0
    for _ in game.play(recorder):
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


def _report(server: Server) -> Report:
    if server.ended.done():
        server.ended.result()
    return snapshot.report if (snapshot := server.live.snapshot) else Report()


def _report_with(server: Server, episodes: int) -> Report:
    """The report once it holds that many episodes, or after a fair wait."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while (report := _report(server)).input.episodes < episodes and time.monotonic() < deadline:
        time.sleep(0.05)
    return report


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


def _say(text: str) -> None:
    click.echo(text, err=True)
