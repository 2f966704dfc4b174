"""Why an interval is wide, and what would narrow it."""

from math import ceil, isfinite, sqrt

import numpy as np

from gh_stream.analysis.findings.row_details import WideInterval
from gh_stream.analysis.findings.series import Series
from gh_stream.records.figures import Row
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.thresholds import MIN_MATCHES

_SHARE_OF_RANGE = 0.05
_SHARE_OF_SIZE = 0.1


def wide_interval(row: Row, measure: Measure, series: Series | None) -> WideInterval | None:
    """None where the interval is narrow, or there is none."""
    if row.ci is None:
        return None
    half_width = (row.ci[1] - row.ci[0]) / 2
    if isfinite(span := measure.bounds[1] - measure.bounds[0]):
        target = _SHARE_OF_RANGE * span
    else:
        # A share of a mean near 0 could never be reached, so the matches' spread is a floor.
        spread = half_width * sqrt(row.matches) / 1.96
        target = _SHARE_OF_SIZE * max(abs(row.mean), spread)
    if half_width <= target:
        return None
    share = _between_share(series) if series else None
    return WideInterval(
        half_width=half_width,
        target=target,
        more_matches=_rounded(row.matches * ((half_width / target) ** 2 - 1)),
        between_share=share,
        variance=None if share is None else "between matches" if share > 0.5 else "within matches",
    )


def _between_share(series: Series) -> float | None:
    """What an episode's two halves have in common is the episode's own level. The rest is noise."""
    if series.horizon.config.is_whole_episode:
        return 1.0
    early, late, paired = series.halves(series.steps.astype(np.float64))
    if paired.sum() < MIN_MATCHES:
        return None
    total = series.episode_means()[paired].var(ddof=1)
    between = np.cov(early[paired], late[paired])[0, 1]
    return float(np.clip(between / total, 0, 1)) if total > 0 else None


def _rounded(matches: float) -> int:
    """Up, to two digits: it is a rough figure."""
    unit: int = 10 ** max(len(str(ceil(matches))) - 2, 0)
    return ceil(matches / unit) * unit
