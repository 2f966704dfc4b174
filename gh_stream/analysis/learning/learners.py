"""A game's learners, each with a curve for each metric."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from gh_stream.analysis.checkpoint_names import learners
from gh_stream.analysis.deciding import has_a_say, main_measure, named_metrics
from gh_stream.analysis.league import League
from gh_stream.analysis.learning.curves import LearningCurve, LearningEvent
from gh_stream.analysis.learning.events import events_of
from gh_stream.analysis.learning.points import best_of, places_of, point_of, within
from gh_stream.analysis.samples import Samples
from gh_stream.records.frame import Floats, Ints
from gh_stream.records.totals_batch import Sum
from gh_stream.results.episodes import Episodes
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.dependence import chance_of_spread
from gh_stream.stats.extremes import extreme_values
from gh_stream.stats.grouping import add_up, compact, crossed, first_rows, rows_by_group
from gh_stream.stats.thresholds import CLUSTER_TEST_LEVEL, CURVE_ERROR_RATE, MIN_MATCHES


def with_early_training(league: League, early: Episodes) -> League:
    """The league with the sample of its training matches that are no longer kept."""
    early = early.take(~np.isin(early.match, league.episodes.match))
    if not len(early):
        return league
    blank = np.zeros((len(early), len(Sum)))
    scores = {name: early.scores.get(name, blank) for name in league.episodes.scores}
    episodes = early.replacing(scores=scores).joined(league.episodes)
    return League(
        league.game, episodes, league.catalog, league.clock, held_starts=league.held_starts
    )


def training_samples(league: League) -> dict[str, Samples]:
    """Each agent's samples that have a training step."""
    own = league.samples.plain.take(~np.isnan(league.samples.training_step))
    return {league.names[own.agent[rows[0]]]: own.take(rows) for rows in rows_by_group(own.agent)}


def learners_of(league: League, training: Mapping[str, Samples]) -> Iterator[tuple[str, ...]]:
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
    league: League, training: Mapping[str, Samples], names: tuple[str, ...], is_sampled: bool
) -> list[LearningCurve]:
    """The deciding metric's comes first. Live, each horizon has one, and so have named metrics."""
    played = reduce(Samples.joined, (training[name] for name in names))
    played = played.take(~played.is_at_stop)  # or the last point would be of short episodes alone
    played = played.take(np.argsort(played.training_step, kind="stable"))
    measures = [m for m in league.measures if played.weights(m).any()]
    named = named_metrics(league.config)
    main = main_measure(measures, played, league.config)
    if league.clock is not None:

        def is_dull(measure: Measure) -> tuple[bool, bool, bool]:
            values = played.values(measure)
            is_flat = np.nanmin(values) == np.nanmax(values)
            return measure != main, is_flat, not has_a_say(measure, named)

        telling = sorted(measures, key=is_dull)
        chosen = {m.horizon: m for m in reversed(telling)}.values()
        measures = [m for m in measures if m in chosen or any(map(m.is_named, named))]
    curves = (_curve(league, names, played, m, m == main, is_sampled) for m in measures)
    return sorted(filter(None, curves), key=lambda curve: not curve.main)


