"""What a page needs from the table to name the play behind a figure."""

import re
from math import nan
from pathlib import PurePath

import numpy as np

from gh_stream.records.judging import Judgement
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.thresholds import MIN_WINDOWS

_JUDGEMENTS = 20
_GROUPS = 24


def run_names(episodes: Episodes) -> dict[str, str]:
    """For each run that is known only by a hash, the name of its file."""
    origins = dict(zip(episodes.run_id.tolist(), episodes.origin.tolist(), strict=True))
    return {
        run: PurePath(place[1]).name
        for run, origin in origins.items()
        if re.fullmatch("[0-9a-f]{12,}", run)
        if (place := re.fullmatch(r"(.+) (?:line|row) \d+", origin))
    }


def match_count(episodes: Episodes) -> int:
    return len(np.unique(episodes.match))


def means_by_match(episodes: Episodes, measure: Measure, seed: int) -> list[tuple[float, ...]]:
    """One agent's matches in consecutive groups: each one's middle, mean, low and high."""
    episodes = episodes.take(episodes.scores[measure.definition][:, Sum.WEIGHT] > 0)
    turns = np.unique(episodes.turn)
    points: list[tuple[float, ...]] = []
    for own in np.array_split(turns, min(max(len(turns) // MIN_WINDOWS, 1), _GROUPS)):
        found = episodes.take(np.isin(episodes.turn, own)).estimate(measure, seed)
        points.append((float(own.mean()), found.mean, *(found.ci or (nan, nan))))
    return points


def latest_judgements(episodes: Episodes, agent: str | None = None) -> list[Judgement]:
    """Of single decisions, from the newest match back."""
    own = episodes.judgements if agent is None else episodes.judgements[episodes.agent == agent]
    return [each for of_row in own for each in of_row if not each.ranks][::-1][:_JUDGEMENTS]
