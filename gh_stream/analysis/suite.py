"""Two agents across several games, with the run as the unit."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from gh_stream.analysis.summary import Verdict
from gh_stream.analysis.verdicts import HeadToHead
from gh_stream.records.frame import Floats, Range
from gh_stream.scoring.catalog import Measure
from gh_stream.stats.grouping import add_up
from gh_stream.stats.suite import interquartile_mean, probability_of_improvement

_RESAMPLES = 10_000
_MOST_DRAWS = 10_000_000  # with thousands of runs, there are fewer resamples
_FEW_RUNS = 5
_GAMES_NAMED = 5


class Suite(msgspec.Struct, kw_only=True, frozen=True):
    games: int
    verdict: Verdict  # by whether `ci` lies to one side of a half, or else that of every game
    probability_of_improvement: float
    ci: Range | None  # 95%, by resampling each game's runs
    iqm: dict[str, float]  # by agent
    iqm_ci: dict[str, Range | None]
    normalized: bool  # by `reference_scores`
    runs: dict[str, int]  # over all games
    notes: tuple[str, ...] = ()


class _GameScores(NamedTuple):
    game: str
    measure: Measure
    sides: tuple[Floats, Floats]  # a score for each run
    is_paired: bool  # they played each other, so one's run is the other's too


def suite_of(compared: Sequence[HeadToHead]) -> Suite | None:
    """Of the same two agents on each game. None unless two games have a deciding metric."""
    games = [found for each in compared if (found := _scores(each))]
    if len(games) < 2:
        return None
    names, config = compared[0].names, compared[0].league.config
    references = config.reference_scores
    rng = np.random.default_rng(config.seed)
    scores: tuple[list[Floats], list[Floats]] = [], []  # as played, and then in each resample
    runs = {name: sum(len(game.sides[at]) for game in games) for at, name in enumerate(names)}
    resamples = min(_RESAMPLES, 100 + _MOST_DRAWS // sum(runs.values()))
    for game in games:
        draws = [rng.integers(len(side), size=(resamples, len(side))) for side in game.sides]
        for own, side, drawn in zip(scores, game.sides, draws, strict=True):
            own.append(np.vstack([side, side[draws[0] if game.is_paired else drawn]]))
    can_vary = [2 * sum(side.shape[1] > 1 for side in own) > len(games) for own in scores]

    def interval(values: Floats, has_runs: bool) -> Range | None:
        low, high = np.percentile(values[1:], [2.5, 97.5]).tolist()
        return (low, high) if has_runs else None

    merits = ([g.measure.merit * s for g, s in zip(games, own, strict=True)] for own in scores)
    chance = probability_of_improvement(*merits)
    scales = [references.get(game.game, (0.0, 1.0)) for game in games]
    iqms = [
        interquartile_mean([(s - lo) / (hi - lo) for s, (lo, hi) in zip(own, scales, strict=True)])
        for own in scores
    ]
    skipped = sorted({each.league.game for each in compared} - {game.game for game in games})
    ci = interval(chance, all(can_vary))
    verdict: Verdict = "undecided"
    if ci and not ci[0] <= 0.5 <= ci[1]:
        verdict = "better" if ci[0] > 0.5 else "worse"
    elif not ci and {each.verdict()[0] for each in compared} in ({"better"}, {"worse"}):
        verdict = compared[0].verdict()[0]
    return Suite(
        games=len(games),
        verdict=verdict,
        probability_of_improvement=float(chance[0]),
        ci=ci,
        iqm={name: float(iqm[0]) for name, iqm in zip(names, iqms, strict=True)},
        iqm_ci=dict(zip(names, map(interval, iqms, can_vary), strict=True)),
        normalized=all(game.game in references for game in games),
        runs=runs,
        notes=tuple(_notes(games, skipped, set(references), all(can_vary))),
    )


def _scores(head_to_head: HeadToHead) -> _GameScores | None:
    if len(head_to_head.deciding) != 1 or not (measure := head_to_head.deciding[0]).merit:
        return None
    pairing = head_to_head.pairing
    runs, sides = [], []
    for side in pairing.sides:
        own = pairing.samples.take(side & (pairing.weights(measure) > 0))
        ids, run = np.unique(own.run, return_inverse=True)
        runs.append(ids.tolist())
        sides.append(add_up(run, own.sums(measure)) / add_up(run, own.weights(measure)))
    is_paired = runs[0] == runs[1] and bool(pairing.together.any())
    return _GameScores(head_to_head.league.game, measure, (sides[0], sides[1]), is_paired)


def _notes(
    games: Sequence[_GameScores], skipped: Sequence[str], references: set[str], has_runs: bool
) -> Iterator[str]:
    fewest = min(len(side) for game in games for side in game.sides)
    if not has_runs:
        yield "An interval across games needs several runs of an agent on most of them."
    elif fewest < _FEW_RUNS:
        yield f"A game has under {_FEW_RUNS} runs of an agent, so the intervals are too narrow."
    unscaled = [
        game.game
        for game in games
        if game.game not in references and game.measure.bounds != (0.0, 1.0)
    ]
    if unscaled:
        yield (
            f"The IQM takes the raw scores of {_listed(unscaled)}, whatever their scale and "
            "direction. `reference_scores` puts games on one scale."
        )
    if skipped:
        yield f"Left out of the total, as no one metric decides: {_listed(skipped)}."


def _listed(games: Sequence[str]) -> str:
    more = f" and {len(games) - _GAMES_NAMED} more" if len(games) > _GAMES_NAMED else ""
    return ", ".join(games[:_GAMES_NAMED]) + more
