"""What judging every ambiguous decision would give, estimated from the sample that was judged.

This is a difference estimator: the rule scores of all decisions, plus each sampled verdict's change
over its chance of being drawn. The sums are kept by match, so resampling matches takes in the
noise of the draw as well.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gh_stream.records.frame import Floats
from gh_stream.records.judging import Judgement
from gh_stream.records.totals import DecisionSums

MIN_VERDICTS = 30


class _Change(NamedTuple):
    """How far one verdict moves one decision's score."""

    match: int
    size: float
    chance: float


class _Tier:
    """One tier's verdicts on one row."""

    def __init__(self, name: str, changes: list[_Change], drawn: int) -> None:
        self.name = name
        self.changes = changes
        self.drawn = max(drawn, len(changes))  # a verdict can overtake the totals that count it
        self.extrapolates = len(changes) >= MIN_VERDICTS

    def weight(self, chance: float) -> float:
        """The number of decisions that a verdict stands for."""
        if self.extrapolates:
            return self.drawn / len(self.changes) / chance
        # A census is no sample: each verdict counts at once, for itself alone.
        return 1.0 if chance == 1 else 0.0

    def mean_change(self) -> float:
        sizes = [change.size for change in self.changes]
        return float(np.average(sizes, weights=[1 / change.chance for change in self.changes]))

    def note(self) -> str | None:
        answered = len(self.changes)
        left_out = any(self.weight(change.chance) == 0 for change in self.changes)
        if left_out:
            return f"not corrected by {self.name}: {answered} of the {MIN_VERDICTS} verdicts needed"
        if answered == self.drawn:
            return None
        if answered == 0:
            return f"not corrected by {self.name}: no verdict on the {self.drawn} drawn"
        rest = "they stand for the rest" if self.extrapolates else "the rest keep their scores"
        return f"{self.name} has scored {answered} of the {self.drawn} drawn; {rest}"


def corrected_sums(
    matches: Sequence[tuple[DecisionSums, Sequence[Judgement]]],
) -> tuple[Floats, tuple[str, ...]]:
    """Each match's corrected sum of scores for one row, and the row's notes."""
    verdicts = [(match, verdict) for match, (_, found) in enumerate(matches) for verdict in found]
    light = _Tier(
        "the light judge",
        [
            _Change(
                match, verdict.light_score - verdict.decision.score.overall, verdict.light_chance
            )
            for match, verdict in verdicts
            if verdict.light_score is not None
        ],
        drawn=sum(sums.drawn_for_light for sums, _ in matches),
    )
    assumed_change = light.mean_change() if light.extrapolates else 0.0

    def score_before_panel(verdict: Judgement) -> float:
        """What the row counts for a decision after tier 2, whose call may have failed."""
        if verdict.light_score is not None and light.weight(verdict.light_chance):
            return verdict.light_score
        return verdict.decision.score.overall + assumed_change

    panel = _Tier(
        "the panel",
        [
            _Change(match, verdict.panel_score - score_before_panel(verdict), verdict.panel_chance)
            for match, verdict in verdicts
            if verdict.panel_score is not None and verdict.panel_chance is not None
        ],
        drawn=sum(sums.drawn_for_panel for sums, _ in matches),
    )
    corrected = np.array([sums.rule_score for sums, _ in matches], dtype=np.float64)
    for tier in (light, panel):
        for change in tier.changes:
            corrected[change.match] += tier.weight(change.chance) * change.size
    return corrected, tuple(note for tier in (light, panel) if (note := tier.note()))
