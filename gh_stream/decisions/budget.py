"""Which decisions go to the LLM judge. The same ones on every run, in every process."""

from typing import NamedTuple

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DecisionScore

AMBIGUOUS_CORRECTNESS = (0.2, 0.8)  # both ends are outside
HIGH_IMPACT = 0.5
_DECIMALS = 9  # rules add up steps, and 0.7 + 0.1 must count as 0.8


class Draw(NamedTuple):
    """The chances with which a drawn decision was drawn."""

    light_chance: float
    panel_chance: float | None  # None where it stops at tier 2


def is_ambiguous(score: DecisionScore) -> bool:
    low, high = AMBIGUOUS_CORRECTNESS
    return score.correctness is not None and low < round(score.correctness, _DECIMALS) < high


def draw(decision_id: str, score: DecisionScore, config: JudgeConfig) -> Draw | None:
    """None where the rule score stands alone."""
    if config.url is None or not is_ambiguous(score):
        return None
    lot = _lot(decision_id)
    if lot >= config.budget:
        return None
    # The panel sees only what tier 2 has seen, so its chance can't be above that tier's.
    panel_chance = min(config.panel_budget, config.budget)
    high_impact = score.impact is not None and round(score.impact, _DECIMALS) > HIGH_IMPACT
    return Draw(config.budget, panel_chance if high_impact and lot < panel_chance else None)


def _lot(decision_id: str) -> float:
    """Uniform on [0, 1). It takes 53 bits, since all 64 could round up to 1."""
    return (stable_hash("budget", decision_id) >> 11) / 2**53
