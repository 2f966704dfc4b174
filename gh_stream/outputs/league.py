"""A league in words and tables: its rings, its Nash mixture, and ratings over training."""

from collections.abc import Iterator, Sequence

from gh_stream.analysis.summary import EloDifference, RatingCurve, SelfPlay, Summary
from gh_stream.outputs.document import Block, Heading, Table, TableColumn
from gh_stream.outputs.numbers import number, span

_MOST_NAMED = 6
_POINTS_SHOWN = 9
_TRENDS = {
    "rising": "{} is still rising",
    "flat": "{} has levelled off",
    "falling": "{} is falling",
    "unknown": "It is not yet known whether {} is rising",
}


def league_of(summary: Summary, game: str) -> SelfPlay | None:
    return next((each for each in summary.self_play if each.game == game), None)


def leading_ring(league: SelfPlay) -> tuple[str, ...] | None:
    """The ring that leaves no best agent: one whose members are part of a Nash mixture."""
    mixed = {agent for agent, weight in league.nash.items() if 0 < weight < 1}
    return next((ring for ring in league.cycles if mixed.intersection(ring)), None)


def ring_words(ring: Sequence[str]) -> str:
    """
    >>> ring_words(["paper", "rock", "scissors"])
    'paper beats rock beats scissors beats paper'
    """
    return " beats ".join([*ring, ring[0]])


def ring_headline(league: SelfPlay, ring: Sequence[str]) -> str:
    parts = [f"{agent} {weight:.0%}" for agent, weight in league.nash.items() if weight >= 0.005]
    more = f" and {len(parts) - _MOST_NAMED} more" if len(parts) > _MOST_NAMED else ""
    return (
        f"No agent is best, as they form a ring: {ring_words(ring)}. "
        f"The Nash mixture is {', '.join(parts[:_MOST_NAMED])}{more}"
    )


def leading_curve(league: SelfPlay) -> RatingCurve | None:
    """That of the strongest agent that learns while it plays."""
    rated = {rating.agent for rating in league.ratings}
    moving = (curve for curve in league.rating_curves if curve.agent in rated)
    return max(moving, key=lambda curve: curve.points[-1].elo, default=None)


def rating_headline(curve: RatingCurve) -> str:
    """Its figure is over the span that its words are of. It has no full stop."""
    trend = _TRENDS[curve.trend].format(curve.agent)
    if curve.fall:
        again = ", and is rising again" * (curve.trend == "rising")
        fall = f"{_elo(curve.fall)} since its best, at training step {curve.fell_from:,}"
        return f"{curve.agent} has fallen{again}: {fall}"
    if curve.trend == "falling" or (curve.trend == "rising" and curve.gain.difference <= 0):
        return f"{trend}: {_elo(curve.recent_gain)} since training step {curve.recent_from:,}"
    if curve.trend == "flat" and curve.gain.ci[0] <= 0:
        trend = f"{curve.agent} is not rising"
    return f"{trend}: {_elo(curve.gain)} since training step {curve.points[0].training_step:,}"


def rating_sentence(curve: RatingCurve) -> str:
    first, last = curve.points[0], curve.points[-1]
    return (
        f"{curve.agent} went from {number(first.elo, 0)} Elo at step {first.training_step:,} to "
        f"{number(last.elo, 0)} at step {last.training_step:,}. Its trend is {curve.trend}: "
        f"{_elo(curve.recent_gain)} since step {curve.recent_from:,}."
    )


def rating_table(curve: RatingCurve, most: int | None = None) -> Table:
    """With `most`, only so many points, evenly spread."""
    points = curve.points
    if most and len(points) > most:
        points = [points[round(at * (len(points) - 1) / (most - 1))] for at in range(most)]
    columns = [TableColumn(title, "number") for title in ("training step", "Elo", "95% interval")]
    rows = [[f"{p.training_step:,}", number(p.elo, 0), span(p.ci, 0)] for p in points]
    return Table(columns, rows)


def rating_blocks(
    league: SelfPlay, most: int | None = None, in_detail: bool = False
) -> Iterator[Block]:
    for curve in league.rating_curves[:most]:
        yield Heading(f"{league.game} / {curve.agent}: Elo in training", 3)
        yield rating_table(curve, None if in_detail else _POINTS_SHOWN)


def _elo(gain: EloDifference) -> str:
    ends = span(gain.ci, 0, signed=True)
    return f"{number(gain.difference, 0, signed=True)} Elo (95% interval {ends})"
