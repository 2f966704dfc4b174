"""The games between two agents, put to a promotion gate.

The gate reads the comparison's own samples, weights and clusters. Its log-likelihood ratio is that
of `stats.gate` on games and pairs, divided by the design effect of any coarser unit.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.comparison import label_that_changed, seating_notes, since_notes
from gh_stream.analysis.deciding import PLACINGS
from gh_stream.analysis.doubts import Reading, doubts_about
from gh_stream.analysis.luck_notes import luck_notes
from gh_stream.analysis.meetings import payoff_scores
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.plain_results import adjusted_scores
from gh_stream.analysis.samples import Samples
from gh_stream.analysis.summary import Doubt, PlainResult
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.errors import GhStreamError
from gh_stream.records.frame import Floats, Ints
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.clusters import NONE, last_moments
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.gate import Decision, Gate
from gh_stream.stats.grouping import (
    add_up,
    compact,
    count_distinct,
    crossed,
    first_rows,
    rows_by_group,
)
from gh_stream.stats.thresholds import MIN_LUCK_MATCHES

_MOST_LOOKS = 500
_MOST_SCORES = 200  # more different scores are rounded to so many, for the sake of time


@dataclass(frozen=True)
class GateResult:
    game: str
    metric: str
    decision: Decision
    llr: float
    decided_after: int | None  # games
    games: int
    pairs: int
    wins: int
    draws: int
    losses: int
    mean: float  # the candidate's, on the metric
    plain: PlainResult | None  # where the test is on results with luck or covariates taken out
    doubts: list[Doubt]
    notes: list[str]


class _Test(NamedTuple):
    decision: Decision
    llr: float
    decided_after: int | None


def gate_result(gate: Gate, head_to_head: HeadToHead) -> GateResult | None:
    """None if the two have no result against each other."""
    league, names, rule = head_to_head.league, head_to_head.names, head_to_head.rule
    head_to_head = head_to_head.between_them()
    pairing = head_to_head.pairing
    if rule.primary and not head_to_head.deciding and head_to_head.measures:
        raise GhStreamError(f"the gate can't decide: an agent has no {rule.primary}")
    measure = _deciding_measure(head_to_head)
    if measure is None and (early := head_to_head.early_self):
        raise GhStreamError(
            f"{early.learner} has trained on since the two last met. Play them again, or see "
            "their ratings with `gh-stream compare`"
        )
    if measure is None:
        return None
    if not measure.merit:
        raise GhStreamError(f"the gate can't decide on {measure.metric}: no direction is better")

    def test(reading: Reading) -> _Test:
        return _test_in_order(gate, head_to_head, reading)

    def judge(reading: Reading) -> tuple[str, str]:
        decision, llr, _ = test(reading)
        own = pairing.is_first & (reading.weights > 0)
        mean = reading.sums[own].sum() / max(reading.weights[own].sum(), 1e-300)
        return decision, f"{names[0]} has {mean:.4g}, and the gate would {decision} (LLR {llr:.2f})"

    plain = Reading(measure, pairing.samples.sums(measure), pairing.weights(measure))
    found, notes = test(plain), list(seating_notes(pairing, names))
    if evidence := head_to_head.evidence(measure):
        doubts = doubts_about(pairing, names, measure, evidence, judge, "continue")
    else:
        doubts = [Doubt(kind="seats", text=text) for text in notes or ["They have no like games."]]
        notes = []
    if label_that_changed(head_to_head) and _was_otherwise(gate, head_to_head, found.decision):
        text = "The games before their difference changed decide the other way."
        doubts.append(Doubt(kind="changed_level", text=text))

    rows = np.flatnonzero(plain.weights)
    as_they_fell = _as_they_fell(pairing, plain)
    leads, _ = _leads(pairing, as_they_fell, rows)
    is_adjusted = measure.definition in pairing.samples.plain_scores
    own = pairing.is_first
    notes += luck_notes(head_to_head, measure)
    return GateResult(
        game=league.game,
        metric=measure.metric,
        decision="continue" if doubts else found.decision,
        llr=found.llr,
        decided_after=None if doubts else found.decided_after,
        games=len(leads),
        pairs=_pairs(pairing.samples.take(pairing.is_first & (plain.weights > 0))),
        wins=int(np.count_nonzero(leads > 0)),
        draws=int(np.count_nonzero(leads == 0)),
        losses=int(np.count_nonzero(leads < 0)),
        mean=float(as_they_fell.sums[own].sum() / plain.weights[own].sum()),
        plain=head_to_head.rows[measure].plain if is_adjusted else None,
        doubts=doubts,
        notes=[*since_notes(head_to_head), *notes, *_notes(pairing, names, measure)],
    )


def _was_otherwise(gate: Gate, head_to_head: HeadToHead, decision: Decision) -> bool:
    """Whether the games before their difference changed give the opposite decision."""
    all_time, since = head_to_head.all_time, head_to_head.since or 0
    pairing = all_time.only(all_time.samples.moment < since)
    league, rule, ratings = head_to_head.league, head_to_head.rule, head_to_head.ratings
    before = gate_result(gate, HeadToHead(league, *head_to_head.names, rule, pairing, ratings))
    return before is not None and {before.decision, decision} == {"promote", "reject"}


def _deciding_measure(head_to_head: HeadToHead) -> Measure | None:
    """That of the comparison, if it is a result between the two. A draw counts as half a win."""
    if head_to_head.rule.primary:
        return next(iter(head_to_head.deciding), None)
    result = head_to_head.result
    if result and result.metric == "rank":
        return result
    by_name = {measure.metric: measure for measure in head_to_head.measures}
    stakes = head_to_head.league.stakes
    return by_name.get("match_score") or (stakes if stakes in head_to_head.measures else None)


def _pairs(own: Samples) -> int:
    """How often the candidate played one opening from both seats."""
    own = own.take(own.seed != NONE)
    seatings = crossed(own.seed, own.role)
    seeds, games = own.seed[first_rows(seatings)], np.bincount(seatings)
    both_seats = count_distinct(seeds, np.arange(len(seeds))) == 2
    return int(games[both_seats].reshape(-1, 2).min(axis=1).sum())


def _leads(pairing: Pairing, reading: Reading, rows: Ints) -> tuple[Floats, Ints]:
    """The candidate's lead in each meeting of these rows, and each row's meeting."""
    meetings = compact(pairing.samples.meeting[rows])
    means = []
    for side in pairing.sides:
        sums, weights = (
            add_up(meetings, c[rows] * side[rows]) for c in (reading.sums, reading.weights)
        )
        means.append(np.divide(sums, weights, out=np.full(len(sums), np.nan), where=weights > 0))
    return np.nan_to_num(means[0] - means[1]) * reading.measure.merit, meetings


def _as_they_fell(pairing: Pairing, reading: Reading) -> Reading:
    """The reading with its adjustment undone. What it has put in a result's place stays."""
    samples, measure = pairing.samples, reading.measure
    is_result = reading.sums == samples.sums(measure)
    return reading._replace(sums=np.where(is_result, samples.plain.sums(measure), reading.sums))


