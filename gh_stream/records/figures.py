"""The figures that users see: `/v1/report` and `report --format json`."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from gh_stream.records.judging import Judgement
from gh_stream.records.notes import Note

Better = Literal["higher", "lower"] | None


class WindowLengths(msgspec.Struct, frozen=True):
    min: int
    mean: float
    max: int


class Row(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    game: str
    agent: str
    role: str = ""  # overall rows have none
    labels: dict[str, str] = {}  # of its slice; overall rows have none
    horizon: str
    metric: str
    mean: float
    ci: tuple[float, float] | None
    windows: int
    matches: int
    unit: str
    better: Better
    method: Literal["bootstrap", "wilson"] | None  # what made `ci`
    window_lengths: WindowLengths | None  # decisions have none
    notes: tuple[str, ...] = ()  # where there is no interval, the last says why

    @property
    def is_overall(self) -> bool:
        return not self.role and not self.labels


class InputCounts(msgspec.Struct, kw_only=True):
    steps: int = 0
    duplicates: int = 0
    late: int = 0
    rejected: int = 0
    dropped: int = 0  # by recorders, before they reached the evaluator
    non_finite: int = 0
    clock_reversals: int = 0
    episodes: int = 0
    open: int = 0
    abandoned: int = 0
    unmapped: int = 0  # records that fit no mapping
    without_agent: int = 0  # rows whose player never got an agent


class RiskRate(msgspec.Struct, frozen=True):
    """How many of an agent's decisions of one kind had a risk flag."""

    game: str
    agent: str
    metric: str
    flag: str
    count: int
    decisions: int
    rate: float
    ci: tuple[float, float] | None


class Audit(msgspec.Struct, frozen=True):
    """An agent whose rule scores the judge finds far off. The means are of those judged."""

    game: str
    agent: str
    metric: str
    judged: int
    rules: float
    judge: float
    examples: list[Judgement]


class CascadeCounts(msgspec.Struct, kw_only=True):
    """Counts of decisions, not of calls."""

    decisions: int = 0
    ambiguous: int = 0
    light: int = 0
    panel: int = 0
    failed: int = 0
    queued: int = 0  # drawn for the judge, and not yet answered
    unscored: int = 0  # their match's roles never came
    mode: Literal["rules only", "rules and judge"] = "rules only"
    risk_flags: dict[str, int] = {}
    panel_agreement: float | None = None  # mean
    rule_disagreement: float | None = None  # mean distance of a light verdict from the rule score
    matches_reviewed: int = 0
    prompt_tokens: int = 0  # that the judge's answers took, stored ones included
    completion_tokens: int = 0
    trouble: str = ""  # why the judge gives no answers now
    risk_rates: list[RiskRate] = []
    audits: list[Audit] = []

    @property
    def has_work(self) -> bool:
        """Whether the rules or the judge have had anything to score."""
        return bool(self.decisions or self.matches_reviewed or self.queued or self.failed)


class Report(msgspec.Struct, kw_only=True):
    rows: list[Row] = []
    input: InputCounts = msgspec.field(default_factory=InputCounts)
    cascade: CascadeCounts = msgspec.field(default_factory=CascadeCounts)
    notes: list[Note] = []
    warnings: list[str] = []  # the notes as text

    def __post_init__(self) -> None:
        self.warnings = list(map(str, self.notes))

    def with_notes(self, first: Iterable[Note]) -> "Report":
        return Report(
            rows=self.rows, input=self.input, cascade=self.cascade, notes=[*first, *self.notes]
        )
