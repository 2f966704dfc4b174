"""Who is asked about a decision, and the verdict that their answers make."""

from itertools import cycle
from statistics import median
from typing import Literal, NamedTuple

from gh_stream.config.llm_judge import PANEL_SIZE
from gh_stream.records.judging import Answer, Judgement, Review

Tier = Literal["light", "panel"]

QUORUM = 2  # one member alone is no second opinion


class JudgeCall(NamedTuple):
    """One call that a decision is due."""

    tier: Tier
    model: str
    number: int = 0  # tells apart the panel's seats, which one model may hold


def calls_for(review: Review, model: str, panel_models: list[str]) -> list[JudgeCall]:
    seats = [JudgeCall("light", model)]
    if review.panel_chance is not None:
        members = zip(range(PANEL_SIZE), cycle(panel_models or [model]))
        seats += [JudgeCall("panel", member, number) for number, member in members]
    return seats


def make_verdict(review: Review, answers: list[Answer]) -> Judgement:
    """Failed answers stay in the verdict, each with its model and its cause."""

    def scores(tier: Tier) -> list[float]:
        return [each.score for each in answers if each.tier == tier and each.score is not None]

    light, panel = scores("light"), scores("panel")
    decided = len(panel) >= QUORUM
    return Judgement(
        decision=review.decision,
        light_chance=review.light_chance,
        panel_chance=review.panel_chance,
        light_score=light[0] if light else None,
        panel_score=median(panel) if decided else None,
        agreement=1 - (max(panel) - min(panel)) if decided else None,
        answers=answers,
    )
