"""The slices in which an agent does worse than it does elsewhere, beyond chance."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import main_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import WeakSlice
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes, objects
from gh_stream.results.matches import Matches
from gh_stream.results.slices import Slice, label_column, slices_of
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import proven_changes
from gh_stream.stats.contrast import Contrast, contrast
from gh_stream.stats.estimate import MIN_MATCHES, estimate
from gh_stream.stats.grouping import group
from gh_stream.stats.outliers import outliers

# The chance of any false finding, shared by all slices of all agents. A live evaluator looks again
# and again, and so asks for more.
ERROR_RATE, LIVE_ERROR_RATE = 0.025, 0.001
_OUTSTANDING = 3.0  # a z-score


class SliceTest(NamedTuple):
    chance: float  # of a slice so bad, if it were like the rest
    found: WeakSlice


def weak_slices(tests: Sequence[SliceTest], is_live: bool) -> list[WeakSlice]:
    """The surest first. A combination is left out where one of its labels is weak alone."""
    most = (LIVE_ERROR_RATE if is_live else ERROR_RATE) / max(len(tests), 1)
    weak = [test.found for test in sorted(tests, key=lambda t: t.chance) if test.chance <= most]
    return [
        each
        for each in weak
        if not any(
            (other.game, other.agent) == (each.game, each.agent)
            and other.labels.items() < each.labels.items()
            for other in weak
        )
    ]


def slice_tests(league: League, agent: str) -> list[SliceTest]:
    """On the deciding metric, for each label alone and for their combinations."""
    config, played = league.config, league.played(agent)
    if not (measure := main_measure(league.measures, played, config)):
        return []
    episodes, seats, values = _current_seats(league, played, measure)
    units, tests = group(seats.game_played), []
    for names in dict.fromkeys([*((name,) for name in config.slices), tuple(config.slices)]):
        pools = league.pools(_blind_to(names, seats, episodes))
        slices = [
            each
            for each in slices_of(episodes, names, config.limits.slices)
            if len(np.unique(units[each.rows])) >= MIN_MATCHES
            and len(values) - len(each.rows) >= MIN_MATCHES
        ]
        gaps = _gaps(measure.merit * values, slices, pools, units)
        for (labels, rows), gap in zip(slices, gaps, strict=True):
            own = estimate(
                values[rows], np.ones(len(rows)), units=units[rows], bounds=measure.bounds
            )
            elsewhere = own.mean - measure.merit * gap.difference
            found = WeakSlice(
                game=league.game,
                agent=agent,
                labels=labels,
                horizon=measure.horizon,
                metric=measure.metric,
                mean=own.mean,
                ci=own.ci if gap.z < 0 else None,  # the others are never shown
                elsewhere=float(np.clip(elsewhere, *measure.bounds)),
                matches=own.size,
            )
            tests.append(SliceTest(NormalDist().cdf(gap.z), found))
    return tests


def _current_seats(
    league: League, played: Matches, measure: Measure
) -> tuple[Episodes, Matches, Floats]:
    """Each episode since the agent last changed, with its match and its value.

    One agent may hold several seats in a match, each with a hero of its own. A change must show
    within the slices, or a hard map that is played in one go would pass for one.
    """
    episodes = league.episodes
    has_value = episodes.scores[measure.definition][:, Sum.WEIGHT] > 0
    is_own = (episodes.agent == played.agent[0]) & np.isin(episodes.match, played.match)
    episodes = episodes.take(is_own & has_value)
    sums = episodes.scores[measure.definition]
    values = sums[:, Sum.WEIGHTED_VALUE] / sums[:, Sum.WEIGHT]
    seats = played.take(played.match.searchsorted(episodes.match))
    labels = (label_column(episodes, name) for name in league.config.slices)
    changes = proven_changes(values, group(league.pools(seats), *labels))
    rows = np.arange(max(changes, default=0), len(values))
    if not np.isfinite(measure.bounds).all():
        rows = np.delete(rows, outliers(values[rows]))
    return episodes.take(rows), seats.take(rows), values[rows]


def _gaps(values: Floats, slices: Sequence[Slice], pools: Ints, units: Ints) -> list[Contrast]:
    """Each slice against the rest. A few outstanding slices must not make all others weak."""
    place = np.full(len(values), -1)
    for at, each in enumerate(slices):
        place[each.rows] = at

    def among(rows: Bools) -> list[Contrast]:
        own, alike, related = values[rows], pools[rows], units[rows]
        return [contrast(own, place[rows] == at, alike, related) for at in range(len(slices))]

    gaps = among(np.ones(len(values), np.bool_))
    strong = [at for at, gap in enumerate(gaps) if gap.z > _OUTSTANDING]
    if 0 < 2 * len(strong) < len(slices):
        both = zip(gaps, among(~np.isin(place, strong)), strict=True)
        return [max(pair, key=lambda gap: gap.z) for pair in both]
    return gaps


def _blind_to(names: Sequence[str], seats: Matches, episodes: Episodes) -> Matches:
    """The seats without what is sliced by, which would leave a slice nothing like itself."""
    blank, labels = objects([""] * len(seats)), episodes.labels.tolist()
    return replace(
        seats,
        run_id=blank,
        role=blank if "role" in names else episodes.role,
        opponents=objects([()] * len(seats)) if "opponent" in names else seats.opponents,
        labels=objects({k: v for k, v in own.items() if k not in names} for own in labels),
    )
