"""Figures under the keys that TensorBoard and Weights & Biases show them by."""

from collections.abc import Iterable

from gh_stream.records.figures import Row
from gh_stream.records.frame import Range


def scalars_of(name: str, value: float, ci: Range | None) -> dict[str, float]:
    """
    >>> scalars_of("elo", 1600, (1550, 1650))
    {'gh_stream/elo': 1600, 'gh_stream_interval/elo/low': 1550, 'gh_stream_interval/elo/high': 1650}
    """
    ends = zip(("low", "high"), ci or (), strict=False)
    return {f"gh_stream/{name}": value} | {f"gh_stream_interval/{name}/{s}": e for s, e in ends}


def row_scalars(rows: Iterable[Row], agent: str) -> dict[str, float]:
    """Of the agent's overall rows."""
    scalars: dict[str, float] = {}
    for row in rows:
        if row.agent == agent and row.is_overall:
            scalars |= scalars_of(f"{row.horizon}/{row.metric}", row.mean, row.ci)
    return scalars
