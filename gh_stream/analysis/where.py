"""Say where in the game a gap or a drop arises."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.league import League
from gh_stream.analysis.pairing import Pairing
from gh_stream.analysis.stretches import Split
from gh_stream.analysis.summary import Comparison, Drop, EventGap, Stretch, WinChance
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.records.frame import Range
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.evidence import Evidence
from gh_stream.stats.grouping import crossed
from gh_stream.stats.thresholds import CROWDED, FINDING_ERROR_RATE, MOST

_SPLIT_BY = {
    "rank": "match_score",
    "match_score": "match_score",
    "win_rate": "match_score",
    "episode_return": "episode_return",
}


class _Place(NamedTuple):
    first_step: int
    last_step: int
    difference: float

    def __str__(self) -> str:
        if not self.first_step:
            return f"by step {self.last_step:,}" if self.last_step else "before the first step"
        if self.first_step == self.last_step:
            return f"at step {self.first_step:,}"
        return f"between steps {self.first_step:,} and {self.last_step:,}"


def with_stretches(
    comparison: Comparison, head_to_head: HeadToHead, chance: WinChance | None
) -> Comparison:
    result = head_to_head.result.metric if head_to_head.result else ""
    metric = _SPLIT_BY.get(comparison.decided_by or "") or _SPLIT_BY.get(result)
    measure = next((each for each in head_to_head.measures if each.metric == metric), None)
    if measure is None:
        return comparison
    split = _split(head_to_head.pairing, measure, head_to_head.evidence(measure), chance)
    if split is None:
        return comparison
    comparison = replace(
        comparison, split_metric=metric, stretches=split.stretches(), events=split.events()
    )
    if split.uncharted:
        note = (
            f"{split.uncharted:,} of {split.matches:,} results have no "
            f"{'rewards' if split.by_reward else 'win chance'} along the way. Among the stretches, "
            "each counts in the one where it ended."
        )
        comparison = replace(comparison, notes=(*comparison.notes, note))
    if not (split.by_reward or (chance and chance.has_skill)):
        return comparison
    row = head_to_head.rows[measure]
    if row.verdict in ("better", "worse"):
        if row.plain and _side(row.plain.ci) != np.sign(row.difference or 0.0):
            return comparison  # the stretches are of the plain results, which don't show the gap
        place = _place(split, comparison.stretches)
        where = _of_a_proven_gap(comparison, split, place)
    else:
        place = _clear_stretch(comparison, split)
        where = _of_one_stretch(comparison, split, place) if place else ""
    return replace(comparison, where=where, plays=split.plays(*place) if place else ())


def placed(drop: Drop, league: League, chance: WinChance | None) -> Drop:
    """A drop in results, with the stretch that the later matches lose to the earlier ones in."""
    metric = _SPLIT_BY.get(drop.metric)
    measure = next((each for each in league.measures if each.metric == metric), None)
    if measure is None or not (metric == "episode_return" or (chance and chance.has_skill)):
        return drop
    if drop.fell_from:
        pairing = Pairing.of(league, (drop.agent, drop.fell_from), "match")
    else:
        pairing = _later_against_earlier(drop, league)
    evidence = Evidence.of(pairing.design, pairing.samples.sums(measure), pairing.weights(measure))
    split = _split(pairing, measure, evidence, chance)
    stretches = split.stretches() if split else []
    if not split or sum(each.difference for each in stretches) >= 0:
        return drop
    if (place := _place(split, stretches)) is None:
        return drop
    where = f"Most of it arose {place}."
    drop = replace(drop, first_step=place.first_step, last_step=place.last_step)
    return replace(drop, where=where, plays=split.plays(*place))


def _later_against_earlier(drop: Drop, league: League) -> Pairing:
    """The matches since the drop began, or until it was caught if it is over, and those before."""
    own = league.played(drop.agent)
    turns = league.let_go(drop.agent) + 1 + crossed(own.moment, own.match)
    is_counted = drop.active | (turns <= drop.detected_at_match)
    return Pairing(league, own.take(is_counted), turns[is_counted] >= drop.began_at_match, "match")


def _split(
    pairing: Pairing, measure: Measure, evidence: Evidence | None, chance: WinChance | None
) -> Split | None:
    has_chance = chance and (chance.model or chance.source == "win_chance")
    if not (measure.metric == "episode_return" or has_chance) or evidence is None:
        return None
    if not any(pairing.league.episodes.course):
        return None
    split = Split(pairing, measure, evidence, chance)
    is_charted = split.uncharted <= (1 - MOST) * split.matches
    return split if is_charted and len(split.edges) > 2 else None


def _place(split: Split, stretches: list[Stretch]) -> _Place | None:
    """The fewest stretches in a row that hold most of the gap, if beyond their share of play."""
    parts = np.array([each.difference for each in stretches])
    if not (gap := parts.sum()):
        return None
    runs = [(a, b) for a in range(len(parts)) for b in range(a, len(parts))]
    shares = {(a, b): parts[a : b + 1].sum() / gap for a, b in runs}
    holding = (run for run in runs if shares[run] >= MOST)
    first, last = min(holding, key=lambda run: (run[1] - run[0], -shares[run]), default=runs[-1])
    played = split.share_of_steps(first, last)
    beyond = split.parts[:, first : last + 1].sum(axis=1) - played * split.parts.sum(axis=1)
    is_sure = _side(split.gap(beyond, FINDING_ERROR_RATE / len(parts))[1]) == np.sign(gap)
    if not is_sure or played > CROWDED * min(shares[first, last], 1):
        return None
    return _Place(stretches[first].first_step, stretches[last].last_step, shares[first, last] * gap)


def _of_a_proven_gap(comparison: Comparison, split: Split, place: _Place | None) -> str:
    gap = sum(each.difference for each in comparison.stretches)
    loser, winner = _loser_first(comparison, gap)
    whole, unit = _figure(gap), _unit(split)
    if place:
        part = _figure(place.difference)
        if part == whole:
            return f"{loser} loses all of its {whole} {unit} to {winner} {place}."
        if place.difference / gap > 1:
            return f"{loser} loses {part} {unit} to {winner} {place}, and {whole} in all."
        return f"{loser} loses {part} of its {whole} {unit} to {winner} {place}."

    def holds_most(each: EventGap) -> bool:
        is_sure = _side(each.ci) == np.sign(gap)
        return bool(each.event and is_sure and each.difference / gap >= MOST)

    sentence = f"{loser} loses {whole} {unit} to {winner}, and no stretch of the game stands out"
    events = filter(holds_most, comparison.events)
    if event := max(events, key=lambda each: abs(each.difference), default=None):
        return f"{sentence}; it loses {_figure(event.difference)} after the event {event.event}."
    return f"{sentence}."


def _clear_stretch(comparison: Comparison, split: Split) -> _Place | None:
    """Results are noisier than a stretch, so one may be clear first. It is tested strictly."""
    column, most = max(enumerate(comparison.stretches), key=lambda each: abs(each[1].difference))
    error_rate = FINDING_ERROR_RATE / len(comparison.stretches) / 10
    if not column or not _side(split.gap(split.parts[:, column], error_rate)[1]):
        return None
    return _Place(most.first_step, most.last_step, most.difference)


def _of_one_stretch(comparison: Comparison, split: Split, place: _Place) -> str:
    loser, winner = _loser_first(comparison, place.difference)
    return (
        f"{loser} loses {_figure(place.difference)} {_unit(split)} to {winner} {place}, though "
        "their results are not shown to differ."
    )


def _loser_first(comparison: Comparison, difference: float) -> tuple[str, str]:
    names = comparison.agent, comparison.baseline
    return names if difference < 0 else (names[1], names[0])


def _side(ci: Range | None) -> int:
    return int(ci[0] > 0) - int(ci[1] < 0) if ci else 0


def _unit(split: Split) -> str:
    return "reward an episode" if split.by_reward else "points a game"


def _figure(value: float) -> str:
    size = abs(value)
    return f"{size:,.0f}" if 100 <= size < 1e12 else f"{size:.3g}" if size >= 1 else f"{size:#.2g}"
