"""Falls of an agent from its own recent level, and of a checkpoint from its learner's best."""

from collections.abc import Iterator, Sequence
from math import isnan, log
from typing import NamedTuple

import numpy as np

from gh_stream.analysis.deciding import (
    has_a_say,
    named_metrics,
    one_test_each,
    result_measure,
    shares,
)
from gh_stream.analysis.league import League
from gh_stream.analysis.summary import Drop
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.records.frame import Floats, Ints
from gh_stream.results.matches import Matches
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.change import (
    REFERENCE,
    fall_evidence,
    proven_changes,
    ranks_so_far,
    split_scores,
)
from gh_stream.stats.grouping import add_up, group
from gh_stream.stats.outliers import outliers

_STILL_SHOWS, _SHOWS_ALONE = 3.3, 5.0  # z-scores
_PART = 20_000
_RECOVERY_MATCHES = 100
_RECOVERED = 0.75  # of the fall
_MATCHES_A_CHECKPOINT = 20  # what a checkpoint's test is charged, of `matches_per_false_alarm`
_LEAST_TO_CLEAR_AN_AGENT = 30


class Fall(NamedTuple):
    """Places in a series, and levels that are turned so that higher is better."""

    began: int
    detected: int
    before: float
    after: float
    ended: int  # where the level last changed again, or 0


def own_drops(league: League, agent: str) -> Iterator[Drop]:
    """The latest fall of each metric that has a better direction."""
    played = league.played(agent)
    watched = [
        measure
        for measure in league.measures
        if measure.better and played.scores[measure.definition][:, 1].any()
    ]
    result = result_measure(watched, [played])
    twin = one_test_each(watched, [played])
    rates = shares(dict.fromkeys(twin.values()), [twin[result]] if result else [])
    for measure in watched:
        own = league.distinct(played, measure.definition)
        if len(glitches := outliers(own.values(measure.definition))):
            own = own.take(np.delete(np.arange(len(own)), glitches))
        values = measure.merit * own.values(measure.definition)
        threshold = log(league.config.watch.matches_per_false_alarm / rates[twin[measure]])
        fall = latest_fall(values, league.pools(own), threshold)
        if fall and not _is_an_opponents_gain(league, own, values, fall):
            levels = measure.merit * fall.before, measure.merit * fall.after
            yield _drop(
                league, own, measure, fall.began, fall.detected, levels, not _is_back(values, fall)
            )


def checkpoint_drop(head_to_head: HeadToHead) -> Drop | None:
    """Where a checkpoint is proven worse than an earlier one, more strictly than a verdict asks."""
    league, measure = head_to_head.league, head_to_head.result
    if measure is None:
        return None
    evidence, own = head_to_head.evidence[measure], league.current(head_to_head.names[0])
    side, matches = evidence.proof(
        _MATCHES_A_CHECKPOINT / league.config.watch.matches_per_false_alarm
    )
    if side * measure.merit >= 0 or not matches or not (found := evidence.difference):
        return None
    detected, levels = min(matches, len(own)) - 1, (found.mean_b, found.mean_a)
    return _drop(league, own, measure, 0, detected, levels, True, head_to_head.names[1])


def _drop(
    league: League,
    own: Matches,
    measure: Measure,
    began: int,
    detected: int,
    levels: Sequence[float],
    active: bool,
    fell_from: str | None = None,
) -> Drop:
    began_at, detected_at = (None if isnan(t) else t for t in own.time[[began, detected]].tolist())
    return Drop(
        game=league.game,
        agent=own.agent[0],
        horizon=measure.horizon,
        metric=measure.metric,
        active=active,
        first=False,
        began_at_match=int(own.turn[began]),
        detected_at_match=int(own.turn[detected]),
        before=levels[0],
        after=levels[1],
        began_at=began_at,
        detected_at=detected_at,
        run_id=own.run_id[began],
        match_id=own.match_id[began],
        diagnostic=not has_a_say(measure, named_metrics(league.config)),
        fell_from=fell_from,
    )


