"""From paths to envelopes, for every `--source`."""

import logging
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.records.envelope import Envelope
from gh_stream.sources.files import SOURCE_ENDINGS, InputFile, find_files
from gh_stream.sources.source import Source, find_source

if TYPE_CHECKING:
    import pyarrow as pa

log = logging.getLogger(__name__)

OnProgress = Callable[[int, int], None]


class Reading:
    """An iterator of envelopes. `warnings` is whole once the last is taken."""

    def __init__(self, envelopes: Iterator[Envelope], warnings: list[str]) -> None:
        self._envelopes, self.warnings = envelopes, warnings

    def __iter__(self) -> "Reading":
        return self

    def __next__(self) -> Envelope:
        return next(self._envelopes)


def list_files(paths: Iterable[Path | str], source: str = "table") -> list[Path]:
    kind = find_source(source)
    return find_files(paths, SOURCE_ENDINGS[source] if kind is Source else kind.endings, source)


def read_table(
    table: "pa.Table", config: Config, game: str | None = None, agent: str | None = None
) -> Reading:
    """As `read_paths`, for a table in memory."""
    from gh_stream.sources.checks import with_doubts
    from gh_stream.sources.sorting import sort_episodes
    from gh_stream.sources.table import read_arrow

    warnings: list[str] = []
    file = InputFile(Path("the table"), warnings.append)
    file.content_hash = "table"
    envelopes = read_arrow([(file, table)], config.fields, game, agent)
    return Reading(with_doubts(sort_episodes(envelopes)), warnings)


def read_paths(
    paths: Iterable[Path | str],
    source: str,
    config: Config,
    game: str | None = None,
    agent: str | None = None,
    on_progress: OnProgress | None = None,
) -> Reading:
    """All that the files hold, with every episode in step order and ended.

    `on_progress` hears the bytes read and their total. Without it, a terminal gets a bar.
    """
    warnings: list[str] = []
    found = list_files(paths, source)
    return Reading(_checked(found, source, config, game, agent, on_progress, warnings), warnings)


def _checked(
    found: list[Path],
    source: str,
    config: Config,
    game: str | None,
    agent: str | None,
    on_progress: OnProgress | None,
    warnings: list[str],
) -> Iterator[Envelope]:
    if source != "table" and config.fields:
        log.info("`fields` is not used with --source %s", source)
    has_records, first_rejection = False, None
    with closing(_files_with_progress(found, on_progress, warnings.append)) as files:
        for envelope in _read(files, source, config, game, agent):
            has_records = has_records or bool(envelope.frames or envelope.match_records)
            first_rejection = first_rejection or next(iter(envelope.rejections), None)
            yield envelope
    if first_rejection and not has_records:
        others = ", ".join(name for name in SOURCE_ENDINGS if name != source)
        raise GhStreamError(
            f"no record could be read with --source {source} (the others are {others}). "
            f"The first, at {first_rejection.origin}: {first_rejection.reason}"
        )
    if not has_records:
        where = found[0] if len(found) == 1 else f"any of the {len(found)} files"
        raise GhStreamError(f"there are no records in {where}")


def _read(
    files: Iterable[InputFile], source: str, config: Config, game: str | None, agent: str | None
) -> Iterator[Envelope]:
    # Imported here, so that the tap and the server can map fields without DuckDB and Arrow.
    from gh_stream.sources.sorting import gather, sort_episodes

    if (kind := find_source(source)) is not Source:
        from gh_stream.sources.table import read_arrow

        return sort_episodes(read_arrow(kind(game, agent).read_all(files), {}, game, agent))
    if source == "aiwolf":
        from gh_stream.sources import aiwolf

        return gather(part for file in files for part in aiwolf.read(file.path, game, agent))
    from gh_stream.sources.checks import with_doubts
    from gh_stream.sources.table import read_tables

    return with_doubts(sort_episodes(read_tables(files, config.fields, game, agent)))


def _files_with_progress(
    paths: list[Path], on_progress: OnProgress | None, warn: Callable[[str], None]
) -> Generator[InputFile, None, None]:
    sizes = [path.stat().st_size for path in paths]
    done, total = 0, sum(sizes)
    with _progress(on_progress) as show:

        def on_read(position: int) -> None:
            show(done + position, total)

        for path, size in zip(paths, sizes, strict=True):
            yield InputFile(path, warn, on_read)
            done += size
            show(done, total)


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
