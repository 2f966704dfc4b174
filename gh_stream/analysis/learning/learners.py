"""A game's learners, each with a curve for each metric."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise

import msgspec
import numpy as np

from gh_stream.analysis.checkpoint_names import learners
from gh_stream.analysis.deciding import has_a_say, main_measure, named_metrics
from gh_stream.analysis.league import League
from gh_stream.analysis.learning.curves import LearningCurve, LearningEvent
from gh_stream.analysis.learning.events import Course, events_of
from gh_stream.analysis.learning.points import best_of, places_of, point_of, within
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.totals import Sum
from gh_stream.results.episodes import Episodes, objects
from gh_stream.results.matches import Matches, fold, games_played, sides_of
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.estimate import MIN_MATCHES
from gh_stream.stats.grouping import group, rows_by_group
from gh_stream.stats.outliers import outliers
from gh_stream.stats.runs import is_spread_beyond_chance

_ERROR_RATE = 0.01  # of any event on a steady learner's curve


def training_matches(league: League, early: Episodes) -> dict[str, Matches]:
    """Each agent's matches that have a training step, with those of the `early` sample."""
    early = early.take(~np.isin(early.match, league.episodes.match))
    blank = np.zeros((len(early), len(Sum)))
    scores = {name: early.scores.get(name, blank) for name in league.episodes.scores}
    early = replace(early, scores=scores)
    earlier = fold(early, sides_of(early), games_played(early)) if len(early) else None
    found = {}
    for agent, own in league.settled.items():
        if earlier and (earlier.agent == agent).any():
            own = earlier.take(earlier.agent == agent).joined(own)
        if not (is_blank := np.isnan(own.training_step)).all():
            found[agent] = own.take(~is_blank)
    return found


def learners_of(league: League, training: Mapping[str, Matches]) -> Iterator[tuple[str, ...]]:
    """The agents of each curve: one that trains, or checkpoints whose steps follow one another."""
    spans = {n: (own.training_step.min(), own.training_step.max()) for n, own in training.items()}
    firsts = {agent: first for agent, (first, _) in spans.items()}
    for names in learners(firsts, league.config.watch.checkpoints):
        names.sort(key=spans.__getitem__)
        if all(spans[a][1] <= spans[b][0] > spans[a][0] for a, b in pairwise(names)):
            yield tuple(names)
            spans = {agent: span for agent, span in spans.items() if agent not in names}
    yield from ((agent,) for agent, (first, last) in spans.items() if first < last)


def curves_of(
    league: League, training: Mapping[str, Matches], names: tuple[str, ...]
) -> list[LearningCurve]:
    """The deciding metric's comes first. Live, each horizon has one, and so have named metrics."""
    played = reduce(Matches.joined, (training[name] for name in names))
    played = played.take(np.lexsort((played.match_id, played.run_id, played.training_step)))
    measures = [m for m in league.measures if played.scores[m.definition][:, 1].any()]
    named = named_metrics(league.config)
    main = main_measure(measures, played, league.config)
    if league.clock is not None:

        def is_dull(measure: Measure) -> tuple[bool, bool, bool]:
            values = played.values(measure.definition)
            is_flat = np.nanmin(values) == np.nanmax(values)
            return measure != main, is_flat, not has_a_say(measure, named)

        telling = sorted(measures, key=is_dull)
        chosen = {m.horizon: m for m in reversed(telling)}.values()
        measures = [m for m in measures if m in chosen or any(map(m.is_named, named))]
    curves = (_curve(league, names, played, m, m == main) for m in measures)
    return sorted(filter(None, curves), key=lambda curve: not curve.main)


