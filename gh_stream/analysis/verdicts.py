"""One agent against one baseline: a verdict for each metric, and the one that decides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gh_stream.analysis.deciding import (
    has_a_say,
    named_metrics,
    one_test_each,
    result_measure,
    shares,
)
from gh_stream.analysis.league import League
from gh_stream.analysis.pairing import Pairing, with_other_sides
from gh_stream.analysis.summary import ComparisonRow, Verdict
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.records.frame import Floats, Ints, Range
from gh_stream.records.identity import stable_hash
from gh_stream.results.matches import Matches
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.difference import Difference
from gh_stream.stats.estimate import Estimate, estimate
from gh_stream.stats.outliers import outliers, steady_deviation
from gh_stream.stats.runs import ByRun, runs_differ
from gh_stream.stats.sequence import MIN_PAIRS, ConfidenceSequence

DEFAULT_MARGIN = 0.1  # of one match's standard deviation: five points of a win rate near a half
_PAIRS_TO_SEE_A_RANGE = 100
_SPAN_IN_DEVIATIONS = 4
_PROVEN: dict[int, Verdict] = {1: "better", -1: "worse", 0: "different"}
_LARGEST = 1e100  # squares of larger sums would overflow


@dataclass
class Evidence:
    """What the paired matches say on one metric."""

    measure: Measure
    pairing: Pairing
    unit: str | None  # as the rule has it

    @cached_property
    def values(self) -> Floats:
        return self.pairing.matches.values(self.measure.definition)

    @cached_property
    def outliers(self) -> Ints:
        """Rows of `pairing.matches`. A metric with bounds has none."""
        if self.measure.bounds[1] - self.measure.bounds[0] < math.inf:
            return np.empty(0, np.int64)
        rows = np.flatnonzero(np.abs(self.values) < _LARGEST)
        rows = rows[outliers(self.values[rows])]
        # A tenth of an agent's matches or more is its level, and no glitch.
        sides = self.pairing.is_b.astype(np.int64)
        is_rare = 10 * np.bincount(sides[rows], minlength=2) <= np.bincount(sides, minlength=2)
        return np.r_[np.flatnonzero(np.abs(self.values) >= _LARGEST), rows[is_rare[sides[rows]]]]

    @cached_property
    def by_match(self) -> Difference | None:
        return Difference.of(self.pairing.samples(self.measure, self.outliers))

    @cached_property
    def by_run(self) -> ByRun | None:
        """None where the match is the unit."""
        if self.by_match is None or self.unit == "match":
            return None
        return ByRun(self.by_match) if self.unit == "run" or runs_differ(self.by_match) else None

    @property
    def difference(self) -> Difference | None:
        return self.by_run.difference if self.by_run else self.by_match

    @cached_property
    def sequence(self) -> ConfidenceSequence | None:
        return ConfidenceSequence(self.by_match) if self.by_match else None

    @cached_property
    def deviation(self) -> float:
        """Of one match from its own agent's mean."""
        sides = [self.values[self.rows_of(is_b)] for is_b in (False, True)]
        return math.sqrt(sum(steady_deviation(side) ** 2 for side in sides if len(side)) / 2)

    def rows_of(self, is_b: bool) -> Ints:
        """One agent's matches that have a value, and are no outliers."""
        own = (self.pairing.is_b == is_b) & ~np.isnan(self.values)
        own[self.outliers] = False
        return np.flatnonzero(own)

    def own(self, is_b: bool, seed: int) -> Estimate:
        """One agent's mean over all that it played."""
        rows = self.rows_of(is_b)
        sums, weights, windows = self.pairing.matches.scores[self.measure.definition][rows].T
        units, bounds = self.pairing.sample[rows], self.measure.bounds
        return estimate(sums, weights, units=units, windows=windows.sum(), bounds=bounds, seed=seed)

    def proof(self, error_rate: float) -> tuple[int, int | None]:
        """The side that is proven for A, and after how many matches. Runs must show it too."""
        side, matches = self.sequence.proof(error_rate) if self.sequence else (0, None)
        if side and self.by_run and not _is_beyond_zero(self.by_run.interval(error_rate), side):
            return 0, None
        return side, matches


