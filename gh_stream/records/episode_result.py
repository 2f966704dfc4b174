"""An ended episode, as the topic `results` and `GET /v1/episodes` give it."""

from typing import Literal

import msgspec


class EpisodeResult(msgspec.Struct, gc=False):
    """One ended episode. It is sent again if it changes: of those with one `id`, keep the last.

    Times are Unix seconds. `time` is when it began by its own timestamps, or else when the
    evaluator last heard of it. `metrics` has its mean on each metric that gave it a value.
    """

    id: str
    time: float | None
    game: str
    run_id: str | None
    match_id: str | None
    agent: str
    episode_id: str | None
    player: str | None
    opponent: str | None
    role: str | None
    team: str | None
    seed: str | None
    training_step: int | None
    began_at: float | None
    ended_at: float | None
    steps: int | None
    status: Literal["ended", "abandoned"]
    outcome: Literal["win", "draw", "loss"] | None
    forfeit: bool
    rank: int | None
    labels: dict[str, str]
    metrics: dict[str, float]
