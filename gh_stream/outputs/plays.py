"""What a page needs from the table to name the play behind a figure."""

import re
from math import nan
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from gh_stream.outputs.match.review import MatchReview, review_of
from gh_stream.records.judging import DECISION_HORIZON, Judgement
from gh_stream.records.totals_batch import Sum
from gh_stream.results import drilldown
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.thresholds import MIN_WINDOWS

_JUDGEMENTS = 20
_REVIEWS = 10
_GROUPS = 24


class DecisionPlays(NamedTuple):
    """What lies behind a figure of decisions. Matches are listed where no decision can be."""

    decisions: list[drilldown.JudgedDecision]
    matches: list[drilldown.WorstMatch]
    judged: list[Judgement]


def decision_plays(
    episodes: Episodes, game: str, measure: Measure, count: int = 10
) -> DecisionPlays:
    """Of one agent's rows. A metric of windows has none."""
    if measure.horizon != DECISION_HORIZON:
        return DecisionPlays([], [], [])
    decisions = drilldown.worst_decisions(episodes, measure.metric, count)
    matches = [] if decisions else drilldown.worst_matches(episodes, game, measure, count)
    return DecisionPlays(decisions, matches, drilldown.latest_judgements(episodes, measure.metric))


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


def latest_reviews(episodes: Episodes, agent: str | None = None) -> list[MatchReview]:
    """Of whole matches, from the newest back."""
    reviewed = [
        episodes.match[row]
        for row in np.flatnonzero(episodes.judgements.astype(np.bool_))
        if agent in (None, episodes.agent[row])
        if any(each.ranks for each in episodes.judgements[row])
    ]
    latest = np.unique(reviewed)[::-1][:_REVIEWS]
    reviews = (review_of(episodes.take(episodes.match == match)) for match in latest)
    return [review for review in reviews if review]
