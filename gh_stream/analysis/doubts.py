"""Sensitivity analysis: other fair readings of the same matches, which a verdict must survive.

A doubt withholds a verdict. It never makes or reverses one.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import PLACINGS
from gh_stream.analysis.early_self import recent_play
from gh_stream.analysis.league import League
from gh_stream.analysis.levels import steps_of
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.seasons import DAY
from gh_stream.analysis.summary import Doubt, DoubtKind
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.records.frame import Bools, Floats, Ints
from gh_stream.records.identity import MatchKey
from gh_stream.results.implied_results import OUTCOME_METRICS
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.extremes import extreme_values
from gh_stream.stats.grouping import add_up, compact, crossed
from gh_stream.stats.thresholds import (
    MATCHES_PER_FALSE_RESTART,
    NEARLY_ALL,
    OVERLAP_SHARE,
    RAKE_SHARE,
)

_MATCHES_NAMED = 3


class Reading(NamedTuple):
    """One way to read the matches: a sum and a weight for each of the pairing's samples."""

    measure: Measure
    sums: Floats
    weights: Floats
    unit: str | None = None  # in place of the comparison's own


class _Alternative(NamedTuple):
    kind: DoubtKind
    reading: Reading
    premise: str
    remedy: str
    matches: tuple[MatchKey, ...] = ()

    def doubt(self, figures: str) -> Doubt:
        text = f"{self.premise}, {figures}. {self.remedy}"
        return Doubt(kind=self.kind, text=text, matches=self.matches)


# Gives the answer of a reading, and its figures in words.
Judge = Callable[[Reading], tuple[str, str]]


def doubts_about(
    pairing: Pairing,
    names: tuple[str, str],
    measure: Measure,
    evidence: Evidence,
    judge: Judge,
    open_answer: str,
) -> list[Doubt]:
    """The readings whose answer is another than that of the plain one.

    Where the plain answer is the `open_answer`, these are what keeps it open.
    """
    plain = Reading(measure, pairing.samples.sums(measure), pairing.weights(measure))
    answer = judge(plain)[0]
    alternatives = [*_payoff(pairing, plain), *_without_extremes(pairing, names, plain)]
    if answer != open_answer:
        # Matches that were cut off together come in a row, and yet show no dependence.
        unit = "match" if evidence.units.chosen.name == "match" else None
        alternatives += _missing_as_losses(pairing, names, plain._replace(unit=unit))
        alternatives += _before_the_stop(pairing, plain)
        alternatives += _at_like_hours(pairing, names, plain, evidence)

    doubts = []
    for alternative in alternatives:
        other, figures = judge(alternative.reading)
        if other != answer:
            doubts.append(alternative.doubt(figures))

    # Fewer matches may prove less, so only the opposite answer counts.
    if answer != open_answer:
        for alternative in (
            *_since_own_changes(pairing, names, plain, evidence),
            *_late_in_training(pairing, names, plain),
        ):
            other, figures = judge(alternative.reading)
            if other not in (answer, open_answer):
                doubts.append(alternative.doubt(figures))

    # Runs that differ already widen the interval, so one run is asked about match by match.
    for alternative in _without_one_run(pairing, plain, evidence):
        if answer == open_answer and _runs_differ_much(evidence, alternative.reading):
            continue  # it is open because they all differ, and this one is not to blame
        with_the_run = judge(plain._replace(unit="match"))[0]
        without_it, figures = judge(alternative.reading)
        if with_the_run != open_answer and without_it != with_the_run:
            doubts.append(alternative.doubt(figures))
    return doubts


