"""A source of your own: the results of Go games, in SGF files. From the repository's root:

gh-stream report games/ --source examples.sgf_source:SgfSource
"""

import re

import pyarrow as pa

import gh_stream

OUTCOMES = {"B": ["win", "loss"], "W": ["loss", "win"], "0": ["draw"] * 2, "D": ["draw"] * 2}
# A bracket of the game's tree, or a property's name and its value.
TOKEN = re.compile(r"([()])|([A-Z]*+)\s*+\[((?:[^\\\]]|\\.)*+)\]?|[A-Z]+|\s+", re.DOTALL)


def games_in(text):
    """The first value of each property, for each game. A file may hold many."""
    tags, depth = {}, 0
    for token in TOKEN.finditer(text):
        bracket, name, value = token.groups()
        if name:
            tags.setdefault(name, re.sub(r"\\(.)", r"\1", value).strip())
        depth += {"(": 1, ")": -1}.get(bracket, 0)
        if bracket == ")" and depth <= 0:
            yield tags
            tags, depth = {}, 0
    if tags:  # the file was cut off
        yield tags


class SgfSource(gh_stream.Source):
    endings = (".sgf", ".sgfs")

    def read(self, file):
        rows = []
        for number, tags in enumerate(games_in(file.text()), 1):
            if not (tags.get("PB") and tags.get("PW")):
                yield file.rejection(f"game {number} does not name both players")
            elif (outcomes := OUTCOMES.get(tags.get("RE", "")[:1].upper())) is None:
                file.warn(f"{file} game {number} has no result, and is left out.")
            else:
                players = zip(("black", "white"), (tags["PB"], tags["PW"]), outcomes, strict=True)
                rows += [
                    {
                        "game": "go",
                        "match_id": f"{file.content_hash}/{number}",
                        "episode_id": role,
                        "role": role,
                        "agent": agent,
                        "outcome": outcome,
                        "labels": {"board": tags.get("SZ", "19")},
                    }
                    for role, agent, outcome in players
                ]
        yield pa.Table.from_pylist(rows)
