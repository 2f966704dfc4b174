"""Learning curves as users see them."""

from typing import Literal

import msgspec

from gh_stream.records.figures import Better
from gh_stream.records.frame import Range


class LearningPoint(msgspec.Struct, kw_only=True, frozen=True):
    training_step: int  # the median of its matches'
    mean: float
    ci: Range | None
    matches: int
    runs: int
    checkpoint: str | None = None  # the agent that played most of them, on a curve of several


class LearningEvent(msgspec.Struct, kw_only=True, frozen=True):
    kind: Literal["improved", "collapsed"]
    training_step: int  # where the new level began
    before: float
    after: float
    active: bool = False  # a collapse that has not recovered
    run_id: str | None = None  # where the run is the unit


class LearningCurve(msgspec.Struct, kw_only=True, frozen=True):
    game: str
    agent: str  # of checkpoints, a pattern such as ckpt-*
    checkpoints: tuple[str, ...] = ()
    horizon: str
    metric: str
    better: Better
    main: bool  # the metric that decides; only its curve has events
    unit: Literal["match", "run"]
    runs: int
    best: int | None = None  # the training step of the best point, if the metric has a say
    best_mean: float | None = None  # these two allow for the luck that made it the best
    best_ci: Range | None = None
    events: list[LearningEvent] = []
    points: list[LearningPoint]
    notes: tuple[str, ...] = ()

    @property
    def has_collapsed(self) -> bool:
        return any(event.active for event in self.events)
