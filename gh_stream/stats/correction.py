"""What judging every decision would give, estimated from the sample that was judged.

A judged decision counts with the judge's score. Any other counts with its rule score, plus the mean
change that the judge made to the sample. The error of that mean widens the row's interval.
"""

from collections.abc import Sequence
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats, Range
from gh_stream.records.judging import Judgement
from gh_stream.records.totals import DecisionSums

MIN_JUDGED = 5
# The spread of one imagined change, without which a few that happen to agree would seem certain.
_PRIOR_SPREAD = 0.3


class Correction(NamedTuple):
    sums: Floats  # of each match
    notes: tuple[str, ...]
    error: float  # half of a 95% interval for the mean, from the draw alone
    unknown: float  # the share of decisions for which too few were judged to stand
    judged: int  # how many decisions a judge has scored

    @property
    def standard_error(self) -> float:
        """Of the mean, from what the judge has not seen. An unknown score may be off by a half."""
        return hypot(self.error, self.unknown / 2) / 1.96

    def widen(self, mean: float, ci: Range) -> Range:
        """An interval over matches, with room for what the judge has not seen."""
        low = mean - hypot(mean - ci[0], self.error) - self.unknown * mean
        high = mean + hypot(ci[1] - mean, self.error) + self.unknown * (1 - mean)
        return (max(low, 0.0), min(high, 1.0)) if self.error or self.unknown else ci


class _Change(NamedTuple):
    """How far one judgement moves one decision's score."""

    match: int
    size: float
    chance: float


class _Tier:
    """One tier's changes to one row. `drawn` and `open_to` count each match's decisions."""

    def __init__(
        self, name: str, changes: list[_Change], drawn: list[int], open_to: list[int]
    ) -> None:
        self.name, self.judged = name, len(changes)
        matches = np.array([change.match for change in changes], np.int64)
        sizes = np.array([change.size for change in changes])
        chances = np.array([change.chance for change in changes])
        # A judgement can overtake the totals that count it.
        judged = np.bincount(matches, minlength=len(drawn))
        # Totals of version 1 count only those drawn.
        each_drawn = round(float(np.mean(1 / chances))) if changes else 1
        known = np.where(open_to, open_to, np.array(drawn) * each_drawn)
        unjudged = np.maximum(known - judged, 0)
        self.unjudged = int(unjudged.sum())
        answered = self.judged / max(sum(drawn), self.judged, 1)
        stands_for = 1 / (chances * answered) - 1  # other decisions
        self.extrapolates = np.count_nonzero(stands_for) >= MIN_JUDGED
        self.mean_change = self.error = 0.0
        if self.extrapolates:
            from scipy.special import stdtrit

            self.mean_change = float(np.average(sizes, weights=stands_for))
            size = stands_for.sum() ** 2 / (stands_for**2).sum()
            variance = np.average((sizes - self.mean_change) ** 2, weights=stands_for)
            variance += _PRIOR_SPREAD**2 / size
            spread = sqrt(variance * self.unjudged * (self.unjudged / size + 1))
            self.error = float(stdtrit(size, 0.975)) * spread
        self.sums = np.bincount(matches, sizes, len(drawn)) + unjudged * self.mean_change

    @property
    def unknown(self) -> int:
        return 0 if self.extrapolates else self.unjudged

    def note(self) -> str | None:
        if not self.unjudged:
            return None
        share = f"{self.judged} of {self.judged + self.unjudged} decisions"
        if self.extrapolates:
            return f"corrected by {self.name}, which scored {share}"
        return (
            f"not corrected by {self.name}, which scored {share}: "
            "the interval allows for any score of the rest"
        )


def correct(matches: Sequence[tuple[DecisionSums, Sequence[Judgement]]]) -> Correction:
    """For one row, from each match's sums and judgements."""
    judged = [(match, each) for match, (_, found) in enumerate(matches) for each in found]
    sums = [own for own, _ in matches]
    light = _Tier(
        "the light judge",
        [
            _Change(match, each.light_score - each.decision.score.overall, each.light_chance)
            for match, each in judged
            if each.light_score is not None
        ],
        [own.drawn_for_light for own in sums],
        [own.open_to_light for own in sums],
    )

    def score_before_panel(judgement: Judgement) -> float:
        """What the row counts for a decision after tier 2, whose call may have failed."""
        if judgement.light_score is None:
            return judgement.decision.score.overall + light.mean_change
        return judgement.light_score

    panel = _Tier(
        "the panel",
        [
            _Change(match, each.panel_score - score_before_panel(each), each.panel_chance)
            for match, each in judged
            if each.panel_score is not None and each.panel_chance is not None
        ],
        [own.drawn_for_panel for own in sums],
        [own.open_to_panel for own in sums],
    )
    decisions = max(sum(own.decisions for own in sums), 1)
    return Correction(
        np.array([own.rule_score for own in sums]) + light.sums + panel.sums,
        tuple(note for tier in (light, panel) if (note := tier.note())),
        hypot(light.error, panel.error) / decisions,
        max(light.unknown, panel.unknown) / decisions,
        len(judged),
    )
