"""What `init` proposes: a config that suits some sample files."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from gh_stream.config import Config
from gh_stream.records.batch import Batch
from gh_stream.sources.files import InputFile
from gh_stream.sources.guessing import Guesses, guess_fields, to_columns_by_path
from gh_stream.sources.proposal.survey import Survey
from gh_stream.sources.proposal.writing import write_config
from gh_stream.sources.reading import list_files, read_paths
from gh_stream.sources.table import TableSource

_FILES = 20
_ROWS_A_FILE = 5_000
_CELLS_A_FILE = 200_000


def propose_config(
    paths: Iterable[Path],
    source: str,
    game: str | None,
    agent: str | None,
    encoding: str | None = None,
) -> str:
    """Commented YAML. Its figures come from reading all the files with the guessed `fields`."""
    files = list_files(paths, source)
    guesses = (
        guess_fields(to_columns_by_path(_sample(files, encoding)))
        if source == "table"
        else Guesses()
    )
    survey, reading = (
        Survey(),
        read_paths(files, source, Config(fields=guesses.fields), game, agent, encoding=encoding),
    )
    for envelope in reading:
        survey.add(envelope)
    survey.warnings = reading.warnings
    return write_config(guesses, survey, source)


def _sample(paths: list[Path], encoding: str | None) -> Iterator[dict[str, Any]]:
    """The first rows of files from all along the list."""
    for path in paths[:: -(-len(paths) // _FILES)]:
        batches = (
            rows
            for rows in TableSource().read(InputFile(path, encoding=encoding))
            if isinstance(rows, Batch)
        )
        cells = 0
        for record in islice((b.record(r) for b in batches for r in range(b.size)), _ROWS_A_FILE):
            yield record
            if (cells := cells + len(record)) > _CELLS_A_FILE:
                break