def _curve(
    league: League, names: tuple[str, ...], played: Matches, measure: Measure, is_main: bool
) -> LearningCurve | None:
    own, notes = played.take(played.scores[measure.definition][:, 1] > 0), []
    places = places_of(own.training_step)
    if not places.any():
        return None
    if len(glitches := _glitches(own.values(measure.definition), places, measure)):
        listed = ", ".join(own.match_id[glitches[:3]])
        notes.append(f"Outliers, far from all other values, are left out: match {listed}.")
        kept = np.delete(np.arange(len(own)), glitches)
        own, places = own.take(kept), places[kept]
    runs = group(own.run_id)
    values = own.values(measure.definition)
    by_run = _is_by_run(values, places, runs)
    seed = league.config.seed
    points = [point_of(own.take(rows), measure, by_run, seed) for rows in rows_by_group(places)]
    if not by_run and not np.isfinite(measure.bounds).all():
        points = [within(point, values.min(), values.max()) for point in points]
    if len(names) == 1:
        points = [msgspec.structs.replace(point, checkpoint=None) for point in points]
    if by_run and points[-1].runs < max(point.runs for point in points):
        notes.append("Some runs stop early, so the last points hold only the others.")
    if not np.isin(own.match, league.matches.match).all():
        notes.append("The early points rest on a sample of their matches.")
    room = league.config.watch.agents_per_game
    if len(names) > 1 and league.clock is not None and len(league.settled) >= room:
        notes.append(f"It covers the latest checkpoints, as `watch.agents_per_game` is {room}.")
    events = []
    if is_main:
        pools = league.pools(replace(own, run_id=objects([""] * len(own))))
        events = _events(own, measure, pools, rows_by_group(runs) if by_run else [])
        if _mix_changes(pools, places):
            notes.append(
                "Opponents or conditions change along the curve, and move it too. Events compare "
                "only like matches."
            )
    has_best = has_a_say(measure, named_metrics(league.config))
    best = best_of(points, measure, by_run) if has_best else (None, None, None)
    return LearningCurve(
        game=league.game,
        agent=names[0] if len(names) == 1 else _pattern(names),
        checkpoints=names if len(names) > 1 else (),
        horizon=measure.horizon,
        metric=measure.metric,
        better=measure.better,
        main=is_main,
        unit="run" if by_run else "match",
        runs=int(runs.max()) + 1,
        best=best[0],
        best_mean=best[1],
        best_ci=best[2],
        events=events,
        points=points,
        notes=tuple(notes),
    )


def _glitches(values: Floats, places: Ints, measure: Measure) -> Ints:
    """Outliers that are rare in their own point. A whole point that stands out is a level."""
    if np.isfinite(measure.bounds).all():
        return np.empty(0, np.int64)
    rows = outliers(values)
    own = places[rows]
    return rows[3 * np.bincount(own)[own] <= np.bincount(places)[own]]


def _is_by_run(values: Floats, places: Ints, runs: Ints) -> bool:
    """Whether runs train side by side, as seeds do, and differ beyond chance."""
    cells = group(places, runs)
    runs_at = np.bincount(places[np.unique(cells, return_index=True)[1]])
    is_side_by_side = 2 * np.count_nonzero(runs_at > 1) >= len(runs_at)
    are_long = np.median(np.bincount(runs)) >= MIN_MATCHES
    return bool(is_side_by_side and are_long) and is_spread_beyond_chance(
        values, places, cells, len(runs_at)
    )


def _events(
    own: Matches, measure: Measure, pools: Ints, runs: Sequence[Ints]
) -> list[LearningEvent]:
    """Each of `runs` has events of its own. With none, all matches are one course."""
    events, is_original = [], np.zeros(len(own), np.bool_)
    is_original[np.unique(group(own.game_played, own.training_step), return_index=True)[1]] = True
    values = measure.merit * own.values(measure.definition)
    for rows in runs or [np.arange(len(own))]:
        run_id, rows = own.run_id[rows[0]] if runs else None, rows[is_original[rows]]
        if len(rows):
            steps = own.training_step[rows]
            course = Course(steps, values[rows], places_of(steps), pools[rows])
            found = events_of(course, measure.merit, _ERROR_RATE / max(len(runs), 1))
            events += [msgspec.structs.replace(event, run_id=run_id) for event in found]
    return sorted(events, key=lambda event: event.training_step)


def _mix_changes(pools: Ints, places: Ints) -> bool:
    """Whether most matches of the first or the last third have no like in the other."""
    first, last = pools[places <= places.max() / 3], pools[places >= places.max() * 2 / 3]
    return bool(min(np.isin(first, last).mean(), np.isin(last, first).mean()) < 0.75)


def _pattern(names: Sequence[str]) -> str:
    """
    >>> _pattern(["seed3-ckpt-9", "seed3-ckpt-10"])
    'seed3-ckpt-*'
    """
    parts = [re.split(r"([0-9]+)", name) for name in names]
    return "".join(each[0] if len(set(each)) == 1 else "*" for each in zip(*parts, strict=False))
