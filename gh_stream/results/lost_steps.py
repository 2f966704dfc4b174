"""An episode that is known to have lost steps keeps its windows, and has no value as a whole."""

from collections.abc import Iterator, Sequence

import numpy as np

from gh_stream.results.episodes import Episodes
from gh_stream.results.table import ResultsTable
from gh_stream.scoring.catalog import Catalog

_NO_VALUE = "have no whole-episode values, such as a return or a result"


def void_partial_episodes(table: ResultsTable, rows: Sequence[int], catalog: Catalog) -> None:
    """Of the match that has these rows. One block that is not whole voids its whole episode."""
    columns = table.columns
    partial = {(columns.agent[r], columns.episode_id[r]) for r in rows if not columns.whole[r]}
    at = [row for row in rows if (columns.agent[row], columns.episode_id[row]) in partial]
    columns.whole[at] = columns.forfeit[at] = columns.from_team[at] = False
    columns.points[at] = columns.rank[at] = np.nan
    columns.course[at] = b""
    for horizon in catalog.horizons_of(table.game):
        for definition in horizon.definitions if horizon.config.is_whole_episode else ():
            if definition in columns.scores:
                columns.scores[definition][at] = 0


def why_not_whole(episodes: Episodes) -> Iterator[str]:
    parts = {len(each) for each in episodes.parts[~episodes.whole & (episodes.block == 0)]}
    if parts - {0, 1}:
        yield (
            f"Episodes whose steps went to several partitions {_NO_VALUE}. Key each message by "
            "its match. Adding partitions also splits the matches that are then running"
        )
    if not episodes.whole.all() and (not parts or parts & {0, 1}):
        yield (
            f"Episodes that lost steps, which came too late to be put in order, {_NO_VALUE}. "
            "Send each episode's steps in order, from one sender"
        )
