"""The figures as Prometheus series. Labels name games, agents and metrics, never an episode."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gh_stream.analysis.learning.curves import LearningCurve
from gh_stream.analysis.summary import Comparison, SelfPlay, Summary, Trend, WeakSlice
from gh_stream.analysis.timeline import TimelineEntry
from gh_stream.outputs.alert_series import alert_series
from gh_stream.outputs.slices import slice_name
from gh_stream.records.feedback import Feedback
from gh_stream.records.figures import CascadeCounts, InputCounts, Report, Row
from gh_stream.records.frame import Range
from gh_stream.results.memory import LiveCounts

Labels = Sequence[str]

_ROW = ("game", "agent", "horizon", "metric")
_PAIR = ("game", "agent", "baseline")


def render_figures(
    report: Report,
    summary: Summary,
    last_data_at: float | None,
    left_out: int = 0,
    timeline: Sequence[TimelineEntry] = (),
    counts: LiveCounts | None = None,
) -> bytes:
    """Made afresh from these figures alone, so that whatever has retired is gone."""
    return generate_latest(
        _FigureCollector(report, summary, last_data_at, left_out, timeline, counts)
    )


def lag_gauge(registry: CollectorRegistry) -> Gauge:
    """One name for both live drivers, so that one alert and one panel serve both."""
    return Gauge(
        "gh_stream_lag_messages",
        "Messages that are stored and wait for this process.",
        ["topic", "partition"],
        registry=registry,
    )


class _FigureCollector(Collector):
    def __init__(
        self,
        report: Report,
        summary: Summary,
        last_data_at: float | None,
        left_out: int,
        timeline: Sequence[TimelineEntry],
        counts: LiveCounts | None,
    ) -> None:
        self._timeline, self._counts = timeline, counts
        self._left_out = left_out
        self._report = report
        self._summary = summary
        self._last_data_at = last_data_at

    def collect(self) -> Iterator[Metric]:
        yield from _scores([row for row in self._report.rows if row.is_overall])
        yield from _slices([row for row in self._report.rows if row.labels], self._summary)
        yield from _learning([curve for curve in self._summary.curves if curve.main])
        yield from _input(self._report.input)
        yield from _cascade(self._report.cascade)
        yield from _comparisons(self._summary.comparisons)
        yield from (_gauge(*each) for each in alert_series(self._summary, self._timeline))
        yield from _agents(self._counts) if self._counts else ()
        yield from _self_play(self._summary.self_play)
        yield from _rating_curves(self._summary.self_play)
        yield from _feedback(self._summary.feedback)
        text = "Agents whose scores and details are past `limits.series`, and not in this scrape."
        yield _gauge("agents_left_out", text, (), [((), self._left_out)])
        yield _gauge(
            "last_data_timestamp_seconds",
            "When a step or decision was last scored.",
            (),
            [((), self._last_data_at)],
        )


def _scores(rows: list[Row]) -> Iterator[Metric]:
    labelled = [((row.game, row.agent, row.horizon, row.metric), row) for row in rows]
    yield from _estimate(
        "score",
        "A metric's mean over the agent's rolling matches.",
        _ROW,
        [(labels, row.mean, row.ci) for labels, row in labelled],
    )
    for size in ("windows", "matches"):
        samples = [(labels, getattr(row, size)) for labels, row in labelled]
        yield _gauge(f"score_{size}", f"The {size} behind gh_stream_score.", _ROW, samples)


def _slices(rows: list[Row], summary: Summary) -> Iterator[Metric]:
    by = list(rows[0].labels) if rows else []
    names = (*_ROW, "slice", *(_label_name(name, at) for at, name in enumerate(by, 1)))

    def labels(of: Row | WeakSlice) -> Labels:
        values = (of.labels.get(name, "") for name in by)
        return of.game, of.agent, of.horizon, of.metric, slice_name(of.labels), *values

    samples = [(labels(row), row) for row in rows]
    yield from _estimate(
        "slice_score",
        "A metric's mean over the agent's rolling matches in one slice.",
        names,
        [(own, row.mean, row.ci) for own, row in samples],
    )
    matches = [(own, row.matches) for own, row in samples]
    yield _gauge("slice_matches", "The matches behind gh_stream_slice_score.", names, matches)
    weak = [(labels(each), 1) for each in summary.weak_slices if by]
    yield _gauge("weak_slice", "1 where an agent does worse than elsewhere.", names, weak)
    for name, field, text in (
        ("score", "mean", "The agent's mean in a weak slice."),
        ("elsewhere", "elsewhere", "Its mean outside that slice, in like matches."),
    ):
        levels = [(labels(each), getattr(each, field)) for each in summary.weak_slices if by]
        yield _gauge(f"weak_slice_{name}", text, names, levels)


def _label_name(name: str, place: int) -> str:
    """The user's name for a label, or `label_1` and so on where Prometheus can't have it."""
    is_taken = name in (*_ROW, "slice", "job", "instance", "le", "quantile") or name.startswith(
        "label_"
    )
    return (
        name if re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and not is_taken else f"label_{place}"
    )


def _learning(curves: list[LearningCurve]) -> Iterator[Metric]:
    labelled = [((c.game, c.agent, c.horizon, c.metric), c) for c in curves]
    yield from _estimate(
        "best_score",
        "The level of a learning curve's best point, allowing for its luck.",
        _ROW,
        [(labels, curve.best_mean, curve.best_ci) for labels, curve in labelled],
    )
    steps = [(labels, curve.best) for labels, curve in labelled]
    yield _gauge("best_training_step", "Where a learning curve is at its best.", _ROW, steps)
    falls = [(labels, curve.has_collapsed) for labels, curve in labelled]
    yield _gauge("collapsed", "1 from a learner's collapse until it recovers.", _ROW, falls)


def _input(counts: InputCounts) -> Iterator[Metric]:
    for name, value, text in (
        ("steps", counts.steps, "Steps scored."),
        ("duplicates", counts.duplicates, "Steps and decisions that came again."),
        ("late_records", counts.late, "Steps and decisions that came too late to be scored."),
        ("dead_letters", counts.rejected, "Records that were rejected."),
        ("dropped_steps", counts.dropped, "Steps that recorders had to drop."),
        ("unmapped_records", counts.unmapped, "Records that fit no mapping."),
        ("rows_without_agent", counts.without_agent, "Rows whose player never got an agent."),
        ("non_finite_steps", counts.non_finite, "Steps with NaN or infinity in a field."),
        ("clock_reversals", counts.clock_reversals, "Steps whose timestamp ran backwards."),
        ("episodes", counts.episodes, "Episodes seen."),
    ):
        yield _counter(name, text, (), [((), value)])
    yield _gauge("open_episodes", "Episodes in progress.", (), [((), counts.open)])
    # Not a counter: one that carries on after all is no longer abandoned.
    yield _gauge("abandoned_episodes", "Episodes left with no end.", (), [((), counts.abandoned)])


def _cascade(counts: CascadeCounts) -> Iterator[Metric]:
    for name, value, text in (
        ("decisions", counts.decisions, "Decisions scored by the rules."),
        ("ambiguous_decisions", counts.ambiguous, "Decisions that the rules were unsure of."),
        ("unscored_decisions", counts.unscored, "Decisions whose match never gave its roles."),
        ("judge_failed_decisions", counts.failed, "Decisions on which a tier gave no score."),
    ):
        yield _counter(name, text, (), [((), value)])
    tiers = [(["light"], counts.light), (["panel"], counts.panel)]
    yield _counter("judged_decisions", "Decisions with a tier's verdict.", ["tier"], tiers)
    flags = [([flag], count) for flag, count in counts.risk_flags.items()]
    yield _counter("risk_flags", "Decisions that the rules flagged.", ["flag"], flags)
    for name, level, text in (
        ("judge_backlog_decisions", counts.queued, "Decisions that wait for the judge."),
        ("panel_agreement", counts.panel_agreement, "Mean of 1 minus a panel's spread."),
        ("rule_disagreement", counts.rule_disagreement, "Mean distance of judge from rules."),
    ):
        yield _gauge(name, text, (), [((), level)])


def _comparisons(comparisons: list[Comparison]) -> Iterator[Metric]:
    yield _gauge(
        "comparison_verdict",
        "1 for the present verdict on an agent against its baseline.",
        (*_PAIR, "configured", "verdict"),
        [((c.game, c.agent, c.baseline, _flag(c.configured), c.verdict), 1) for c in comparisons],
    )
    yield _gauge(
        "comparison_units",
        "What the verdict rests on, of the agent that has fewer, and the metric that gave it.",
        (*_PAIR, "unit", "decided_by"),
        [((*_pair(c), c.unit, c.decided_by or ""), min(c.units)) for c in comparisons],
    )
    yield _gauge(
        "comparison_waiting_matches",
        "Ended matches that wait for earlier ones before they count.",
        _PAIR,
        [(_pair(c), c.waiting) for c in comparisons],
    )
    yield from _estimate(
        "elo_difference",
        "Agent minus baseline, on the Elo scale.",
        _PAIR,
        [(_pair(c), c.elo.difference, c.elo.ci) for c in comparisons if c.elo],
    )
    names = (*_PAIR, "horizon", "metric")
    rows = [
        ((c.game, c.agent, c.baseline, row.horizon, row.metric), row)
        for c in comparisons
        for row in c.rows
    ]
    yield _gauge(
        "verdict",
        "1 for the present verdict on one metric.",
        (*names, "verdict"),
        [((*labels, row.verdict), 1) for labels, row in rows],
    )
    yield from _estimate(
        "difference",
        "Agent minus baseline, on common ground.",
        names,
        [(labels, row.difference, row.ci) for labels, row in rows],
    )


def _pair(comparison: Comparison) -> Labels:
    return comparison.game, comparison.agent, comparison.baseline


def _agents(live: LiveCounts) -> Iterator[Metric]:
    names, counts = ("game", "agent"), live.matches.items()
    played = [(key, own.played) for key, own in counts]
    yield _counter("matches", "Matches that an agent has begun.", names, played)
    text = "Agents that keep fewer matches than `limits.kept_matches`, for want of room."
    yield _gauge("agents_short_of_memory", text, (), [((), live.short_of_memory)])
    text = "Agents that play and are past `watch.agents_per_game`, so that no drop of theirs shows."
    yield _gauge("agents_unwatched", text, (), [((), live.unwatched)])


def _self_play(games: list[SelfPlay]) -> Iterator[Metric]:
    yield from _estimate(
        "rating",
        "Bradley-Terry rating on the Elo scale. It compares only within a group.",
        ("game", "agent", "group"),
        [((g.game, r.agent, str(r.group)), r.elo, r.ci) for g in games for r in g.ratings],
    )
    yield from _estimate(
        "matchup",
        "Share of the points that an agent takes from an opponent.",
        ("game", "agent", "opponent"),
        [((g.game, m.agent, m.opponent), m.score, m.ci) for g in games for m in g.matchups],
    )
    yield from _estimate(
        "seat_advantage",
        "What a role is worth in Elo, over the worst one.",
        ("game", "role", "group"),
        [((g.game, s.role, str(s.group)), s.elo, s.ci) for g in games for s in g.seats],
    )
    cycles = [([g.game], len(g.cycles)) for g in games]
    yield _gauge("cycles", "Rings of agents in which each beats the next.", ["game"], cycles)
    weights = [((g.game, agent), weight) for g in games for agent, weight in g.nash.items()]
    yield _gauge("nash_weight", "An agent's share of the Nash mixture.", ("game", "agent"), weights)
    losses = Counter((g.game, f.agent) for g in games for f in g.forgetting)
    yield _gauge(
        "forgetting",
        "Older checkpoints that an agent loses to.",
        ("game", "agent"),
        [((g.game, r.agent), losses[g.game, r.agent]) for g in games for r in g.ratings],
    )


def _rating_curves(games: list[SelfPlay]) -> Iterator[Metric]:
    curves = [((g.game, curve.agent), curve) for g in games for curve in g.rating_curves]
    yield from _estimate(
        "rating_gain",
        "The Elo that a learner has gained since its first training step.",
        ("game", "agent"),
        [(labels, curve.gain.difference, curve.gain.ci) for labels, curve in curves],
    )
    yield _gauge(
        "rating_training_step",
        "The training step of a learner's present rating.",
        ("game", "agent"),
        [(labels, curve.points[-1].training_step) for labels, curve in curves],
    )
    yield _gauge(
        "rating_trend",
        "1 for a learner's present trend: rising, flat, falling or unknown.",
        ("game", "agent", "trend"),
        [((*labels, t), curve.trend == t) for labels, curve in curves for t in get_args(Trend)],
    )


def _feedback(feedback: list[Feedback]) -> Iterator[Metric]:
    yield from _estimate(
        "composite_standing",
        "Standing against the baseline over all horizons; 0.5 is level.",
        _PAIR,
        [((f.game, f.agent, f.baseline), f.composite, f.ci) for f in feedback],
    )
    names = (*_PAIR, "horizon")
    horizons = [((f.game, f.agent, f.baseline, h.horizon), h) for f in feedback for h in f.horizons]
    yield from _estimate(
        "standing",
        "Standing against the baseline on one horizon; 0.5 is level.",
        names,
        [(labels, h.standing, h.ci) for labels, h in horizons],
    )
    weights = [(labels, h.loss_weight) for labels, h in horizons]
    yield _gauge("loss_weight", "Suggested weight of a horizon's loss.", names, weights)


def _estimate(
    name: str, text: str, names: Labels, samples: list[tuple[Labels, float | None, Range | None]]
) -> Iterator[Metric]:
    yield _gauge(name, text, names, [(labels, value) for labels, value, _ in samples])
    for side, end in enumerate(("lower", "upper")):
        yield _gauge(
            f"{name}_{end}",
            f"The {end} end of the 95% interval of gh_stream_{name}, where there is one.",
            names,
            [(labels, ci[side]) for labels, _, ci in samples if ci],
        )


def _gauge(
    name: str, text: str, names: Labels, samples: Iterable[tuple[Labels, float | None]]
) -> Metric:
    family = GaugeMetricFamily(f"gh_stream_{name}", text, labels=names)
    for labels, value in samples:
        if value is not None:
            family.add_metric(labels, value)
    return family


def _counter(name: str, text: str, names: Labels, samples: Iterable[tuple[Labels, int]]) -> Metric:
    family = CounterMetricFamily(f"gh_stream_{name}", text, labels=names)
    for labels, value in samples:
        family.add_metric(labels, value)
    return family


def _flag(value: bool) -> str:
    return "true" if value else "false"
