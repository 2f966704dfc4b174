"""What judging every decision would give, estimated from the sample that was judged.

A judged decision counts with the judge's score. Any other counts with its rule score, plus the mean
change that the judge made to the sample. The error of that mean widens the row's interval.

A row with too few judgements borrows from those of the game's other agents. So on one metric a tier
corrects every agent or none, and their means can be ranked together.
"""

from collections.abc import Sequence
from math import hypot, sqrt
from typing import NamedTuple, Self

import numpy as np

from gh_stream.records.frame import Floats, Range
from gh_stream.records.judging import Judgement
from gh_stream.records.totals import DecisionSums
from gh_stream.stats.judge_bias import Bias, Changes
from gh_stream.stats.thresholds import JUDGED_PRIOR_SPREAD, MIN_JUDGED


class Correction(NamedTuple):
    sums: Floats  # of each match
    notes: tuple[str, ...]
    error: float  # half of a 95% interval for the mean, from the draw alone
    is_judged: bool  # whether the sums are on a judge's scale, and not on that of the rules

    @property
    def standard_error(self) -> float:
        """Of the mean, from what the judge has not seen."""
        return self.error / 1.96

    def widen(self, mean: float, ci: Range) -> Range:
        """An interval over matches, with room for what the judge has not seen."""
        low, high = mean - hypot(mean - ci[0], self.error), mean + hypot(ci[1] - mean, self.error)
        return (max(low, 0.0), min(high, 1.0)) if self.error else ci


class _Change(NamedTuple):
    """How far one judgement moves one decision's score."""

    match: int
    size: float
    chance: float


class TierBiases(NamedTuple):
    """Each tier's bias on one metric of one game. None for a tier that has scored too few."""

    light: Bias | None = None
    panel: Bias | None = None

    @classmethod
    def of(cls, agents: Sequence[Sequence[Judgement]]) -> Self:
        """From each agent's judgements."""

        def weighted(changes: list[_Change]) -> Changes:
            sizes = np.array([change.size for change in changes])
            return Changes(sizes, 1 / np.array([change.chance for change in changes]))

        light = Bias.among([weighted(_light_changes([own])) for own in agents])
        usual = light.mean if light else 0.0
        return cls(light, Bias.among([weighted(_panel_changes([own], usual)) for own in agents]))


class _Tier:
    """One tier's changes to one row. `drawn` and `open_to` count each match's decisions."""

    def __init__(
        self, changes: list[_Change], drawn: list[int], open_to: list[int], bias: Bias | None
    ) -> None:
        self.judged = len(changes)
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
        sample = Changes(sizes[stands_for > 0], stands_for[stands_for > 0])

        all_were_drawn = bool(changes) and bool((chances == 1).all())
        self.has_enough = len(sample.sizes) >= MIN_JUDGED
        self.corrects = (
            self.has_enough or bias is not None or (all_were_drawn and not self.unjudged)
        )
        self.mean_change = self.error = 0.0
        if self.has_enough:
            size = sample.effective_size
            within = sample.variance + JUDGED_PRIOR_SPREAD**2 / size
            self._extrapolate(Bias(sample.mean, within / size, within, self.judged), size)
        elif bias:
            self._extrapolate(bias.given(sample), bias.judged)
        changed = np.bincount(matches, sizes, len(drawn)) + unjudged * self.mean_change
        self.sums = changed * (self.corrects or all_were_drawn)

    def _extrapolate(self, bias: Bias, freedom: float) -> None:
        from scipy.special import stdtrit

        self.mean_change = bias.mean
        variance = self.unjudged**2 * bias.variance + self.unjudged * bias.within
        self.error = float(stdtrit(freedom, 0.975)) * sqrt(variance)

    def note(self, name: str) -> str | None:
        if not self.unjudged:
            return None
        share = f"{self.judged} of {self.judged + self.unjudged} decisions"
        if self.has_enough:
            return f"corrected by {name}, which scored {share}"
        if self.corrects:
            return f"corrected by what {name} made of all agents, as it scored few of these"
        return f"not corrected by {name}, which has scored under {MIN_JUDGED} such decisions in all"


def correct(
    matches: Sequence[tuple[DecisionSums, Sequence[Judgement]]], biases: TierBiases
) -> Correction:
    """For one row, from each match's sums and judgements."""
    sums, judgements = [own for own, _ in matches], [found for _, found in matches]
    light = _Tier(
        _light_changes(judgements),
        [own.drawn_for_light for own in sums],
        [own.open_to_light for own in sums],
        biases.light,
    )
    panel = _Tier(
        _panel_changes(judgements, light.mean_change),
        [own.drawn_for_panel for own in sums],
        [own.open_to_panel for own in sums],
        biases.panel,
    )
    decisions = max(sum(own.decisions for own in sums), 1)
    return Correction(
        np.array([own.rule_score for own in sums]) + light.sums + panel.sums,
        tuple(filter(None, [light.note("the light judge"), panel.note("the panel")])),
        hypot(light.error, panel.error) / decisions,
        light.corrects or panel.corrects,
    )


def _light_changes(matches: Sequence[Sequence[Judgement]]) -> list[_Change]:
    return [
        _Change(match, each.light_score - each.decision.score.overall, each.light_chance)
        for match, judgements in enumerate(matches)
        for each in judgements
        if each.light_score is not None
    ]


def _panel_changes(matches: Sequence[Sequence[Judgement]], light_change: float) -> list[_Change]:
    """From the light judge's score. Where that call failed, from the corrected rule score."""

    def score_before(judgement: Judgement) -> float:
        if judgement.light_score is None:
            return judgement.decision.score.overall + light_change
        return judgement.light_score

    return [
        _Change(match, each.panel_score - score_before(each), each.panel_chance)
        for match, judgements in enumerate(matches)
        for each in judgements
        if each.panel_score is not None and each.panel_chance is not None
    ]
