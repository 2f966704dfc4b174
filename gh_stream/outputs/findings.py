"""Findings in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import Literal

import msgspec

from gh_stream.analysis.findings.row_details import Correlation, RowDetails
from gh_stream.analysis.leads import Reversal
from gh_stream.analysis.summary import Summary
from gh_stream.outputs.learning import learning_headline
from gh_stream.outputs.numbers import counted, number, percent, span, with_interval
from gh_stream.outputs.slices import weak_sentence
from gh_stream.records.figures import Row
from gh_stream.records.judging import DECISION_HORIZON
from gh_stream.scoring.catalog import Catalog
from gh_stream.stats.thresholds import MIN_MATCHES, MIN_WINDOWS

_SPARSE = 0.8  # of the windows, with no reward
_NAMED = 3

Kind = Literal["fade", "horizons disagree", "improved", "collapsed", "weak slice"]


class Finding(msgspec.Struct, frozen=True):
    kind: Kind
    game: str
    agent: str
    text: str


def findings_of(explained: Sequence[RowDetails]) -> Iterator[Finding]:
    """Of one agent, and one of each kind at most: metrics that say the same are only named."""
    game, agent = explained[0].game, explained[0].agent
    if fades := [(_name(one), one.fade) for one in explained if one.fade and one.fade.fades]:
        name, fade = fades[0]
        change, ci = with_interval(fade.late - fade.early, fade.ci, signed=True)
        text = (
            f"{agent} fades from about step {fade.from_step:,}: {name} goes from "
            f"{number(fade.early)} early to {number(fade.late)} late in the same episodes "
            f"(change {change}, 95% interval {ci}, {counted(fade.matches, 'match')})."
        )
        yield Finding("fade", game, agent, text + _likewise(name for name, _ in fades[1:]))
    links = [(_name(one), link) for one in explained for link in one.correlations]
    if opposed := [(name, link) for name, link in links if link.reading == "disagree"]:
        (name, link), *others = sorted(opposed, key=lambda pair: -abs(pair[1].value))
        text = (
            f"The horizons disagree for {agent}: episodes that are better on {name} are worse on "
            f"{_name(link)} (rank correlation {link.value:+.2f}, 95% interval "
            f"{span(link.ci, 2, signed=True)}, {counted(link.matches, 'match')})."
        )
        pairs = (f"{ours} against {theirs.metric}" for ours, theirs in others)
        yield Finding("horizons disagree", game, agent, text + _likewise(pairs))


def summary_findings(summary: Summary) -> Iterator[Finding]:
    """Of learners and of slices."""
    for curve in summary.curves:
        if curve.events:
            kind: Literal["improved", "collapsed"] = (
                "collapsed" if curve.has_collapsed else "improved"
            )
            yield Finding(kind, curve.game, curve.agent, f"{learning_headline(curve)}.")
    for weak in summary.weak_slices:
        yield Finding("weak slice", weak.game, weak.agent, weak_sentence(weak))


def learning_warnings(summary: Summary) -> list[str]:
    changed = [f"{c.game}/{c.agent}" for c in summary.curves if c.events and not c.checkpoints]
    text = "Rows pool every stage of training, and describe none of them: read the learning curve"
    return [f"{text} ({_first_few(changed)})."] if changed else []


def _name(of: RowDetails | Correlation) -> str:
    return f"{of.horizon} {of.metric}"


def _likewise(names: Iterable[str]) -> str:
    return f" Likewise {listed}." if (listed := _first_few(list(names))) else ""


def reversal_finding(reversal: Reversal) -> Finding:
    rival, leader = reversal
    text = (
        f"The horizons disagree: {rival.agent} is ahead of {leader.agent} on {rival.horizon} "
        f"{rival.metric}, and behind on {leader.horizon} {leader.metric}. On both, their intervals "
        "are apart."
    )
    return Finding("horizons disagree", rival.game, rival.agent, text)


def warnings_of(
    rows: Sequence[Row], explained: Sequence[RowDetails], catalog: Catalog
) -> list[str]:
    """Each warning once, with the agents that it is about. `rows` are the overall ones."""
    whole = {horizon.name for horizon in catalog.horizons if horizon.config.is_whole_episode}
    about: dict[str, dict[str, str]] = {}
    wanted: dict[tuple[str, str], int] = {}

    def warn(text: str, who: str, figure: str) -> None:
        about.setdefault(text, {})[who] = f"{who}: {figure}"

    for row, details in zip(rows, explained, strict=True):
        horizon, who = row.horizon, f"{row.game}/{row.agent}"
        if row.ci is None:
            more = max(MIN_MATCHES, ceil(MIN_WINDOWS * row.matches / row.windows)) - row.matches
            wanted[horizon, who] = more = max(more, wanted.get((horizon, who), 0))
            units = "episodes" if horizon in whole else "windows"
            units = "decisions" if horizon == DECISION_HORIZON else units
            text = f"`{horizon}` has too few {units} or matches for an interval"
            warn(text, who, f"about {counted(more, 'more match')} needed")
        if details.lengths and (peaks := details.lengths.two_peaks):
            units = "episodes" if horizon in whole else "windows"
            text = f"The lengths of `{horizon}` {units} have two peaks, as if of two kinds of play"
            warn(text, who, f"near {peaks[0]:,} and {peaks[1]:,} steps")
        zeros = details.zero_share or 0.0
        if row.metric == "reward_rate" and horizon not in whole and zeros >= _SPARSE:
            text = (
                f"Rewards are too sparse for `{horizon}` windows: lengthen them, or record a "
                "`potential_reward`"
            )
            warn(text, who, f"{percent(zeros)} score 0")
    return [f"{text} ({_first_few(list(cases.values()))})." for text, cases in about.items()]


def _first_few(cases: list[str]) -> str:
    more = f"; and {len(cases) - _NAMED} more" if len(cases) > _NAMED else ""
    return "; ".join(cases[:_NAMED]) + more
