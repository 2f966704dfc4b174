"""Two agents compared within each slice, such as on each map. The slices share the error rate."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.comparison import comparison_of
from gh_stream.analysis.league import League
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.summary import Comparison
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.results.slices import left_out, slices_of


class SliceComparison(NamedTuple):
    labels: dict[str, str]
    comparison: Comparison


def compare_slices(
    league: League, names: tuple[str, str], rule: ComparisonConfig, ratings: Ratings | None
) -> tuple[list[SliceComparison], list[str]]:
    """The comparisons, and warnings of what they leave out."""
    by, limit = league.config.slices, league.config.limits.slices
    whole = Pairing.of(league, names, rule.unit)
    samples = whole.samples

    # Where both played in a match, the first's labels are the match's.
    is_labelled = whole.is_first & samples.is_recorded
    is_labelled |= samples.is_recorded & ~np.isin(samples.match, samples.match[is_labelled])
    matches, episodes = (
        samples.match[is_labelled],
        league.episodes.take(samples.episode[is_labelled]),
    )
    slices = slices_of(episodes, by, limit)
    rule = replace(rule, error_rate=rule.error_rate / max(len(slices), 1))

    comparisons = []
    for labels, rows in slices:
        pairing = whole.only(np.isin(samples.match, matches[rows]))
        found = comparison_of(HeadToHead(league, *names, rule, pairing, ratings), True, None)
        labelled = [replace(row, labels=labels) for row in found.rows]
        comparisons.append(SliceComparison(labels, replace(found, rows=labelled)))
    return comparisons, [f"{text} ({league.game})." for text in left_out(episodes, by, limit)]