class HeadToHead:
    """Only the matches since each agent last changed count."""

    def __init__(self, league: League, agent: str, baseline: str, rule: ComparisonConfig) -> None:
        self.league, self.names, self.rule = league, (agent, baseline), rule
        self.sides = with_other_sides(
            self._current(agent, baseline),
            self._current(baseline, agent),
            self.names,
            league.measures,
        )
        self.measures = [
            measure
            for measure in league.measures
            if all(side.scores[measure.definition][:, 1].any() for side in self.sides)
        ]
        self.pairing = self._pair()
        self.evidence = {m: Evidence(m, self.pairing, rule.unit) for m in self.measures}
        self.result = result_measure(self.measures, self.sides)

    @cached_property
    def deciding(self) -> list[Measure]:
        if primary := self.rule.primary:
            return [measure for measure in self.measures if measure.is_named(primary)]
        named = named_metrics(self.league.config)
        return [self.result] if self.result else [m for m in self.measures if has_a_say(m, named)]

    @cached_property
    def rows(self) -> dict[Measure, ComparisonRow]:
        rates = self._error_rates()
        return {m: self._row(self.evidence[m], rates[m]) for m in self.measures}

    def verdict(self) -> tuple[Verdict, Measure | None]:
        """With the metric that gave it."""
        for measure, row in self.rows.items():
            is_tolerated = abs(row.difference or 0.0) < (self._given_margin(measure) or 0.0)
            is_guardrail = any(map(measure.is_named, self.rule.guardrails))
            if is_guardrail and row.verdict == "worse" and not is_tolerated:
                return "worse", measure
        found = {self.rows[measure].verdict: measure for measure in reversed(self.deciding)}
        if "better" in found and "worse" in found:
            return "different", None
        order: tuple[Verdict, ...] = ("worse", "better", "different", "undecided", "equivalent")
        return next(((each, found[each]) for each in order if each in found), ("undecided", None))

    def _given_margin(self, measure: Measure) -> float | None:
        margins = self.rule.margins
        return margins.get(f"{measure.horizon}.{measure.metric}") or margins.get(measure.metric)

    def _current(self, agent: str, other: str) -> Matches:
        own = self.league.current(agent)
        before = own.order < self.league.changed_at(other)
        before[before] = [other in names for names in own.opponents[before]]
        return own.take(~before) if before.any() else own

    def _pair(self) -> Pairing:
        """By seed, unless that leaves so many matches without a partner that it tells less."""
        conditions = self.league.config.watch.conditions
        paired = Pairing(*self.sides, conditions)
        twins = paired.is_paired & ~paired.met
        measure = result_measure(self.measures, self.sides) or next(iter(self.measures), None)
        # Episodes that only share an id may be rivals, whose luck is opposite: they stay paired
        # unless they are few.
        least = 0.05 if all(paired.matches.seed[twins]) else 2
        if not measure or not twins.any() or (~paired.used).sum() <= least * twins.sum():
            return paired

        def width(pairing: Pairing) -> float:
            sequence = Evidence(measure, pairing, None).sequence
            ends = sequence.interval(self.rule.error_rate) if sequence else None
            return ends[1] - ends[0] if ends else math.inf

        return min(Pairing(*self.sides, conditions, by_seed=False), paired, key=width)

    def _error_rates(self) -> dict[Measure, float]:
        twin, most = one_test_each(self.measures, self.sides), 0.75 if self.rule.primary else 0.9
        found = shares(dict.fromkeys(twin.values()), {twin[m] for m in self.deciding}, most)
        # Once old matches are let go, the test starts anew again and again, and pays for that.
        played = [self.league.played(name) for name in self.names]
        kept = self.league.config.limits.kept_matches
        restarts = max(((own.turn[0] - 1) / kept for own in played if len(own)), default=0)
        return {m: found[twin[m]] * self.rule.error_rate / (1 + float(restarts)) ** 2 for m in twin}

    def _row(self, evidence: Evidence, error_rate: float) -> ComparisonRow:
        measure, found, sequence = evidence.measure, evidence.difference, evidence.sequence
        seed = stable_hash(self.league.config.seed, measure.horizon, measure.metric)
        a, b = evidence.own(False, seed), evidence.own(True, seed)
        ci = sequence_ci = None
        if evidence.by_run:
            ci, sequence_ci = evidence.by_run.interval(), evidence.by_run.interval(error_rate)
        elif found and sequence:
            ci, sequence_ci = found.interval(measure.bounds, seed), sequence.interval(error_rate)
        margin = self._given_margin(measure)
        if not margin and sequence and sequence.pairs >= MIN_PAIRS:
            margin = DEFAULT_MARGIN * evidence.deviation
        notes = [] if ci else ["too few matches for an interval" if found else "no common ground"]
        side, decided_after = evidence.proof(error_rate)
        needed = None
        if side and (not ci or _is_beyond_zero(ci, side)):
            verdict = _PROVEN[side * measure.merit]
        else:
            verdict, needed = _level_or_open(evidence, ci, margin or 0.0, error_rate)
            if side and verdict == "undecided":
                notes.append("a difference was proven, but later matches have narrowed it")
        return ComparisonRow(
            game=self.league.game,
            horizon=measure.horizon,
            metric=measure.metric,
            difference=found.value if found else None,
            ci=ci,
            paired=bool(found and np.mean(self.pairing.is_paired[self.pairing.used]) >= 0.5),
            intervals_overlap=a.ci[0] <= b.ci[1] and b.ci[0] <= a.ci[1] if a.ci and b.ci else None,
            verdict=verdict,
            decided_after=decided_after if verdict in ("better", "worse") else None,
            matches_needed=needed,
            matches=int(sequence.matches[-1]) if sequence else 0,
            sequence_ci=sequence_ci,
            error_rate=error_rate,
            margin=margin or None,
            agent_mean=found.mean_a if found else a.mean,
            baseline_mean=found.mean_b if found else b.mean,
            unit=measure.unit,
            better=measure.better,
            primary=measure.is_named(self.rule.primary or ""),
            notes=tuple(notes),
        )


def _level_or_open(
    evidence: Evidence, ci: Range | None, margin: float, error_rate: float
) -> tuple[Verdict, int | None]:
    """`equivalent`, or `undecided` with about how many more matches it takes."""
    sequence, bounds = evidence.sequence, evidence.measure.bounds
    if not sequence or sequence.pairs < MIN_PAIRS:
        return "undecided", None
    span, growth = bounds[1] - bounds[0], 0.0
    if span == math.inf:
        span = _SPAN_IN_DEVIATIONS * evidence.deviation
        growth = _PAIRS_TO_SEE_A_RANGE / sequence.pairs
    if not sequence.is_within(margin, span, error_rate):
        growth = sequence.growth_needed(margin, span, error_rate) or 0.0
    elif growth <= 1 and ci and max(map(abs, ci)) < margin and not len(evidence.outliers):
        return "equivalent", None
    if growth <= 1 or evidence.by_run:  # more matches of the same runs would not help
        return "undecided", None
    return "undecided", math.ceil(float(f"{(growth - 1) * sequence.matches[-1]:.2g}"))


def _is_beyond_zero(ends: Sequence[float] | None, side: int) -> bool:
    return bool(ends) and all(end * side > 0 for end in ends or ())
