"""What `init` proposes: a config that suits some sample files."""

from collections.abc import Iterable
from pathlib import Path

from gh_stream.config import Config
from gh_stream.sources.proposal.guessing import Guesses, guess_fields
from gh_stream.sources.proposal.sampling import sample_columns
from gh_stream.sources.proposal.survey import Survey
from gh_stream.sources.proposal.writing import write_config
from gh_stream.sources.reading import list_files, read_paths


def propose_config(paths: Iterable[Path], source: str, game: str | None, agent: str | None) -> str:
    """Commented YAML. Its figures come from reading all the files with the guessed `fields`."""
    files = list_files(paths, source)
    guesses = guess_fields(sample_columns(files)) if source == "table" else Guesses()
    survey = Survey()
    for envelope in read_paths(files, source, Config(fields=guesses.fields), game, agent):
        survey.add(envelope)
    return write_config(guesses, survey, source)
