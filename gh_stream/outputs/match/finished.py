"""What a static page needs to show the matches that it links to."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from gh_stream.analysis.summary import Luck
from gh_stream.records.identity import MatchKey
from gh_stream.records.match_log import MatchLog
from gh_stream.results import Results
from gh_stream.stats.win_chance_model import WinChanceModel


@dataclass(frozen=True)
class FinishedMatches:
    """`read` is given each match with the step ids that matter in it."""

    results: Results
    read: Callable[[Mapping[MatchKey, Collection[int]]], Mapping[MatchKey, MatchLog]]
    models: Mapping[str, WinChanceModel]  # by game
    luck: Mapping[str, Luck]
