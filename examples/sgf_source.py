"""A source of your own: the results of Go games, one SGF file a game. From the repository's root:

gh-stream report games/ --source examples.sgf_source:SgfSource
"""

import re

import pyarrow as pa

import gh_stream

OUTCOMES = {"B": ["win", "loss"], "W": ["loss", "win"], "0": ["draw"] * 2, "D": ["draw"] * 2}


class SgfSource(gh_stream.Source):
    endings = (".sgf",)

    def read(self, file):
        with file.open() as content:
            tags = dict(re.findall(r"\b(PB|PW|RE|SZ)\[(.*?)\]", content.read().decode()))
        if "PB" not in tags or "PW" not in tags:
            yield file.rejection("the game does not name both players")
        elif (outcomes := OUTCOMES.get(tags.get("RE", "")[:1])) is None:
            file.warn(f"{file} has no result, and is left out.")
        else:
            yield pa.table(
                {
                    "game": ["go"] * 2,
                    "match_id": [file.content_hash] * 2,
                    "episode_id": ["black", "white"],
                    "role": ["black", "white"],
                    "agent": [tags["PB"], tags["PW"]],
                    "outcome": outcomes,
                    "labels": [{"board": tags.get("SZ", "19")}] * 2,
                }
            )