def latest_fall(values: Floats, pools: Ints, threshold: float) -> Fall | None:
    """A fall that goes on in steps is one fall."""
    start = watched_from = 0
    fall = None
    while True:
        # A long series is watched in overlapping parts, so that each alarm costs only one of them.
        part = slice(max(start, watched_from - _PART // 8), watched_from + _PART)
        ranks = ranks_so_far(values[part], pools[part])[watched_from - part.start :]
        if not len(alarms := np.flatnonzero(fall_evidence(ranks) >= threshold)):
            if part.stop >= len(values):
                return fall
            watched_from = part.stop - REFERENCE
            continue
        detected = watched_from + int(alarms[0])
        watched_from = detected + 1
        if new := _fall_at(values, pools, max(start, detected - 2 * REFERENCE), detected):
            start = new.began
            if fall and new.before < fall.before and not _is_back(values[: new.began], fall):
                new = fall._replace(after=new.after, ended=new.ended)
            fall = new


def _fall_at(values: Floats, pools: Ints, start: int, detected: int) -> Fall | None:
    """The fall behind an alarm, placed by the later matches too. None if they don't bear it out."""

    def steepest(start: int, stop: int) -> tuple[int, float]:
        scores = split_scores(values[start:stop], pools[start:stop])[: detected - start]
        return start + 1 + int(scores.argmin()), -float(scores.min())

    began, score = steepest(start, detected + 1)
    earlier = [start + at for at in (0, *proven_changes(values[start:began], pools[start:began]))]
    start = earlier[-1]
    since = slice(began, min(began + _PART, len(values)))
    later = [began + at for at in proven_changes(values[since], pools[since])]
    stop = next((at for at in later if at > detected), since.stop)
    # A chance alarm must not borrow its evidence from a real fall that comes later.
    likeliest = start + 1 + int(split_scores(values[start:stop], pools[start:stop]).argmin())
    in_hindsight, later_score = steepest(start, likeliest if likeliest > detected else stop)
    if later_score >= _STILL_SHOWS:
        began = in_hindsight
    elif score >= _SHOWS_ALONE:
        stop = detected + 1  # a short dip
    else:
        return None
    before, after = _levels(values, pools, max(start, began - REFERENCE), began, stop)
    # Short steps down just before it are the start of the same fall.
    while len(earlier) > 1 and began - earlier[-1] < _RECOVERY_MATCHES:
        higher, lower = _levels(values, pools, earlier[-2], earlier[-1], began)
        if higher <= lower:
            break
        before, began = higher, earlier.pop()
    # Ranks may fall while a few large values lift the mean.
    ended = max([stop, *later]) if stop < since.stop else 0
    return Fall(began, detected, before, after, ended) if after < before else None


def _is_back(values: Floats, fall: Fall) -> bool:
    """Whether the level since the last change, or else of the latest matches, is nearly the old."""
    if not 0 < fall.ended < len(values) and len(values) - fall.detected < _RECOVERY_MATCHES:
        return False
    since = fall.ended if 0 < fall.ended < len(values) else -_RECOVERY_MATCHES
    return bool(values[since:].mean() >= fall.after + _RECOVERED * (fall.before - fall.after))


def _levels(values: Floats, pools: Ints, start: int, began: int, stop: int) -> tuple[float, float]:
    """The means before and after, with each pool weighing the same in both."""
    own = group(pools[start:stop])
    cells, size = 2 * own + (np.arange(start, stop) >= began), 2 * (int(own.max()) + 1)
    counts = add_up(cells, np.ones(len(cells)), size).reshape(-1, 2)
    means = add_up(cells, values[start:stop], size).reshape(-1, 2) / np.maximum(counts, 1)
    weights = counts.prod(axis=1) / counts.sum(axis=1)
    if not weights.any():
        return 0.0, 0.0
    before, after = np.average(means, axis=0, weights=weights).tolist()
    return before, after


def _is_an_opponents_gain(league: League, own: Matches, values: Floats, fall: Fall) -> bool:
    """Whether the fall is against one agent alone, while results against the others hold."""
    opponents = group(own.opponents)
    if not opponents.any():
        return False
    ranks = ranks_so_far(values, league.pools(own))
    since = slice(fall.began, fall.detected + REFERENCE // 2)
    worst = np.bincount(opponents[since], ranks[since] - 0.5).argmin()
    others = np.flatnonzero(opponents != worst)
    before, after = values[others[others < fall.began]], values[others[others >= fall.began]]
    if min(len(before), len(after)) < _LEAST_TO_CLEAR_AN_AGENT:
        return False
    is_agent = all(name in league.settled for name in own.opponents[opponents == worst][0])
    before_rest, after_rest = _levels(
        values[others], opponents[others], 0, len(before), len(others)
    )
    return is_agent and before_rest - after_rest < (fall.before - fall.after) / 4
