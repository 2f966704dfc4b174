"""From paths or a table to envelopes: one way, with the same checks, for every source."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import Envelope
from gh_stream.records.identity import DEFAULT_NAME, as_name
from gh_stream.records.match_rows import Omissions
from gh_stream.records.notes import Note
from gh_stream.sources.checks import LogChecks
from gh_stream.sources.episode_names import RecordingNames
from gh_stream.sources.file_matches import join_matches
from gh_stream.sources.files import InputFile, find_files
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.sorting import sort_episodes
from gh_stream.sources.source import BUILT_IN, Rows, find_source

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

OnProgress = Callable[[int, int], None]

_MAX_WARNINGS = 30


class Reading:
    """An iterator of envelopes, with every episode in step order and ended.

    `notes` is whole once the last is taken.
    """

    _envelopes: Iterator[Envelope]

    def __init__(
        self, mapper: Mapper, game: str | None, agent: str | None, may_guess: bool
    ) -> None:
        self._names = as_name(game, "game") or DEFAULT_NAME, as_name(agent, "agent") or DEFAULT_NAME
        self._mapper = mapper
        self._checks = LogChecks(mapper, self.warn, may_guess, RecordingNames(*self._names))
        self._said: dict[Note, None] = {}
        # Whether matches come in the order of play. Files of a Recorder do, and a user may say so.
        self.is_in_order = False

    @property
    def notes(self) -> list[Note]:
        said, more = list(self._said), len(self._said) - _MAX_WARNINGS
        # Those about the whole input come last, and matter most.
        if more <= 0:
            return said
        return [*said[more:], Note(f"{more:,} more warnings are about files.")]

    @property
    def warnings(self) -> list[str]:
        return list(map(str, self.notes))

    def warn(self, note: Note | str) -> None:
        self._said[Note(note) if isinstance(note, str) else note] = None

    def __iter__(self) -> "Reading":
        return self

    def __next__(self) -> Envelope:
        return next(self._envelopes)

    def start(self, parts: Iterable[tuple[InputFile, Rows]], source: str, names: list[str]) -> None:
        self._envelopes = self._read(parts, source, names)

    def _read(
        self, parts: Iterable[tuple[InputFile, Rows]], source: str, names: list[str]
    ) -> Iterator[Envelope]:
        from gh_stream.sources.log_reader import LogReader  # a server maps fields without Arrow

        reader = LogReader(self._mapper, *self._names, self._checks)
        unsorted = join_matches(reader.read(parts))
        has_records, first_rejection, omissions = False, None, Omissions()
        for envelope in sort_episodes(unsorted, self._checks, by_time=len(names) > 1):
            has_records = has_records or bool(envelope.frames or envelope.match_records)
            first_rejection = first_rejection or next(iter(envelope.rejections), None)
            omissions.add(envelope.omissions)
            yield envelope
        self._checks.finish()
        self.is_in_order |= reader.has_only_recordings
        if first_rejection and not has_records:
            others = ", ".join(name for name in BUILT_IN if name != source)
            raise GhStreamError(
                f"no record could be read with --source {source} (the others are {others}). "
                f"The first, at {first_rejection.origin}: {first_rejection.reason}"
            )
        if not has_records and (omissions.unmapped or omissions.without_agent):
            raise GhStreamError(
                f"no episode could be made: {omissions.unmapped:,} records fit no mapping, and the "
                f"players of {omissions.without_agent:,} rows never got an agent. Check each "
                "`when`, and that a mapping gives `player` and `agent` together"
            )
        if not has_records:
            where = names[0] if len(names) == 1 else f"any of the {len(names)} files"
            raise GhStreamError(f"there are no records in {where}")


def list_files(paths: Iterable[Path | str], source: str = "table") -> list[Path]:
    return find_files(paths, find_source(source).endings, source)


def read_table(
    table: "pa.Table",
    config: Config,
    game: str | None = None,
    agent: str | None = None,
    labels: Sequence[str] = (),
) -> Reading:
    """As `read_paths`, for a table in memory."""
    from gh_stream.sources.arrow import read_arrow

    mapper = Mapper.of(config, labels)
    reading = Reading(mapper, game, agent, may_guess=not (config.fields or config.mappings))
    file = InputFile(Path("the table"), reading.warn)
    file.content_hash = "table"
    reading.start(((file, rows) for rows in read_arrow(file, mapper, table)), "table", [file.name])
    return reading


def read_paths(
    paths: Iterable[Path | str],
    source: str,
    config: Config,
    game: str | None = None,
    agent: str | None = None,
    on_progress: OnProgress | None = None,
    names_runs: bool = True,
    labels: Sequence[str] = (),
    encoding: str | None = None,
) -> Reading:
    """`on_progress` hears the bytes read and their total. Without it, a terminal gets a bar.

    Without `names_runs`, a file's run is its hash alone, which outlives the file's name.
    `labels` are read from columns of their names, as those that the config uses are.
    """
    from gh_stream.sources.table import TableSource

    found, reader = list_files(paths, source), find_source(source)(game, agent)
    is_table = isinstance(reader, TableSource)
    mapper = Mapper.of(config, labels) if is_table else Mapper({})
    if isinstance(reader, TableSource):
        reader.mapper = mapper
    elif config.fields or config.mappings:
        log.info("`fields` and `mappings` are not used with --source %s", source)
    reading = Reading(
        mapper, game, agent, may_guess=is_table and not (config.fields or config.mappings)
    )

    def parts() -> Iterator[tuple[InputFile, Rows]]:
        sizes = [path.stat().st_size for path in found]
        total, with_rows = sum(sizes), set()
        run_names: dict[str, str] | None = {} if names_runs else None
        with _progress(on_progress) as show:

            def advance(before: int, position: int) -> None:
                show(before + position, total)

            def files() -> Iterator[InputFile]:
                for path, size, done in zip(found, sizes, accumulate(sizes), strict=True):
                    on_read = partial(advance, done - size)
                    yield InputFile(path, reading.warn, on_read, run_names, encoding)
                    show(done, total)

            for file, rows in reader.read_all(files()):
                with_rows.add(file.path)
                yield file, rows
        for path in found if is_table else ():
            if path not in with_rows:
                reading.warn(f"{InputFile(path)} has no rows.")

    reading.start(parts(), source, list(map(str, found)))
    return reading


@contextmanager
def _progress(on_progress: OnProgress | None) -> Iterator[OnProgress]:
    if on_progress or not sys.stderr.isatty():
        yield on_progress or (lambda done, total: None)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading")
        yield lambda done, total: bar.update(task, completed=done, total=total)
