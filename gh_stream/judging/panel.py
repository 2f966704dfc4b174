"""Who is asked about a decision, and the judgement that their answers make."""

from itertools import cycle
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from gh_stream.config.llm_judge import PANEL_SIZE, rubric_hash
from gh_stream.records.judging import Answer, Judgement, Review, Tier

QUORUM = 2  # one member alone is no second opinion


class JudgeCall(NamedTuple):
    """One call that a decision is due."""

    tier: Tier
    model: str
    number: int = 0  # tells apart the panel's seats, which one model may hold


def calls_for(review: Review, model: str, panel_models: list[str]) -> list[JudgeCall]:
    seats = [JudgeCall("match" if review.players else "light", model)]
    if review.panel_chance is not None:
        members = zip(range(PANEL_SIZE), cycle(panel_models or [model]))
        seats += [JudgeCall("panel", member, number) for number, member in members]
    return seats


def make_judgement(review: Review, answers: list[Answer]) -> Judgement:
    """Failed answers stay in it, each with its model and its cause."""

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
        ranks=[
            replace(
                player, scores={o.expert: o.by_player[player.name] for o in answers[0].opinions}
            )
            for player in review.players
        ],
        rubric_hash=rubric_hash(review.rubric) if review.players else "",
    )
