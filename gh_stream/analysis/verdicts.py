"""One agent against one baseline: a verdict for each metric, and the one that decides.

Each verdict is that of `stats.evidence` on the two agents' samples, unless a doubt withholds it.
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from gh_stream.analysis.deciding import (
    has_a_say,
    named_metrics,
    one_test_each,
    result_measure,
    shares,
)
from gh_stream.analysis.doubts import Reading, doubts_about
from gh_stream.analysis.early_self import early_self
from gh_stream.analysis.league import League
from gh_stream.analysis.levels import is_training
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.plain_results import plain_result, slope_error
from gh_stream.analysis.ratings import Ratings
from gh_stream.analysis.summary import ComparisonRow, Doubt, PlainResult, Verdict
from gh_stream.config.comparisons import ComparisonConfig
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.results.rows import row_seed
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE
from gh_stream.stats.estimate import Estimate, work_out
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.extremes import winsorized
from gh_stream.stats.restart import last_change
from gh_stream.stats.sequence import MIN_PAIRS
from gh_stream.stats.thresholds import (
    DECIDING_SHARE,
    DEFAULT_MARGIN,
    MIN_LUCK_MATCHES,
    PRIMARY_SHARE,
)

_PROVEN: dict[int, Verdict] = {1: "better", -1: "worse", 0: "different"}
_SPAN_IN_DEVIATIONS = 4  # how far a metric with no bounds is taken to stray


class HeadToHead:
    """Where the difference between the two has changed, only the matches since then count.

    A learner's early matches may be left out too, as `early_self` says.
    """

    def __init__(
        self,
        league: League,
        agent: str,
        baseline: str,
        rule: ComparisonConfig,
        pairing: Pairing | None = None,
        ratings: Ratings | None = None,
    ) -> None:
        """A `pairing` holds only some of their matches, such as those on one map."""
        self.league, self.names, self.rule = league, (agent, baseline), rule
        self.ratings = ratings
        self._evidence: dict[Measure, Evidence | None] = {}
        self._deviations: dict[Measure, float] = {}
        self.all_time = pairing or Pairing.of(league, self.names, rule.unit)
        self._read(self.all_time)

        evidence = self._deciding_evidence()
        self.early_self = (
            early_self(self.pairing, self.names, evidence, ratings) if evidence else None
        )
        if self.early_self:
            self._read(self.pairing.only(~self.early_self.samples))

        evidence = self._evidence_of_change()
        may_wander = not any(is_training(league.played(name)) for name in self.names)
        self.since = last_change(evidence, league.is_timed, may_wander) if evidence else None
        if self.since is not None:
            self._read(self.pairing.only(self.pairing.samples.moment >= self.since))

    def _deciding_evidence(self) -> Evidence | None:
        return self.evidence(self.deciding[0]) if len(self.deciding) == 1 else None

    def _evidence_of_change(self) -> Evidence | None:
        """As `_deciding_evidence`, but for the end of a run that was stopped in mid-play."""
        samples, evidence = self.pairing.samples, self._deciding_evidence()
        if evidence is None or not samples.is_at_stop.any():
            return evidence
        (measure,) = self.deciding
        weights = self.pairing.weights(measure) * samples.shows_change(measure)
        return self.evidence_of(Reading(measure, samples.sums(measure), weights))

    def between_them(self) -> "HeadToHead":
        """The same, on the matches that they played against each other."""
        if self.all_time.as_rivals.all():
            return self
        pairing = self.all_time.only(self.all_time.as_rivals)
        return HeadToHead(self.league, *self.names, self.rule, pairing, self.ratings)

    def _read(self, pairing: Pairing) -> None:
        self.pairing, self._evidence, self._deviations = pairing, {}, {}
        self.measures = [
            measure
            for measure in self.league.measures
            if all(pairing.weights(measure)[side].any() for side in pairing.sides)
        ]
        self._with_luck: dict[Measure, Evidence] = {}
        for measure in self.measures:
            if measure.definition in pairing.samples.luck_parts:
                self._weigh_luck(measure)
        self._sides = [pairing.samples.plain.take(side) for side in pairing.sides]
        self.result = result_measure(self.measures, self._sides)
        named = named_metrics(self.league.config)
        if primary := self.rule.primary:
            self.deciding = [measure for measure in self.measures if measure.is_named(primary)]
        elif self.result:
            self.deciding = [self.result]
        else:
            self.deciding = [measure for measure in self.measures if has_a_say(measure, named)]

    def _weigh_luck(self, measure: Measure) -> None:
        """Luck stays in where that is surer, as when both play the same seeds and one logs it."""
        lucky = self.pairing.with_luck_in(measure)
        reading = Reading(measure, lucky.samples.sums(measure), lucky.weights(measure))
        with_luck, without = self.evidence_of(reading), self.evidence(measure)
        if not with_luck or not without:
            return
        if without.units.paired.error.value < with_luck.units.paired.error.value:
            self._with_luck[measure] = with_luck
        else:
            self.pairing, self._evidence[measure] = lucky, with_luck

    def evidence(self, measure: Measure) -> Evidence | None:
        """None where the two have no like matches with a value."""
        if measure not in self._evidence:
            sums, weights = self.pairing.samples.sums(measure), self.pairing.weights(measure)
            self._evidence[measure] = self.evidence_of(Reading(measure, sums, weights))
        return self._evidence[measure]

    def evidence_of(self, reading: Reading) -> Evidence | None:
        measure, sums, weights, unit = reading
        design = replace(self.pairing.design, unit=unit) if unit else self.pairing.design
        keys = ((self.league.numbers.get(name, NONE), measure.definition) for name in self.names)
        corrections = filter(None, map(self.league.corrections.get, keys))
        judges_error = math.hypot(*(each.standard_error for each in corrections))
        evidence = Evidence.of(design, sums, weights, judges_error)
        if evidence and (of_slopes := slope_error(self.pairing.samples, measure, evidence)):
            return Evidence.of(design, sums, weights, math.hypot(judges_error, of_slopes))
        return evidence

    @cached_property
    def rows(self) -> dict[Measure, ComparisonRow]:
        own = {measure: self._own_estimates(measure) for measure in self.measures}
        work_out(each for pair in own.values() for each in pair)
        return {measure: self._row(measure, *own[measure]) for measure in self.measures}

    @cached_property
    def doubts(self) -> dict[Measure, list[Doubt]]:
        """For each metric, why its verdict is withheld or can't be reached."""
        found = {}
        for measure in self.measures:
            if evidence := self.evidence(measure):
                judge = partial(self._judge, measure)
                found[measure] = doubts_about(
                    self.pairing, self.names, measure, evidence, judge, "undecided"
                )
        return found

    def verdict(self) -> tuple[Verdict, Measure | None]:
        """The verdict of the whole comparison, and the metric that gave it."""
        for measure, row in self.rows.items():
            is_tolerated = abs(row.difference or 0.0) < (self._given_margin(measure) or 0.0)
            is_guardrail = any(map(measure.is_named, [*self.rule.guardrails, UNFINISHED_RATE]))
            if is_guardrail and row.verdict == "worse" and not is_tolerated:
                return "worse", measure

        found = {self.rows[measure].verdict: measure for measure in reversed(self.deciding)}
        if "better" in found and "worse" in found:
            return "different", None
        order: tuple[Verdict, ...] = ("worse", "better", "different", "undecided", "equivalent")
        return next(((each, found[each]) for each in order if each in found), ("undecided", None))

    def deviation(self, measure: Measure) -> float:
        """The standard deviation of one match about its own agent's mean, for scale."""
        if measure not in self._deviations:
            sides = (winsorized(side.having(measure).values(measure)) for side in self._sides)
            self._deviations[measure] = math.hypot(*map(_deviation, sides)) / math.sqrt(2)
        return self._deviations[measure]

    def _judge(self, measure: Measure, reading: Reading) -> tuple[str, str]:
        """A reading's verdict, at the error rate of the metric that it is another reading of."""
        is_plain = reading.measure == measure and reading.unit is None
        is_plain = is_plain and np.array_equal(reading.weights, self.pairing.weights(measure))
        evidence = self.evidence(measure) if is_plain else self.evidence_of(reading)
        if evidence is None:
            return "undecided", "no like matches are left"
        verdict, _ = self._plain_verdict(reading.measure, evidence, self._error_rates[measure])
        (agent, baseline), contrast = self.names, evidence.contrast
        means = f"{agent} has {contrast.first_mean:.4g} and {baseline} {contrast.second_mean:.4g}"
        subject = agent if verdict in ("better", "worse") else "the verdict"
        return verdict, f"{means}, and {subject} would be {verdict}"

    def _plain_verdict(
        self, measure: Measure, evidence: Evidence, error_rate: float
    ) -> tuple[Verdict, int | None]:
        """Before any doubt. With it, after how many matches a side was proven."""
        if matches := evidence.proof(error_rate):
            return _PROVEN[int(np.sign(evidence.contrast.difference)) * measure.merit], matches
        margin, sequence = self._margin(measure, evidence), evidence.sequence
        if margin and sequence.is_within(margin, self._span(measure), error_rate):
            return "equivalent", None
        return "undecided", None

    def _given_margin(self, measure: Measure) -> float | None:
        margins = self.rule.margins
        return margins.get(f"{measure.horizon}.{measure.metric}") or margins.get(measure.metric)

    def _margin(self, measure: Measure, evidence: Evidence) -> float | None:
        """A metric with no bounds has only a margin that the user gave: any edge may matter."""
        if evidence.sequence.pairs < MIN_PAIRS:
            return None
        if (given := self._given_margin(measure)) or not np.isfinite(measure.bounds).all():
            return given
        return DEFAULT_MARGIN * self.deviation(measure) or None

    def _span(self, measure: Measure) -> float:
        low, high = measure.bounds
        return (
            high - low if high - low < math.inf else _SPAN_IN_DEVIATIONS * self.deviation(measure)
        )

    @cached_property
    def _error_rates(self) -> dict[Measure, float]:
        twin = one_test_each(self.measures, self._sides)
        most = PRIMARY_SHARE if self.rule.primary else DECIDING_SHARE
        found = shares(dict.fromkeys(twin.values()), {twin[m] for m in self.deciding}, most)

        # Once old matches are let go, the test starts anew again and again, and pays for that.
        restarts = max(map(self.league.let_go, self.names)) / self.league.config.limits.kept_matches
        return {m: found[twin[m]] * self.rule.error_rate / (1 + restarts) ** 2 for m in twin}

    def _own_estimates(self, measure: Measure) -> list[Estimate]:
        seed, game = self.league.config.seed, self.league.game
        return [
            side.estimate(measure, row_seed(seed, game, name, "", measure))
            for name, side in zip(self.names, self._sides, strict=True)
        ]

    def _row(self, measure: Measure, first: Estimate, second: Estimate) -> ComparisonRow:
        error_rate, evidence = self._error_rates[measure], self.evidence(measure)
        overlap = None
        if first.ci and second.ci:
            overlap = first.ci[0] <= second.ci[1] and second.ci[0] <= first.ci[1]
        row = partial(
            ComparisonRow,
            game=self.league.game,
            horizon=measure.horizon,
            metric=measure.metric,
            intervals_overlap=overlap,
            error_rate=error_rate,
            unit=measure.unit,
            better=measure.better,
            primary=measure.is_named(self.rule.primary or ""),
        )
        if evidence is None:
            return row(
                difference=None,
                ci=None,
                sequence_ci=None,
                margin=None,
                decided_after=None,
                matches_needed=None,
                paired=False,
                verdict="undecided",
                matches=0,
                agent_mean=first.mean,
                baseline_mean=second.mean,
                notes=("no common ground",),
            )

        contrast, doubts = evidence.contrast, self.doubts[measure]
        has_interval = first.has_interval and second.has_interval
        ci = evidence.interval(measure.bounds) if has_interval else None
        verdict, decided_after = self._plain_verdict(measure, evidence, error_rate)
        if decided_after and measure in self._with_luck:
            # Until luck could be used, only the results with their luck in could prove it.
            sooner = self._with_luck[measure].proof(error_rate) or MIN_LUCK_MATCHES
            counted = min(contrast.counts(evidence.units.match.clusters))
            decided_after = max(decided_after, min(sooner, MIN_LUCK_MATCHES, counted))
        notes = [] if ci else ["too few matches for an interval"]
        if doubts:
            verdict = "undecided"
            notes += (f"in doubt: {doubt.kind.replace('_', ' ')}" for doubt in doubts)
        matches = min(contrast.counts(evidence.units.match.clusters))
        is_open = verdict == "undecided" and not doubts
        is_paired = contrast.has_both_sides(evidence.units.paired.clusters)
        return row(
            difference=contrast.difference,
            ci=ci,
            paired=bool(is_paired[evidence.units.paired.clusters].mean() >= 0.5),
            verdict=verdict,
            decided_after=decided_after if verdict in ("better", "worse") else None,
            matches_needed=self._matches_needed(measure, evidence, matches) if is_open else None,
            matches=matches,
            sequence_ci=evidence.safe_interval(error_rate),
            margin=self._margin(measure, evidence) or self._given_margin(measure),
            agent_mean=contrast.first_mean,
            baseline_mean=contrast.second_mean,
            plain=self._plain_result(measure, evidence),
            notes=tuple(notes),
        )

    def _plain_result(self, measure: Measure, evidence: Evidence) -> PlainResult | None:
        samples, design = self.pairing.samples, self.pairing.design
        if measure.definition not in samples.plain_scores:
            return None
        plain = Evidence.of(design, samples.plain.sums(measure), self.pairing.weights(measure))
        return plain_result(samples, measure, evidence, plain) if plain else None

    def _matches_needed(self, measure: Measure, evidence: Evidence, matches: int) -> int | None:
        """About how many more a side would decide it. More of the same few runs would not."""
        if evidence.sequence.pairs < MIN_PAIRS or evidence.units.chosen.name in ("run", "seed"):
            return None
        margin, span = self._margin(measure, evidence) or 0.0, self._span(measure)
        growth = evidence.sequence.growth_needed(margin, span, self._error_rates[measure])
        return math.ceil(float(f"{(growth - 1) * matches:.2g}")) if growth else None


def _deviation(values: np.ndarray) -> float:
    largest = float(np.abs(values).max()) or 1.0  # so that no square overflows
    return float((values / largest).std()) * largest