def _scores(pairing: Pairing, reading: Reading, rows: Ints) -> tuple[Floats, Ints]:
    """As `_leads`, on the scale of a match score: between equals, their mean is a half."""
    if reading.measure.definition not in pairing.samples.plain_scores:
        return _plain_scores(pairing, reading, rows)
    plain = _as_they_fell(pairing, reading)
    scores, meetings = _plain_scores(pairing, plain, rows)
    plain_leads, leads = (_leads(pairing, each, rows)[0] for each in (plain, reading))
    return adjusted_scores(scores, plain_leads, leads), meetings


def _plain_scores(pairing: Pairing, reading: Reading, rows: Ints) -> tuple[Floats, Ints]:
    leads, meetings = _leads(pairing, reading, rows)
    if reading.measure.metric not in PLACINGS:
        return payoff_scores(leads), meetings
    # With more seats than the other, a side is more often ahead, and by less. Then size counts.
    ours, theirs = (add_up(meetings, side[rows]) for side in pairing.sides)
    largest_lead = (ours + theirs) / 2 if reading.measure.metric == "rank" else 1
    return 0.5 + np.where(ours == theirs, np.sign(leads), leads / largest_lead) / 2, meetings


def _test_in_order(gate: Gate, head_to_head: HeadToHead, reading: Reading) -> _Test:
    """Until there were games enough to use their luck, the test ran with it in."""
    pairing, measure = head_to_head.pairing, reading.measure
    if (evidence := head_to_head.evidence_of(reading)) is None:
        return _Test("continue", 0.0, None)
    if measure.definition not in pairing.samples.luck_parts:
        return _test(gate, pairing, reading, evidence)

    found = _test(gate, pairing, reading, evidence, MIN_LUCK_MATCHES)
    lucky = pairing.with_luck_in(measure)
    is_result = reading.sums == pairing.samples.sums(measure)
    reading = reading._replace(sums=np.where(is_result, lucky.samples.sums(measure), reading.sums))
    with_luck = _test(gate, lucky, reading, head_to_head.evidence_of(reading) or evidence)
    came_first = with_luck.decided_after and with_luck.decided_after < MIN_LUCK_MATCHES
    return with_luck._replace(llr=found.llr) if came_first else found


