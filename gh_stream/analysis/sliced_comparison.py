"""Two agents compared within each slice, such as on each map."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.comparison import comparison_of
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import Comparison
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.results.episodes import Episodes
from gh_stream.results.slices import left_out, slices_of
from gh_stream.scoring.catalog import Catalog


class SliceComparison(NamedTuple):
    labels: dict[str, str]
    comparison: Comparison


def compare_slices(
    league: League, names: tuple[str, str], rule: ComparisonConfig, catalog: Catalog
) -> tuple[list[SliceComparison], list[str]]:
    """The comparisons, which share the rule's error rate, and warnings of what they leave out."""
    by, limit = league.config.slices, league.config.limits.slices
    episodes, own = league.episodes, _labelled(league, names)
    slices = slices_of(own, by, limit)
    rule = replace(rule, error_rate=rule.error_rate / max(len(slices), 1))
    comparisons = []
    for labels, rows in slices:
        within = episodes.take(np.isin(episodes.match, own.match[rows]))
        head_to_head = HeadToHead(League(league.game, within, catalog, None), *names, rule)
        found = comparison_of(head_to_head, True, None)
        labelled = [replace(row, labels=labels) for row in found.rows]
        comparisons.append(SliceComparison(labels, replace(found, rows=labelled)))
    return comparisons, [f"{text} ({league.game})." for text in left_out(own, by, limit)]


def _labelled(league: League, names: tuple[str, str]) -> Episodes:
    """The episodes that give the matches their labels: where both played, the first's."""
    episodes = league.episodes
    first, second = (episodes.agent == name for name in names)
    return episodes.take(first | (second & ~np.isin(episodes.match, episodes.match[first])))