def _missing_as_losses(
    pairing: Pairing, names: tuple[str, str], plain: Reading
) -> Iterator[_Alternative]:
    """A loss is the worst value that the metric can have, or else the worst that it has had."""
    samples, measure = pairing.samples, plain.measure
    if not measure.whole_episode or not measure.merit or measure.is_named(UNFINISHED_RATE):
        return
    own_play = crossed(samples.match, pairing.is_first)
    has_value = add_up(own_play, samples.weights(measure))[own_play] > 0
    is_missing = ~has_value & pairing.can_tell(measure) & ~samples.is_at_stop
    if measure.metric not in OUTCOME_METRICS and measure != pairing.league.stakes:
        is_missing &= samples.is_recorded  # no other metric is implied
    if not pairing.league.is_result(measure):
        # It need not apply to every match, as `conversion_rate` does not to one that was never led.
        is_missing &= samples.is_unfinished | samples.is_forfeit

    seen = samples.plain.values(measure)[plain.weights > 0]
    ends = np.where(np.isfinite(measure.bounds), measure.bounds, (seen.min(), seen.max()))
    worst, best = ends[:: measure.merit]
    for name, side in zip(names, pairing.sides, strict=True):
        if not (lost := is_missing & side).any():
            continue
        won = is_missing & ~side & np.isin(samples.meeting, samples.meeting[lost])
        sums = np.select([lost, won], [worst, best], plain.sums)
        count, played = pairing.match_count(lost), pairing.match_count(side)
        yield _Alternative(
            "missing_results",
            plain._replace(sums=sums, weights=np.where(lost | won, 1.0, plain.weights)),
            f"{count:,} of {name}'s {played:,} matches have no {measure.metric}. If it lost them",
            "Recording how they ended would settle it.",
        )


def _before_the_stop(pairing: Pairing, plain: Reading) -> Iterator[_Alternative]:
    """Of the last matches of a run that was stopped in mid-play, only the short ones ended."""
    if pairing.short_at_stop and pairing.league.is_result(plain.measure):
        yield _Alternative(
            "missing_results",
            _without(plain, np.flatnonzero(pairing.samples.is_at_stop)),
            f"{pairing.short_at_stop:,} matches began after one that the end of the run cut "
            "off, and so they are short ones. Without them",
            "Letting the last matches finish would settle it.",
        )


def _without_extremes(
    pairing: Pairing, names: tuple[str, str], plain: Reading
) -> Iterator[_Alternative]:
    samples, measure = pairing.samples, plain.measure
    if np.isfinite(measure.bounds).all():
        return
    values, distances = samples.values(measure), np.zeros(len(samples))
    for side in pairing.sides:
        own = side & (plain.weights > 0)
        distances[own] = values[own] - np.median(values[own])
    counted = np.flatnonzero(plain.weights)
    if not len(rows := counted[extreme_values(distances[counted])]):
        return

    def named(row: int) -> str:
        run = f" of run {samples.run_id[row]}" if samples.run_id[row] else ""
        name = names[0] if pairing.is_first[row] else names[1]
        return f"{name}'s match {samples.match_id[row]}{run} ({values[row]:,.10g})"

    listed = ", ".join(map(named, rows[:_MATCHES_NAMED].tolist()))
    more = f" and {len(rows) - _MATCHES_NAMED} more" if len(rows) > _MATCHES_NAMED else ""
    yield _Alternative(
        "extreme_values",
        _without(plain, rows),
        f"In {measure.metric}, far from all others: {listed}{more}. Without them",
        "If they are real, more matches would settle it. If not, mend them in the log.",
        tuple(
            MatchKey(pairing.league.game, samples.run_id[row], samples.match_id[row])
            for row in rows[:_MATCHES_NAMED].tolist()
        ),
    )


def _without_one_run(
    pairing: Pairing, plain: Reading, evidence: Evidence
) -> Iterator[_Alternative]:
    """Where runs differ beyond chance, without the one that does most for the difference."""
    if not evidence.units.runs_differ:
        return
    contrast, runs = evidence.contrast, compact(evidence.members.run)
    sums = contrast.by_cluster(runs)
    support = np.where(sums.is_whole_side, -np.inf, sums.influence * np.sign(contrast.difference))
    row = contrast.rows[np.argmax(runs == support.argmax())]
    yield _Alternative(
        "one_run",
        _without(plain, np.flatnonzero(pairing.samples.run == pairing.samples.run[row]), "match"),
        f"The runs differ beyond chance. Without run {pairing.samples.run_id[row]}",
        "Look at that run, or add more runs.",
    )


def _runs_differ_much(evidence: Evidence, reading: Reading) -> bool:
    """Whether, on this reading, their spread at least doubles the standard error."""
    rest = Evidence.of(evidence.design, reading.sums, reading.weights)
    if rest is None or not rest.units.runs_differ:
        return False
    return rest.units.chosen.error.value >= 2 * rest.units.paired.error.value