def _test(
    gate: Gate, pairing: Pairing, reading: Reading, evidence: Evidence, first_look: int = 0
) -> _Test:
    """The first decision stands, if the games have an order in which it came.

    None is made before `first_look` games, or before the last where there are fewer.
    """
    contrast = evidence.contrast
    of_meetings, meetings = _scores(pairing, reading, contrast.rows)
    scores = of_meetings[meetings]

    # A sample is a game, or the games of one opening. Any coarser unit is a design effect.
    is_coarse = evidence.has_few_clusters and evidence.units.paired.name != "match"
    unit = evidence.units.match if is_coarse else evidence.units.paired
    clusters = unit.clusters
    weights = add_up(clusters, contrast.shares)
    means = add_up(clusters, contrast.shares * scores) / weights
    games = np.bincount(clusters[first_rows(meetings)], minlength=len(weights))
    distinct_games = count_distinct(clusters, evidence.units.match.clusters)[first_rows(clusters)]
    design_effect = _design_effect(unit.error.value, evidence.units.chosen.error.value)

    values, codes = _rounded(means)
    looks = _looks(last_moments(clusters, evidence.members.moment))
    llrs = np.zeros(looks.max() + 1)
    for own in rows_by_group(np.minimum(distinct_games, 3)):
        # Kish's rescaling: samples of unequal weight tell as much as fewer of equal weight.
        counts = np.zeros((len(llrs), len(values)))
        np.add.at(counts, (looks[own], codes[own]), weights[own])
        counts = counts.cumsum(axis=0) * weights[own].sum() / (weights[own] @ weights[own])
        size = float(distinct_games[own].mean())
        llrs += [gate.llr_of(values, so_far, size) if so_far.any() else 0.0 for so_far in counts]
    llrs /= design_effect

    played = np.bincount(looks, games).cumsum()
    for llr, count in zip(llrs.tolist(), played.tolist(), strict=True):
        decision = gate.decision_at(llr)
        if decision != "continue" and count >= min(first_look, played[-1]):
            return _Test(decision, float(llrs[-1]), round(count))
    return _Test("continue", float(llrs[-1]), None)


def _design_effect(finer_error: float, error: float) -> float:
    """How many times the variance is what independent samples would have, and at least 1."""
    if error <= finer_error:
        return 1.0
    return (error / finer_error) ** 2 if finer_error else np.inf


def _looks(moments: Ints) -> Ints:
    """The look at which each sample is first seen."""
    places = compact(moments)
    return compact(places * min(_MOST_LOOKS, places.max() + 1) // (places.max() + 1))


def _rounded(scores: Floats) -> tuple[Floats, Ints]:
    """The different scores, and each sample's place among them. Many are binned by their means."""
    values, codes = np.unique(scores.round(9), return_inverse=True)
    if len(values) <= _MOST_SCORES:
        return values, codes
    codes = compact(((scores - values[0]) / np.ptp(values) * _MOST_SCORES).astype(np.int64))
    return add_up(codes, scores) / np.bincount(codes), codes


def _notes(pairing: Pairing, names: tuple[str, str], measure: Measure) -> list[str]:
    samples, notes = pairing.samples, []
    if copies := samples.match_count - len(np.unique(samples.distinct_game)):
        notes.append(
            f"{copies:,} games repeat an earlier one move for move, and add no evidence. Vary the "
            "openings or the seeds."
        )
    for name, side in zip(names, pairing.sides, strict=True):
        if missing := pairing.match_count(side & (samples.weights(measure) == 0)):
            notes.append(f"{missing:,} of {name}'s games have no result.")
        if forfeits := pairing.match_count(side & samples.is_forfeit):
            notes.append(f"{name} has no result in {forfeits:,} games, which count as lost.")
    return notes