def _curve(
    league: League,
    names: tuple[str, ...],
    played: Samples,
    measure: Measure,
    is_main: bool,
    is_sampled: bool,
) -> LearningCurve | None:
    own, notes = league.contested(played, measure), []
    is_mirror = not len(own)
    if is_mirror:
        own = played.having(measure)
        notes.append("It only played itself, so this curve says nothing of its strength.")
    places = places_of(own.training_step)
    if not places.any():
        return None

    runs, values = compact(own.run), own.values(measure)
    by_run = _is_by_run(values, places, runs)
    seed, at_each_point = league.config.seed, rows_by_group(places)
    points = [
        point_of(own.take(rows), measure, by_run, seed, league.names) for rows in at_each_point
    ]
    if not by_run and not np.isfinite(measure.bounds).all():
        points = [within(point, values.min(), values.max()) for point in points]
    if len(names) == 1:
        points = [replace(point, checkpoint=None) for point in points]

    if by_run and points[-1].runs < max(point.runs for point in points):
        notes.append("Some runs stop early, so the last points hold only the others.")
    if is_sampled:
        notes.append("The early points rest on a sample of their matches.")
    room = league.config.watch.agents_per_game
    if len(names) > 1 and league.clock is not None and len(league.agents) >= room:
        notes.append(f"It covers the latest checkpoints, as `watch.agents_per_game` is {room}.")

    events = []
    if is_main and not is_mirror:
        strata = league.strata(own)
        events = _events(own, measure, strata, rows_by_group(runs) if by_run else [])
        if _mix_changes(strata, places):
            notes.append(
                "Opponents or conditions change along the curve, and move it too. Events compare "
                "only like matches."
            )

    has_best = has_a_say(measure, named_metrics(league.config)) and not is_mirror
    if has_best and len(extreme := _extremes_that_make_the_best(values, at_each_point, measure)):
        has_best = False
        listed = ", ".join(own.match_id[extreme[:3]])
        notes.append(
            f"No point is named the best, as that rests on an extreme value: match {listed}."
        )
    best = best_of(points, measure, by_run) if has_best else (None, None, None)
    return LearningCurve(
        game=league.game,
        agent=names[0] if len(names) == 1 else name_pattern(names),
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


def _extremes_that_make_the_best(values: Floats, points: Sequence[Ints], measure: Measure) -> Ints:
    """The extreme values, if another point would be the best without them."""
    distances = np.concatenate([values[rows] - np.median(values[rows]) for rows in points])
    extreme = extreme_values(distances)
    if not len(extreme) or np.isfinite(measure.bounds).all():
        return extreme[:0]
    tamed = values.copy()
    tamed[extreme] -= distances[extreme]
    bests = (
        np.argmax([measure.merit * own[rows].mean() for rows in points]) for own in (values, tamed)
    )
    return extreme if len(set(bests)) > 1 else extreme[:0]


def _is_by_run(values: Floats, places: Ints, runs: Ints) -> bool:
    """Whether runs train side by side, as seeds do, and differ beyond chance."""
    cells = crossed(places, runs)
    point_of_cell = places[first_rows(cells)]
    runs_at = np.bincount(point_of_cell)
    is_side_by_side = 2 * np.count_nonzero(runs_at > 1) >= len(runs_at)
    if not is_side_by_side or np.median(np.bincount(runs)) < MIN_MATCHES:
        return False
    values = values / (np.abs(values).max() or 1.0)
    residuals = values - (add_up(places, values) / np.bincount(places))[places]
    leverage = np.bincount(cells) / np.bincount(places)[point_of_cell]
    residuals *= (runs_at > 1)[places]
    return chance_of_spread(residuals, cells, leverage * (leverage < 1)) < CLUSTER_TEST_LEVEL


def _events(
    own: Samples, measure: Measure, strata: Ints, runs: Sequence[Ints]
) -> list[LearningEvent]:
    """Each of `runs` has events of its own. With none, all matches are one course."""
    events = []
    for rows in runs or [np.arange(len(own))]:
        found = events_of(
            own.take(rows), measure, strata[rows], CURVE_ERROR_RATE / max(len(runs), 1)
        )
        events += [replace(event, run_id=own.run_id[rows[0]] if runs else None) for event in found]
    return sorted(events, key=lambda event: event.training_step)


def _mix_changes(strata: Ints, places: Ints) -> bool:
    """Whether most matches of the first or the last third have no like in the other."""
    first, last = strata[places <= places.max() / 3], strata[places >= places.max() * 2 / 3]
    return bool(min(np.isin(first, last).mean(), np.isin(last, first).mean()) < 0.75)


def name_pattern(names: Sequence[str]) -> str:
    """
    >>> name_pattern(["seed3-ckpt-9", "seed3-ckpt-10"])
    'seed3-ckpt-*'
    """
    parts = [re.split(r"([0-9]+)", name) for name in names]
    return "".join(each[0] if len(set(each)) == 1 else "*" for each in zip(*parts, strict=False))
