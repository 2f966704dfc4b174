"""What the judge made of a whole match, put together from its players' rows."""

from statistics import fmean
from typing import NamedTuple

from gh_stream.records.identity import MatchKey
from gh_stream.records.judging import Answer, RankedPlayer
from gh_stream.results.episodes import Episodes


class MatchReview(NamedTuple):
    match: MatchKey
    answers: list[Answer]
    criteria: list[str]
    players: list[tuple[RankedPlayer, float]]  # with its mean, best first; none if the call failed


def review_of(rows: Episodes) -> MatchReview | None:
    """Of the rows of one match. None where the judge has not answered."""
    parts = [each for own in rows.judgements for each in own if each.ranks]
    if not parts:
        return None
    ranked = [player for part in parts for player in part.ranks if player.scores]
    criteria = list(dict.fromkeys(name for player in ranked for name in player.scores))
    players = [(player, fmean(player.scores.values())) for player in ranked]
    players.sort(key=lambda pair: -pair[1])
    return MatchReview(parts[0].decision.episode.match, parts[0].answers, criteria, players)
