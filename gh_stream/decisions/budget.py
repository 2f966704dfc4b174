"""Which decisions go to the LLM judge. The same ones on every run, in every process."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.records.identity import stable_hash
from gh_stream.records.judging import DecisionScore, Review
from gh_stream.stats.thresholds import MIN_JUDGED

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


def chances(score: DecisionScore, config: JudgeConfig) -> tuple[float, float]:
    """Of tier 2 and of the panel, which sees only what tier 2 has seen."""
    if not config.is_on:
        return 0.0, 0.0
    if not is_ambiguous(score):
        return min(config.audit, config.budget), 0.0
    high_impact = score.impact is not None and round(score.impact, _DECIMALS) > HIGH_IMPACT
    return config.budget, min(config.panel_budget, config.budget) * high_impact


def draw(decision_id: str, score: DecisionScore, config: JudgeConfig) -> Draw | None:
    """None where the rule score stands alone."""
    light, panel = chances(score, config)
    if not light or (lot := _lot(decision_id)) >= light:
        return None
    return Draw(light, panel if lot < panel else None)


def draws_match(match_id: str, config: JudgeConfig) -> bool:
    return config.reviews_matches and _lot(match_id) < config.match_budget


def drawing_all(config: JudgeConfig) -> JudgeConfig:
    """For `judge.calls`: every decision is a candidate, and `spend` chooses among them."""
    return replace(config, budget=float(config.budget > 0), audit=1.0, panel_budget=0.0)


def spend(reviews: Sequence[Review], calls: int) -> list[Review]:
    """As many reviews as there are calls: whole matches first, as each speaks of all its players.

    A row's error falls with the root of its own sample, whatever the row's size. So each row
    first gets the few that correct it, the largest rows first, and the rest are dealt out evenly.
    """
    rows: defaultdict[tuple[str, str, str], list[int]] = defaultdict(list)
    for at in sorted(range(len(reviews)), key=lambda at: _lot(reviews[at].decision.id)):
        decision = reviews[at].decision
        rows[decision.episode.game, decision.episode.agent, decision.metric].append(at)
    turns = {
        at: (0, _lot(reviews[at].decision.id), key)
        if reviews[at].players
        else (max(place, MIN_JUDGED), -len(row), key)
        for key, row in rows.items()
        for place, at in enumerate(row, 1)
    }
    return [reviews[at] for at in sorted(sorted(turns, key=turns.__getitem__)[:calls])]


def _lot(decision_id: str) -> float:
    """Uniform on [0, 1). It takes 53 bits, since all 64 could round up to 1."""
    return (stable_hash("budget", decision_id) >> 11) / 2**53
