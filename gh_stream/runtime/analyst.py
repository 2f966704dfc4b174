"""Works out a live summary in a child process, so that it takes no time from scoring.

The two talk in msgpack, over the child's standard input and output. The child ends when its input
does, and so never outlives its parent by more than one summary.
"""

import os
import subprocess
import sys
import threading
import traceback
from contextlib import suppress
from typing import IO, Self

import msgspec
import numpy as np

from gh_stream.analysis import Summarizer
from gh_stream.analysis.game_table import GameTable, live_table
from gh_stream.analysis.summary import Summary
from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.results import Results
from gh_stream.results.chunks import Chunk, pack, unpack
from gh_stream.scoring.catalog import Catalog

_NICENESS = 10  # where cores are short, scoring goes first


class _PackedTable(msgspec.Struct):
    versions: dict[str, int]
    followed: list[str] | None
    episodes: Chunk
    early_training: Chunk

    @classmethod
    def of(cls, table: GameTable) -> Self:
        return cls(table.versions, table.followed, pack(table.episodes), pack(table.early_training))

    def unpacked(self) -> GameTable:
        episodes, early = (unpack([each], str) for each in (self.episodes, self.early_training))
        return GameTable(self.versions, self.followed, episodes, early, True, None)


class _Request(msgspec.Struct):
    tables: dict[str, _PackedTable | None]  # by game; None where the last one sent still holds
    clock: float
    held_starts: dict[str, list[float]]  # by game. They change while a table does not


class Analyst:
    """The child starts with the first game, and again if it dies. It keeps each game's table."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: subprocess.Popen[bytes] | None = None
        self._sent: dict[str, dict[str, int]] = {}  # by game, the versions that the child has
        self._changing = threading.Lock()
        self._is_closed = False

    def summarize(self, results: Results) -> Summary:
        """From one thread at a time."""
        versions = {game: results.versions_in(game) for game in results.games}
        if not versions:
            return Summary()
        child = self._running_child()
        assert child.stdin and child.stdout
        tables = {
            game: None
            if self._sent.get(game) == own
            else _PackedTable.of(live_table(results, game, self._config))
            for game, own in versions.items()
        }
        held_starts = {game: results.held_starts(game) for game in versions}
        try:
            _write(child.stdin, _Request(tables, results.clock, held_starts))
            answer: Summary | str = msgspec.msgpack.decode(_read(child.stdout), type=Summary | str)
        except (OSError, EOFError):
            self._stop()
            raise GhStreamError(f"the analysis process ended with {child.returncode}") from None
        self._sent = versions
        if isinstance(answer, str):
            raise GhStreamError(f"the analysis process failed:\n{answer}")
        return answer

    def close(self) -> None:
        """From any thread."""
        self._is_closed = True
        self._stop()

    def _running_child(self) -> "subprocess.Popen[bytes]":
        with self._changing:
            if self._is_closed:
                raise GhStreamError("the analyst is closed")
            if self._child is None:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},  # for plug-ins
                    start_new_session=True,  # Ctrl-C is for the parent, which has work to finish
                )
                assert self._child.stdin
                _write(self._child.stdin, self._config)
                self._sent = {}
            return self._child

    def _stop(self) -> None:
        with self._changing:
            child, self._child = self._child, None
        if child:
            child.kill()
            with suppress(OSError), child:  # which closes its pipes, and waits for it
                pass


def _write(pipe: IO[bytes], record: object) -> None:
    data = msgspec.msgpack.encode(record, enc_hook=np.generic.item)
    pipe.write(len(data).to_bytes(8))
    pipe.write(data)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    if not size or len(data := pipe.read(size)) < size:
        raise EOFError
    return data


def _serve() -> None:
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plug-in may print
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    summarizer = Summarizer(Catalog(msgspec.msgpack.decode(_read(requests), type=Config)))
    tables: dict[str, GameTable] = {}
    while True:
        request = msgspec.msgpack.decode(_read(requests), type=_Request)
        tables = {
            game: table.unpacked() if table else tables[game]
            for game, table in request.tables.items()
        }
        for game, starts in request.held_starts.items():
            tables[game] = tables[game]._replace(held_starts=starts)
        answer: Summary | str
        try:
            answer = summarizer.summarize_tables(tables, request.clock)
        except Exception:
            answer = traceback.format_exc()
        _write(answers, answer)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve()
    os._exit(0)  # the parent has gone, and there is no one to flush to
