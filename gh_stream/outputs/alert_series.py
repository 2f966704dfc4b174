"""The Prometheus series that alerts fire on, and from which they take the figures of their text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gh_stream.analysis.summary import Comparison, Drop, Imbalance, Shift, Summary
from gh_stream.analysis.timeline import TimelineEntry
from gh_stream.metrics.unfinished import UNFINISHED_RATE

_ROW = ("game", "agent", "horizon", "metric")
_PAIR = ("game", "agent", "baseline")


class Gauges(NamedTuple):
    """One family. A sample with no value is left out."""

    name: str
    text: str
    labels: Sequence[str]
    samples: Sequence[tuple[Sequence[str], float | None]]


def alert_series(summary: Summary, timeline: Sequence[TimelineEntry]) -> Iterator[Gauges]:
    yield from _drops(summary.drops)
    yield from _shifts(summary.shifts)
    yield from _verdicts(summary.comparisons, timeline)
    yield from _crashes(summary.comparisons)
    yield from _balance(summary.imbalances)

    shares = [((each.game, each.agent, each.baseline), each) for each in summary.shares]
    for name, field, text in (
        ("share", "share", "The agent's share of its own and its baseline's latest matches."),
        ("share_expected", "expected", "The comparison's `expected_share`."),
        ("share_matches", "matches", "The matches behind gh_stream_share."),
        ("share_strays", "strays", "1 while the share is proven to be off the expected one."),
    ):
        yield Gauges(name, text, _PAIR, [(pair, getattr(each, field)) for pair, each in shares])
    yield Gauges(
        "comparison_stalled",
        "1 while a configured comparison can't make progress.",
        (*_PAIR, "reason"),
        [((each.game, each.agent, each.baseline, each.reason), 1) for each in summary.stalls],
    )


def _drops(drops: list[Drop]) -> Iterator[Gauges]:
    labelled = [((d.game, d.agent, d.horizon, d.metric), d) for d in drops]
    yield Gauges(
        "drop",
        "1 while a metric has dropped, and 0 once that is over.",
        (*_ROW, "first"),
        [((*row, "true" if drop.first else "false"), drop.active) for row, drop in labelled],
    )
    yield from _figures("drop", _ROW, labelled)


def _shifts(shifts: list[Shift]) -> Iterator[Gauges]:
    labels = "game", "horizon", "metric"
    latest = list({(each.game, each.horizon, each.metric): each for each in shifts}.items())
    text = "1 while the latest change that befell all agents is news."
    yield Gauges("shift", text, labels, [(own, shift.active) for own, shift in latest])
    yield from _figures("shift", labels, latest)


def _figures(
    kind: str, labels: Sequence[str], changes: Sequence[tuple[Sequence[str], Drop | Shift]]
) -> Iterator[Gauges]:
    for name, field, text in (
        ("before", "before", f"The level before the latest {kind}."),
        ("after", "after", f"The level that the latest {kind} reached."),
        ("matches", "matches", f"The matches that the latest {kind} has lasted."),
        ("began_timestamp_seconds", "began_at", f"When the latest {kind} probably began."),
    ):
        samples = [(own, getattr(change, field)) for own, change in changes]
        yield Gauges(f"{kind}_{name}", text, labels, samples)


def _verdicts(comparisons: list[Comparison], timeline: Sequence[TimelineEntry]) -> Iterator[Gauges]:
    pairs = {(each.game, each.agent, each.baseline): each for each in comparisons}
    yield Gauges(
        "comparison_mean",
        "The agent's and the baseline's mean of the metric that gave the verdict.",
        (*_PAIR, "of"),
        [
            ((*pair, side), mean)
            for pair, each in pairs.items()
            if (row := each.deciding_row)
            for side, mean in (("agent", row.agent_mean), ("baseline", row.baseline_mean))
        ],
    )
    standing = (entry for entry in timeline if entry.comparison and entry.ended_at is None)
    reached = {(entry.game, *entry.agents): entry.time for entry in standing}
    yield Gauges(
        "comparison_reached_timestamp_seconds",
        "When the present verdict was reached.",
        _PAIR,
        [(pair, reached.get(pair)) for pair in pairs],
    )


def _crashes(comparisons: list[Comparison]) -> Iterator[Gauges]:
    """A default comparison may have either of the two as its baseline."""
    found: dict[tuple[str, str], tuple[str, float, float, int]] = {}
    for each in comparisons:
        for row in each.rows:
            if row.metric == UNFINISHED_RATE and row.verdict in ("better", "worse"):
                sides = [(row.agent_mean, each.agent), (row.baseline_mean, each.baseline)]
                (lower, other), (higher, agent) = sorted(sides)
                found[each.game, agent] = other, higher, lower, row.matches
    for at, name, text in (
        (1, "crashing", "An agent's `unfinished_rate`, where it is proven above another's."),
        (2, "crashing_baseline", "That other agent's `unfinished_rate`."),
        (3, "crashing_matches", "The matches behind gh_stream_crashing."),
    ):
        samples = [((*key, own[0]), float(own[at])) for key, own in found.items()]
        yield Gauges(name, text, _PAIR, samples)


def _balance(imbalances: list[Imbalance]) -> Iterator[Gauges]:
    for name, field, text in (
        ("imbalance", "mean", "The score of a hero or a faction that is out of balance."),
        ("imbalance_overall", "overall", "The game's mean score, which the band lies around."),
        ("imbalance_matches", "matches", "The matches behind gh_stream_imbalance."),
    ):
        samples = [((i.game, i.label, i.value), getattr(i, field)) for i in imbalances]
        yield Gauges(name, text, ("game", "label", "value"), samples)
