"""The slices in which an agent does worse than it does elsewhere, beyond chance."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import main_measure
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import WeakSlice
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes, objects
from gh_stream.results.matches import Matches
from gh_stream.results.slices import slices_of
from gh_stream.stats.contrast import contrast
from gh_stream.stats.estimate import MIN_MATCHES, estimate
from gh_stream.stats.grouping import group
from gh_stream.stats.outliers import outliers

# The chance of any false finding, shared by all slices of all agents. A live evaluator looks again
# and again, and so asks for more.
ERROR_RATE, LIVE_ERROR_RATE = 0.025, 0.001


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
    config, played = league.config, league.current(agent)
    if not (measure := main_measure(league.measures, played, config)):
        return []
    episodes = league.episodes
    has_value = episodes.scores[measure.definition][:, Sum.WEIGHT] > 0
    episodes = episodes.take(
        (episodes.agent == agent) & has_value & np.isin(episodes.match, played.match)
    )
    sums = episodes.scores[measure.definition]
    values = sums[:, Sum.WEIGHTED_VALUE] / sums[:, Sum.WEIGHT]
    if not np.isfinite(measure.bounds).all():
        kept = np.delete(np.arange(len(values)), outliers(values))
        episodes, values = episodes.take(kept), values[kept]
    # A row for each seat, as one agent may hold several in a match, each with a hero of its own.
    seats = played.take(played.match.searchsorted(episodes.match))
    units, tests = group(seats.game_played), []
    for names in dict.fromkeys([*((name,) for name in config.slices), tuple(config.slices)]):
        pools = league.pools(_blind_to(names, seats, episodes))
        for labels, rows in slices_of(episodes, names, config.limits.slices):
            inside = np.zeros(len(values), np.bool_)
            inside[rows] = True
            if min(len(np.unique(units[side])) for side in (inside, ~inside)) < MIN_MATCHES:
                continue
            gap = contrast(values, inside, pools, units)
            own = estimate(
                values[rows], np.ones(len(rows)), units=units[rows], bounds=measure.bounds
            )
            found = WeakSlice(
                game=league.game,
                agent=agent,
                labels=labels,
                horizon=measure.horizon,
                metric=measure.metric,
                mean=own.mean,
                ci=own.ci,
                elsewhere=float(np.clip(own.mean - gap.difference, *measure.bounds)),
                matches=own.size,
            )
            tests.append(SliceTest(NormalDist().cdf(measure.merit * gap.z), found))
    return tests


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
