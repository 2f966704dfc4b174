"""Which metrics decide a verdict, and how metrics share an error rate."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from gh_stream.analysis.samples import Samples
from gh_stream.config import Config
from gh_stream.config.mistakes import suggest
from gh_stream.errors import ConfigError
from gh_stream.metrics.unfinished import UNFINISHED_RATE
from gh_stream.records.judging import REVIEW_METRIC
from gh_stream.results.implied_results import OUTCOME_METRICS
from gh_stream.scoring.catalog import Catalog, Measure
from gh_stream.scoring.decision_measures import DECISION_METRIC, SPEECH_METRIC
from gh_stream.stats.correction import Correction

PLACINGS = ("rank", "match_score", "win_rate")  # these say who beat whom, and a side shares them
RESULT_METRICS = (*PLACINGS, "episode_return")  # the first that is fed
_MOST_PLAYERS = 1_024


def result_measure(measures: Sequence[Measure], sides: Sequence[Samples]) -> Measure | None:
    """What the game is played for, as far as each of these agents' matches feed it.

    A result that never varies, as when no one ever wins, gives way to one that does.
    """
    fed: list[tuple[bool, int, Measure]] = []
    for measure in (m for name in RESULT_METRICS for m in measures if m.metric == name):
        values = [side.plain.values(measure) for side in sides]
        if all(not np.isnan(own).all() for own in values):
            joined = np.concatenate(values)
            if measure.metric != "rank" or _is_a_place(joined, sides):
                fed.append((np.nanmin(joined) == np.nanmax(joined), len(fed), measure))
    return min(fed)[2] if fed else None


def main_measure(measures: Sequence[Measure], own: Samples, config: Config) -> Measure | None:
    """What one agent's play is judged by: a primary metric of the config, or else the result."""
    primaries = [rule.primary for rule in config.comparisons if rule.primary]
    fed = [m for m in measures if m.merit and own.weights(m).any()]
    named = (m for m in fed if any(map(m.is_named, primaries)))
    return next(named, None) or result_measure(fed, [own])


def _is_a_place(ranks: np.ndarray, sides: Sequence[Samples]) -> bool:
    """Whether `rank` says more than the outcome, and is no ladder position under that name."""
    points = np.concatenate([side.points for side in sides])
    if np.isnan(points).all():
        return bool(np.nanmax(ranks) <= _MOST_PLAYERS)
    of_wins = ranks[(points == 1) & ~np.isnan(ranks)]
    is_first = not len(of_wins) or np.mean(of_wins == 1) >= 0.9
    return bool(2 < np.nanmax(ranks) <= _MOST_PLAYERS and is_first)


def with_judged_speech(
    measures: Sequence[Measure], corrections: Mapping[tuple[int, str], Correction]
) -> list[Measure]:
    """The rules can't order fluent speech, so their score has a say only once a judge corrects it.

    Where whole matches are reviewed, `review_score` ranks speech in its place.
    """
    if any(measure.metric == REVIEW_METRIC for measure in measures):
        return list(measures)
    judged = {definition for (_, definition), each in corrections.items() if each.is_judged}
    return [
        m._replace(diagnostic=False) if m.metric == SPEECH_METRIC and m.definition in judged else m
        for m in measures
    ]


def named_metrics(config: Config) -> list[str]:
    rules = config.comparisons
    primaries = [rule.primary for rule in rules if rule.primary]
    return [*config.watch.metrics, *primaries, *(n for rule in rules for n in rule.guardrails)]


def has_a_say(measure: Measure, named: Iterable[str]) -> bool:
    """Whether it may count towards a headline, a drop or a loss weight."""
    return bool(measure.better) and (not measure.diagnostic or any(map(measure.is_named, named)))


def shares(
    measures: Collection[Measure], favoured: Collection[Measure], most: float
) -> dict[Measure, float]:
    """Each metric's share of an error rate, of which the `favoured` get at least `most`."""
    if not favoured or len(favoured) >= most * len(measures):
        return dict.fromkeys(measures, 1 / max(len(measures), 1))
    rest = (1 - most) / (len(measures) - len(favoured))
    return {m: most / len(favoured) if m in favoured else rest for m in measures}


def one_test_each(measures: Sequence[Measure], sides: Sequence[Samples]) -> dict[Measure, Measure]:
    """The metric whose test stands for each. With no draw, win_rate and match_score are one."""
    has_draws = any((side.points == 0.5).any() for side in sides)
    twins = [m for m in measures if m.metric in OUTCOME_METRICS and not has_draws]
    return {m: twins[0] if m in twins else m for m in measures}


def check_names(catalog: Catalog) -> None:
    """Refuse a primary metric, a guardrail or a margin that names no metric."""
    known = [(h.name, metric.name) for h in catalog.horizons for metric in h.metrics]
    known += ((h.name, UNFINISHED_RATE) for h in catalog.horizons if h.config.is_whole_episode)
    names = [metric for _, metric in known] + [".".join(name) for name in known]
    margins = (name for rule in catalog.config.comparisons for name in rule.margins)
    for name in (*named_metrics(catalog.config), *margins):
        # Rule packs name their own kinds of decision.
        if name not in names and not DECISION_METRIC.fullmatch(name):
            raise ConfigError(f"comparisons: there is no metric {name!r}. {suggest(name, names)}")
