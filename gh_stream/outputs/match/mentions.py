"""Link the matches that notes and warnings name. Those are plain text, as JSON holds them too."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gh_stream.outputs.match_links import match_link
from gh_stream.records.identity import MatchKey
from gh_stream.results import Results

# Elsewhere, as in "since match 41", the number counts an agent's matches and is no id.
_MENTION = re.compile(
    r"'s match (?P<outlier>.+?)(?: of run (?P<run>.+?))? \((?=[-\d])"
    r"|\(match (?P<example>.+?), rules "
)
_results: ContextVar[Results | None] = ContextVar("results", default=None)


@contextmanager
def linking_mentions(results: Results) -> Iterator[None]:
    token = _results.set(results)
    try:
        yield
    finally:
        _results.reset(token)


def with_mentions_linked(text: str) -> Iterator[str]:
    """The text in pieces. An id that names one known match, and no other, is a link."""
    done, results = 0, _results.get()
    for found in _MENTION.finditer(text):
        group = "outlier" if found["outlier"] else "example"
        if results and len(matches := _named(results, found[group], found["run"])) == 1:
            yield text[done : found.start(group)]
            yield match_link(matches[0].game, matches[0].run_id, found[group])
            done = found.end(group)
    yield text[done:]


def _named(results: Results, match_id: str, run_id: str | None) -> list[MatchKey]:
    matches = []
    for game in {game for game, _ in results.versions}:
        episodes = results.episodes(game)
        runs = set(episodes.run_id[episodes.match_id == match_id])
        matches += [MatchKey(game, run, match_id) for run in runs if run_id in (None, run)]
    return matches
