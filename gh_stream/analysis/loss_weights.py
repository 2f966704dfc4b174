"""Each horizon's standing against the baseline on one scale, and loss weights to match."""

import math
from collections import defaultdict
from statistics import NormalDist

import numpy as np

from gh_stream.analysis.deciding import has_a_say, named_metrics
from gh_stream.analysis.summary import WinChance
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.analysis.win_chance import STANDS_FOR_HORIZON
from gh_stream.records.feedback import Feedback, HorizonStanding
from gh_stream.records.frame import Floats, Range
from gh_stream.scoring.catalog import Measure

_LEAST_NEED = 0.05  # a horizon that is far ahead is still trained
_ROUNDING = 1e-9


def feedback_of(head_to_head: HeadToHead, chance: WinChance | None = None) -> Feedback | None:
    """Metrics count once they have an interval, so that a few matches do not steer training."""
    config, pairing = head_to_head.league.config, head_to_head.pairing
    horizon_weights, named = config.watch.horizon_weights, named_metrics(config)
    by_horizon: defaultdict[str, list[list[float]]] = defaultdict(list)
    counted = _counted([m for m, row in head_to_head.rows.items() if row.ci], named, chance)
    for measure, row in head_to_head.rows.items():
        if row.ci and row.difference is not None and measure in counted:
            leads = [measure.merit * lead for lead in (row.difference, *row.ci[:: measure.merit])]
            least = max(_ROUNDING * abs(row.agent_mean), 1e-300)
            deviation = max(head_to_head.deviation(measure), least)
            by_horizon[measure.horizon].append([_standing(lead, deviation) for lead in leads])
    weights = np.array([horizon_weights.get(horizon, 1.0) for horizon in by_horizon])
    if not weights.any():
        return None
    # Each row is a standing and its two ends. A mean of ends is wide enough for any correlation.
    standings = np.array([np.mean(rows, axis=0) for rows in by_horizon.values()])
    needs = weights * np.maximum(1 - standings[:, 0], _LEAST_NEED)
    composite = np.average(standings, axis=0, weights=weights)
    return Feedback(
        game=head_to_head.league.game,
        agent=head_to_head.names[0],
        baseline=head_to_head.names[1],
        matches=pairing.match_count(pairing.is_first),
        composite=float(composite[0]),
        ci=_ends(composite),
        horizons=[
            HorizonStanding(
                horizon=horizon, standing=float(row[0]), ci=_ends(row), loss_weight=float(weight)
            )
            for horizon, row, weight in zip(by_horizon, standings, needs / needs.sum(), strict=True)
        ],
    )


def _counted(measures: list[Measure], named: list[str], chance: WinChance | None) -> list[Measure]:
    """Win chance that has skill stands for its horizons of windows, beside the named metrics."""
    standing_in = [
        measure
        for measure in measures
        if chance and chance.has_skill
        if measure.metric in STANDS_FOR_HORIZON and not measure.whole_episode
    ]
    covered = {measure.horizon for measure in standing_in}
    return standing_in + [
        measure
        for measure in measures
        if has_a_say(measure, named)
        if measure.horizon not in covered or any(map(measure.is_named, named))
    ]


def _standing(lead: float, deviation: float) -> float:
    """The chance that one match of the agent beats one of the baseline, were both normal."""
    return NormalDist().cdf(lead / deviation / math.sqrt(2))


def _ends(row: Floats) -> Range:
    return float(row[1]), float(row[2])
