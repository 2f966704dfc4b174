"""The configuration: one YAML file, one typed section for each part of the product."""

from math import inf
from typing import Annotated

import msgspec

from gh_stream.config.comparisons import ComparisonConfig, WatchConfig
from gh_stream.config.fields import FieldsConfig, MappingsConfig
from gh_stream.config.horizons import HorizonConfig, ZScore
from gh_stream.config.llm_judge import JudgeConfig
from gh_stream.config.rule_packs import DecisionsConfig
from gh_stream.config.section import Count, Section
from gh_stream.limits import MAX_SLICE_LABELS
from gh_stream.records.figures import Better
from gh_stream.records.identity import Name


class LimitsConfig(Section):
    open_episodes: Count = 100_000  # for each partition
    held_rows: Count = 500_000  # of matches that wait to be joined, for each partition
    finished_episodes: Count = 200_000  # remembered, so that a replay can't count them again
    # Of each agent, for verdicts, drops and ratings. See `results/memory.py`.
    kept_matches: Count = 5_000
    series: Count = 10_000  # of scores, differences and matchups, in one scrape of /metrics
    agents: Count = 1_000  # pairs of game and agent; the one that has been quiet longest retires
    slices: Count = 100  # of each agent; the most played are kept


class Config(Section):
    # None: short, mid and long, each with all of its metrics that the data can feed.
    horizons: list[HorizonConfig] | None = None
    # Columns of `extras` whose means are metrics of the last horizon, and which way is better.
    extras: list[Name] | dict[Name, Better] = []
    # Event flags whose rates are metrics of whole episodes, and which way is better.
    event_rates: list[Name] | dict[Name, Better] = []
    fields: FieldsConfig = {}
    mappings: MappingsConfig = []
    # How long a match that is joined from rows waits, after its last, for those that come late.
    late_seconds: Annotated[float, msgspec.Meta(ge=0, le=86_400)] = 10.0
    zscore: dict[str, ZScore] = {}  # by game
    rolling_matches: Count = 500
    block_steps: Count = 10_000
    abandon_after_seconds: Annotated[float, msgspec.Meta(gt=0)] = 300.0
    retire_after_days: Annotated[float, msgspec.Meta(gt=0)] | None = None  # an agent that is idle
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    decisions: DecisionsConfig = msgspec.field(default_factory=DecisionsConfig)
    judge: JudgeConfig = msgspec.field(default_factory=JudgeConfig)
    comparisons: list[ComparisonConfig] = []
    slices: Annotated[list[Name], msgspec.Meta(max_length=MAX_SLICE_LABELS)] = []  # labels
    # By game, the two scores that count as 0 and as 1 in an answer across games.
    reference_scores: dict[str, tuple[float, float]] = {}
    watch: WatchConfig = msgspec.field(default_factory=WatchConfig)
    limits: LimitsConfig = msgspec.field(default_factory=LimitsConfig)
    # Names of the horizons that this process scores, `decision` among them. None: all.
    only_horizons: list[str] | None = None

    @property
    def labels_in_use(self) -> list[str]:
        watch = self.watch
        return [*self.slices, *watch.conditions, *watch.covariates, *watch.balance]

    def __post_init__(self) -> None:
        for game, (low, high) in self.reference_scores.items():
            if not 0 < abs(high - low) < inf:
                raise ValueError(f"`reference_scores` of {game} must be two different numbers")