def _since_own_changes(
    pairing: Pairing, names: tuple[str, str], plain: Reading, evidence: Evidence
) -> Iterator[_Alternative]:
    """Agents that never played at one time have no difference whose change could be seen."""
    league, measure = pairing.league, plain.measure
    if not evidence.design.are_apart or not league.is_result(measure):
        return
    is_earlier, changed = np.zeros(len(pairing.samples), np.bool_), []
    for name, side in zip(names, pairing.sides, strict=True):
        if steps := steps_of(
            league, pairing.samples.take(side), measure, MATCHES_PER_FALSE_RESTART
        ):
            is_earlier |= side & (pairing.samples.moment < steps[-1].window.began)
            changed.append(name)
    if changed:
        yield _Alternative(
            "changed_level",
            _without(plain, np.flatnonzero(is_earlier)),
            f"The level of {' and of '.join(changed)} changed along the way. Since then",
            "Playing both at one time would settle it.",
        )


def _late_in_training(
    pairing: Pairing, names: tuple[str, str], plain: Reading
) -> Iterator[_Alternative]:
    """Two learners are compared over all their training, and the slow starter may end ahead."""
    is_recent = recent_play(pairing, names)
    if is_recent is not None and pairing.league.is_result(plain.measure):
        yield _Alternative(
            "changed_level",
            _without(plain, np.flatnonzero(~is_recent)),
            "Both were training. In the last fifth of that",
            "Comparing their last checkpoints would settle it.",
        )


def _at_like_hours(
    pairing: Pairing, names: tuple[str, str], plain: Reading, evidence: Evidence
) -> Iterator[_Alternative]:
    """Agents that take turns by the clock, day after day, differ by all that the hours differ."""
    rows = np.flatnonzero(plain.weights)
    times, is_first = pairing.samples.time[rows], pairing.is_first[rows]
    if evidence.design.are_apart or not np.ptp(times) > 2 * DAY:
        return
    hours = (times % DAY // 3600).astype(np.int64)
    shares = [add_up(hours, side, 24) / side.sum() for side in (is_first, ~is_first)]
    if np.minimum(*shares).sum() < OVERLAP_SHARE:
        yield _Alternative(
            "hours",
            _without(plain, rows),
            f"{names[0]} and {names[1]} play at different hours of the day. Hour by hour",
            "Playing both at one time would settle it.",
        )


def _payoff(pairing: Pairing, plain: Reading) -> Iterator[_Alternative]:
    """Where to win is only to gain something, winning often may still lose money."""
    league, samples = pairing.league, pairing.samples
    payoff = next((m for m in league.measures if m.metric == "episode_return"), None)
    if payoff is None or plain.measure.metric not in PLACINGS or pairing.league.primary:
        return
    payoffs, weights = samples.plain.values(payoff), pairing.weights(payoff)
    has_both = (weights > 0) & ~np.isnan(samples.points)
    payoffs, has_won = payoffs[has_both], samples.points[has_both] == 1
    if not (payoffs < 0).any():
        return
    is_runner_up = _shares_the_pot(league, payoff, samples.meeting[has_both]) & ~has_won
    if np.mean(((payoffs > 0) == has_won) | is_runner_up) < NEARLY_ALL:
        return
    if len(np.unique(np.abs(payoffs[payoffs != 0]))) > 1:
        yield _Alternative(
            "payoff",
            Reading(payoff, samples.sums(payoff), weights),
            f"A win is only a gain in {payoff.metric}, large or small. By that payoff",
            f"Say which counts: `--primary {payoff.metric}` or `{plain.measure.metric}`.",
        )


def _shares_the_pot(league: League, payoff: Measure, meetings: Ints) -> Bools:
    """Whether these meetings are for stakes among three or more, where several may gain."""
    everyone, payoffs = league.samples, league.samples.plain.sums(payoff)
    is_crowded = np.bincount(everyone.meeting) > 2
    left_over, staked = (add_up(everyone.meeting, each) for each in (payoffs, np.abs(payoffs)))
    return (is_crowded & (np.abs(left_over) <= RAKE_SHARE * staked))[meetings]


def _without(plain: Reading, rows: Ints, unit: str | None = None) -> Reading:
    weights = plain.weights.copy()
    weights[rows] = 0
    return plain._replace(weights=weights, unit=unit)
