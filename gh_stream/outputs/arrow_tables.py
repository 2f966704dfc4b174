"""The results as Arrow tables, for notebooks and `report --export`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.summary import ComparisonRow, SelfPlay
from gh_stream.outputs.row_tables import with_label_titles
from gh_stream.records.episode_result import EpisodeResult
from gh_stream.records.figures import Row
from gh_stream.records.identity import OUTCOME_OF, EpisodeKey
from gh_stream.records.judging import Judgement, ScoredDecision
from gh_stream.records.scores import WindowScores
from gh_stream.records.totals_batch import Status
from gh_stream.results.ended_episodes import episode_means
from gh_stream.results.episodes import NO_STEPS, Episodes
from gh_stream.scoring.catalog import Measure

_TEXT, _NUMBER, _COUNT, _TEXTS = pa.string(), pa.float64(), pa.int64(), pa.list_(pa.string())
_KEY = dict.fromkeys(("game", "run_id", "match_id", "agent", "episode_id"), _TEXT)
_ESTIMATE = {**dict.fromkeys(("mean", "ci_low", "ci_high"), _NUMBER), "matches": _COUNT}
_ELO = dict.fromkeys(("elo", "ci_low", "ci_high"), _NUMBER)
_PLACE = ("start", "length", "first_step", "last_step")
_DIMENSIONS = ("correctness", "reasoning_quality", "timeliness", "impact")


def rows_table(rows: Sequence[Row]) -> pa.Table:
    """Overall rows have no role and no label."""
    names = dict.fromkeys(("game", "agent", "role", "horizon", "metric"), _TEXT)
    rest = {"windows": _COUNT, **dict.fromkeys(("unit", "better", "method"), _TEXT)}
    table = table_of(rows, names | _ESTIMATE | rest | {"notes": _TEXTS})
    return with_labels(table, [row.labels for row in rows])


def comparison_table(rows: Sequence[ComparisonRow]) -> pa.Table:
    names = dict.fromkeys(("game", "horizon", "metric", "verdict"), _TEXT)
    figures = ("difference", "ci_low", "ci_high", "agent_mean", "baseline_mean")
    rest = {"matches": _COUNT, "matches_needed": _COUNT, "paired": pa.bool_(), "notes": _TEXTS}
    table = table_of(rows, names | dict.fromkeys(figures, _NUMBER) | rest)
    return with_labels(table, [row.labels or {} for row in rows])


def curves_table(curves: Sequence[LearningCurve]) -> pa.Table:
    """A row for each point."""
    points = [point for curve in curves for point in curve.points]
    owners = [curve for curve in curves for _ in curve.points]
    return _beside(
        table_of(owners, dict.fromkeys(("game", "agent", "horizon", "metric"), _TEXT)),
        table_of(points, {"training_step": _COUNT, **_ESTIMATE, "runs": _COUNT}),
        table_of(points, {"checkpoint": _TEXT}),
    )


def ratings_table(games: Sequence[SelfPlay]) -> pa.Table:
    ratings = [rating for each in games for rating in each.ratings]
    owners = [each for each in games for _ in each.ratings]
    weights = [each.nash.get(rating.agent) for each, rating in zip(owners, ratings, strict=True)]
    return _beside(
        table_of(owners, {"game": _TEXT}),
        table_of(ratings, {"agent": _TEXT, **_ELO, "matches": _COUNT, "group": _COUNT}),
        pa.table({"nash": pa.array(weights, _NUMBER)}),
    )


def rating_curves_table(games: Sequence[SelfPlay]) -> pa.Table:
    """A row for each point."""
    rows = [(each, c, point) for each in games for c in each.rating_curves for point in c.points]
    return _beside(
        table_of([game for game, _, _ in rows], {"game": _TEXT}),
        table_of([curve for _, curve, _ in rows], {"agent": _TEXT, "trend": _TEXT}),
        table_of([point for _, _, point in rows], {"training_step": _COUNT, **_ELO}),
    )


def episodes_table(games: Mapping[str, tuple[Episodes, Sequence[Measure]]]) -> pa.Table:
    """A row for each episode, with a column for each metric and each label."""
    names = {(m.horizon, m.metric) for _, measures in games.values() for m in measures}
    shared = {metric for at, metric in names if any(m == metric and h != at for h, m in names)}
    tables, labels = [], []
    for game, (episodes, measures) in games.items():
        rows = episodes.last_blocks()
        last = episodes.take(rows)
        columns = {"game": _texts([game] * len(last))}
        for name in (*list(_KEY)[1:], "opponent", "role", "seed", "team", "origin"):
            columns[name] = _texts(getattr(last, name))
        columns |= {
            "training_step": pa.array(last.training_step, _COUNT, from_pandas=True),
            "began_at": pa.array(last.began_at, from_pandas=True),
            "ended_at": pa.array(last.ended_at, from_pandas=True),
            "steps": pa.array(last.steps, mask=last.steps == NO_STEPS),
            "ended": pa.array(last.status == Status.ENDED),
            "outcome": _texts(map(OUTCOME_OF.get, last.points.tolist())),
        }
        for measure, means in zip(measures, episode_means(episodes, measures, rows), strict=True):
            is_shared = measure.metric in shared or measure.metric in columns
            name = f"{measure.horizon}.{measure.metric}" if is_shared else measure.metric
            columns[name] = pa.array(means, from_pandas=True)
        tables.append(pa.table(columns))
        labels += last.labels.tolist()
    return with_labels(_stacked(tables, _KEY), labels)


def results_table(parts: Iterable[Sequence[EpisodeResult]]) -> pa.Table:
    """A row for each result, with a column for each metric and each label."""
    fields = [name for name in EpisodeResult.__struct_fields__ if name not in ("labels", "metrics")]
    columns = dict.fromkeys(fields, _TEXT) | {"forfeit": pa.bool_()}
    columns |= dict.fromkeys(("time", "began_at", "ended_at"), _NUMBER)
    columns |= dict.fromkeys(("training_step", "steps", "rank"), _COUNT)
    tables, labels = [], []
    for results in parts:
        table = table_of(results, columns)
        for name in dict.fromkeys(name for each in results for name in each.metrics):
            means = pa.array([each.metrics.get(name) for each in results], _NUMBER)
            table = table.append_column(f"metrics.{name}" if name in columns else name, means)
        tables.append(table)
        labels += [each.labels for each in results]
    return with_labels(_stacked(tables, columns), labels)


def windows_table(batches: Iterable[WindowScores]) -> pa.Table:
    """A row for each window, with a column for each metric that gave any a value."""
    tables = []
    for batch in batches:
        places, values, weights = batch.arrays()
        columns = {"horizon": pa.repeat(batch.horizon, len(places))}
        columns |= zip(_PLACE, map(pa.array, places[:, 1:].T), strict=True)
        for at, metric in enumerate(batch.metrics):
            if (has_value := weights[:, at] > 0).any():
                columns[metric] = pa.array(values[:, at], mask=~has_value)
        tables.append(_beside(_keys(batch.episodes).take(places[:, 0]), pa.table(columns)))
    return _stacked(tables, _KEY | {"horizon": _TEXT} | dict.fromkeys(_PLACE, _COUNT))


def decisions_table(
    decisions: Sequence[ScoredDecision], judgements: Iterable[Judgement]
) -> pa.Table:
    """A row for each decision: the rules' score, and the judges' where it was drawn for them."""
    judged = {(each.decision.episode, each.decision.id): each for each in judgements}
    names = {**dict.fromkeys(("id", "metric", "role"), _TEXT), "day": _COUNT, "summary": _TEXT}
    scores = dict.fromkeys(("overall", *_DIMENSIONS), _NUMBER)
    return _beside(
        _keys([decision.episode for decision in decisions]),
        table_of(decisions, names),
        table_of([d.score for d in decisions], scores | {"risk_flags": _TEXTS, "reasons": _TEXTS}),
        table_of(
            [judged.get((decision.episode, decision.id)) for decision in decisions],
            dict.fromkeys(("light_score", "panel_score"), _NUMBER),
        ),
    )


def table_of(items: Sequence[object], columns: Mapping[str, pa.DataType]) -> pa.Table:
    """These attributes of each item. `ci` gives two columns, and empty text is null."""

    def cell(item: Any, name: str) -> object:
        if name in ("ci_low", "ci_high"):
            return item.ci and item.ci[name == "ci_high"]
        return None if item is None or (value := getattr(item, name)) == "" else value

    return pa.table(
        {name: pa.array([cell(i, name) for i in items], kind) for name, kind in columns.items()}
    )


def with_labels(table: pa.Table, labels: Sequence[Mapping[str, str]]) -> pa.Table:
    """A column for each label, named `labels.NAME` where the table has that name already."""
    names = sorted({name for own in labels for name in own})
    columns = [*table.columns, *(_texts(own.get(name) for own in labels) for name in names)]
    return pa.table(columns, with_label_titles(table.column_names, names))


def _texts(values: Iterable[str | None]) -> pa.Array:
    return pa.array([value or None for value in values], _TEXT)


def _keys(keys: Sequence[EpisodeKey]) -> pa.Table:
    return table_of(keys, _KEY)


def _beside(*tables: pa.Table) -> pa.Table:
    return pa.table({name: table[name] for table in tables for name in table.column_names})


def _stacked(tables: list[pa.Table], always: Mapping[str, pa.DataType]) -> pa.Table:
    return pa.concat_tables([table_of([], always), *tables], promote_options="default")
