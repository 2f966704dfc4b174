"""Warnings about live input, of the kinds that the reader of files gives about its own."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from gh_stream.records.identity import DEFAULT_NAME
from gh_stream.records.notes import MUCH, Note, are_many, cautions_first
from gh_stream.results.episodes import Episodes
from gh_stream.results.reading import Results
from gh_stream.stats.grouping import first_rows, group

# By the name of a count: whether it is of episodes, and the warning.
_COUNTED = {
    "reused ids": (
        True,
        "Episodes that came under the ids of an earlier one, and differ from it, count as new: {}. "
        "Any that are the same in every value are taken for repeats. Give each start of a game a "
        "`run_id` of its own.",
    ),
    "merged": (
        True,
        "Episodes are of matches that began again after their result, and each such id counts as "
        "one match: {}. Give each game played a `match_id` of its own.",
    ),
    "clashes": (
        False,
        "Records under the ids of earlier play, which do not repeat it, are left out: "
        "{}. Give each game played a `match_id` of its own.",
    ),
    "rejected": (False, "Records were rejected: {}. `gh-stream dead-letters` lists them."),
    "dropped": (False, "Recorders dropped steps or decisions before they came here: {}."),
    "late": (False, "Records that came after their successors are left out: {}."),
}
_ROWS_CHECKED = 1_000
_SHOWN_AS_COUNTS = ("rejected", "dropped", "late")


def live_warnings(results: Results, counts: Counter[str]) -> list[Note]:
    """Cautions come first."""
    found = [*_of_counts(counts)]
    for game, keys in groupby(sorted(results.versions), itemgetter(0)):
        agents = [agent for _, agent in keys]
        texts = list(spelled_alike(agents))
        if DEFAULT_NAME in agents and len(agents) > 1:
            texts.append(
                f"In {game}, some records name no agent and count as `default`. If its name is "
                "missing there, an agent's episodes are split in two."
            )
        if len(agents) > 1:
            texts += _of_pairs(results.latest(game, _ROWS_CHECKED))
        found += (Note(text, games=(game,)) for text in texts)
    return cautions_first(found)


def spelled_alike(agents: Iterable[str]) -> Iterator[str]:
    spellings: dict[str, str] = {}
    for name in sorted(agents):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        other = spellings.setdefault(plain, name)
        if other != name:
            yield f"{other!a} and {name!a} are spelled alike, and count as two agents."


def played_apart(matches: int) -> str:
    return (
        "Agents that share a match or episode id count as having played each other, yet in "
        f"{matches:,} such matches both won or both lost. If they played apart, matchups and "
        "ratings are wrong: map their `agent` column to `run_id` too."
    )


def _of_counts(counts: Counter[str]) -> Iterator[Note]:
    scored = max(counts["steps"], counts["episodes"]) + counts["decisions"]
    for name, (is_of_episodes, words) in _COUNTED.items():
        total = counts["episodes"] if is_of_episodes else scored + counts[name]
        is_grave = counts[name] >= MUCH * total
        # A rejected step may have been a result.
        is_grave |= name == "rejected" and are_many(counts[name], counts["episodes"])
        if counts[name] and (is_grave or name not in _SHOWN_AS_COUNTS):
            text = words.format(f"{counts[name]:,} of {total:,}")
            yield Note(text, is_grave, "input" if name in _SHOWN_AS_COUNTS else "ids")
    if counts["redealt"]:
        yield Note(
            "Matches of decisions that came under the id of an earlier one, with other roles, "
            f"count as new: {counts['redealt']:,}. Give each start of a game a `run_id` of its own."
        )
    if counts["further roles"]:
        yield Note(
            "Players whom only `role` tells from another in their match count as episodes of their "
            f"own: {counts['further roles']:,}. If one player changes its role, give it an "
            "`episode_id` that is not the `match_id`."
        )


def _of_pairs(rows: Episodes) -> Iterator[str]:
    """For two agents that nothing but an id puts in one match."""
    decided = np.flatnonzero(np.isin(rows.points, (0, 1)))
    matches = group(rows.match)
    decided = decided[np.bincount(matches)[matches[decided]] == 2]
    for column in (rows.opponent, rows.role, rows.team):
        decided = decided[column[decided] == ""]
    pairs = group(matches[decided])
    first = decided[first_rows(pairs)[pairs]]
    is_second = rows.agent[decided] != rows.agent[first]
    are_alike = (rows.points[decided] == rows.points[first])[is_second]
    if 0 < are_alike.sum() < len(are_alike):
        yield played_apart(int(are_alike.sum()))
