"""What `init` proposes: a config that suits some sample files."""

from collections.abc import Iterable
from pathlib import Path

from gh_stream.config import Config
from gh_stream.errors import GhStreamError
from gh_stream.sources.column_names import list_names, plain_column
from gh_stream.sources.guessing import Guesses, guess_fields
from gh_stream.sources.mapping import Mapper
from gh_stream.sources.proposal.mixed_events import guess_mixed_events
from gh_stream.sources.proposal.sampling import Sample
from gh_stream.sources.proposal.survey import Survey
from gh_stream.sources.proposal.two_sides import guess_two_sides, why_no_scores
from gh_stream.sources.proposal.writing import write_config
from gh_stream.sources.reading import list_files, read_paths

_BY_HAND = """\
Write a config that says which is which. For a step a row:
  fields: {match_id: COLUMN, agent: COLUMN, reward: COLUMN, outcome: COLUMN}
For a match a row, with `score` or `winner`:
  mappings:
    - fields: {agent: COLUMN, score: COLUMN}
    - fields: {agent: COLUMN, score: COLUMN}"""


def propose_config(
    paths: Iterable[Path],
    source: str,
    game: str | None,
    agent: str | None,
    encoding: str | None = None,
    next_command: str | None = None,
) -> str:
    """Commented YAML. Its figures come from reading all the files with what was guessed."""
    files = list_files(paths, source)
    guesses = _guess(Sample(files, encoding)) if source == "table" else Guesses()
    survey = Survey()
    if guesses.mappings or not guesses.kinds:
        config = Config(fields=guesses.fields, mappings=guesses.mappings)
        reading = read_paths(files, source, config, game, agent, encoding=encoding)
        for envelope in reading:
            survey.add(envelope)
        survey.warnings = reading.warnings
    option = "" if source == "table" else f" --source {source}"
    return write_config(guesses, survey, next_command or f"gh-stream report PATH{option}")


def _guess(sample: Sample) -> Guesses:
    of_events = guess_mixed_events(sample)
    if of_events and of_events.mappings:
        return of_events
    if of_sides := guess_two_sides(sample):
        return of_sides
    columns = sample.step_columns()
    guesses = guess_fields(columns)
    if of_events and not {"reward", "action", "state", "outcome"} & guesses.found:
        return of_events
    step_paths = set(map(plain_column, Mapper(guesses.fields).step_paths))
    if columns and step_paths.isdisjoint(map(plain_column, columns)):
        raise GhStreamError(
            "no column looks like a step's, or like two sides and their result. The columns are "
            f"{list_names(list(columns))}.{why_no_scores(sample)}\n{_BY_HAND}"
        )
    return guesses
