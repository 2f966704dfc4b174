"""`comparisons` and `watch`: which verdicts are kept up to date, and how strict they are."""

from typing import Annotated, Literal

import msgspec

from gh_stream.config.section import Section
from gh_stream.records.identity import Name

Positive = Annotated[float, msgspec.Meta(gt=0, le=1e300)]
Unit = Literal["match", "run"]
SEATING = ("opponent", "role")
Band = Annotated[float, msgspec.Meta(ge=0, lt=0.5)]
DEFAULT_BAND = 0.05


class ComparisonConfig(Section):
    """Metrics are named `metric`, or `horizon.metric` where several horizons have one."""

    baseline: Name | None = None  # None: each checkpoint against the one before
    agent: Name = "*"  # a name, or a pattern with * and ?
    game: Name = "*"
    primary: str | None = None
    guardrails: list[str] = []  # metrics on which `worse` vetoes the verdict
    unit: Unit | None = None  # None: the run where runs differ beyond chance, else the match
    error_rate: Annotated[float, msgspec.Meta(ge=1e-12, le=0.5)] = 0.05
    margins: dict[str, Positive] = {}  # by metric; by default a tenth of a match's deviation
    # Of the agent's and the baseline's matches together, the share that the agent should get.
    expected_share: Annotated[float, msgspec.Meta(ge=1e-4, le=1 - 1e-4)] | None = None


class WatchConfig(Section):
    """Settings of the drop detector, the self-play flags and the feedback to training."""

    # Matches are compared only with matches that agree on these: `SEATING`, or any label.
    conditions: list[Name] = msgspec.field(default_factory=lambda: list(SEATING))
    covariates: list[Name] = []  # labels that hold a number which was known before the match
    # Labels such as `hero`, each with how far the score of a value may lie from the game's mean.
    balance: list[Name] | dict[Name, Band] = []
    matches_per_false_alarm: Annotated[int, msgspec.Meta(ge=100, le=10**12)] = 200_000
    drop_quiet_seconds: Positive = 3600.0  # a drop ends when its agent has not played for so long
    checkpoints: Name | None = None  # a pattern; by default, names such as ckpt-7 or v7
    metrics: list[str] = []  # diagnostic metrics that count all the same, in drops and standings
    agents_per_game: Annotated[int, msgspec.Meta(ge=2, le=500)] = 50
    horizon_weights: dict[str, Annotated[float, msgspec.Meta(ge=0, le=1e9)]] = {}  # by default 1

    @property
    def balance_bands(self) -> dict[str, float]:
        given = self.balance
        return given if isinstance(given, dict) else dict.fromkeys(given, DEFAULT_BAND)
