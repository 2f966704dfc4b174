"""Findings as users see them in `report --format json`."""

from typing import Literal

import msgspec

from gh_stream.records.frame import Range
from gh_stream.results.drilldown import JudgedDecision


class Lengths(msgspec.Struct, kw_only=True, frozen=True):
    quartiles: tuple[int, int, int, int, int]  # from the shortest to the longest
    histogram: list[tuple[int, int, int]]  # shortest, longest, windows
    two_peaks: tuple[int, int] | None


class CurvePoint(msgspec.Struct, kw_only=True, frozen=True):
    starts: tuple[int, int]  # its windows begin after so many steps of their episodes
    middle: float  # of those windows, on average
    mean: float
    ci: Range | None
    windows: int
    matches: int


class Fade(msgspec.Struct, kw_only=True, frozen=True):
    """Late against early, in the same episodes."""

    early: float
    late: float
    ci: Range  # of late minus early
    matches: int
    fades: bool
    from_step: int | None  # an estimate, where it fades


class Correlation(msgspec.Struct, kw_only=True, frozen=True):
    """Spearman's, with a whole-episode metric."""

    horizon: str
    metric: str
    value: float
    ci: Range
    matches: int
    reading: Literal["agree", "disagree", "related", "unclear"]


class WideInterval(msgspec.Struct, kw_only=True, frozen=True):
    half_width: float
    target: float
    more_matches: int  # to reach the target
    between_share: float | None  # of the variance; None where it can't be split
    variance: Literal["within matches", "between matches"] | None


class Example(msgspec.Struct, kw_only=True, frozen=True):
    run_id: str
    match_id: str
    episode_id: str
    first_step: int | None  # None in a log that keeps no steps
    last_step: int | None
    value: float


class RowDetails(msgspec.Struct, kw_only=True):
    """What lies behind one overall row."""

    game: str
    agent: str
    horizon: str
    metric: str
    sampled_windows: int | None = None  # set where there were too many to keep them all
    zero_share: float | None = None  # of the windows, those that score exactly 0
    lengths: Lengths | None = None
    curve: list[CurvePoint] = []
    fade: Fade | None = None
    correlations: list[Correlation] = []
    wide_interval: WideInterval | None = None
    worst: list[Example] = []
    typical: list[Example] = []
    worst_decisions: list[JudgedDecision] = []
